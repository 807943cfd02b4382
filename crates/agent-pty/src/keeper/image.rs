//! A program with its arguments and environment, laid out for exec before the fork.

use std::ffi::{CString, OsStr, c_char};
use std::path::Path;
use std::{io, ptr};

use crate::Spawn;
use crate::os::Mark;

pub(crate) struct Image {
    path: CString,
    arguments: CStringArray,
    /// For a script with no `#!` line, which a shell would run too.
    shell_arguments: CStringArray,
    environment: CStringArray,
    /// By which its descendants are known.
    pub(super) mark: Mark,
}

impl Image {
    /// `spawn`, whose program is the file `path` and whose directory is `cwd`.
    pub fn new(spawn: &Spawn, path: &Path, cwd: &Path) -> io::Result<Self> {
        let arguments = || spawn.args.iter().map(|argument| c_string(&[argument]));
        let name = c_string(&[spawn.program.as_ref()]);
        let shell = ["sh".as_ref(), path.as_ref()].map(|word| c_string(&[word]));
        // Some agents trust `PWD` over their real directory.
        let variables = spawn.env.iter().filter(|&(name, _)| name != "PWD");
        let variables = variables.map(|(name, value)| (name, OsStr::new(value)));
        let variables = variables.chain([("PWD", cwd.as_os_str())]);
        let variables =
            variables.map(|(name, value)| c_string(&[name.as_ref(), "=".as_ref(), value]));
        let mark = Mark::new();
        let marked = mark.variable().map(|it| CString::new(it).map_err(io::Error::other));
        Ok(Self {
            path: c_string(&[path.as_ref()])?,
            arguments: CStringArray::new([name].into_iter().chain(arguments()))?,
            shell_arguments: CStringArray::new(shell.into_iter().chain(arguments()))?,
            environment: CStringArray::new(variables.chain(marked))?,
            mark,
        })
    }

    /// Returns only if it fails. Runs after the fork.
    pub fn exec(&self) -> io::Error {
        let exec = |path, arguments: &CStringArray| {
            // SAFETY: the path is a C string, and both lists are C strings up to a null.
            unsafe {
                libc::execve(path, arguments.pointers.as_ptr(), self.environment.pointers.as_ptr())
            };
            io::Error::last_os_error()
        };
        match exec(self.path.as_ptr(), &self.arguments) {
            error if error.raw_os_error() != Some(libc::ENOEXEC) => error,
            _ => exec(c"/bin/sh".as_ptr(), &self.shell_arguments),
        }
    }
}

fn c_string(parts: &[&OsStr]) -> io::Result<CString> {
    let bytes: Vec<&[u8]> = parts.iter().map(|part| part.as_encoded_bytes()).collect();
    CString::new(bytes.concat())
        .map_err(|_| io::Error::other("an argument or a variable holds a NUL byte"))
}

/// Strings, and the null-terminated array of pointers to them that exec takes.
struct CStringArray {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

// SAFETY: it points only to strings that it owns and never changes.
unsafe impl Send for CStringArray {}
// SAFETY: as above.
unsafe impl Sync for CStringArray {}

impl CStringArray {
    fn new(strings: impl Iterator<Item = io::Result<CString>>) -> io::Result<Self> {
        let strings: Vec<CString> = strings.collect::<io::Result<_>>()?;
        let pointers = strings.iter().map(|it| it.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { pointers, _strings: strings })
    }
}

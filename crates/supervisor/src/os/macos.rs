//! macOS, which has neither `/proc` nor inotify.

use std::io;
use std::path::Path;
use std::process::Command;

pub(super) fn recorded_parent(pid: u32) -> Option<u32> {
    let output = Command::new("/bin/ps").args(["-o", "ppid=", "-p", &pid.to_string()]).output();
    str::from_utf8(&output.ok()?.stdout).ok()?.trim().parse().ok()
}

/// Unsupported: kqueue needs `unsafe`, and polling would cost an idle supervisor CPU.
pub(crate) fn watch_while(_dir: &Path, _condition: impl Fn() -> bool) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

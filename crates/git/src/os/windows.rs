//! Native Windows, where git is used only to identify a directory's project.
//!
//! No worker runs here, so no [`Worktree`](crate::Worktree) is made, and the functions that only
//! worktrees need return an error.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::windows::fs::FileExt;
use std::path::{Path, PathBuf};

use ralph_model::platform::USE_WSL;
use tokio::process::{Child, Command};

use super::Stat;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

fn no_worktrees<T>() -> io::Result<T> {
    let why = format!("a worktree needs Linux or macOS; {USE_WSL}");
    Err(io::Error::new(io::ErrorKind::Unsupported, why))
}

impl Stat {
    pub fn at(_path: &Path) -> io::Result<Self> {
        no_worktrees()
    }
}

pub(crate) enum Dir {}

impl Dir {
    pub fn open(_path: &Path) -> io::Result<Self> {
        no_worktrees()
    }

    pub fn stat(&self, _name: &OsStr) -> io::Result<Stat> {
        match *self {}
    }
}

pub(crate) fn touch(_file: &File) -> io::Result<Stat> {
    no_worktrees()
}

pub(crate) fn symlink(_target: &Path, _link: &Path) -> io::Result<()> {
    no_worktrees()
}

pub(crate) fn write_at_start(file: &File, bytes: &[u8]) -> io::Result<()> {
    let is_whole = file.seek_write(bytes, 0)? == bytes.len();
    if is_whole { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

/// Only an agent would remove permissions, and none runs here.
pub(crate) fn restore_permissions(_path: &Path) {}

/// Windows itself refuses to remove a file that is open.
pub(crate) fn open_files() -> HashSet<PathBuf> {
    HashSet::new()
}

/// Git for Windows prints names in UTF-8.
pub(crate) fn name_from(bytes: &[u8]) -> OsString {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// No name holds a newline here.
pub(crate) fn end_of_first_path(paths: &[u8]) -> Option<usize> {
    paths.iter().position(|&byte| byte == b'\n')
}

pub(crate) fn in_new_process_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

pub(crate) fn kill_group(mut leader: Child) {
    _ = leader.start_kill();
}

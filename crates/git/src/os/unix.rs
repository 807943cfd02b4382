//! Linux and macOS.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use super::{FileKind, KILL_GRACE, NANOS_PER_SECOND, Stat};

impl Stat {
    /// Does not follow a symlink.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self::of(&rustix::fs::lstat(path)?))
    }

    fn of(stat: &rustix::fs::Stat) -> Self {
        Self {
            ctime: i128::from(stat.st_ctime) * NANOS_PER_SECOND + i128::from(stat.st_ctime_nsec),
            mtime: i128::from(stat.st_mtime) * NANOS_PER_SECOND + i128::from(stat.st_mtime_nsec),
            kind: match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile | FileType::Symlink => FileKind::File,
                FileType::Directory => FileKind::Dir,
                _ => FileKind::Special,
            },
            inode: stat.st_ino,
            size: stat.st_size,
            #[allow(clippy::useless_conversion, reason = "it is narrower on macOS")]
            mode: stat.st_mode.into(),
        }
    }
}

/// An open directory, for `fstatat`, which saves resolving the full path of each file.
pub(crate) struct Dir(OwnedFd);

impl Dir {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?))
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        Ok(Stat::of(&rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }
}

/// Sets `file`'s times to the file system's current time, and returns its new metadata.
pub(crate) fn touch(file: &File) -> io::Result<Stat> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    rustix::fs::futimens(file, &Timestamps { last_access: now, last_modification: now })?;
    Ok(Stat::of(&rustix::fs::fstat(file)?))
}

pub(crate) fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub(crate) fn write_at_start(file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, 0)
}

/// Lets the owner read a file, or list and change a directory. A failure is ignored: the operation
/// that needed the permission reports a clearer error.
pub(crate) fn restore_permissions(path: &Path) {
    let Ok(metadata) = path.symlink_metadata() else { return };
    let (mode, needed) =
        (metadata.permissions().mode(), if metadata.is_dir() { 0o700 } else { 0o400 });
    if mode & needed != needed && !metadata.is_symlink() {
        _ = fs::set_permissions(path, Permissions::from_mode(mode | needed));
    }
}

/// The files that the user's processes have open. Only Linux tells. Blocks.
pub(crate) fn open_files() -> HashSet<PathBuf> {
    let processes = crate::disk::children(Path::new("/proc"));
    let descriptors = processes.flat_map(|process| crate::disk::children(&process.join("fd")));
    descriptors.filter_map(|descriptor| fs::read_link(descriptor).ok()).collect()
}

/// Converts a name from git's bytes.
pub(crate) fn name_from(bytes: &[u8]) -> OsString {
    OsStr::from_bytes(bytes).to_owned()
}

/// The position of the newline between two absolute paths.
pub(crate) fn end_of_first_path(paths: &[u8]) -> Option<usize> {
    // A directory's name may hold a newline too, but the second path starts with a slash.
    paths.windows(2).position(|pair| pair == b"\n/")
}

/// Puts the command out of reach of the terminal and its Ctrl-C.
pub(crate) fn in_new_process_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Ends a child that was started [`in_new_process_group`], and the rest of its group. Never blocks.
pub(crate) fn kill_group(leader: Child) {
    // There is an id only until the child is reaped, so it is never a reused one.
    let Some(group) = leader.id().and_then(|id| Pid::from_raw(id.cast_signed())) else { return };
    // TERM lets git remove its lock files. CONT wakes a process that the terminal has stopped.
    _ = kill_process_group(group, Signal::TERM);
    _ = kill_process_group(group, Signal::CONT);
    // A thread, unlike a task, also runs while the runtime shuts down.
    _ = std::thread::Builder::new().spawn(move || {
        std::thread::sleep(KILL_GRACE);
        _ = kill_process_group(group, Signal::KILL);
        // Reaping the leader any sooner would free the group's id for another process.
        drop(leader);
    });
}

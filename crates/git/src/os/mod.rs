//! Platform-specific code. Both files define the same names.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::time::Duration;

pub(crate) use system::{
    Dir, end_of_first_path, in_new_process_group, kill_group, name_from, open_files,
    restore_permissions, symlink, touch, write_at_start,
};

/// How long [`kill_group`] lets processes clean up before it kills them outright.
pub(crate) const KILL_GRACE: Duration = Duration::from_secs(1);

/// The times in a [`Stat`] are in nanoseconds.
pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The fields of `lstat` that change when a file does.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Stat {
    pub ctime: i128,
    pub mtime: i128,
    pub kind: FileKind,
    pub inode: u64,
    size: i64,
    mode: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum FileKind {
    /// A regular file or a link.
    File,
    Dir,
    /// A pipe, socket or device.
    Special,
}

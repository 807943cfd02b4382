//! What differs between Unix and Windows. Each gives the same names.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::time::Duration;

pub(crate) use system::{
    Dir, end_of_first_path, in_own_group, is_executable, kill_group, name_from, permit, touch,
    write_at_start,
};

/// How long [`kill_group`] lets processes clean up before it kills them outright.
pub(crate) const KILL_GRACE: Duration = Duration::from_secs(1);

/// In the nanoseconds of a [`Stat`].
pub(crate) const SECOND: i128 = 1_000_000_000;

/// What the system tells of a file, without opening it.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Stat {
    pub changed: i128,
    pub modified: i128,
    pub shape: Shape,
    pub inode: u64,
    size: i64,
    mode: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    /// A regular file or a link.
    File,
    Dir,
    /// A pipe, socket or device.
    Special,
}

//! What differs between Unix and Windows. Each gives the same names.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use system::{inode, make_private_dir, room, symlink};

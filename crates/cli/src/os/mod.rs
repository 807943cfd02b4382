//! What differs between Unix and Windows. Each gives the same names.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{in_own_group, interruption, stdout_is_unread};

//! The socket, which on Windows is a named pipe. Both modules export the same names.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use system::{ListenerGuard, caller, connect, listen};

/// What the kernel says of the process at the other end.
pub(crate) struct Credentials {
    pub is_same_user: bool,
    pub pid: Option<u32>,
}

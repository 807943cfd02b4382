//! Reaching the socket in a directory of any depth, and learning who is at its other end.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::{GenericFilePath, ListenerOptions};

use super::Credentials;
use crate::StateDir;
use crate::state_dir::SOCKET_NAME;

/// A socket's address holds 104 bytes on macOS, and 108 on Linux.
const MAX_ADDRESS_LEN: usize = 100;

/// Held for as long as the listener. Unix needs nothing, as the socket file is enough.
pub(crate) struct ListenerGuard;

/// A connection, and who listens at its other end.
pub(crate) async fn connect(state: &StateDir) -> io::Result<(Stream, Credentials)> {
    let (path, _alias) = address(state)?;
    let stream = Stream::connect(path.to_fs_name::<GenericFilePath>()?).await?;
    caller(&stream).map(|credentials| (stream, credentials))
}

pub(crate) fn listen(state: &StateDir) -> io::Result<(Listener, ListenerGuard)> {
    let (path, _alias) = address(state)?;
    let name = path.to_fs_name::<GenericFilePath>()?;
    // Do not unlink on drop: by then the path may be another supervisor's socket.
    let listener = ListenerOptions::new().name(name).reclaim_name(false).create_tokio()?;
    fs::set_permissions(state.socket_file(), Permissions::from_mode(0o600))?;
    Ok((listener, ListenerGuard))
}

pub(crate) fn caller(stream: &Stream) -> io::Result<Credentials> {
    // Unlike interprocess, tokio knows the pid on macOS too.
    let Stream::UdSocket(stream) = stream;
    let peer = stream.inner().peer_cred()?;
    Ok(Credentials {
        is_same_user: peer.uid() == rustix::process::geteuid().as_raw(),
        pid: peer.pid().and_then(|pid| u32::try_from(pid).ok()).filter(|pid| *pid != 0),
    })
}

/// A path to the socket that fits an address, and what must be kept while it is used.
fn address(state: &StateDir) -> io::Result<(PathBuf, Option<impl Send + use<>>)> {
    let direct = state.socket_file();
    if direct.as_os_str().len() <= MAX_ADDRESS_LEN {
        return Ok((direct, None));
    }
    let (short, guard) = alias(state.path())?;
    Ok((short.join(SOCKET_NAME), Some(guard)))
}

/// A short name for `dir`, by way of an open descriptor.
#[cfg(target_os = "linux")]
fn alias(dir: &Path) -> io::Result<(PathBuf, fs::File)> {
    use std::os::fd::AsRawFd;

    let open = fs::File::open(dir)?;
    Ok((format!("/proc/self/fd/{}", open.as_raw_fd()).into(), open))
}

/// A short name for `dir`, by way of a link in a temporary directory.
#[cfg(not(target_os = "linux"))]
fn alias(dir: &Path) -> io::Result<(PathBuf, tempfile::TempDir)> {
    let holder = tempfile::Builder::new().prefix("ralph-").tempdir_in("/tmp")?;
    let link = holder.path().join("state");
    std::os::unix::fs::symlink(dir, &link)?;
    Ok((link, holder))
}

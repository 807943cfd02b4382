//! A named pipe, whose name the supervisor writes to a file in the state directory.
//!
//! Pipes share one namespace, in which any user may take a free name. So each supervisor picks a
//! random one, and keeps the file open: a file that nobody has open was left by a dead supervisor.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::windows::fs::OpenOptionsExt;

use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::{GenericNamespaced, ListenerOptions};

use super::Credentials;
use crate::StateDir;

const FILE_SHARE_READ: u32 = 1;
const FILE_SHARE_DELETE: u32 = 4;
const ERROR_SHARING_VIOLATION: i32 = 32;

/// The open file that names the pipe.
pub(crate) struct ListenerGuard {
    _file: File,
}

/// A connection, and who listens at its other end.
pub(crate) async fn connect(state: &StateDir) -> io::Result<(Stream, Credentials)> {
    let path = state.socket_file();
    match File::options().write(true).open(&path) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION) => {}
        Err(error) => return Err(error),
        Ok(_) => return Err(ErrorKind::ConnectionRefused.into()),
    }
    // Until its line is whole, the supervisor is still starting.
    let line = fs::read_to_string(path)?;
    let name = line.strip_suffix('\n').ok_or(ErrorKind::ConnectionRefused)?;
    let stream = Stream::connect(name.to_ns_name::<GenericNamespaced>()?).await?;
    caller(&stream).map(|credentials| (stream, credentials))
}

pub(crate) fn listen(state: &StateDir) -> io::Result<(Listener, ListenerGuard)> {
    // The system seeds this hasher's keys.
    let name = format!("radioactive-ralph-{:016x}", RandomState::new().hash_one(state.path()));
    let options = ListenerOptions::new().name(name.as_str().to_ns_name::<GenericNamespaced>()?);
    let listener = options.create_tokio()?;
    let mut file = (File::options().write(true).create_new(true))
        .share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE)
        .open(state.socket_file())?;
    file.write_all(format!("{name}\n").as_bytes())?;
    Ok((listener, ListenerGuard { _file: file }))
}

/// A pipe's default access list lets only its owner and administrators write to it, so no other
/// user can make a request.
pub(crate) fn caller(stream: &Stream) -> io::Result<Credentials> {
    Ok(Credentials { is_same_user: true, pid: stream.peer_creds()?.pid() })
}

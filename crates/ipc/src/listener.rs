//! The supervisor's end of the socket.

use std::fs;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener as SocketListener, Stream};
use tokio::sync::Semaphore;

use crate::wire::{self, MAX_HELLO_BYTES, MAX_REQUEST_BYTES, Wire};
use crate::{Hello, Request, Response, StateDir, WireError, socket};

/// Requests above this size are read a few at a time, so that many callers cannot fill the memory.
const LARGE_REQUEST: usize = 1 << 20;
const LARGE_REQUESTS_AT_ONCE: usize = 2;

/// The socket of a state directory. Dropping it leaves the file.
pub struct Listener {
    socket: SocketListener,
    _guard: socket::ListenerGuard,
    large_requests: Arc<Semaphore>,
}

impl Listener {
    /// Listens in `state`, replacing any socket there. Take the directory's lock first.
    pub fn bind(state: &StateDir) -> io::Result<Self> {
        match fs::remove_file(state.socket_file()) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let (socket, _guard) = socket::listen(state)?;
        let large_requests = Arc::new(Semaphore::new(LARGE_REQUESTS_AT_ONCE));
        Ok(Self { socket, _guard, large_requests })
    }

    /// The next caller that runs as this process's user. Others are disconnected. Cancel-safe.
    pub async fn accept(&self) -> io::Result<Caller> {
        loop {
            let stream = self.socket.accept().await?;
            if let Ok(socket::Credentials { is_same_user: true, pid }) = socket::caller(&stream) {
                let large_requests = self.large_requests.clone();
                return Ok(Caller { wire: Wire::new(stream), pid, large_requests });
            }
        }
    }
}

/// A client, as the supervisor sees it.
pub struct Caller {
    wire: Wire<Stream>,
    pid: Option<u32>,
    large_requests: Arc<Semaphore>,
}

impl Caller {
    /// The process that connected, if the kernel tells.
    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    /// Sends the greeting.
    pub async fn greet(&mut self, hello: &Hello) -> Result<(), WireError> {
        Ok(self.wire.write(&wire::encode(hello, MAX_HELLO_BYTES)?).await?)
    }

    /// The caller's request, or `None` if it only came for the greeting.
    pub async fn request(&mut self) -> Result<Option<Request>, WireError> {
        let Some(length) = self.wire.next_length(MAX_REQUEST_BYTES).await? else { return Ok(None) };
        let _permit =
            if length > LARGE_REQUEST { self.large_requests.acquire().await.ok() } else { None };
        self.wire.read(MAX_REQUEST_BYTES, wire::decode).await
    }

    /// Sends one frame of the answer, and waits while the caller does not read.
    pub async fn send(&mut self, response: &Response) -> Result<(), WireError> {
        Ok(self.wire.write(&wire::encode_response(response)?).await?)
    }

    /// Returns once the caller has hung up. Cancel-safe.
    pub async fn hung_up(&mut self) {
        self.wire.hung_up().await;
    }
}

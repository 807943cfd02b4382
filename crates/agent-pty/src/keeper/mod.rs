//! Our side of a keeper: starting it, giving it orders, and doing its job if it is killed.
//!
//! A socket, the line, joins us to it. A byte from us means "interrupt the child", and the end of
//! the line, by our choice or our death, means "kill them all". It sends back the child's exit.

pub(crate) mod forked;

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use pty_process::{Command, Pts, Pty};
use rustix::net::Shutdown;
use rustix::process::{Pid, Signal};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::os::{self, Mark, Sandbox};
use crate::terminal::into_io;

/// How long an interrupted child has to leave by itself.
const GRACE: Duration = Duration::from_secs(3);

/// How long a keeper has to end its tree before we do it ourselves.
const PATIENCE: Duration = Duration::from_secs(2);

/// How the child itself ended.
#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    const KILLED: Self = Self::Signal(libc::SIGKILL);

    fn to_bytes(self) -> [u8; 2] {
        match self {
            Self::Code(code) => [0, code as u8],
            Self::Signal(signal) => [1, signal as u8],
        }
    }

    fn from_bytes([kind, number]: [u8; 2]) -> Self {
        if kind == 0 { Self::Code(number.into()) } else { Self::Signal(number.into()) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// Wake up: somebody has stopped the keeper.
    Resume,
    /// Interrupt the child, and kill the tree after a grace.
    Interrupt,
    /// Kill the tree now.
    Kill,
}

pub(crate) struct Keeper {
    pid: Pid,
    line: Arc<UnixStream>,
    orders: mpsc::UnboundedSender<Order>,
    /// Outlives this handle, to see the end through.
    attendant: JoinHandle<Exit>,
}

impl Keeper {
    /// Runs `command` under a new keeper, with `pts` as its terminal.
    pub fn start(
        command: Command,
        pty: &Pty,
        pts: Pts,
        lock: BorrowedFd<'_>,
        sandbox: Option<Sandbox>,
    ) -> io::Result<Self> {
        let (line, their_line) = UnixStream::pair()?;
        let their_line = their_line.into_std()?;
        let held = forked::Held {
            line: their_line.as_raw_fd(),
            lock: lock.as_raw_fd(),
            pty: pty.as_raw_fd(),
        };
        let mark = Mark::new();
        // SAFETY: `split` allocates nothing and takes no lock, and the descriptors that it is given
        // stay open until `spawn` has returned.
        let command = unsafe { command.pre_exec(move || forked::split(held, mark, &sandbox)) };
        let process = command.spawn(pts).map_err(into_io)?;
        let pid = process.id().and_then(pid_of).ok_or(io::ErrorKind::NotFound)?;

        let line = Arc::new(line);
        let (orders, inbox) = mpsc::unbounded_channel();
        let attendant = Attendant { process, pid, line: Arc::clone(&line), mark };
        Ok(Self { pid, line, orders, attendant: tokio::spawn(attendant.attend(inbox)) })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn order(&self, order: Order) {
        // With nobody left to hear it, the tree has gone already.
        _ = self.orders.send(order);
    }

    /// Ready, once only, when the whole tree and the keeper have gone.
    pub fn poll_gone(&mut self, context: &mut Context<'_>) -> Poll<Exit> {
        Pin::new(&mut self.attendant).poll(context).map(|exit| exit.unwrap_or(Exit::KILLED))
    }
}

impl Drop for Keeper {
    /// The attendant would do this too, but only if the runtime goes on running.
    fn drop(&mut self) {
        hang_up(&self.line);
    }
}

/// Owns the keeper's process. Until it reaps that, the pid can be nobody else's.
struct Attendant {
    process: tokio::process::Child,
    pid: Pid,
    line: Arc<UnixStream>,
    mark: Mark,
}

impl Attendant {
    async fn attend(mut self, inbox: mpsc::UnboundedReceiver<Order>) -> Exit {
        let exit = tokio::select! {
            biased;
            exit = self.read_exit() => exit,
            () = self.pass_on(inbox) => None,
        };
        self.resume();
        let status = timeout(PATIENCE, self.process.wait()).await;
        if !matches!(status, Ok(Ok(status)) if status.success()) {
            tracing::warn!(?status, "a keeper did not end its tree; ending it from here");
            let (mark, pid) = (self.mark, self.pid);
            _ = tokio::task::spawn_blocking(move || mark.kill_bearers(pid)).await;
            _ = self.process.kill().await;
        }
        exit.unwrap_or(Exit::KILLED)
    }

    /// Nothing, if the keeper went without a word.
    async fn read_exit(&self) -> Option<Exit> {
        let mut bytes = [0; 2];
        loop {
            self.line.readable().await.ok()?;
            match self.line.try_read(&mut bytes) {
                Ok(2) => return Some(Exit::from_bytes(bytes)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => return None,
            }
        }
    }

    /// Passes orders on, and returns after the one to kill.
    async fn pass_on(&self, mut inbox: mpsc::UnboundedReceiver<Order>) {
        let mut order = Order::Resume;
        while order == Order::Resume {
            order = inbox.recv().await.unwrap_or(Order::Kill);
            self.resume();
        }
        if order == Order::Interrupt {
            // The standard library's way of sending raises no SIGPIPE.
            if self.line.writable().await.and_then(|()| self.line.try_write(&[0])).is_ok() {
                _ = timeout(GRACE, inbox.recv()).await;
            }
        }
        hang_up(&self.line);
    }

    fn resume(&self) {
        _ = rustix::process::kill_process(self.pid, Signal::CONT);
    }
}

fn hang_up(line: &UnixStream) {
    _ = rustix::net::shutdown(line, Shutdown::Write);
}

fn pid_of(number: u32) -> Option<Pid> {
    Pid::from_raw(number.try_into().ok()?)
}

/// Whether process `pid` belongs to the tree of a child that this process launched.
///
/// It is meant for the peer of a socket. One that has gone already counts as a worker, since a
/// worker could connect, hand the socket to its child and leave.
pub fn is_worker(pid: u32) -> bool {
    let Some(pid) = pid_of(pid) else { return false };
    // A forebear that dies meanwhile breaks the chain, but the next try finds the new one.
    (0..8).find_map(|_| descends_from_our_keeper(pid)).unwrap_or(true)
}

fn descends_from_our_keeper(mut pid: Pid) -> Option<bool> {
    let us = rustix::process::getpid();
    loop {
        let os::Lineage { parent, is_keeper } = os::lineage(pid)?;
        match parent {
            Some(parent) if parent == us => return Some(is_keeper),
            Some(parent) => pid = parent,
            None => return Some(false),
        }
    }
}

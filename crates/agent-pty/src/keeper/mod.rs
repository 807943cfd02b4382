//! Our side of a keeper: starting it, giving it orders, and doing its job if it is killed.
//!
//! A socket, the line, joins us to it. A byte from us means "interrupt the child", and the end of
//! the line, by our choice or our death, means "kill them all". It sends back the child's exit.

pub(crate) mod forked;
mod image;

use std::io::{self, PipeReader};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use pty_process::{Command, Pts, Pty};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::Shutdown;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::forked::{Charge, Held};
pub(crate) use self::image::Image;
use crate::os::{Mark, Sandbox};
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
    /// Runs `image` under a new keeper, with `pts` as its terminal and with the streams and the
    /// directory of `command`.
    pub fn start(
        command: Command,
        image: Image,
        pty: &Pty,
        pts: Pts,
        lock: BorrowedFd<'_>,
        sandbox: Option<Sandbox>,
    ) -> io::Result<Self> {
        let (line, their_line) = UnixStream::pair()?;
        let their_line = their_line.into_std()?;
        let (report, their_report) = io::pipe()?;
        let mark = Mark::new();
        let held =
            Held { line: their_line.as_raw_fd(), lock: lock.as_raw_fd(), pty: pty.as_raw_fd() };
        let charge = Charge { image, sandbox, mark, report: their_report.as_raw_fd(), held };
        // SAFETY: `run` allocates nothing and takes no lock, and the descriptors that it is given
        // stay open until `spawn` has returned.
        let command = unsafe { command.pre_exec(move || forked::run(&charge)) };
        let process = command.spawn(pts).map_err(into_io)?;
        let pid = process.id().and_then(|id| Pid::from_raw(id as i32));
        let pid = pid.ok_or(io::ErrorKind::NotFound)?;
        drop(their_report);
        let started = await_start(&report, pid);

        let line = Arc::new(line);
        let (orders, inbox) = mpsc::unbounded_channel();
        let attendant = Attendant { process, pid, line: Arc::clone(&line), mark };
        let keeper = Self { pid, line, orders, attendant: tokio::spawn(attendant.attend(inbox)) };
        started.map(|()| keeper)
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

/// Blocks for the moment that it takes the child to reach exec, as any spawn does.
fn await_start(report: &PipeReader, keeper: Pid) -> io::Result<()> {
    const LOOK_AGAIN: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
    while poll(&mut [PollFd::new(report, PollFlags::IN)], Some(&LOOK_AGAIN)) != Ok(1) {
        // A child that has stopped its keeper has certainly started.
        let stopped = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        if let Ok(Some(_)) = rustix::process::waitid(WaitId::Pid(keeper), stopped) {
            return Ok(());
        }
    }
    let mut number = [0; 4];
    match rustix::io::read(report, &mut number)? {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(number))),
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
            // Sent this way, it raises no SIGPIPE if the keeper has gone.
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

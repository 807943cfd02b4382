//! The supervisor's side of a keeper: starting it, sending it commands, and cleaning up if it dies.
//!
//! A control socket connects the two. A byte from us is the [`StopSignal`] to send the child. EOF,
//! whether we closed the socket or died, means "kill the tree". The keeper sends back the child's
//! exit status.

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

use self::forked::{KeeperArgs, KeptFds};
pub(crate) use self::image::Image;
use crate::StopSignal;
use crate::os::{Mark, Sandbox};
use crate::terminal::into_io;

/// How long an interrupted child has to exit.
const INTERRUPT_GRACE: Duration = Duration::from_secs(3);

/// How long a keeper has to kill its tree before we do it ourselves.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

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
pub(crate) enum KeeperCommand {
    /// Send SIGCONT, because the keeper was stopped.
    Resume,
    /// Interrupt the child, and kill the tree after a grace period.
    Interrupt,
    /// Kill the tree now.
    Kill,
}

pub(crate) struct Keeper {
    pid: Pid,
    control: Arc<UnixStream>,
    commands: mpsc::UnboundedSender<KeeperCommand>,
    /// Outlives this handle, so that the tree is cleaned up after a drop.
    monitor: JoinHandle<Exit>,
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
        stop_signal: StopSignal,
    ) -> io::Result<Self> {
        let (control, their_control) = UnixStream::pair()?;
        let their_control = their_control.into_std()?;
        let (report, their_report) = io::pipe()?;
        let mark = image.mark;
        let kept_fds = KeptFds {
            control: their_control.as_raw_fd(),
            lock: lock.as_raw_fd(),
            pty: pty.as_raw_fd(),
        };
        let args = KeeperArgs { image, sandbox, mark, report: their_report.as_raw_fd(), kept_fds };
        // SAFETY: `run` allocates nothing and takes no lock, and the descriptors that it is given
        // stay open until `spawn` has returned.
        let command = unsafe { command.pre_exec(move || forked::run(&args)) };
        let process = command.spawn(pts).map_err(into_io)?;
        let pid = process.id().and_then(|id| Pid::from_raw(id as i32));
        let pid = pid.ok_or(io::ErrorKind::NotFound)?;
        drop(their_report);
        let started = await_start(&report, pid);

        let control = Arc::new(control);
        let (commands, inbox) = mpsc::unbounded_channel();
        let monitor = Monitor { process, pid, control: Arc::clone(&control), mark, stop_signal };
        let keeper = Self { pid, control, commands, monitor: tokio::spawn(monitor.run(inbox)) };
        started.map(|()| keeper)
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn send(&self, command: KeeperCommand) {
        // If the monitor has finished, the tree is already dead.
        _ = self.commands.send(command);
    }

    /// Ready, only once, when the whole tree and the keeper have exited.
    pub fn poll_exit(&mut self, context: &mut Context<'_>) -> Poll<Exit> {
        Pin::new(&mut self.monitor).poll(context).map(|exit| exit.unwrap_or(Exit::KILLED))
    }
}

/// Blocks for the moment that it takes the child to reach exec, as any spawn does.
fn await_start(report: &PipeReader, keeper: Pid) -> io::Result<()> {
    const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
    while poll(&mut [PollFd::new(report, PollFlags::IN)], Some(&POLL_INTERVAL)) != Ok(1) {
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
    /// The monitor would do this too, but only if the runtime keeps running.
    fn drop(&mut self) {
        hang_up(&self.control);
    }
}

/// Owns the keeper's process. The pid cannot be reused until this reaps it.
struct Monitor {
    process: tokio::process::Child,
    pid: Pid,
    control: Arc<UnixStream>,
    mark: Mark,
    stop_signal: StopSignal,
}

impl Monitor {
    async fn run(mut self, inbox: mpsc::UnboundedReceiver<KeeperCommand>) -> Exit {
        let exit = tokio::select! {
            biased;
            exit = self.read_exit() => exit,
            () = self.forward_commands(inbox) => None,
        };
        self.resume();
        let status = timeout(KILL_TIMEOUT, self.process.wait()).await;
        if !matches!(status, Ok(Ok(status)) if status.success()) {
            tracing::warn!(?status, "a keeper did not end its tree; ending it from here");
            let (mark, pid) = (self.mark, self.pid);
            _ = tokio::task::spawn_blocking(move || mark.kill_marked(pid)).await;
            _ = self.process.kill().await;
        }
        exit.unwrap_or(Exit::KILLED)
    }

    /// `None` if the keeper closed the socket without reporting an exit status.
    async fn read_exit(&self) -> Option<Exit> {
        let mut bytes = [0; 2];
        loop {
            self.control.readable().await.ok()?;
            match self.control.try_read(&mut bytes) {
                Ok(2) => return Some(Exit::from_bytes(bytes)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => return None,
            }
        }
    }

    /// Forwards commands to the keeper, and returns once it has been told to kill the tree.
    async fn forward_commands(&self, mut inbox: mpsc::UnboundedReceiver<KeeperCommand>) {
        let mut command = KeeperCommand::Resume;
        while command == KeeperCommand::Resume {
            command = inbox.recv().await.unwrap_or(KeeperCommand::Kill);
            self.resume();
        }
        if command == KeeperCommand::Interrupt {
            // Sent this way, it raises no SIGPIPE if the keeper has gone.
            let send = |()| self.control.try_write(&[self.stop_signal as u8]);
            if self.control.writable().await.and_then(send).is_ok() {
                _ = timeout(INTERRUPT_GRACE, inbox.recv()).await;
            }
        }
        hang_up(&self.control);
    }

    fn resume(&self) {
        _ = rustix::process::kill_process(self.pid, Signal::CONT);
    }
}

fn hang_up(control: &UnixStream) {
    _ = rustix::net::shutdown(control, Shutdown::Write);
}

//! The keeper's tools. All of this runs after the fork: see `keeper::forked` for the rules.

use std::marker::PhantomData;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::{io, ptr};

use rustix::event::{Timespec, poll};
use rustix::process::{self, Pid, Signal};

use super::tree::Members;
use crate::keeper::forked::{self, Children};

/// The death of a process that is not our child is not told to us, so we look again.
const LOOK_AGAIN: Timespec = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };
const MOST_ROUNDS: usize = 2500;

/// Leading the session is all that a keeper can do here.
pub(crate) fn become_keeper() -> io::Result<()> {
    Ok(())
}

/// Runs `exec` in a new process, and returns once it has succeeded or given its error.
///
/// # Safety
///
/// This process must have one thread and no signal handler, and `exec` may only make system calls.
pub(crate) unsafe fn start_child(exec: &dyn Fn() -> io::Error) -> io::Result<Pid> {
    // It closes on exec, so silence means success.
    let (reader, writer) = io::pipe()?;
    // SAFETY: this process has one thread.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        let number = exec().raw_os_error().unwrap_or(libc::EINVAL);
        _ = rustix::io::write(&writer, &number.to_ne_bytes());
        // SAFETY: this runs no destructor and no exit handler.
        unsafe { libc::_exit(127) }
    }
    let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error)?;
    drop(writer);
    let mut number = [0; 4];
    if rustix::io::read(&reader, &mut number) == Ok(number.len()) {
        forked::reap(pid);
        return Err(io::Error::from_raw_os_error(i32::from_ne_bytes(number)));
    }
    Ok(pid)
}

/// False: there is no such call.
pub(crate) fn close_range(_first: RawFd, _last: RawFd) -> bool {
    false
}

/// Keeps it all, as the system's libraries may use the heap behind any call.
///
/// # Safety
///
/// Nothing is required here; on Linux much is.
pub(crate) unsafe fn shed_memory() {}

/// What a keeper sleeps on.
pub(crate) struct Events<'a> {
    queue: OwnedFd,
    line: PhantomData<BorrowedFd<'a>>,
}

impl<'a> Events<'a> {
    pub fn new(line: BorrowedFd<'a>) -> io::Result<Self> {
        // SAFETY: a descriptor that comes back is ours alone.
        let queue = match unsafe { libc::kqueue() } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            queue => unsafe { OwnedFd::from_raw_fd(queue) },
        };
        let wanted = [
            interest(libc::SIGCHLD as usize, libc::EVFILT_SIGNAL),
            interest(line.as_raw_fd() as usize, libc::EVFILT_READ),
        ];
        // SAFETY: it reads the two entries, and has nowhere to write.
        let result = unsafe {
            libc::kevent(queue.as_raw_fd(), wanted.as_ptr(), 2, ptr::null_mut(), 0, ptr::null())
        };
        if result < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { queue, line: PhantomData })
        }
    }

    /// Sleeps until a child has died or the line has something to say.
    pub fn wait(&self) {
        let mut event = interest(0, 0);
        // SAFETY: it writes at most one entry, to `event`.
        unsafe {
            libc::kevent(self.queue.as_raw_fd(), ptr::null(), 0, &raw mut event, 1, ptr::null())
        };
    }
}

fn interest(ident: usize, filter: i16) -> libc::kevent {
    let udata = ptr::null_mut();
    libc::kevent { ident, filter, flags: libc::EV_ADD, fflags: 0, data: 0, udata }
}

/// Kills all that can be found of the tree. False if some would not go.
pub(crate) fn end_tree(child: Pid, _events: &Events<'_>) -> bool {
    // Stopped and not yet killed, they stay the parents of those that have left the session.
    _ = process::kill_process_group(child, Signal::STOP);
    let is_clear = end_session(process::getpid());
    while let Children::Dead(pid, _) = forked::children() {
        forked::reap(pid);
    }
    is_clear
}

/// Nothing pins a pid between the look and the signal, but the gap is a moment, and the system
/// gives a number out again only after all the others.
fn end_session(keeper: Pid) -> bool {
    (0..MOST_ROUNDS).any(|_| {
        let mut any = false;
        for pid in Members::of(keeper).iter() {
            any |= process::kill_process(pid, Signal::KILL).is_ok();
        }
        if any {
            _ = poll(&mut [], Some(&LOOK_AGAIN));
        }
        !any
    })
}

/// How a tree is known when its keeper has been killed: here, by its session alone.
#[derive(Clone, Copy)]
pub(crate) struct Mark;

impl Mark {
    pub fn new() -> Self {
        Self
    }

    pub fn bear(self) {}

    pub fn kill_bearers(self, keeper: Pid) {
        end_session(keeper);
    }
}

//! The keeper itself: a fork of this process that never calls exec.
//!
//! Other threads may have held any lock at the fork, and the keeper soon gives its heap back. So
//! all that runs here, and in the parts of `os` that it calls, makes plain system calls and
//! nothing else: no allocation, no lock, no logging, no panic.

use std::os::fd::{BorrowedFd, RawFd};
use std::{io, mem, ptr};

use rustix::io::Errno;
use rustix::process::{self, Pid, Resource, Signal, WaitOptions};

use super::{Exit, Image};
use crate::os::{self, Mark, Sandbox};

/// All that a keeper is given. Its descriptors close on exec.
pub(super) struct Charge {
    pub image: Image,
    pub sandbox: Option<Sandbox>,
    pub mark: Mark,
    /// Closed once the child has started; if it did not, the error's number comes first.
    pub report: RawFd,
    pub held: Held,
}

/// With the child's end of the terminal, which is stderr, all that a keeper keeps open.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub line: RawFd,
    /// The launcher's lock, by which a later supervisor knows when we are done.
    pub lock: RawFd,
    /// So that the terminal outlasts the tree: a hang-up would answer a prompt with an empty line.
    pub pty: RawFd,
}

/// What became of this process's children.
pub(crate) enum Children {
    /// This one has died. It is not reaped yet, so its pid and its group are still its own.
    Dead(Pid, Exit),
    AllAlive,
    NoneLeft,
}

/// Runs where exec would, in a process that leads the pty's session. It starts the child and stays
/// as its keeper.
pub(super) fn run(charge: &Charge) -> ! {
    let &Charge { ref image, ref sandbox, mark, report, held } = charge;
    set_signal_mask(libc::sigfillset);
    // Neither our handlers nor what our own parent ignored (as `nohup` does) may pass down.
    for signal in 1..32 {
        // SAFETY: the default action involves no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // Before there is a child that could stop us while we hold what others wait on.
    let rules = sandbox.as_ref().map_or(report, Sandbox::descriptor);
    close_all_but([0, 1, 2, held.line, held.lock, held.pty, report, rules]);

    let become_child = || match prepare_child(mark, sandbox.as_ref()) {
        Ok(()) => image.exec(),
        Err(error) => error,
    };
    // SAFETY: this process has one thread and no signal handler, and `become_child` makes only
    // system calls.
    match os::become_keeper().and_then(|()| unsafe { os::start_child(&become_child) }) {
        Ok(child) => keep(child, held.line, held.lock, held.pty),
        Err(error) => {
            let number = error.raw_os_error().unwrap_or(libc::EINVAL);
            // SAFETY: it was just kept open.
            _ = rustix::io::write(unsafe { BorrowedFd::borrow_raw(report) }, &number.to_ne_bytes());
            exit(held.pty, true)
        }
    }
}

fn prepare_child(mark: Mark, sandbox: Option<&Sandbox>) -> io::Result<()> {
    // In a group of its own, what it sends to its group does not reach the keeper.
    process::setpgid(None, None)?;
    rustix::termios::tcsetpgrp(rustix::stdio::stderr(), process::getpid())?;
    mark.bear();
    if let Some(sandbox) = sandbox {
        sandbox.enter()?;
    }
    set_signal_mask(libc::sigemptyset);
    Ok(())
}

/// All that it needs must lie in its own frame when the memory goes. So it is never inlined, and
/// takes plain numbers: a struct may be passed as a pointer into the heap.
#[inline(never)]
fn keep(child: Pid, line: RawFd, lock: RawFd, pty: RawFd) -> ! {
    close_all_but([libc::STDERR_FILENO, line, lock, pty]);
    _ = process::chdir(c"/");
    // SAFETY: it was just kept open, and nothing closes it.
    let line = unsafe { BorrowedFd::borrow_raw(line) };
    let events = os::Events::new(line);
    // SAFETY: from here on only this frame and those below it are used, and it never returns.
    unsafe { os::shed_memory() };

    let is_clear = events.is_ok_and(|events| {
        watch(child, line, &events);
        os::end_tree(child, &events)
    });
    exit(pty, is_clear)
}

/// Its exit code says whether the whole tree has gone.
fn exit(pty: RawFd, is_clear: bool) -> ! {
    // On some systems the terminal's last close waits for a reader while this end is open.
    close(pty);
    // SAFETY: this runs no destructor and no exit handler.
    unsafe { libc::_exit(i32::from(!is_clear)) }
}

/// Reaps orphans until the child dies or the line ends. It leaves the child unreaped.
fn watch(child: Pid, line: BorrowedFd<'_>, events: &os::Events<'_>) {
    loop {
        match children() {
            Children::Dead(pid, exit) if pid == child => {
                _ = rustix::io::write(line, &exit.to_bytes());
                return;
            }
            Children::Dead(orphan, _) => reap(orphan),
            Children::AllAlive => events.wait(),
            Children::NoneLeft => return,
        }
        match rustix::io::read(line, &mut [0]) {
            Ok(1) => interrupt(child),
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => return,
        }
    }
}

/// As Ctrl-C would. A stopped child is woken to hear it.
fn interrupt(child: Pid) {
    for signal in [Signal::INT, Signal::CONT] {
        if process::kill_process_group(child, signal).is_err() {
            _ = process::kill_process(child, signal);
        }
    }
}

pub(crate) fn children() -> Children {
    // SAFETY: all zeroes is a valid `siginfo_t`, and the fields that are read are those that
    // `waitid` fills in or leaves at zero.
    let (result, pid, code, status) = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        let result = libc::waitid(libc::P_ALL, 0, &raw mut info, options);
        (result, info.si_pid(), info.si_code, info.si_status())
    };
    match Pid::from_raw(pid) {
        _ if result < 0 => Children::NoneLeft,
        Some(pid) if code == libc::CLD_EXITED => Children::Dead(pid, Exit::Code(status)),
        Some(pid) if code == libc::CLD_KILLED || code == libc::CLD_DUMPED => {
            Children::Dead(pid, Exit::Signal(status))
        }
        _ => Children::AllAlive,
    }
}

pub(crate) fn reap(pid: Pid) {
    _ = process::waitpid(Some(pid), WaitOptions::empty());
}

fn set_signal_mask(fill: unsafe extern "C" fn(*mut libc::sigset_t) -> libc::c_int) {
    // SAFETY: the set is a local one, which `fill` makes valid before it is used.
    unsafe {
        let mut set = mem::zeroed();
        fill(&raw mut set);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const set, ptr::null_mut());
    }
}

fn close_all_but<const COUNT: usize>(mut kept: [RawFd; COUNT]) {
    kept.sort_unstable();
    let mut first = 0;
    for end in kept.into_iter().chain([RawFd::MAX]) {
        if first < end && !os::close_range(first, end - 1) {
            (first..end.min(descriptor_limit())).for_each(close);
        }
        first = end.saturating_add(1);
    }
}

fn close(descriptor: RawFd) {
    // SAFETY: whatever owned it in the supervisor is never used or dropped in the keeper.
    unsafe { libc::close(descriptor) };
}

/// Where a system that cannot close a range stops trying one by one.
fn descriptor_limit() -> RawFd {
    const HIGHEST: u64 = 1 << 14;
    process::getrlimit(Resource::Nofile).current.unwrap_or(HIGHEST).min(HIGHEST) as RawFd
}

//! The keeper itself: a fork of this process that never calls exec.
//!
//! Other threads may have held any lock at the fork, and the keeper soon discards its heap. So the
//! code here, and in the parts of `os` that it calls, may only make plain system calls: no
//! allocation, no lock, no logging, no panic.

use std::os::fd::{BorrowedFd, RawFd};
use std::{io, mem, ptr};

use rustix::io::Errno;
use rustix::process::{self, Pid, Resource, Signal, WaitOptions};

use super::{Exit, Image};
use crate::StopSignal;
use crate::os::{self, Mark, Sandbox};

/// What a keeper needs. Its descriptors close on exec.
pub(super) struct KeeperArgs {
    pub image: Image,
    pub sandbox: Option<Sandbox>,
    pub mark: Mark,
    /// Closed once the child has started. If it failed to start, the errno is written first.
    pub report: RawFd,
    pub kept_fds: KeptFds,
}

/// The descriptors that a keeper keeps open, besides stderr, which is the child's terminal.
#[derive(Clone, Copy)]
pub(super) struct KeptFds {
    pub control: RawFd,
    /// The launcher's lock, which a later supervisor waits on.
    pub lock: RawFd,
    /// Keeps the terminal open until the tree is dead: a hang-up would answer a prompt with an
    /// empty line.
    pub pty: RawFd,
}

/// The state of this process's children.
pub(crate) enum Children {
    /// This one has died. It is not reaped yet, so its pid and group id cannot be reused.
    Dead(Pid, Exit),
    AllAlive,
    NoneLeft,
}

/// Runs where exec would, in a process that leads the pty's session. It starts the child and stays
/// as its keeper.
pub(super) fn run(args: &KeeperArgs) -> ! {
    let &KeeperArgs { ref image, ref sandbox, mark, report, kept_fds } = args;
    set_signal_mask(libc::sigfillset);
    // The child must not inherit our handlers, or signals that our parent ignored (as `nohup`
    // does).
    for signal in 1..32 {
        // SAFETY: the default action involves no code of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // Close these before starting the child, which could stop us while we hold descriptors that
    // other processes wait on.
    let rules = sandbox.as_ref().map_or(report, Sandbox::descriptor);
    close_all_but([0, 1, 2, kept_fds.control, kept_fds.lock, kept_fds.pty, report, rules]);

    let become_child = || match prepare_child(mark, sandbox.as_ref()) {
        Ok(()) => image.exec(),
        Err(error) => error,
    };
    // SAFETY: this process has one thread and no signal handler, and `become_child` makes only
    // system calls.
    match os::become_keeper().and_then(|()| unsafe { os::start_child(&become_child) }) {
        Ok(child) => keep(child, mark, kept_fds.control, kept_fds.lock, kept_fds.pty),
        Err(error) => {
            let number = error.raw_os_error().unwrap_or(libc::EINVAL);
            // SAFETY: it was just kept open.
            _ = rustix::io::write(unsafe { BorrowedFd::borrow_raw(report) }, &number.to_ne_bytes());
            exit(kept_fds.pty, true)
        }
    }
}

fn prepare_child(mark: Mark, sandbox: Option<&Sandbox>) -> io::Result<()> {
    // Use a new process group, so that signals the child sends to its group miss the keeper.
    process::setpgid(None, None)?;
    rustix::termios::tcsetpgrp(rustix::stdio::stderr(), process::getpid())?;
    mark.apply();
    if let Some(sandbox) = sandbox {
        sandbox.enter()?;
    }
    set_signal_mask(libc::sigemptyset);
    Ok(())
}

/// Everything that this needs must be in its own stack frame when the memory is discarded. So it is
/// never inlined, and takes plain numbers, of which a mark is one: a larger struct may be passed as a
/// pointer into the heap.
#[inline(never)]
fn keep(child: Pid, mark: Mark, control: RawFd, lock: RawFd, pty: RawFd) -> ! {
    close_all_but([libc::STDERR_FILENO, control, lock, pty]);
    _ = process::chdir(c"/");
    // SAFETY: it was just kept open, and nothing closes it.
    let control = unsafe { BorrowedFd::borrow_raw(control) };
    let events = os::Events::new(control);
    // SAFETY: from here on only this frame and those below it are used, and it never returns.
    unsafe { os::discard_memory() };

    let tree_is_dead = events.is_ok_and(|events| {
        watch(child, control, &events);
        os::end_tree(child, mark, &events)
    });
    exit(pty, tree_is_dead)
}

/// Exits with 0 if the whole tree is dead.
fn exit(pty: RawFd, tree_is_dead: bool) -> ! {
    // On some systems the terminal's last close waits for a reader while this end is open.
    close(pty);
    // SAFETY: this runs no destructor and no exit handler.
    unsafe { libc::_exit(i32::from(!tree_is_dead)) }
}

/// Reaps orphans until the child dies or the control socket closes. The child is left unreaped.
fn watch(child: Pid, control: BorrowedFd<'_>, events: &os::Events<'_>) {
    loop {
        match children() {
            Children::Dead(pid, exit) if pid == child => {
                _ = rustix::io::write(control, &exit.to_bytes());
                return;
            }
            Children::Dead(orphan, _) => reap(orphan),
            Children::AllAlive => events.wait(),
            Children::NoneLeft => return,
        }
        let mut byte = [0];
        match rustix::io::read(control, &mut byte) {
            Ok(1) if byte == [StopSignal::Terminate as u8] => interrupt(child, Signal::TERM),
            Ok(1) => interrupt(child, Signal::INT),
            Err(Errno::AGAIN | Errno::INTR) => {}
            _ => return,
        }
    }
}

/// Signals the child's group as Ctrl-C would, and sends SIGCONT so that a stopped child handles it.
fn interrupt(child: Pid, stop: Signal) {
    for signal in [stop, Signal::CONT] {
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

/// The upper bound for closing descriptors one by one, on a system without `close_range`.
fn descriptor_limit() -> RawFd {
    const MAX_DESCRIPTOR: u64 = 1 << 14;
    process::getrlimit(Resource::Nofile).current.unwrap_or(MAX_DESCRIPTOR).min(MAX_DESCRIPTOR)
        as RawFd
}

//! Looking at a keeper's tree through libproc, whose functions are plain system calls.

use std::ffi::c_int;
use std::mem::{self, MaybeUninit};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;
use rustix::termios::{self, LocalModes};

use super::Mark;
use crate::terminal::Terminal;
use crate::watchdog::Sample;

const MAX_PROCESSES: usize = 16 * 1024;
const MAX_MEMBERS: usize = 4 * 1024;

/// The live processes of a keeper's session, any that have its mark, and their descendants, except
/// the keeper. It uses no heap.
pub(super) struct Members {
    pids: [Option<Pid>; MAX_MEMBERS],
    count: usize,
}

impl Members {
    pub fn of(keeper: Pid, mark: Option<Mark>) -> Self {
        // A mark is slow to read, and no process that is older than the keeper has it.
        let since = start_time(keeper);
        let is_root = |pid| {
            session(pid) == Some(keeper)
                || mark.is_some_and(|mark| start_time(pid) >= since && mark.is_on(pid))
        };
        let mut all: [c_int; MAX_PROCESSES] = [0; _];
        let size = size_of_val(&all) as c_int;
        // SAFETY: it writes at most `size` bytes.
        let count = unsafe { libc::proc_listallpids(all.as_mut_ptr().cast(), size) };
        let all = all.iter().take(count.max(0) as usize).filter_map(|&pid| Pid::from_raw(pid));
        let mut members = Self { pids: [None; _], count: 0 };
        for pid in all.filter(|&pid| pid != keeper && belongs(pid, is_root)).take(MAX_MEMBERS) {
            members.pids[members.count] = Some(pid);
            members.count += 1;
        }
        members
    }

    pub fn iter(&self) -> impl Iterator<Item = Pid> {
        self.pids[..self.count].iter().flatten().copied()
    }
}

/// Whether `pid` is alive, and it or an ancestor `is_root` of the tree.
fn belongs(pid: Pid, is_root: impl Fn(Pid) -> bool) -> bool {
    let mut ancestors =
        std::iter::successors(Some(pid), |&pid| parent(&short_info(pid)?)).take(256);
    short_info(pid).is_some_and(|it| it.pbsi_status != libc::SZOMB) && ancestors.any(is_root)
}

/// In seconds since 1970. `None` if it has died, or is another user's.
fn start_time(pid: Pid) -> Option<u64> {
    // SAFETY: the structure of this flavour.
    let details: libc::proc_bsdinfo = unsafe { info(pid, libc::PROC_PIDTBSDINFO) }?;
    Some(details.pbi_start_tvsec)
}

fn session(pid: Pid) -> Option<Pid> {
    // SAFETY: it takes a number and gives one.
    Pid::from_raw(unsafe { libc::getsid(pid.as_raw_pid()) }.max(0))
}

fn parent(short_info: &libc::proc_bsdshortinfo) -> Option<Pid> {
    Pid::from_raw(short_info.pbsi_ppid.try_into().ok()?)
}

fn short_info(pid: Pid) -> Option<libc::proc_bsdshortinfo> {
    // SAFETY: the structure of this flavour.
    unsafe { info(pid, libc::PROC_PIDT_SHORTBSDINFO) }
}

/// # Safety
///
/// `T` must be the structure that `flavour` fills in.
unsafe fn info<T>(pid: Pid, flavour: c_int) -> Option<T> {
    let mut info = MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as c_int;
    // SAFETY: it writes at most `size` bytes, and they are used only if it wrote them all.
    unsafe {
        let written =
            libc::proc_pidinfo(pid.as_raw_pid(), flavour, 0, info.as_mut_ptr().cast(), size);
        (written == size).then(|| info.assume_init())
    }
}

/// What a process waits for cannot be seen here. A password prompt shows in the terminal's modes,
/// and a background job that reads is stopped; any other question ends as a stall.
pub(crate) fn sample(keeper: Pid, terminals: &[Terminal]) -> Sample {
    let is_stopped = |pid| short_info(pid).is_some_and(|it| it.pbsi_status == libc::SSTOP);
    let mut sample = Sample {
        waits_on_terminal: terminals.first().is_some_and(asks_for_a_password),
        keeper_is_stopped: is_stopped(keeper),
        ..Sample::default()
    };
    for pid in Members::of(keeper, None).iter() {
        sample.cpu += cpu(pid).unwrap_or_default();
        // SAFETY: the structures of these flavours.
        let (task, details): (Option<libc::proc_taskinfo>, Option<libc::proc_bsdinfo>) =
            unsafe { (info(pid, libc::PROC_PIDTASKINFO), info(pid, libc::PROC_PIDTBSDINFO)) };
        sample.runnable |= task.is_some_and(|it| it.pti_numrunning > 0);
        sample.waits_on_terminal |= is_stopped(pid)
            && session(pid) == Some(keeper)
            && details.is_some_and(|it| it.pbi_pgid != it.e_tpgid);
    }
    sample
}

/// Its own time, and that of the children that it has reaped.
#[allow(deprecated, reason = "libc would have us take a whole crate for the one call")]
fn cpu(pid: Pid) -> Option<Duration> {
    // SAFETY: all zeroes is valid for both structures, and each call writes only to its own.
    let (usage, unit) = unsafe {
        let mut usage: libc::rusage_info_v2 = mem::zeroed();
        let mut unit: libc::mach_timebase_info = mem::zeroed();
        libc::proc_pid_rusage(pid.as_raw_pid(), libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        libc::mach_timebase_info(&raw mut unit);
        (usage, unit)
    };
    let own = usage.ri_user_time + usage.ri_system_time;
    let ticks = own + usage.ri_child_user_time + usage.ri_child_system_time;
    ticks.checked_mul(unit.numer.into())?.checked_div(unit.denom.into()).map(Duration::from_nanos)
}

fn asks_for_a_password(terminal: &Terminal) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let modes = rustix::fs::open(&terminal.path, flags, Mode::empty()).and_then(termios::tcgetattr);
    let both = LocalModes::ECHO | LocalModes::ICANON;
    modes.is_ok_and(|modes| modes.local_modes & both == LocalModes::ICANON)
}

//! A world's processes: its supervisor, and whatever else is alive. Finding them needs `/proc`.

use std::fs;
use std::path::Path;
use std::sync::Once;

use ralph_ipc::{Connection, stop_supervisor};
use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use super::wait::in_time;
use super::{World, eventually};

/// A live process that descends from one of a world's commands.
#[derive(Debug)]
pub struct Process {
    pub pid: u32,
    /// Its arguments, joined by spaces.
    pub command: String,
    pub parent: u32,
}

impl World {
    /// The supervisor's process, if one answers.
    pub fn try_supervisor_pid(&self) -> Option<u32> {
        block_on(Connection::open(&self.state())).ok().map(|connection| connection.peer().pid)
    }

    /// The supervisor's process.
    #[track_caller]
    pub fn supervisor_pid(&self) -> u32 {
        self.try_supervisor_pid().expect("a running supervisor")
    }

    /// `kill -9` for the supervisor alone. Returns once it has gone.
    #[track_caller]
    pub fn kill_supervisor(&self) -> &Self {
        let pid = self.supervisor_pid();
        send_signal(pid, Signal::KILL);
        // A dying process's threads go one by one, and the last of them lets go of its lock.
        let threads = || fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
        eventually("the supervisor's death", || read(pid).is_none() && threads() <= 1);
        self
    }

    /// Sends a signal to one of the world's processes.
    #[track_caller]
    pub fn kill(&self, pid: u32, signal: Signal) -> &Self {
        assert!(self.is_alive(pid), "{pid} is no live process of this world");
        send_signal(pid, signal);
        self
    }

    /// Whether `pid`, such as a `$$` that a script noted, is one of the world's live processes.
    pub fn is_alive(&self, pid: u32) -> bool {
        self.processes().iter().any(|process| process.pid == pid)
    }

    /// Every live process that has this world's `$SCRATCH`, and the descendants of those.
    pub fn processes(&self) -> Vec<Process> {
        let marker = format!("SCRATCH={}", self.scratch().display());
        let is_marked = |process: &Process| {
            let variables = fs::read(format!("/proc/{}/environ", process.pid)).unwrap_or_default();
            variables.split(|byte| *byte == 0).any(|variable| variable == marker.as_bytes())
        };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = entries.filter_map(|entry| read(entry.file_name().to_str()?.parse().ok()?));
        let (mut ours, mut others): (Vec<_>, Vec<_>) = all.partition(is_marked);
        while let Some(child) =
            others.iter().position(|other| ours.iter().any(|our| our.pid == other.parent))
        {
            ours.push(others.swap_remove(child));
        }
        ours
    }

    /// The world's live processes, but for its supervisor.
    #[track_caller]
    pub fn leftovers(&self) -> Vec<Process> {
        assert!(Path::new("/proc/self/environ").exists(), "this system has no /proc to look in");
        let supervisor = self.try_supervisor_pid();
        self.processes().into_iter().filter(|process| Some(process.pid) != supervisor).collect()
    }

    /// Returns once nothing but the supervisor is left.
    #[track_caller]
    pub fn await_no_leftovers(&self) {
        assert!(in_time(|| self.leftovers().is_empty()), "still alive: {:#?}", self.leftovers());
    }

    pub(super) fn end_processes(&self) {
        // One that will not stop is killed with the rest.
        block_on(stop_supervisor(&self.state(), false)).ok();
        in_time(|| {
            let alive = self.processes();
            alive.iter().for_each(|process| send_signal(process.pid, Signal::KILL));
            alive.is_empty()
        });
    }
}

/// Under `nohup`, or in a script's background, every child would inherit a deafness to these
/// signals. A handler is not inherited, so one takes the place of each that is ignored.
pub(super) fn let_children_hear_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
        for kind in [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit()] {
            if ignored >> (kind.as_raw_value() - 1) & 1 == 1 {
                block_on(async { signal(kind).map(drop) }).unwrap();
            }
        }
    });
}

/// `None` if it has ended, also where nothing has reaped it.
fn read(pid: u32) -> Option<Process> {
    let text = |name| {
        let bytes = fs::read(format!("/proc/{pid}/{name}")).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    let stat = text("stat")?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    let command = text("cmdline")?.trim_end_matches('\0').replace('\0', " ");
    Some(Process { pid, command, parent: fields.next()?.parse().ok()? })
}

/// It may have ended by itself in the meantime.
pub fn send_signal(pid: u32, signal: Signal) {
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        kill_process(pid, signal).ok();
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

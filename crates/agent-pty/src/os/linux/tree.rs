//! Sampling a keeper's process tree through `/proc`. Any process may exit meanwhile.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::process::Pid;

use super::waiting::Inspection;
use crate::terminal::Terminal;
use crate::watchdog::Sample;

/// Bounds the cost of sampling a fork bomb.
const MAX_THREADS: usize = 8192;

/// The part of a `stat` file that matters here.
pub(super) struct Stat {
    pub state: char,
    parent: Option<Pid>,
    /// The device number of its controlling terminal.
    pub terminal: u64,
    /// Its own time and that of the children that it has reaped, in clock ticks.
    cpu: u64,
    /// The signal that stopped it, until its parent waits for it.
    pub stop_signal: i32,
}

impl Stat {
    fn read(directory: &str) -> Option<Self> {
        let bytes = fs::read(format!("{directory}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The name may hold anything, brackets too.
        let (_, rest) = text.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_ascii_whitespace().collect();
        // Fields are numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<i64>().ok();
        Some(Self {
            state: fields.first()?.chars().next()?,
            parent: Pid::from_raw(field(4)? as i32),
            terminal: u64::from(field(7)? as u32),
            cpu: (14..=17).filter_map(field).sum::<i64>() as u64,
            stop_signal: field(52).unwrap_or(0) as i32,
        })
    }
}

/// Blocks on the kernel, though not for long.
pub(crate) fn sample(keeper: Pid, terminals: &[Terminal]) -> Sample {
    let mut sample = Sample::default();
    let mut inspection = Inspection::new(terminals);
    let finder = ChildFinder::new();
    let (mut ticks, mut threads) = (0, 0);
    let mut pending = vec![keeper];
    while threads < MAX_THREADS
        && let Some(pid) = pending.pop()
    {
        let Some(process) = Stat::read(&format!("/proc/{pid}")) else { continue };
        ticks += process.cpu;
        finder.add_children_of_process(pid, &mut pending);
        for id in pids_in(&format!("/proc/{pid}/task")) {
            threads += 1;
            let directory = format!("/proc/{pid}/task/{id}");
            finder.add_children_of_thread(&directory, &mut pending);
            let Some(thread) = Stat::read(&directory) else { continue };
            match thread.state {
                state if pid == keeper => sample.keeper_is_stopped = state == 'T',
                'R' | 'D' => sample.runnable = true,
                'S' | 'T' => inspection.inspect(&directory, &thread),
                _ => {}
            }
        }
    }
    sample.cpu = Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
    sample.waits_on_terminal = inspection.found_waiter();
    sample
}

/// How to find a process's children.
enum ChildFinder {
    /// The kernel lists each thread's children.
    Listed,
    /// The kernel has no such list, so this holds every process with its parent.
    Searched(Vec<(Pid, Pid)>),
}

impl ChildFinder {
    fn new() -> Self {
        if Path::new("/proc/thread-self/children").exists() {
            return Self::Listed;
        }
        let with_parent = |pid| Some((pid, Stat::read(&format!("/proc/{pid}"))?.parent?));
        Self::Searched(pids_in("/proc").filter_map(with_parent).collect())
    }

    fn add_children_of_process(&self, pid: Pid, children: &mut Vec<Pid>) {
        if let Self::Searched(all) = self {
            children.extend(all.iter().filter(|it| it.1 == pid).map(|it| it.0));
        }
    }

    fn add_children_of_thread(&self, directory: &str, children: &mut Vec<Pid>) {
        if let Self::Listed = self {
            let list = fs::read_to_string(format!("{directory}/children")).unwrap_or_default();
            children.extend(list.split_ascii_whitespace().filter_map(parse_pid));
        }
    }
}

/// The processes or threads in a directory of `/proc`.
pub(super) fn pids_in(directory: &str) -> impl Iterator<Item = Pid> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().map_while(Result::ok);
    entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?))
}

fn parse_pid(number: &str) -> Option<Pid> {
    Pid::from_raw(number.parse().ok()?)
}

//! Tests of what only Linux promises.

mod containment;
mod keeper;
mod survivors;
mod test_process;
mod watching;

use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use super::{Fixture, Gate, Run};
use crate::Spawn;

impl Fixture {
    /// A script in which `act ROLE` runs this test binary in a role of [`test_process`].
    fn acting(&self, script: &str) -> Spawn {
        let act = format!(r#"act() {{ ROLE=$1 "$TESTS" {}; }}"#, test_process::ARGUMENTS.join(" "));
        let mut spawn = self.sh(&format!("{act}\n{script}"));
        spawn.env.set("TESTS", std::env::current_exe().unwrap().to_str().unwrap());
        spawn
    }
}

impl Gate {
    fn open(&self) {
        std::fs::write(&self.0, "\n").unwrap();
    }
}

impl Run {
    /// Waits for this many lines of the form `pid 123;`, each of a living process.
    async fn processes(&mut self, count: usize) -> Vec<Process> {
        self.until(";\n", count).await;
        self.stdout().lines().filter_map(Process::named_in).collect()
    }
}

/// A process that was seen alive. The handle stays valid if its pid is reused.
struct Process {
    pid: Pid,
    handle: OwnedFd,
}

impl Process {
    fn alive(pid: Pid) -> Self {
        let process = Self { pid, handle: pidfd_open(pid, PidfdFlags::empty()).unwrap() };
        assert!(!process.has_exited());
        process
    }

    fn named_in(line: &str) -> Option<Self> {
        let number = line.split_once("pid ")?.1.strip_suffix(';')?;
        Some(Self::alive(Pid::from_raw(number.parse().unwrap()).unwrap()))
    }

    fn has_exited(&self) -> bool {
        self.exits_within(0)
    }

    fn exits_within(&self, seconds: i64) -> bool {
        ends_within(&self.handle, seconds)
    }

    /// The number after `key` in one of its files in `/proc`.
    fn proc_value(&self, file: &str, key: &str) -> u64 {
        let text = self.read(file);
        let rest = text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.pid)).unwrap()
    }

    /// Waits until it is in this state of proc_pid_stat(5), of which the system gives no notice.
    fn reach_state(&self, state: char) {
        while !self.read("stat").contains(&format!(") {state} ")) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

/// Whether a process, or a fifo that nobody writes to, ends in time.
fn ends_within(handle: &impl AsFd, seconds: i64) -> bool {
    let timeout = Timespec { tv_sec: seconds, tv_nsec: 0 };
    let wait = || poll(&mut [PollFd::new(handle, PollFlags::IN)], Some(&timeout));
    rustix::io::retry_on_intr(wait).unwrap() == 1
}

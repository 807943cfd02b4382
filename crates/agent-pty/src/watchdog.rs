//! Deciding when a child has timed out, stalled or prompted. The caller supplies time and samples.

use std::time::Duration;

/// How long a child may keep running after its result.
const LINGER_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a process must wait for terminal input to count as prompting. This lets a prompt with a
/// short timeout of its own pass.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(2);

const MIN_TICK: Duration = Duration::from_millis(25);
const MAX_TICK: Duration = Duration::from_secs(1);

/// A longer gap between two polls means that the machine slept or that we were stopped. The
/// monotonic clock excludes sleep on most systems, but not in every virtual machine.
const MAX_CLOCK_STEP: Duration = Duration::from_secs(3);

/// CPU use is averaged over this long, so that the bursts of a retry loop do not count as work.
const MAX_WINDOW: Duration = Duration::from_secs(10);

/// A tree is working if it uses 1/N of a core or more. An idle event loop uses about 1/100.
const WORK_CPU_DIVISOR: u32 = 10;

/// Less than this may be the rounding of the kernel's counters.
const MIN_WORK_CPU: Duration = Duration::from_millis(30);

/// One measurement of a child's process tree.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sample {
    /// The total CPU time so far, including that of processes that have exited.
    pub cpu: Duration,
    /// A thread is running, or waits only for a core or the disk.
    pub runnable: bool,
    /// A process waits for input from the terminal.
    pub waits_on_terminal: bool,
    /// The keeper was stopped by a signal.
    pub keeper_is_stopped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expiry {
    Lingered,
    TimedOut,
    Stalled,
    Prompted,
}

/// Every point in time here is measured from the start of the child, as `age` is.
pub(crate) struct Watchdog {
    timeout: Duration,
    stall_timeout: Duration,
    age: Duration,
    last_activity: Duration,
    tool_is_open: bool,
    finished_at: Option<Duration>,
    waiting_since: Option<Duration>,
    window: Window,
}

/// The samples since `start`.
#[derive(Default)]
struct Window {
    start: Duration,
    cpu_at_start: Duration,
    samples: u32,
    runnable: u32,
}

impl Watchdog {
    pub fn new(timeout: Duration, stall_timeout: Duration) -> Self {
        Self {
            timeout,
            stall_timeout,
            age: Duration::ZERO,
            last_activity: Duration::ZERO,
            tool_is_open: false,
            finished_at: None,
            waiting_since: None,
            window: Window::default(),
        }
    }

    /// How long until the next sample is due.
    pub fn tick(&self) -> Duration {
        let tick = (self.stall_timeout / 8).clamp(MIN_TICK, MAX_TICK);
        tick.min(self.timeout.saturating_sub(self.age))
    }

    pub fn advance(&mut self, elapsed: Duration) {
        self.age += elapsed.min(MAX_CLOCK_STEP);
    }

    pub fn record_activity(&mut self) {
        self.last_activity = self.age;
    }

    pub fn progress(&mut self) {
        self.record_activity();
        self.finished_at = None;
    }

    pub fn set_tool_open(&mut self, open: bool) {
        if std::mem::replace(&mut self.tool_is_open, open) {
            self.record_activity();
        }
    }

    pub fn finished(&mut self) {
        self.finished_at.get_or_insert(self.age);
    }

    /// Checks the limits that need no sample.
    pub fn check_clock(&self) -> Option<Expiry> {
        let timed_out = self.age >= self.timeout;
        match self.finished_at {
            Some(at) => (timed_out || self.age - at >= LINGER_TIMEOUT).then_some(Expiry::Lingered),
            None => timed_out.then_some(Expiry::TimedOut),
        }
    }

    /// Records a sample, and checks for a stall or a prompt.
    pub fn check_sample(&mut self, sample: Sample) -> Option<Expiry> {
        self.waiting_since =
            sample.waits_on_terminal.then(|| self.waiting_since.unwrap_or(self.age));
        let working = self.update_window(sample) || sample.runnable || self.tool_is_open;
        let stalled = !working && self.age - self.last_activity >= self.stall_timeout;
        match self.waiting_since {
            _ if self.finished_at.is_some() => None,
            Some(since) => {
                (stalled || self.age - since >= PROMPT_TIMEOUT).then_some(Expiry::Prompted)
            }
            None => stalled.then_some(Expiry::Stalled),
        }
    }

    /// Adds `sample` to the window, and returns whether the tree is working. A full window of work
    /// counts as activity.
    fn update_window(&mut self, sample: Sample) -> bool {
        let window = &mut self.window;
        window.samples += 1;
        window.runnable += u32::from(sample.runnable);
        let length = self.age - window.start;
        let used = sample.cpu.saturating_sub(window.cpu_at_start);
        // On an overloaded machine a compiler gets little CPU time, but is nearly always runnable.
        let starved = window.runnable * 4 >= window.samples * 3;
        let working = starved || used >= (length / WORK_CPU_DIVISOR).max(MIN_WORK_CPU);
        if length >= (self.stall_timeout / 2).min(MAX_WINDOW) {
            *window = Window { start: self.age, cpu_at_start: sample.cpu, ..Window::default() };
            if working {
                self.record_activity();
            }
        }
        working
    }
}

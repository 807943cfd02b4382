//! Deciding when a child has had its time. Plain data: the caller brings the clock and the samples.

use std::time::Duration;

/// How long a child may stay after its result.
const LINGER: Duration = Duration::from_secs(3);

/// How long a process must wait on the terminal. A question with a brief time-out passes.
const PROMPT_WAIT: Duration = Duration::from_secs(2);

const SHORTEST_TICK: Duration = Duration::from_millis(25);
const LONGEST_TICK: Duration = Duration::from_secs(1);

/// A longer gap between two looks means that the machine slept or that we were stopped. The
/// monotonic clock leaves out the first on most systems, but not in every virtual machine.
const LONGEST_STEP: Duration = Duration::from_secs(3);

/// Work is averaged over this long, so that the bursts of a retry loop do not count.
const LONGEST_WINDOW: Duration = Duration::from_secs(10);

/// Work takes at least one part in this many of one core. An idle event loop takes a hundredth.
const WORK_SHARE: u32 = 10;

/// Less than this may be the rounding of the kernel's counters.
const LEAST_WORK: Duration = Duration::from_millis(30);

/// One look at a child's tree.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sample {
    /// All that it has used so far, by the living and the dead.
    pub cpu: Duration,
    /// A thread is running, or waits only for a core or the disk.
    pub runnable: bool,
    /// A process waits for input from the terminal.
    pub waits_on_terminal: bool,
    /// Somebody has stopped the keeper.
    pub keeper_is_stopped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Lingered,
    TimedOut,
    Stalled,
    Prompted,
}

/// Every point in time here is an age: how long the child had been watched by then.
pub(crate) struct Watchdog {
    timeout: Duration,
    stall_timeout: Duration,
    age: Duration,
    last_life: Duration,
    tool_is_open: bool,
    finished_at: Option<Duration>,
    waiting_since: Option<Duration>,
    window: Window,
}

/// The samples since some age.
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
            last_life: Duration::ZERO,
            tool_is_open: false,
            finished_at: None,
            waiting_since: None,
            window: Window::default(),
        }
    }

    /// How long until it should look again.
    pub fn tick(&self) -> Duration {
        let tick = (self.stall_timeout / 8).clamp(SHORTEST_TICK, LONGEST_TICK);
        tick.min(self.timeout.saturating_sub(self.age))
    }

    pub fn advance(&mut self, elapsed: Duration) {
        self.age += elapsed.min(LONGEST_STEP);
    }

    pub fn life(&mut self) {
        self.last_life = self.age;
    }

    pub fn progress(&mut self) {
        self.life();
        self.finished_at = None;
    }

    pub fn set_tool_open(&mut self, open: bool) {
        if std::mem::replace(&mut self.tool_is_open, open) {
            self.life();
        }
    }

    pub fn finished(&mut self) {
        self.finished_at.get_or_insert(self.age);
    }

    /// What the clock alone says.
    pub fn overdue(&self) -> Option<Verdict> {
        let timed_out = self.age >= self.timeout;
        match self.finished_at {
            Some(at) => (timed_out || self.age - at >= LINGER).then_some(Verdict::Lingered),
            None => timed_out.then_some(Verdict::TimedOut),
        }
    }

    /// What a new sample says.
    pub fn judge(&mut self, sample: Sample) -> Option<Verdict> {
        self.waiting_since =
            sample.waits_on_terminal.then(|| self.waiting_since.unwrap_or(self.age));
        let working = self.weigh(sample) || sample.runnable || self.tool_is_open;
        let stalled = !working && self.age - self.last_life >= self.stall_timeout;
        match self.waiting_since {
            _ if self.finished_at.is_some() => None,
            Some(since) => {
                (stalled || self.age - since >= PROMPT_WAIT).then_some(Verdict::Prompted)
            }
            None => stalled.then_some(Verdict::Stalled),
        }
    }

    /// Whether the window so far looks like work. A whole window of it is a sign of life.
    fn weigh(&mut self, sample: Sample) -> bool {
        let window = &mut self.window;
        window.samples += 1;
        window.runnable += u32::from(sample.runnable);
        let length = self.age - window.start;
        let used = sample.cpu.saturating_sub(window.cpu_at_start);
        // On a crowded machine a compiler gets little time, but it always wants more.
        let starved = window.runnable * 4 >= window.samples * 3;
        let working = starved || used >= (length / WORK_SHARE).max(LEAST_WORK);
        if length >= (self.stall_timeout / 2).min(LONGEST_WINDOW) {
            *window = Window { start: self.age, cpu_at_start: sample.cpu, ..Window::default() };
            if working {
                self.life();
            }
        }
        working
    }
}

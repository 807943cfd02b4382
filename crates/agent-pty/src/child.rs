//! A running child: its output, its watchdog and its end.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{Instant, Sleep};

use crate::input::Input;
use crate::keeper::{Exit, Keeper, KeeperCommand};
use crate::next::{Ending, Next, Stream};
use crate::os;
use crate::output::Output;
use crate::terminal::Terminal;
use crate::watchdog::{Expiry, Sample, Watchdog};

/// After reading this much output, yield to other tasks.
const BYTES_PER_YIELD: usize = 32 * 1024;

/// How long a child has to stop by itself after [`Next::Stopping`].
const STOPPING_GRACE: Duration = Duration::from_secs(2);

/// Children that yield queue here and not in the runtime, where a hundred busy children would delay
/// every other task each time it is woken.
static YIELD_QUEUE: Semaphore = Semaphore::const_new(1);

/// A running child. Dropping it kills its whole process tree at once.
pub struct Child {
    keeper: Keeper,
    input: Input,
    output: Output,
    output_is_progress: bool,
    bytes_since_yield: usize,
    terminals: Arc<[Terminal]>,
    watchdog: Watchdog,
    last_poll: Instant,
    tick: Pin<Box<Sleep>>,
    sampling: Option<JoinHandle<Sample>>,
    /// Set when we decide to end the child or when it exits, whichever comes first.
    ending: Option<Ending>,
    stopping: Option<Stopping>,
    has_exited: bool,
}

/// The time between the decision to end a child that listens to us, and its signal.
enum Stopping {
    Unannounced,
    Until(Pin<Box<Sleep>>),
}

/// A [`Next`] without the bytes.
enum Polled {
    Output(Stream),
    Stopping,
    Ended(Ending),
}

impl Child {
    pub(crate) fn new(
        keeper: Keeper,
        input: Input,
        output: Output,
        terminals: Arc<[Terminal]>,
        watchdog: Watchdog,
        output_is_progress: bool,
    ) -> Self {
        Self {
            keeper,
            input,
            output,
            output_is_progress,
            bytes_since_yield: 0,
            terminals,
            last_poll: Instant::now(),
            tick: Box::pin(tokio::time::sleep(watchdog.tick())),
            watchdog,
            sampling: None,
            ending: None,
            stopping: None,
            has_exited: false,
        }
    }

    /// Waits for output or the end; the watchdog runs meanwhile. It is safe to cancel.
    pub async fn next(&mut self) -> Next<'_> {
        if self.bytes_since_yield >= BYTES_PER_YIELD {
            self.bytes_since_yield = 0;
            let _permit = YIELD_QUEUE.acquire().await;
            tokio::task::yield_now().await;
        }
        match poll_fn(|context| self.poll_next(context)).await {
            Polled::Output(stream) => {
                self.bytes_since_yield += self.output.chunk().len();
                if self.output_is_progress {
                    self.watchdog.record_activity();
                }
                Next::Output(stream, self.output.chunk())
            }
            Polled::Stopping => Next::Stopping,
            Polled::Ended(ending) => Next::Ended(ending),
        }
    }

    /// Queues `bytes` for its stdin, if that is an open pipe. [`next`](Self::next) writes them.
    pub fn send(&mut self, bytes: &[u8]) {
        self.input.push(bytes);
    }

    /// Closes its stdin after what has been sent.
    pub fn close_stdin(&mut self) {
        self.input.close();
    }

    /// Records activity, and undoes [`finished`](Self::finished).
    pub fn progress(&mut self) {
        self.watchdog.progress();
    }

    /// While a tool call is open, the child does not stall.
    pub fn set_tool_open(&mut self, open: bool) {
        self.watchdog.set_tool_open(open);
    }

    /// Records that the result has arrived. A child that has not exited after a short grace period
    /// is ended as [`Ending::Lingered`].
    pub fn finished(&mut self) {
        self.watchdog.finished();
    }

    /// Interrupts the child, so that it can print its final output, and kills the tree when it
    /// exits or after three seconds. Keep calling [`next`](Self::next).
    pub fn stop(&mut self) {
        self.end(Ending::Stopped, KeeperCommand::Interrupt);
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Polled> {
        // Poll output last, so that a flood of it cannot starve the exit and timeout checks.
        if !self.has_exited
            && let Poll::Ready(exit) = self.keeper.poll_exit(context)
        {
            self.has_exited = true;
            self.ending.get_or_insert(match exit {
                Exit::Code(code) => Ending::Exited(code),
                Exit::Signal(signal) => Ending::Signalled(signal),
            });
        }
        match &self.ending {
            Some(ending) if self.has_exited => {
                let ended = || Polled::Ended(ending.clone());
                return Poll::Ready(self.output.drain().map_or_else(ended, Polled::Output));
            }
            Some(_) => {}
            None => {
                if let Some(expiry) = self.watch(context) {
                    self.expire(expiry);
                }
            }
        }
        self.input.poll_write(context);
        if let Some(Stopping::Unannounced) = self.stopping {
            self.stopping = Some(Stopping::Until(Box::pin(tokio::time::sleep(STOPPING_GRACE))));
            return Poll::Ready(Polled::Stopping);
        }
        if let Some(Stopping::Until(deadline)) = &mut self.stopping
            && (!self.input.is_open() || deadline.as_mut().poll(context).is_ready())
        {
            (self.stopping, self.input) = (None, Input::default());
            self.keeper.send(KeeperCommand::Interrupt);
        }
        self.output.poll_read(context).map(Polled::Output)
    }

    fn watch(&mut self, context: &mut Context<'_>) -> Option<Expiry> {
        let now = Instant::now();
        self.watchdog.advance(now - std::mem::replace(&mut self.last_poll, now));
        if let Some(expiry) = self.watchdog.check_clock() {
            return Some(expiry);
        }
        while self.tick.as_mut().poll(context).is_ready() {
            self.tick.as_mut().reset(Instant::now() + self.watchdog.tick());
            self.sampling.get_or_insert_with(|| {
                let (keeper, terminals) = (self.keeper.pid(), Arc::clone(&self.terminals));
                tokio::task::spawn_blocking(move || os::sample(keeper, &terminals))
            });
        }
        let Poll::Ready(sample) = Pin::new(self.sampling.as_mut()?).poll(context) else {
            return None;
        };
        self.sampling = None;
        let sample = sample.ok()?;
        if sample.keeper_is_stopped {
            self.keeper.send(KeeperCommand::Resume);
        }
        self.watchdog.check_sample(sample)
    }

    fn expire(&mut self, expiry: Expiry) {
        match expiry {
            Expiry::Lingered => self.end(Ending::Lingered, KeeperCommand::Interrupt),
            Expiry::TimedOut => self.end(Ending::TimedOut, KeeperCommand::Interrupt),
            Expiry::Stalled => self.end(Ending::Stalled, KeeperCommand::Interrupt),
            // Kill without interrupting: an interrupted read can look like an empty answer, which
            // may mean yes.
            Expiry::Prompted => {
                self.end(Ending::Prompted { prompt: self.output.prompt() }, KeeperCommand::Kill);
            }
        }
    }

    fn end(&mut self, ending: Ending, command: KeeperCommand) {
        if self.ending.is_none() {
            self.ending = Some(ending);
            if command == KeeperCommand::Interrupt && self.input.is_open() {
                self.stopping = Some(Stopping::Unannounced);
            } else {
                self.keeper.send(command);
            }
        }
    }
}

impl std::fmt::Debug for Child {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Child").field("keeper", &self.keeper.pid()).finish_non_exhaustive()
    }
}

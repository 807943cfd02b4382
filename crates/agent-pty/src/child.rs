//! A running child: its output, its watchdog and its end.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{Instant, Sleep};

use crate::keeper::{Exit, Keeper, Order};
use crate::next::{Ending, Next, Stream};
use crate::os;
use crate::output::Output;
use crate::terminal::Terminal;
use crate::watchdog::{Sample, Verdict, Watchdog};

/// After this much output, other tasks get the thread.
const BYTES_PER_TURN: usize = 32 * 1024;

/// Children that have had their turn wait here, and not in the runtime's queue, where a hundred of
/// them would stand before every other task at each of its steps.
static TURNSTILE: Semaphore = Semaphore::const_new(1);

/// A running child. Dropping it ends its whole tree at once.
pub struct Child {
    keeper: Keeper,
    output: Output,
    output_is_progress: bool,
    bytes_this_turn: usize,
    terminals: Arc<[Terminal]>,
    watchdog: Watchdog,
    last_look: Instant,
    tick: Pin<Box<Sleep>>,
    sampling: Option<JoinHandle<Sample>>,
    /// Known once we decide to end it, or it ends by itself; the first holds.
    ending: Option<Ending>,
    is_gone: bool,
}

impl Child {
    pub(crate) fn new(
        keeper: Keeper,
        output: Output,
        terminals: Arc<[Terminal]>,
        watchdog: Watchdog,
        output_is_progress: bool,
    ) -> Self {
        Self {
            keeper,
            output,
            output_is_progress,
            bytes_this_turn: 0,
            terminals,
            last_look: Instant::now(),
            tick: Box::pin(tokio::time::sleep(watchdog.tick())),
            watchdog,
            sampling: None,
            ending: None,
            is_gone: false,
        }
    }

    /// Waits for output or the end; the watchdog runs meanwhile. It is safe to cancel.
    pub async fn next(&mut self) -> Next<'_> {
        if self.bytes_this_turn >= BYTES_PER_TURN {
            self.bytes_this_turn = 0;
            let _place = TURNSTILE.acquire().await;
            tokio::task::yield_now().await;
        }
        match poll_fn(|context| self.poll_next(context)).await {
            Ok(stream) => {
                self.bytes_this_turn += self.output.chunk().len();
                if self.output_is_progress {
                    self.watchdog.life();
                }
                Next::Output(stream, self.output.chunk())
            }
            Err(ending) => Next::Ended(ending),
        }
    }

    /// Notes a sign of life, which also takes back [`finished`](Self::finished).
    pub fn progress(&mut self) {
        self.watchdog.progress();
    }

    /// While a tool call is open, the child does not stall.
    pub fn set_tool_open(&mut self, open: bool) {
        self.watchdog.set_tool_open(open);
    }

    /// Notes that its result has come: after a short grace it is ended as [`Ending::Lingered`].
    pub fn finished(&mut self) {
        self.watchdog.finished();
    }

    /// Interrupts it, so that it can say its last words, and kills the tree when it exits or three
    /// seconds have passed. Go on calling [`next`](Self::next).
    pub fn stop(&mut self) {
        self.end(Ending::Stopped, Order::Interrupt);
    }

    /// The stream that a chunk was read from, or else the ending.
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<Stream, Ending>> {
        // Output comes last, so that no amount of it hides the end or the clock.
        if !self.is_gone
            && let Poll::Ready(exit) = self.keeper.poll_gone(context)
        {
            self.is_gone = true;
            self.ending.get_or_insert(match exit {
                Exit::Code(code) => Ending::Exited(code),
                Exit::Signal(signal) => Ending::Signalled(signal),
            });
        }
        match &self.ending {
            Some(ending) if self.is_gone => {
                return Poll::Ready(self.output.read_left_over().ok_or_else(|| ending.clone()));
            }
            Some(_) => {}
            None => {
                if let Some(verdict) = self.watch(context) {
                    self.carry_out(verdict);
                }
            }
        }
        self.output.poll_read(context).map(Ok)
    }

    fn watch(&mut self, context: &mut Context<'_>) -> Option<Verdict> {
        let now = Instant::now();
        self.watchdog.advance(now - std::mem::replace(&mut self.last_look, now));
        if let Some(verdict) = self.watchdog.overdue() {
            return Some(verdict);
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
            self.keeper.order(Order::Resume);
        }
        self.watchdog.judge(sample)
    }

    fn carry_out(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Lingered => self.end(Ending::Lingered, Order::Interrupt),
            Verdict::TimedOut => self.end(Ending::TimedOut, Order::Interrupt),
            Verdict::Stalled => self.end(Ending::Stalled, Order::Interrupt),
            // An interrupted read may pass for an empty answer, and that may mean yes.
            Verdict::Prompted => {
                self.end(Ending::Prompted { prompt: self.output.prompt() }, Order::Kill);
            }
        }
    }

    fn end(&mut self, ending: Ending, order: Order) {
        if self.ending.is_none() {
            self.ending = Some(ending);
            self.keeper.order(order);
        }
    }
}

impl std::fmt::Debug for Child {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Child").field("keeper", &self.keeper.pid()).finish_non_exhaustive()
    }
}

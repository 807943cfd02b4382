//! Accepting clients until something says to stop, and then stopping in order.

use std::sync::Arc;
use std::time::Duration;

use ralph_ipc::{Caller, Listener, StateDir};
use ralph_model::{Environment, Refusal};
use ralph_orch::Engine;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::ancestry::Place;
use crate::conversation::converse;
use crate::notify;

/// Connections at once. Workers have their own, so that they cannot crowd the user out.
const USER_SEATS: usize = 256;
const WORKER_SEATS: usize = 64;

/// How long the engine may take to stop. To end without it is a crash, which loses nothing.
const ENGINE_STOP: Duration = Duration::from_secs(20);

/// How long, at the end, clients may take over the last frames, and notifications to go out.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Why the supervisor ends, and whether its active plans pause.
pub(crate) struct Stop {
    pub pause: bool,
    pub cause: &'static str,
}

/// What every conversation shares.
pub(crate) struct Context {
    pub engine: Engine,
    pub state: StateDir,
    /// The supervisor's own variables.
    pub env: Environment,
    /// Cancelled once the engine has stopped.
    pub closing: CancellationToken,
    stops: mpsc::Sender<Stop>,
    user_seats: Semaphore,
    worker_seats: Semaphore,
}

impl Context {
    /// Ends the supervisor. Of several stops, the first counts.
    pub fn stop(&self, stop: Stop) {
        self.stops.try_send(stop).ok();
    }

    /// Room for one more caller from `place`.
    pub fn seat(&self, place: Place) -> Result<SemaphorePermit<'_>, Refusal> {
        let seats = if place == Place::Outside { &self.user_seats } else { &self.worker_seats };
        seats.try_acquire().map_err(|_| {
            Refusal::failed("the supervisor has too many clients").hint("close some, and try again")
        })
    }
}

/// An engine that is at work, and ready for clients.
pub(crate) struct Server {
    context: Arc<Context>,
    stops: mpsc::Receiver<Stop>,
    /// Conversations, and the notifier.
    tasks: JoinSet<Option<Caller>>,
}

impl Server {
    /// Opens the engine of `state`, and carries on with the plans that were active.
    pub async fn open(state: &StateDir, env: &Environment) -> Result<Self, Refusal> {
        let engine = Engine::open(state.path()).await?;
        let closing = CancellationToken::new();
        let mut tasks = JoinSet::new();
        let notifier = notify::relay(engine.notices(), closing.clone());
        tasks.spawn(async {
            notifier.await;
            None
        });
        engine.recover(env.clone()).await?;

        let (stop, stops) = mpsc::channel(1);
        let context = Arc::new(Context {
            engine,
            state: state.clone(),
            env: env.clone(),
            closing,
            stops: stop,
            user_seats: Semaphore::new(USER_SEATS),
            worker_seats: Semaphore::new(WORKER_SEATS),
        });
        Ok(Self { context, stops, tasks })
    }

    /// Serves until a client or `outside` says to stop. Returns the clients that wait for the end.
    pub async fn serve(
        mut self,
        listener: &Listener,
        outside: impl Future<Output = Stop>,
    ) -> Vec<Caller> {
        let mut outside = std::pin::pin!(outside);
        let mut waiting = Vec::new();
        let stop = loop {
            tokio::select! {
                stop = &mut outside => break stop,
                Some(stop) = self.stops.recv() => break stop,
                Some(ended) = self.tasks.join_next() => waiting.extend(ended.ok().flatten()),
                caller = next_caller(listener) => {
                    self.tasks.spawn(converse(self.context.clone(), caller));
                }
            }
        };

        tracing::info!(pause = stop.pause, "stopping, as {}", stop.cause);
        let engine = &self.context.engine;
        let close =
            async { if stop.pause { engine.shutdown().await } else { engine.hand_over().await } };
        if timeout(ENGINE_STOP, close).await.is_err() {
            tracing::error!("the engine did not stop in time; the next start recovers its work");
        }
        self.context.closing.cancel();
        let last_words = async {
            while let Some(ended) = self.tasks.join_next().await {
                waiting.extend(ended.ok().flatten());
            }
        };
        timeout(LAST_WORDS, last_words).await.ok();
        waiting
    }
}

async fn next_caller(listener: &Listener) -> Caller {
    loop {
        match listener.accept().await {
            Ok(caller) => return caller,
            Err(error) => {
                // Out of descriptors, most likely. No event tells when there are some again.
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
}

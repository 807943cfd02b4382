//! Accepting clients until told to stop, and then shutting down in order.

use std::sync::Arc;
use std::time::Duration;

use ralph_ipc::{Caller, Listener, StateDir};
use ralph_model::{Environment, Refusal};
use ralph_orch::Engine;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::ancestry::CallerKind;
use crate::connection::serve_connection;
use crate::issues::Issues;
use crate::notify;

/// Workers have a separate limit, so that they cannot lock the user out.
const MAX_USER_CONNECTIONS: usize = 256;
const MAX_WORKER_CONNECTIONS: usize = 64;

/// How long the engine may take to stop. Exiting after that is like a crash, which loses nothing but
/// the files of a remote turn.
const ENGINE_STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// How long the last responses and notifications may take at shutdown.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Why the supervisor ends, and whether its active plans pause.
pub(crate) struct Stop {
    pub pause: bool,
    pub cause: &'static str,
}

/// What every connection shares.
pub(crate) struct Context {
    pub engine: Engine,
    pub issues: Issues,
    pub state: StateDir,
    /// The supervisor's own variables.
    pub env: Environment,
    /// Cancelled once the engine has stopped.
    pub closing: CancellationToken,
    stops: mpsc::Sender<Stop>,
    user_slots: Semaphore,
    worker_slots: Semaphore,
}

impl Context {
    /// Stops the supervisor. If it is called more than once, the first call wins.
    pub fn stop(&self, stop: Stop) {
        self.stops.try_send(stop).ok();
    }

    /// Takes a connection slot for a caller of this kind.
    pub fn acquire_slot(&self, kind: CallerKind) -> Result<SemaphorePermit<'_>, Refusal> {
        let slots = if kind == CallerKind::User { &self.user_slots } else { &self.worker_slots };
        slots.try_acquire().map_err(|_| {
            Refusal::failed("the supervisor has too many clients").hint("close some, and try again")
        })
    }
}

/// A running engine, ready for clients.
pub(crate) struct Server {
    context: Arc<Context>,
    stops: mpsc::Receiver<Stop>,
    /// Connections, and the notifier.
    tasks: JoinSet<Option<Caller>>,
}

impl Server {
    /// Opens the engine of `state`, and carries on with the plans that were active.
    pub async fn open(state: &StateDir, env: &Environment) -> Result<Self, Refusal> {
        let engine = Engine::builder(state.path()).in_ralph().open().await?;
        let closing = CancellationToken::new();
        let mut tasks = JoinSet::new();
        let notifier = notify::relay(engine.notices(), closing.clone());
        tasks.spawn(async {
            notifier.await;
            None
        });
        engine.recover(env.clone()).await?;
        let issues = Issues::open(engine.clone(), env.clone()).await?;

        let (stop, stops) = mpsc::channel(1);
        let context = Arc::new(Context {
            engine,
            issues,
            state: state.clone(),
            env: env.clone(),
            closing,
            stops: stop,
            user_slots: Semaphore::new(MAX_USER_CONNECTIONS),
            worker_slots: Semaphore::new(MAX_WORKER_CONNECTIONS),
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
                    self.tasks.spawn(serve_connection(self.context.clone(), caller));
                }
            }
        };

        tracing::info!(pause = stop.pause, "stopping, as {}", stop.cause);
        self.context.issues.close(stop.pause).await;
        let engine = &self.context.engine;
        let close =
            async { if stop.pause { engine.shutdown().await } else { engine.hand_over().await } };
        if timeout(ENGINE_STOP_TIMEOUT, close).await.is_err() {
            tracing::error!("the engine did not stop in time; the next start recovers its work");
        }
        self.context.closing.cancel();
        let drain = async {
            while let Some(ended) = self.tasks.join_next().await {
                waiting.extend(ended.ok().flatten());
            }
        };
        timeout(DRAIN_TIMEOUT, drain).await.ok();
        waiting
    }
}

async fn next_caller(listener: &Listener) -> Caller {
    loop {
        match listener.accept().await {
            Ok(caller) => return caller,
            Err(error) => {
                // Most likely out of descriptors. Nothing signals when some are free, so sleep.
                tracing::warn!("cannot accept a client: {error}");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
}

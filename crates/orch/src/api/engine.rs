//! Opening and closing an engine.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ralph_model::{Environment, PlanId, Project, ProjectId, Refusal};
use ralph_store::Store;
use tokio::sync::{Mutex, OwnedMutexGuard, broadcast, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{Builder, ProjectHandle};
use crate::context::Services;
use crate::dispatcher::{Dispatcher, Message, Request};
use crate::embedded::Embedded;
use crate::files::{at, blocking};
use crate::identity::Caller;
use crate::layout::{Layout, database_path};
use crate::state::{Command, Notice, Reply};

/// Runs plans, and keeps all that it knows of them in one state directory.
///
/// Clones share the engine. When the last of them and of their handles is dropped, it stops its
/// workers and keeps their files.
#[derive(Clone)]
pub struct Engine(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub(super) services: Arc<Services>,
    pub(super) store: Store,
    pub(super) written: watch::Receiver<u64>,
    /// Held while a project is looked for and then made, so that it is made once.
    registering: Mutex<()>,
    /// For each project: held while a new plan's name is chosen and stored.
    naming: Mutex<HashMap<ProjectId, Arc<Mutex<()>>>>,
    /// Cancelled once it has been shut down.
    closed: CancellationToken,
    messages: mpsc::UnboundedSender<Message>,
    notices: broadcast::Sender<Notice>,
}

impl Engine {
    /// Opens the engine whose state is in `state_dir`, which is made if need be.
    ///
    /// After a crash, it returns once every process of the earlier engine is gone. It is refused
    /// while another engine has the directory, and if the database is damaged or newer.
    pub async fn open(state_dir: impl AsRef<Path>) -> Result<Self, Refusal> {
        Self::builder(state_dir).open().await
    }

    /// As [`open`](Self::open), for an engine with agents or verifiers of the program's own.
    pub fn builder(state_dir: impl AsRef<Path>) -> Builder {
        Builder {
            state_dir: state_dir.as_ref().to_owned(),
            embedded: Embedded::default(),
            own_binary: None,
        }
    }

    pub(super) async fn start(
        Builder { state_dir: dir, embedded, own_binary }: Builder,
    ) -> Result<Self, Refusal> {
        let (layout, lock) =
            blocking(move || lock_state_dir(&dir)).await.map_err(Refusal::failed)?;
        let store = Store::open(database_path(layout.root())).await.map_err(Refusal::failed)?;
        let services =
            Arc::new(Services::start(layout, embedded, own_binary).await.map_err(Refusal::failed)?);

        let dispatcher = Dispatcher::open(store.clone(), services.clone()).await;
        let dispatcher = dispatcher.map_err(Refusal::failed)?;
        let (written, notices) = (dispatcher.written.subscribe(), dispatcher.notices.clone());
        let (messages, inbox) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            dispatcher.serve(inbox).await;
            drop(lock);
        });

        let (registering, naming, closed) = Default::default();
        let engine = Self(Arc::new(Inner {
            services,
            store,
            written,
            registering,
            naming,
            closed,
            messages,
            notices,
        }));
        engine.prune_logs().await?;
        Ok(engine)
    }

    /// Goes on with the plans that an earlier engine left active.
    ///
    /// Values of variables are never stored, so they are taken from `env`. A plan that began with a
    /// variable which `env` lacks is paused instead.
    pub async fn recover(&self, env: Environment) -> Result<(), Refusal> {
        self.command(Vec::new(), Command::Recover(env)).await.map(drop)
    }

    /// The project that holds `dir`, which is registered if it is new. Its plans' agents and checks
    /// get the variables `env`.
    pub async fn project(
        &self,
        dir: impl AsRef<Path>,
        env: Environment,
    ) -> Result<ProjectHandle, Refusal> {
        let mut caller = Caller::at(dir.as_ref(), env).await?;
        caller.find_top(&self.0.store).await?;
        let project = match caller.recognize(&self.0.store).await? {
            Some(project) => project,
            None => self.register(&caller).await?,
        };
        Ok(ProjectHandle { engine: self.clone(), project, caller })
    }

    /// Every project that has been registered.
    pub async fn projects(&self) -> Result<Vec<Project>, Refusal> {
        self.0.store.projects().await.map_err(Refusal::failed)
    }

    /// How many plans are active, in all projects.
    pub async fn active_plans(&self) -> usize {
        self.request(Vec::new(), Request::ActivePlans).await.unwrap_or(0)
    }

    /// What people should be told from now on.
    #[doc(hidden)]
    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.0.notices.subscribe()
    }

    /// Pauses the active plans, and starts no more. When it returns, every worker is gone, its files
    /// are kept, and whatever follows the engine comes to its end.
    ///
    /// The state directory is free once the engine and all its handles have been dropped.
    pub async fn shutdown(&self) {
        self.close(true).await;
    }

    /// As [`shutdown`](Self::shutdown), but the plans stay active for the next engine to
    /// [`recover`](Self::recover).
    pub async fn hand_over(&self) {
        self.close(false).await;
    }

    async fn close(&self, pause: bool) {
        // It fails only if the dispatcher has ended already.
        let _ = self.command(Vec::new(), Command::Shutdown { pause }).await;
        self.0.services.remote.shut_down().await;
        self.0.services.logs.flush().await;
        self.0.closed.cancel();
    }

    pub(super) async fn register(&self, caller: &Caller) -> Result<Project, Refusal> {
        let own = caller.fingerprints().await?;
        let _registering = self.0.registering.lock().await;
        caller.register(&self.0.store, own).await
    }

    pub(super) async fn lock_names(&self, project: &ProjectId) -> OwnedMutexGuard<()> {
        let lock = self.0.naming.lock().await.entry(project.clone()).or_default().clone();
        lock.lock_owned().await
    }

    pub(super) async fn prune_logs(&self) -> Result<(), Refusal> {
        let plans = self.0.store.all_plans().await.map_err(Refusal::failed)?.into_iter();
        let in_use: HashSet<_> =
            plans.filter(|it| !it.state.is_finished()).map(|it| it.id.as_str().into()).collect();
        let logs = self.0.services.layout.logs();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = crate::log::prune(&logs, &in_use, SystemTime::now()) {
                tracing::warn!(%error, "old logs could not be pruned");
            }
        });
        Ok(())
    }

    /// What `next` gives, unless the engine is shut down and it is not ready.
    pub(super) async fn while_open<T>(&self, next: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            value = tokio::task::coop::unconstrained(next) => Some(value),
            () = self.0.closed.cancelled() => None,
        }
    }

    /// Sends `command` to the dispatcher, which first loads `plans`, and waits for its reply.
    pub(super) async fn command(
        &self,
        plans: Vec<(PlanId, PathBuf)>,
        command: Command,
    ) -> Result<Reply, Refusal> {
        self.request(plans, |reply| Request::Command(command.into(), reply)).await
    }

    pub(super) async fn request<T>(
        &self,
        plans: Vec<(PlanId, PathBuf)>,
        request: impl FnOnce(oneshot::Sender<Result<T, Refusal>>) -> Request,
    ) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.messages.send(Message { plans, request: request(reply) });
        answer.await.map_err(|_| stopped())?
    }
}

pub(super) fn stopped() -> Refusal {
    Refusal::failed("the engine has stopped")
}

/// Makes the state directory, and takes its lock.
fn lock_state_dir(dir: &Path) -> std::io::Result<(Layout, File)> {
    crate::os::make_private_dir(dir).map_err(at(dir))?;
    let layout = Layout::new(dir.canonicalize().map_err(at(dir))?);
    let lock = File::create(layout.engine_lock()).map_err(at(dir))?;
    // A child that a crash caught between fork and exec has the lock a moment longer.
    for _ in 0..200 {
        match lock.try_lock() {
            Ok(()) => return Ok((layout, lock)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::Error(error)) => return Err(at(dir)(error)),
        }
    }
    Err(at(dir)(std::io::Error::other("another engine is using this state directory")))
}

//! Opening and closing an engine.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ralph_agent_pty::Launcher;
use ralph_model::{Environment, PlanId, PlanState, Project, ProjectId, Refusal};
use ralph_store::Store;
use tokio::sync::{Mutex, OwnedMutexGuard, broadcast, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{Builder, ProjectHandle};
use crate::context::Host;
use crate::dispatch::{Call, Commons, Dispatcher, Notice};
use crate::embedded::Embedded;
use crate::files::{at, blocking};
use crate::identity::Site;
use crate::layout::{Layout, database_path};
use crate::log::Scribe;

/// Runs plans, and keeps all that it knows of them in one state directory.
///
/// Clones share the engine. When the last of them and of their handles is dropped, it stops its
/// workers and keeps their files.
#[derive(Clone)]
pub struct Engine(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub(super) host: Arc<Host>,
    pub(super) store: Store,
    pub(super) written: watch::Receiver<u64>,
    /// Held while a project is looked for and then made, so that it is made once.
    registering: Mutex<()>,
    /// Likewise for each project's plans.
    naming: Mutex<HashMap<ProjectId, Arc<Mutex<()>>>>,
    /// Cancelled once it has been shut down.
    closed: CancellationToken,
    calls: mpsc::UnboundedSender<Call>,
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
        Builder { state_dir: state_dir.as_ref().to_owned(), embedded: Embedded::default() }
    }

    pub(super) async fn start(dir: PathBuf, embedded: Embedded) -> Result<Self, Refusal> {
        let (layout, lock) = blocking(move || claim(&dir)).await.map_err(Refusal::failed)?;
        let store = Store::open(database_path(&layout.0)).await.map_err(Refusal::failed)?;
        let launcher = Launcher::open(&layout.keepers_lock()).await.map_err(Refusal::failed)?;
        let scribe = Scribe::start().map_err(Refusal::failed)?;
        let host = Arc::new(Host {
            layout,
            launcher,
            scribe,
            embedded,
            can_contain: ralph_agent_pty::containment().is_ok(),
        });

        let ((calls, inbox), (reports, news)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (counters, providers) =
            tokio::try_join!(store.counters(), store.providers()).map_err(Refusal::failed)?;
        let commons = Commons::new(host.clone(), counters, providers, reports);
        let (written, notices) = (commons.written(), commons.notices());
        let mut dispatcher = Dispatcher::new(store.clone(), commons);
        let (projects, plans) =
            tokio::try_join!(store.projects(), store.all_plans()).map_err(Refusal::failed)?;
        // A plan that a full disk paused may still have a turn's files in a workspace.
        for plan in
            plans.iter().filter(|it| matches!(it.state, PlanState::Active | PlanState::Paused))
        {
            let (record, tasks) = store.plan(plan.id.clone()).await.map_err(Refusal::failed)?;
            let root = projects.iter().find(|it| it.id == plan.project).map(|it| it.root.clone());
            dispatcher.admit(record, tasks, root.unwrap_or_default());
        }
        tokio::spawn(async move {
            dispatcher.serve(inbox, news).await;
            drop(lock);
        });

        let (registering, naming, closed) = Default::default();
        let engine = Self(Arc::new(Inner {
            host,
            store,
            written,
            registering,
            naming,
            closed,
            calls,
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
        self.ask(Vec::new(), move |it| {
            it.drive_all(|driver| driver.recover(&env));
            Ok(())
        })
        .await
    }

    /// The project that holds `dir`, which is registered if it is new. Its plans' agents and checks
    /// get the variables `env`.
    pub async fn project(
        &self,
        dir: impl AsRef<Path>,
        env: Environment,
    ) -> Result<ProjectHandle, Refusal> {
        let mut site = Site::at(dir.as_ref(), env).await?;
        site.find_top(&self.0.store).await?;
        let project = match site.recognise(&self.0.store).await? {
            Some(project) => project,
            None => self.register(&site).await?,
        };
        Ok(ProjectHandle { engine: self.clone(), project, site })
    }

    /// Every project that has been registered.
    pub async fn projects(&self) -> Result<Vec<Project>, Refusal> {
        self.0.store.projects().await.map_err(Refusal::failed)
    }

    /// How many plans are active, in all projects.
    pub async fn active_plans(&self) -> usize {
        self.ask(Vec::new(), |it| Ok(it.active_plans())).await.unwrap_or(0)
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
        let mut is_first = true;
        let close = move |it: &mut Dispatcher| {
            if std::mem::take(&mut is_first) {
                it.close(pause);
            }
            Ok(it.is_quiet().then_some(()))
        };
        // It fails only if the dispatcher has ended already.
        let _ = self.until(Vec::new(), close).await;
        self.0.host.scribe.settle().await;
        self.0.closed.cancel();
    }

    pub(super) async fn register(&self, site: &Site) -> Result<Project, Refusal> {
        let own = site.fingerprints().await?;
        let _registering = self.0.registering.lock().await;
        site.register(&self.0.store, own).await
    }

    pub(super) async fn lock_names(&self, project: &ProjectId) -> OwnedMutexGuard<()> {
        let lock = self.0.naming.lock().await.entry(project.clone()).or_default().clone();
        lock.lock_owned().await
    }

    pub(super) async fn prune_logs(&self) -> Result<(), Refusal> {
        let plans = self.0.store.all_plans().await.map_err(Refusal::failed)?.into_iter();
        let in_use: HashSet<_> =
            plans.filter(|it| !it.state.is_finished()).map(|it| it.id.as_str().into()).collect();
        let logs = self.0.host.layout.logs();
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

    /// Fails if `what`, which was just done, is only in memory.
    pub(super) async fn require_saved(&self, what: &str) -> Result<(), Refusal> {
        if !self.ask(Vec::new(), |it| Ok(it.has_unsaved())).await? {
            return Ok(());
        }
        let dir = self.0.host.layout.0.display();
        Err(Refusal::failed(format!("{what} could not be stored in {dir}"))
            .hint("see whether its disk is full"))
    }

    /// Has the dispatcher answer `question`, with `plans` in memory.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        plans: Vec<(PlanId, PathBuf)>,
        mut question: impl FnMut(&mut Dispatcher) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.until(plans, move |it| question(it).map(Some)).await
    }

    /// Has the dispatcher try `attempt` after every message, until it gives an answer.
    pub(super) async fn until<T: Send + 'static>(
        &self,
        plans: Vec<(PlanId, PathBuf)>,
        mut attempt: impl FnMut(&mut Dispatcher) -> Result<Option<T>, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (reply, answer) = oneshot::channel();
        let mut reply = Some(reply);
        let attempt = Box::new(move |dispatcher: &mut Dispatcher, loaded: Result<(), Refusal>| {
            let Some(answer) = loaded.and_then(|()| attempt(dispatcher)).transpose() else {
                return false;
            };
            if let Some(reply) = reply.take() {
                dispatcher.commons.after_writing(async move { drop(reply.send(answer)) });
            }
            true
        });
        let _ = self.0.calls.send(Call { plans, attempt });
        answer.await.map_err(|_| stopped())?
    }
}

pub(super) fn stopped() -> Refusal {
    Refusal::failed("the engine has stopped")
}

/// Makes the state directory, and takes its lock.
fn claim(dir: &Path) -> std::io::Result<(Layout, File)> {
    crate::os::make_private_dir(dir).map_err(at(dir))?;
    let layout = Layout(dir.canonicalize().map_err(at(dir))?);
    let lock = File::create(layout.engine_lock()).map_err(at(dir))?;
    // A child that a crash caught between fork and exec has the lock for an instant more.
    for _ in 0..200 {
        match lock.try_lock() {
            Ok(()) => return Ok((layout, lock)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::Error(error)) => return Err(at(dir)(error)),
        }
    }
    Err(at(dir)(std::io::Error::other("another engine is using this state directory")))
}

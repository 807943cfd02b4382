//! What a step works with: the engine's own means, its plan's, and its leash.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_agent_pty::{Launcher, Secrets};
use ralph_git::Repo;
use ralph_model::{
    Environment, GoalKind, Oid, PlanRecord, Refusal, Settings, TaskId, Terms, Usage,
};
use ralph_observe::Activity;
use ralph_provider::Provider;
use tokio_util::sync::CancellationToken;

use crate::embedded::Embedded;
use crate::files::blocking;
use crate::layout::Layout;
use crate::log::{Log, Scribe};
use crate::setback::Setback;
use crate::steps::goal::record::is_own;
use crate::workspace::environment;

/// What all of an engine's plans share.
pub(crate) struct Host {
    pub(crate) layout: Layout,
    pub(crate) launcher: Launcher,
    pub(crate) scribe: Scribe,
    pub(crate) embedded: Embedded,
    /// Whether this system can contain a child.
    pub(crate) can_contain: bool,
}

/// All that stays the same through one run of a plan.
pub(crate) struct Context {
    pub(crate) host: Arc<Host>,
    /// The plan, whose progress is of no use here.
    pub(crate) plan: PlanRecord,
    /// The user's directory.
    pub(crate) checkout: PathBuf,
    /// `None` outside git.
    pub(crate) repo: Option<Repo>,
    /// The variables of the client that ran the plan.
    pub(crate) env: Environment,
    pub(crate) secrets: Secrets,
    pub(crate) providers: BTreeMap<String, Result<Provider, Refusal>>,
    /// What every child may write beside its workspace; `None` if containment is turned off.
    pub(crate) writable: Option<Vec<PathBuf>>,
}

impl Context {
    /// The context of `plan`, in the project at `root`.
    pub(crate) async fn new(
        host: Arc<Host>,
        plan: PlanRecord,
        root: PathBuf,
        env: Environment,
    ) -> Result<Self, Setback> {
        let checkout = plan.setup.checkout.clone().filter(|it| it.is_dir()).unwrap_or(root);
        if !checkout.is_dir() {
            return Err(Setback::environment(format!("{} is gone", checkout.display())));
        }
        let repo = Repo::discover(&checkout, &env).await?;
        let build = move || {
            let settings = &plan.setup.settings;
            let resolve =
                |name: &str| (name.into(), Provider::resolve(name, settings, &env, &checkout));
            let bound = settings.bindings.keys().map(|name| resolve(name));
            let embedded =
                host.embedded.agent_names().map(|name| (name.into(), Ok(Provider::embedded(name))));
            let providers =
                ralph_provider::shipped().map(resolve).chain(bound).chain(embedded).collect();
            let writable = environment::writable(settings, &env, &checkout);
            let given = settings.bindings.values().flat_map(|binding| binding.env.clone());
            let own = env.iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
            // A binding may set a name that the user has too, and both values are secret.
            let all = given.zip(0..).map(|((name, value), n)| (format!("{name}_{n}"), value));
            let secrets = Secrets::of(&own.chain(all).collect());
            Ok(Self { host, plan, checkout, repo, env, secrets, providers, writable })
        };
        Ok(blocking(build).await?)
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.plan.setup.settings
    }

    pub(crate) fn in_place(&self) -> bool {
        self.plan.setup.branch.is_none()
    }

    pub(crate) fn repo(&self) -> Result<&Repo, Setback> {
        let gone = || format!("{} is no longer a git repository", self.checkout.display());
        self.repo.as_ref().ok_or_else(|| Setback::environment(gone()))
    }

    /// The plan's branch; empty in place.
    pub(crate) fn branch(&self) -> &str {
        self.plan.setup.branch.as_deref().unwrap_or_default()
    }

    /// The plan's file, if it lies in the checkout.
    pub(crate) fn plan_file(&self) -> Option<&Path> {
        self.plan.file.as_deref().filter(|file| file.is_relative())
    }

    /// Where the plan keeps `progress.txt`: relative to the checkout if it lies within.
    pub(crate) fn progress_file(&self) -> Option<PathBuf> {
        let file = self.plan.file.as_ref().filter(|_| self.plan.setup.outline.keeps_progress)?;
        Some(file.with_file_name(PROGRESS_FILE))
    }

    /// Whether only Ralph writes `path`, so that no agent's edit to it counts or lands.
    pub(crate) fn is_ledger(&self, path: &Path) -> bool {
        self.plan_file() == Some(path)
            || self.progress_file().as_deref() == Some(path)
            || self.terms().is_some() && is_own(self.record(), path)
    }

    /// What the plan works toward, if it is a loop.
    pub(crate) fn terms(&self) -> Option<&Terms> {
        self.plan.setup.outline.goal.as_ref().map(|goal| &goal.terms)
    }

    pub(crate) fn goal_kind(&self) -> GoalKind {
        self.terms().and_then(|terms| terms.kind).unwrap_or_default()
    }

    /// A loop's record, relative to the checkout.
    pub(crate) fn record(&self) -> &Path {
        self.plan_file().unwrap_or(Path::new(""))
    }
}

pub(crate) const PROGRESS_FILE: &str = "progress.txt";

/// What a step tells the dispatcher before it ends.
pub(crate) enum Signal {
    Activity(Activity),
    /// The commit that will land if its checks pass.
    Stacked(Oid),
}

/// How a step is stopped, watched and logged. The default one is none of these.
#[derive(Default)]
pub(crate) struct Leash {
    pub(crate) cancel: CancellationToken,
    pub(crate) log: Log,
    pub(crate) listener: Option<Box<dyn Fn(Signal) + Send + Sync>>,
}

impl Leash {
    pub(crate) fn signal(&self, signal: Signal) {
        if let Some(listener) = &self.listener {
            listener(signal);
        }
    }

    pub(crate) fn doing(&self, what: impl Into<String>) {
        self.signal(Signal::Activity(Activity::new(what, Usage::default())));
    }

    /// Fails if the step has been told to stop.
    pub(crate) fn go_on(&self) -> Result<(), Setback> {
        if self.cancel.is_cancelled() { Err(Setback::Cancelled) } else { Ok(()) }
    }
}

/// One step of a task's attempt, or of the plan itself.
pub(crate) struct Job {
    pub(crate) cx: Arc<Context>,
    pub(crate) task: TaskId,
    /// Whether `task` is one of the plan's, and not the name of a step of its own.
    pub(crate) is_for_task: bool,
    /// From 1.
    pub(crate) attempt: usize,
    /// The number of the round that it belongs to.
    pub(crate) round: Option<u32>,
    pub(crate) leash: Leash,
}

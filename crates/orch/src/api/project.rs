//! One project, as one caller sees it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::{PlanId, PlanRecord, Project, Refusal, Scope, StoredSettings, Table, TaskRecord};
use ralph_observe::{Snapshot, Update};
use ralph_store::Store;
use tokio::sync::broadcast;

use super::Engine;
use crate::dispatcher::{Request, TaskFilter, Wanted};
use crate::identity::Caller;
use crate::intake::{file_key, team};
use crate::state::{Command, PlanCommand, Reply};

/// Enough of a plan's tasks to know it by.
const MAX_TITLES: usize = 200;

/// A project in an [`Engine`], with the directory and the variables of whoever asked for it.
#[derive(Clone)]
pub struct ProjectHandle {
    pub(super) engine: Engine,
    pub(super) project: Project,
    pub(super) caller: Caller,
}

impl ProjectHandle {
    /// The project.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The settings that the database holds, with the earlier flags of the plan in `plan_file`.
    /// A loop's is [`Goal::record`](crate::plan::Goal::record).
    /// It also brings the project's fingerprints up to date.
    #[doc(hidden)]
    pub async fn stored_settings(
        &self,
        plan_file: Option<&Path>,
    ) -> Result<StoredSettings, Refusal> {
        self.engine.register(&self.caller).await?;
        let mut stored = self.stored_layers().await?;
        let (key, mut earlier) = (plan_file.map(|file| file_key(&self.caller, file)), None);
        if let Some(plan) = self
            .plans()
            .await?
            .into_iter()
            .find(|it| key.is_some() && (it.file == key || it.file.as_deref() == plan_file))
        {
            let (PlanRecord { setup, .. }, tasks) =
                self.records(&plan.id, TaskFilter::First(MAX_TITLES)).await?;
            let in_file = tasks.iter().filter(|it| it.progress.in_file);
            stored.titles = in_file.map(|it| it.spec.title.clone()).collect();
            stored.flags = setup.flags.clone();
            stored.reading = setup.source.as_ref().map(|it| it.options.clone()).unwrap_or_default();
            earlier = Some(setup);
        }
        stored.team = team::read(&self.caller, earlier.as_deref()).await?;
        Ok(stored)
    }

    /// Only the user's and the project's settings, which cost no git.
    #[doc(hidden)]
    pub async fn stored_layers(&self) -> Result<StoredSettings, Refusal> {
        let mut stored = StoredSettings::default();
        let layers = tokio::try_join!(
            self.store().settings(None),
            self.store().settings(Some(self.project.id.clone()))
        );
        (stored.user, stored.project) = layers.map_err(Refusal::failed)?;
        Ok(stored)
    }

    /// Replaces the stored settings of this project, or else the user's.
    #[doc(hidden)]
    pub async fn store_settings(&self, project: bool, table: Table) -> Result<(), Refusal> {
        self.store()
            .save_settings(project.then(|| self.project.id.clone()), table)
            .await
            .map_err(Refusal::failed)
    }

    /// The plans in `scope` as they stand now.
    pub async fn snapshot(&self, scope: Scope) -> Result<Snapshot, Refusal> {
        Ok(self.snapshot_and_feed(&scope, false).await?.0)
    }

    /// Gives this caller's variables to the plans in `scope` that a restart has left without.
    #[doc(hidden)]
    pub async fn lend_environment(&self, scope: Scope) -> Result<(), Refusal> {
        for plan in self.in_scope(&scope, &self.plans().await?)? {
            self.command(&plan, PlanCommand::LendEnvironment).await?;
        }
        Ok(())
    }

    /// A snapshot, and with `follow` a feed of every update after it.
    pub(super) async fn snapshot_and_feed(
        &self,
        scope: &Scope,
        follow: bool,
    ) -> Result<(Snapshot, Option<broadcast::Receiver<Arc<Update>>>), Refusal> {
        let plans = self.plans().await?;
        let shown = self.in_scope(scope, &plans)?;
        let alerting =
            plans.into_iter().filter(|it| it.has_alerts && !matches!(scope, Scope::One(_)));
        let alerting: Vec<PlanId> = alerting.map(|it| it.id).collect();
        let needed = shown.iter().chain(&alerting).map(|id| self.located(id)).collect();
        let wanted = Wanted { project: self.project.clone(), shown, alerting };
        let request = |reply| Request::Snapshot { wanted, follow, reply };
        self.engine.request(needed, request).await
    }

    pub(super) fn store(&self) -> &Store {
        &self.engine.0.store
    }

    /// A copy of the plan's record, and of those of its tasks that pass the filter.
    pub(super) async fn records(
        &self,
        plan: &PlanId,
        tasks: TaskFilter,
    ) -> Result<(PlanRecord, Vec<TaskRecord>), Refusal> {
        let request = |reply| Request::Records { plan: plan.clone(), tasks, reply };
        self.engine.request(vec![self.located(plan)], request).await
    }

    /// Sends a command for a stored plan, and waits for its reply.
    pub(super) async fn command(
        &self,
        plan: &PlanId,
        command: PlanCommand,
    ) -> Result<Reply, Refusal> {
        let command = Command::Plan { plan: plan.clone(), env: self.caller.env.clone(), command };
        self.engine.command(vec![self.located(plan)], command).await
    }

    pub(super) fn located(&self, plan: &PlanId) -> (PlanId, PathBuf) {
        (plan.clone(), self.project.root.clone())
    }
}

//! One project, as one caller sees it.

use std::path::Path;

use ralph_model::{PlanId, PlanRecord, Project, Refusal, Scope, StoredSettings, Table, TaskRecord};
use ralph_observe::Snapshot;
use ralph_store::Store;

use super::Engine;
use crate::dispatch::{Dispatcher, Driver, removed};
use crate::identity::Site;
use crate::intake::file_key;

/// A project in an [`Engine`], with the directory and the variables of whoever asked for it.
#[derive(Clone)]
pub struct ProjectHandle {
    pub(super) engine: Engine,
    pub(super) project: Project,
    pub(super) site: Site,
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
        self.engine.register(&self.site).await?;
        let mut stored = StoredSettings::default();
        let layers = tokio::try_join!(
            self.store().settings(None),
            self.store().settings(Some(self.project.id.clone()))
        );
        (stored.user, stored.project) = layers.map_err(Refusal::failed)?;
        let key = plan_file.map(|file| file_key(&self.site, file));
        if let Some(plan) = self
            .plans()
            .await?
            .into_iter()
            .find(|it| key.is_some() && (it.file == key || it.file.as_deref() == plan_file))
        {
            let setup = self.read(&plan.id, |record, _| Ok(record.setup.clone())).await?;
            stored.flags = setup.flags.clone();
            stored.reading = setup.source.as_ref().map(|it| it.options.clone()).unwrap_or_default();
        }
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
        self.look(&scope, |_| ()).await.map(|(snapshot, ())| snapshot)
    }

    /// Gives this caller's variables to the plans in `scope` that a restart has left without.
    #[doc(hidden)]
    pub async fn lend_environment(&self, scope: Scope) -> Result<(), Refusal> {
        for plan in self.in_scope(&scope, &self.plans().await?)? {
            let env = self.site.env.clone();
            self.steer(&plan, move |driver| Ok(driver.lend(&env).then_some(()))).await?;
        }
        Ok(())
    }

    /// A snapshot, and whatever `also` takes from the dispatcher at the same instant.
    pub(super) async fn look<T: Send + 'static>(
        &self,
        scope: &Scope,
        mut also: impl FnMut(&mut Dispatcher) -> T + Send + 'static,
    ) -> Result<(Snapshot, T), Refusal> {
        let plans = self.plans().await?;
        let shown = self.in_scope(scope, &plans)?;
        let alerting =
            plans.into_iter().filter(|it| it.has_alerts && !matches!(scope, Scope::One(_)));
        let alerting: Vec<PlanId> = alerting.map(|it| it.id).collect();
        let needed = shown
            .iter()
            .chain(&alerting)
            .map(|id| (id.clone(), self.project.root.clone()))
            .collect();
        let project = self.project.clone();
        self.engine
            .ask(needed, move |it| Ok((it.snapshot(project.clone(), &shown, &alerting), also(it))))
            .await
    }

    pub(super) fn store(&self) -> &Store {
        &self.engine.0.store
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        plan: &PlanId,
        read: impl Fn(&PlanRecord, &[TaskRecord]) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let id = plan.clone();
        let needed = vec![(id.clone(), self.project.root.clone())];
        self.engine
            .ask(needed, move |it| it.plan(&id).and_then(|(record, tasks)| read(record, tasks)))
            .await
    }

    /// Tries `attempt` on a plan until it gives an answer.
    pub(super) async fn steer<T: Send + 'static>(
        &self,
        plan: &PlanId,
        mut attempt: impl FnMut(&mut Driver<'_>) -> Result<Option<T>, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let id = plan.clone();
        let needed = vec![(id.clone(), self.project.root.clone())];
        self.engine.until(needed, move |it| it.drive(&id, &mut attempt).ok_or_else(removed)?).await
    }
}

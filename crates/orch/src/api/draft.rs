//! Having an agent write a plan.

use std::sync::Arc;

use ralph_model::{Draft, PlanRecord, PlanSetup, Refusal, Routing, WorkspaceMode};

use super::ProjectHandle;
use crate::context::{Context, Job, Leash};
use crate::intake::agents::{no_agent, pool};
use crate::layout::random_id;
use crate::steps::draft::draft;
use crate::steps::turn::Assignee;

impl ProjectHandle {
    /// The text of a plan toward a goal, by an agent that has read the project. Ralph has parsed it,
    /// and sent its mistakes back, but has run nothing from it. Dropping the future stops the agent.
    pub async fn draft(&self, request: Draft) -> Result<String, Refusal> {
        ralph_model::platform::require_unix("running an agent")?;
        let mut settings = request.settings.clone();
        let host = self.engine.0.host.clone();
        let provider = pool(&settings, &self.site, &host.embedded)?
            .0
            .into_iter()
            .next()
            .ok_or_else(|| no_agent(&settings))?;
        let agent = Assignee {
            budget_usd: settings.budget_usd,
            ..Assignee::new(provider, None, &Routing::default(), &settings)
        };
        let mut has_commit = false;
        if let Some(repo) = self
            .site
            .repo
            .as_ref()
            .filter(|_| settings.workspace.mode != Some(WorkspaceMode::InPlace))
        {
            has_commit = repo.resolve("HEAD").await.map_err(Refusal::failed)?.is_some();
        }
        // Nothing is set up for reading, so nothing is torn down.
        settings.workspace.teardown.clear();
        let setup =
            PlanSetup { settings, branch: has_commit.then(String::new), ..PlanSetup::default() };
        let (id, project) = (random_id().into(), self.project.id.clone());
        let plan = PlanRecord {
            id,
            project: project.clone(),
            slug: "draft".into(),
            setup: setup.into(),
            ..PlanRecord::default()
        };
        let cx =
            Context::new(host, plan, self.site.checkout().into(), self.site.env.clone()).await?;
        let workspace =
            self.engine.until(Vec::new(), move |it| Ok(it.lease_fresh(&project))).await?;

        let job = Job {
            cx: Arc::new(cx),
            task: "draft".into(),
            is_for_task: false,
            attempt: 1,
            round: None,
            leash: Leash::default(),
        };
        let _stop_if_dropped = job.leash.cancel.clone().drop_guard();
        // A task of its own, so that it still removes its worktree after that.
        Ok(tokio::spawn(draft(job, workspace, agent, request)).await.map_err(Refusal::failed)??)
    }
}

//! Resuming a plan under settings that the caller has resolved again.

use ralph_model::{PlanSettings, PlanState, Refusal, Resumed, SettingsChange};
use ralph_store::PlanEntry;

use super::ProjectHandle;
use crate::dispatcher::TaskFilter;
use crate::identity::Caller;
use crate::intake::revise::revise;
use crate::intake::team;
use crate::state::PlanCommand;

/// The states in which a plan is resumed without being named.
pub(super) const RESUMABLE: &[PlanState] = &[PlanState::Paused, PlanState::Halted];

impl ProjectHandle {
    /// The settings of the plan that [`Action::Resume`](ralph_model::Action::Resume) would choose.
    /// `None` if it is done, as resuming it then does nothing.
    #[doc(hidden)]
    pub async fn plan_settings(&self, name: Option<&str>) -> Result<Option<PlanSettings>, Refusal> {
        let plans = self.plans().await?;
        let plan = self.choose_resumable(&plans, name)?;
        let (record, _) = self.records(&plan.id, TaskFilter::None).await?;
        if record.progress.state == PlanState::Done {
            return Ok(None);
        }
        let mut stored = self.stored_settings(None).await?;
        stored.flags = record.setup.flags.clone();
        stored.team = team::read(&self.caller, Some(&record.setup)).await?;
        Ok(Some(PlanSettings {
            slug: record.slug,
            project: self.project.clone(),
            stored,
            settings: record.setup.settings.clone(),
            call_layers: record.setup.call_layers.clone(),
        }))
    }

    /// Resumes a plan under new settings. If they are refused, the plan stays as it is.
    #[doc(hidden)]
    pub async fn resume_with(&self, change: SettingsChange) -> Result<Resumed, Refusal> {
        let plans = self.plans().await?;
        let plan = self.choose_resumable(&plans, Some(&change.slug))?;
        let (record, tasks) = self.records(&plan.id, TaskFilter::All).await?;
        if record.setup.settings != change.old {
            let message = format!("another command has just changed the settings of {}", plan.slug);
            return Err(Refusal::failed(message).hint("try again"));
        }
        // The caller may be in another worktree of the project.
        let checkout = record.setup.checkout.as_ref().filter(|it| it.is_dir());
        let caller =
            Caller::at(checkout.unwrap_or(&self.project.root), self.caller.env.clone()).await?;
        let (mut setup, notices) =
            revise(&caller, &record, tasks, change.new, &self.engine.0.services).await?;
        setup.call_layers = Some(change.call_layers);
        let command = PlanCommand::Resume(Some(setup.into()));
        let answer = self.answer(&plan.id, &plan.slug, command).await?;
        Ok(Resumed { message: answer.message, notices })
    }

    fn choose_resumable<'a>(
        &self,
        plans: &'a [PlanEntry],
        name: Option<&str>,
    ) -> Result<&'a PlanEntry, Refusal> {
        self.choose(plans, name, |state| RESUMABLE.contains(&state), false)
    }
}

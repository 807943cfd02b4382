//! Handing a plan in, or only asking how it would run.

use std::path::Path;

use ralph_model::{Environment, Plan, PlanSource, Preview, Receipt, Refusal, Submission};

use ralph_observe::PlanView;

use super::ProjectHandle;
use crate::dispatch::Import;
use crate::identity::Site;
use crate::intake::{History, Survey, plan_key, survey, wished_slug};

/// What [`ProjectHandle::submit`] would refuse and say, for a plan that has never run in `dir`.
/// It needs no engine, and starts nothing.
pub async fn preflight(
    dir: &Path,
    env: &Environment,
    submission: &Submission,
) -> Result<Preview, Refusal> {
    let site = Site::at(dir, env.clone()).await?;
    Ok(survey(&site, submission, &History::default(), None).await?.preview)
}

impl ProjectHandle {
    /// [`submit`](Self::submit), and then [`wait`](Self::wait). All went well if the plan comes
    /// back [`delivered`](PlanView::delivered). Dropping the future leaves the plan running.
    pub async fn run(&self, submission: Submission) -> Result<PlanView, Refusal> {
        self.wait(&self.submit(submission).await?.slug).await
    }

    /// Imports a plan and starts it. A plan that is known already goes on: its done tasks stay done,
    /// its failed ones get new attempts, and its edits take effect.
    pub async fn submit(&self, mut submission: Submission) -> Result<Receipt, Refusal> {
        let naming = self.engine.lock_names(&self.project.id).await;
        let history = self.history(&submission).await?;
        let Survey { mut record, specs, preview } = self.survey(&submission, &history).await?;
        let mut needed = Vec::new();
        // A known plan may have to wait for its workers, and takes no new name meanwhile.
        let _naming = if history.earlier.is_some() {
            needed.push((record.id.clone(), self.project.root.clone()));
            drop(naming);
            None
        } else {
            Some(naming)
        };
        let mut receipt = Receipt::default();
        receipt.slug = record.slug.clone();
        receipt.preview = preview;
        record.project = self.project.id.clone();
        submission.plan = Plan::default();
        let import = Import {
            record,
            root: self.project.root.clone(),
            specs,
            submission,
            env: self.site.env.clone(),
        };
        receipt.attached = self.engine.until(needed, move |it| it.import(&import)).await?;
        self.engine.require_saved("the plan").await?;
        self.engine.prune_logs().await?;
        Ok(receipt)
    }

    /// What [`submit`](Self::submit) would refuse and say. It starts nothing.
    pub async fn preview(&self, submission: Submission) -> Result<Preview, Refusal> {
        Ok(self.survey(&submission, &self.history(&submission).await?).await?.preview)
    }

    async fn survey(&self, submission: &Submission, history: &History) -> Result<Survey, Refusal> {
        survey(&self.site, submission, history, Some(&self.engine.0.host)).await
    }

    async fn history(&self, submission: &Submission) -> Result<History, Refusal> {
        let file = plan_key(&self.site, submission);
        let mut history = History::default();
        for plan in self.plans().await? {
            if plan.file == file && (file.is_some() || plan.slug == wished_slug(submission)) {
                let earlier = self
                    .read(&plan.id, |record, tasks| Ok((record.clone(), tasks.to_vec())))
                    .await?;
                // Each of Task Master's tags is a plan of its own, whose ids start again.
                let tag = |source: &Option<PlanSource>| source.as_ref()?.options.tag.clone();
                if tag(&earlier.0.setup.source)
                    .zip(tag(&submission.source))
                    .is_none_or(|(old, new)| old == new)
                {
                    history.earlier = Some(earlier);
                    continue;
                }
            }
            history.slugs.push(plan.slug);
        }
        Ok(history)
    }
}

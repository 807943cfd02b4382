//! What the supervisor needs to follow a plan's pull request.

use ralph_model::{
    Attempt, Handover, IssueOptions, Mark, PlanRecord, Refusal, Settings, Task, TaskProgress,
    TaskRecord, TaskState,
};
use ralph_observe::{PlanView, TaskView};

use super::ProjectHandle;
use crate::dispatcher::TaskFilter;
use crate::state::{PlanCommand, PullRequestNews};

/// A plan, for whoever follows its pull request.
#[derive(Clone, Debug)]
pub struct Followed {
    /// It has no activity.
    pub view: PlanView,
    /// What it runs under.
    pub settings: Settings,
    /// `None` until its pull request is ready for review, and again once that has ended.
    pub handover: Option<Handover>,
    /// Whether it is paused only because a restart lost its variables.
    pub awaits_environment: bool,
    /// The flags and the layers that its settings came from.
    pub options: IssueOptions,
}

#[doc(hidden)]
impl ProjectHandle {
    /// `None` if there is no such plan.
    pub async fn followed(&self, slug: &str) -> Result<Option<Followed>, Refusal> {
        let plans = self.plans().await?;
        let Some(plan) = plans.iter().find(|it| it.slug == slug) else { return Ok(None) };
        let (record, tasks) = self.records(&plan.id, TaskFilter::All).await?;
        let mut view = PlanView::heading(&record);
        view.tasks = tasks.iter().map(TaskView::of).collect();
        Ok(Some(Followed {
            handover: handover(&view, &record, &tasks),
            settings: record.setup.settings.clone(),
            awaits_environment: record.progress.awaits_environment,
            options: IssueOptions {
                flags: record.setup.flags.clone(),
                call_layers: record.setup.call_layers.clone().unwrap_or_default(),
                ..IssueOptions::default()
            },
            view,
        }))
    }

    /// Runs a stopped plan again, to take in what was pushed to its pull request and to make the
    /// repair `task`. It does nothing if the plan has that task.
    pub async fn follow_up(&self, slug: &str, task: Option<Task>) -> Result<(), Refusal> {
        self.tell(slug, PullRequestNews::FollowUp(task.map(Box::new))).await
    }

    /// Points `text` out in every view of the plan, and notifies the user.
    pub async fn remark(&self, slug: &str, text: String) -> Result<(), Refusal> {
        self.tell(slug, PullRequestNews::Remark(text)).await
    }

    /// Stops any repair, since the plan's pull request is merged or closed, as `text` says.
    pub async fn end_pull_request(&self, slug: &str, text: String) -> Result<(), Refusal> {
        self.tell(slug, PullRequestNews::Ended(text)).await
    }

    async fn tell(&self, slug: &str, news: PullRequestNews) -> Result<(), Refusal> {
        let plans = self.plans().await?;
        let plan = self.choose(&plans, Some(slug), |_| true, false)?;
        self.command(&plan.id, PlanCommand::PullRequest(news)).await.map(drop)
    }
}

fn handover(view: &PlanView, record: &PlanRecord, tasks: &[TaskRecord]) -> Option<Handover> {
    let progress = &record.progress;
    let done = tasks.iter().filter(|task| task.progress.state == TaskState::Done);
    Some(Handover {
        title: view.title.clone(),
        pull_request: progress.pull_request.clone()?,
        head: progress.checked_head.clone()?,
        base: progress.base.clone()?,
        has_others_commits: progress.has_others_commits,
        checks: record.setup.settings.checks.clone(),
        spend: progress.spend.clone(),
        tasks: done.map(handed_task).collect(),
    })
}

/// Anyone who can fetch may read it, so it has no prompt, note or output.
fn handed_task(TaskRecord { spec, progress, .. }: &TaskRecord) -> (Task, TaskProgress) {
    let mut task = Task::new(spec.id.clone(), spec.title.clone());
    (task.accept, task.accept_files) = (spec.accept.clone(), spec.accept_files.clone());
    (task.protect, task.skip_recheck) = (spec.protect.clone(), spec.skip_recheck);
    let attempt = |from: &Attempt| {
        let mut attempt = Attempt::default();
        (attempt.id, attempt.provider) = (from.id.clone(), from.provider.clone());
        (attempt.started, attempt.ended, attempt.usage) = (from.started, from.ended, from.usage);
        attempt
    };
    let mut kept = TaskProgress {
        origin: progress.origin,
        mark: Mark::Open,
        attempts: progress.attempts.iter().map(attempt).collect(),
        test: progress.test.clone(),
        proof: progress.proof.clone(),
        evidence: progress.evidence.clone(),
        grade: progress.grade,
        commit: progress.commit.clone(),
        unchanged: progress.unchanged,
        remarks: progress.remarks.clone(),
        is_follow_up: progress.is_follow_up,
        ..TaskProgress::default()
    };
    kept.report.summary.clone_from(&progress.report.summary);
    (task, kept)
}

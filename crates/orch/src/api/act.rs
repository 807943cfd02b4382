//! Steering a plan, and the git work that some of that needs first.

use ralph_git::Repo;
use ralph_model::{
    Action, Answer, PlanId, PlanRecord, PlanState, Refusal, Retry, Scope, TaskRecord, TaskRef,
    TaskState, slugify,
};

use super::ProjectHandle;
use super::resume::RESUMABLE;
use crate::error::StepError;
use crate::intake::branch::free_name;
use crate::layout::branch_ref;
use crate::state::{MAX_NOTE_BYTES, PlanCommand, Reply, TaskCommand, TaskKey};
use crate::target::branch::by_hand::candidate;

pub(super) const MAX_DIFF_BYTES: usize = 32 << 20;

impl ProjectHandle {
    /// Does something to a plan, a task or an alert.
    pub async fn act(&self, action: Action) -> Result<Answer, Refusal> {
        use PlanState::{Abandoned, Active, Done, Failed, Halted, Paused, Staged};
        let (name, states, command): (_, &[PlanState], _) = match action {
            Action::Activate(plan) => (plan, &[Staged], PlanCommand::Resume(None)),
            Action::Resume(plan) => (plan, RESUMABLE, PlanCommand::Resume(None)),
            Action::Pause(plan) => (plan, &[Active], PlanCommand::Pause),
            Action::Drain(plan) => (plan, &[Active], PlanCommand::Drain),
            Action::Abandon(plan) => {
                (plan, &[Staged, Active, Paused, Halted, Failed], PlanCommand::Abandon)
            }
            Action::Remove(plan) => {
                (plan, &[Staged, Paused, Halted, Failed, Done, Abandoned], PlanCommand::Remove)
            }
            Action::Deliver(plan) => {
                (plan, &[Active, Paused, Halted, Failed], PlanCommand::Deliver)
            }
            Action::Note(_, text) if text.trim().is_empty() => {
                return Err(Refusal::invalid("the note is empty"));
            }
            Action::Note(plan, text) => {
                (plan, &[Staged, Active, Paused, Halted, Failed], PlanCommand::Note(text))
            }
            Action::RetryFailed(_, Retry { from: Some(_), .. }) => {
                return Err(Refusal::invalid("a revision is one task's work").hint("name the task"));
            }
            Action::RetryFailed(plan, retry) => {
                (plan, &[Active, Paused, Halted, Failed], PlanCommand::RetryFailed(retry))
            }
            Action::ClearAlert(id) => {
                (Some(self.plan_with_alert(id).await?), &[], PlanCommand::ClearAlert(id))
            }
            Action::Approve(task) => return self.act_on(&task, TaskCommand::Approve).await,
            Action::Answer(task, text) => {
                return self.act_on(&task, TaskCommand::Answer(usable_answer(&text)?)).await;
            }
            Action::Reject(task) => return self.act_on(&task, TaskCommand::Reject).await,
            Action::Skip(task) => return self.act_on(&task, TaskCommand::Skip).await,
            Action::Kill(task) => return self.act_on(&task, TaskCommand::Kill).await,
            Action::Retry(task, Retry { from: Some(revision), .. }) => {
                return self.land_by_hand(&task, &revision).await;
            }
            Action::Retry(task, retry) => {
                return self.act_on(&task, TaskCommand::Retry(retry)).await;
            }
            Action::Take(task) => return self.take(&task).await,
            other => return Err(Refusal::invalid(format!("this engine cannot do {other:?}"))),
        };
        let plans = self.plans().await?;
        let plan = self.choose(&plans, name.as_deref(), |state| states.contains(&state), false)?;
        self.answer(&plan.id, &plan.slug, command).await
    }

    /// What a task has changed, as a patch: its commit, or else its last attempt's files.
    pub async fn diff(&self, task: TaskRef) -> Result<Vec<u8>, Refusal> {
        let ((_, task), repo) = (self.find_task(&task).await?, self.repo()?);
        let span = match (task.progress.state, task.progress.commit, task.progress.work) {
            (TaskState::Done, Some(commit), _) => repo
                .resolve(&format!("{commit}^"))
                .await
                .map_err(Refusal::failed)?
                .zip(Some(commit)),
            (.., work) => work.map(|work| (work.base, work.commit)),
        };
        let Some((from, to)) = span else { return Ok(Vec::new()) };
        repo.diff(&from, &to, MAX_DIFF_BYTES).await.map_err(Refusal::failed)
    }

    pub(super) async fn answer(
        &self,
        plan: &PlanId,
        slug: &str,
        command: PlanCommand,
    ) -> Result<Answer, Refusal> {
        let reply = self.command(plan, command).await?;
        Ok(Answer::new(slug, if let Reply::Message(text) = reply { text } else { String::new() }))
    }

    async fn act_on(&self, task: &TaskRef, command: TaskCommand) -> Result<Answer, Refusal> {
        let (plan, task) = self.find_task(task).await?;
        self.answer(&plan.id, &plan.slug, PlanCommand::Task(TaskKey(task.key), command)).await
    }

    async fn plan_with_alert(&self, id: u64) -> Result<String, Refusal> {
        let alert =
            self.snapshot(Scope::Current).await?.alerts.into_iter().find(|alert| alert.id == id);
        let unknown = || {
            Refusal::invalid(format!("there is no open alert {id}"))
                .hint("`radioactive_ralph alerts` lists them")
        };
        alert.map(|alert| alert.plan).ok_or_else(unknown)
    }

    pub(super) fn repo(&self) -> Result<&Repo, Refusal> {
        self.caller.repo.as_ref().ok_or_else(|| {
            Refusal::invalid("this is no git repository, so Ralph cannot see what changed")
        })
    }

    /// The task, in a plan that has a branch.
    async fn branched_task(&self, task: &TaskRef) -> Result<(PlanRecord, TaskRecord), Refusal> {
        let (plan, task) = self.find_task(task).await?;
        if plan.setup.branch.is_none() {
            return Err(Refusal::invalid(format!(
                "{} runs in place, so its files are in your directory already",
                plan.slug
            )));
        }
        Ok((plan, task))
    }

    async fn take(&self, task: &TaskRef) -> Result<Answer, Refusal> {
        let ((plan, task), repo) = (self.branched_task(task).await?, self.repo()?);
        let id = &task.spec.id;
        let Some(commit) = task.progress.work.map(|work| work.commit).or(plan.progress.tip) else {
            return Err(Refusal::invalid(format!("{id} has had no attempt yet")));
        };
        let branch = free_name(repo, &format!("{}-{}", plan.slug, slugify(id, 8))).await?;
        repo.swap_ref(&branch_ref(&branch), None, Some(&commit)).await.map_err(Refusal::failed)?;
        let then = format!(
            "finish it there and commit, then `radioactive_ralph retry {id} --from {branch}`"
        );
        let mut answer =
            Answer::new(plan.slug, format!("the files of {id} are on the branch {branch}; {then}"));
        answer.branch = Some(branch);
        Ok(answer)
    }

    async fn land_by_hand(&self, task: &TaskRef, revision: &str) -> Result<Answer, Refusal> {
        let ((plan, task), repo) = (self.branched_task(task).await?, self.repo()?);
        let (work, files) = match candidate(repo, &plan, &task, revision).await {
            Err(StepError::Failed(failure)) => return Err(Refusal::invalid(failure.message)),
            other => other?,
        };
        self.answer(
            &plan.id,
            &plan.slug,
            PlanCommand::Task(TaskKey(task.key), TaskCommand::LandByHand { work, files }),
        )
        .await
    }
}

/// A note may lose its end, but half an answer could say the opposite of the whole.
fn usable_answer(text: &str) -> Result<String, Refusal> {
    match text.trim() {
        "" => Err(Refusal::invalid("the answer is empty")),
        text if text.len() > MAX_NOTE_BYTES => {
            Err(Refusal::invalid(format!("the answer is over {MAX_NOTE_BYTES} bytes"))
                .hint("put it in a file, and give that file's full path as the answer"))
        }
        text => Ok(text.into()),
    }
}

//! The review of a plan's whole change, before it is delivered.

use ralph_model::text::one_line;
use ralph_model::{Oid, TaskRecord, TaskState};

use super::delivery::DeliveryEnd;
use super::repair;
use crate::prompt::bullets;
use crate::state::agents::{self, StartBlocker};
use crate::state::attempt::{AnswerRetry, rejection};
use crate::state::event::EventKind;
use crate::state::job::{JobSpec, ReviewScopeSpec, ReviewSpec};
use crate::state::output::{Answer, ReviewScope, Reviewed};
use crate::state::plan_data::PlanData;
use crate::state::shared::Shared;

/// A final review of more files than this goes to the `reasoning_reviewer`.
const MANY_FILES: usize = 20;
/// How many tasks the final reviewer is told of.
const MAX_REVIEWED_TASKS: usize = 200;

pub(super) struct FinalReview {
    /// Where its diff starts.
    base: Option<Oid>,
    needs_reasoning: bool,
    retry: AnswerRetry,
}

impl FinalReview {
    pub(super) fn new(scope: ReviewScope, plan: &PlanData) -> Self {
        let outline = &plan.record().setup.outline;
        let tasks = plan.tasks.all().iter().map(|task| &*task.spec.text);
        let needs_reasoning = scope.changed.len() > MANY_FILES
            || scope.changed.iter().any(|path| is_sensitive(&path.to_string_lossy()))
            || tasks.chain([&*outline.title, &*outline.context]).any(is_sensitive);
        Self { base: scope.base, needs_reasoning, retry: AnswerRetry::default() }
    }

    /// The job for the reviewer's turn, if an agent can take it.
    pub(super) fn spec(
        &self,
        check_output: &str,
        plan: &mut PlanData,
        shared: &mut Shared,
    ) -> Result<JobSpec, StartBlocker> {
        let mut tasks = plan.tasks.all().iter().rev();
        let worker = tasks.find_map(|task| task.progress.attempts.last()?.provider.clone());
        Ok(JobSpec::Review(ReviewSpec {
            agent: agents::select_reviewer(plan, worker, self.needs_reasoning, shared)?,
            slot: shared.slots(&plan.record().project).pick_cold(),
            kind: None,
            task: describe_done_tasks(plan),
            criteria: Vec::new(),
            doubts: Vec::new(),
            base: self.base.clone(),
            commit: plan.progress().tip.clone(),
            trusted: plan.progress().base.clone(),
            check_output: check_output.to_owned(),
            notes: plan
                .progress()
                .notes
                .iter()
                .cloned()
                .chain(plan.tasks.rejected().map(left_out))
                .collect(),
            last_error: self.retry.last_error(),
        }))
    }

    /// Records the reviewer's turn. Returns how the delivery ends, if the review stops it.
    pub(super) fn record(
        &mut self,
        reviewed: Reviewed,
        plan: &mut PlanData,
        shared: &mut Shared,
    ) -> Option<DeliveryEnd> {
        let answer = self.retry.conclude(plan, None, reviewed, shared)?;
        let verdict = if let Ok(Answer::Verdict(it)) = &answer { Some(it.clone()) } else { None };
        let has_verdict = verdict.is_some();
        plan.progress_mut().final_verdict = verdict;
        match rejection(&answer) {
            None => {
                let progress = plan.progress_mut();
                progress.needs_review = false;
                progress.origin = None;
                plan.announce(EventKind::PlanNotice, None, "the final review passed", shared);
                None
            }
            Some(failure) if has_verdict => {
                Some(DeliveryEnd::NeedsRepair(repair::for_review(&failure, plan).into()))
            }
            // The reviewer is at fault, and no repair of the work would change that.
            Some(failure) => Some(DeliveryEnd::Failed(format!("in the final review, {failure}"))),
        }
    }
}

pub(super) fn scope_spec(plan: &PlanData, shared: &mut Shared) -> JobSpec {
    let merged = plan.tasks.all().iter().filter(|task| task.progress.merged);
    JobSpec::ReviewScope(ReviewScopeSpec {
        slot: shared.slots(&plan.record().project).pick_cold(),
        origin: plan.progress().origin.clone(),
        span: plan.span(),
        delivered: merged.filter_map(|task| task.progress.commit.clone()).collect(),
    })
}

fn left_out(task: &TaskRecord) -> String {
    format!("The user has rejected \"{}\", so its absence is no fault.", task.spec.title)
}

fn describe_done_tasks(plan: &PlanData) -> String {
    let done = plan.tasks.all().iter().filter(|task| task.progress.state == TaskState::Done);
    bullets(done.take(MAX_REVIEWED_TASKS).map(|TaskRecord { spec, .. }| {
        let text = format!("{} {}", spec.text, spec.criteria.join("; "));
        format!("{}: {}", spec.id, one_line(&text, 600))
    }))
}

/// Whether a path or a task's text touches on security or architecture.
fn is_sensitive(text: &str) -> bool {
    const STEMS: &str = "securit architect authenticat authoriz authoris crypt password vulnerab";
    let text = text.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    STEMS.split(' ').any(|stem| text.contains(stem))
        || words.any(|it| ["auth", "oauth"].contains(&it))
}

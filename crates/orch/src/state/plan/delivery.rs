//! From landed work to delivered work: sync, final recheck, final review, delivery.

use ralph_model::text::one_line;
use ralph_model::{Deliver, Oid, PauseReason, TaskRecord, TaskState};
use ralph_observe::report::pull_request;

use super::repair::{self, Repair};
use super::{StopCause, connect_spec, idle, sync};
use crate::prompt::bullets;
use crate::state::agents::{self, StartBlocker};
use crate::state::attempt::{AnswerRetry, rejection};
use crate::state::check::Check;
use crate::state::event::EventKind;
use crate::state::job::{DeliverSpec, JobSpec, RecheckSpec, ReviewScopeSpec, ReviewSpec};
use crate::state::message::RequestId;
use crate::state::output::{Answer, Delivered, Pause, Rechecked, ReviewScope, Reviewed};
use crate::state::plan_data::PlanData;
use crate::state::scheduler::Grant;
use crate::state::shared::Shared;
use crate::state::{marks, source, target, views};

/// How often in a row the target may move under a delivery.
const MAX_TARGET_MOVES: u32 = 3;
/// A final review of more files than this goes to the `reasoning_reviewer`.
const MANY_FILES: usize = 20;
/// How many tasks the final reviewer is told of.
const MAX_REVIEWED_TASKS: usize = 200;

/// A delivery in progress. Each step can be done twice with no harm, so a restart begins again.
pub(super) struct Delivery {
    purpose: Purpose,
    next: Step,
    holds_lock: bool,
    target_moves: u32,
    /// What the recheck printed, for the final reviewer.
    check_output: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// No task is left to run. Only this one has a final review, and adds repairs.
    Final,
    /// `plan deliver`.
    Requested(RequestId),
    /// The plan is stopping, and its source wants what has landed delivered.
    OnStop,
}

enum Step {
    Connect,
    Sync,
    Recheck,
    ReviewScope,
    Review { base: Option<Oid>, needs_reasoning: bool, retry: AnswerRetry },
    Deliver,
}

pub(super) enum DeliveryStep {
    Start(Box<JobSpec>),
    /// For a check slot.
    Wait,
    NoReviewer(StartBlocker),
}

pub(super) enum DeliveryEnd {
    /// With a sentence on where the work is.
    Delivered(String),
    /// The sync found that a task's commit is gone, so the task runs again.
    TasksReopened,
    NeedsRepair(Box<Repair>),
    /// No repair would help, for this reason.
    Failed(String),
    Blocked(Pause),
}

impl DeliveryEnd {
    pub(super) fn interrupted() -> Self {
        Self::Failed("it was interrupted".into())
    }

    /// For a delivery that adds no repair: where the work is, or why it is not there.
    pub(super) fn into_result(self) -> Result<String, String> {
        match self {
            Self::Delivered(summary) => Ok(summary),
            Self::TasksReopened => Err("a task must run again first".into()),
            Self::NeedsRepair(repair) => Err(repair.cause),
            Self::Failed(cause) | Self::Blocked(Pause { cause, .. }) => Err(cause),
        }
    }
}

impl Delivery {
    pub(super) fn new(purpose: Purpose) -> Self {
        // `plan deliver` may find the plan stopped, or with settings that it has not connected with.
        let next = if let Purpose::Requested(_) = purpose { Step::Connect } else { Step::Sync };
        Self { purpose, next, holds_lock: false, target_moves: 0, check_output: String::new() }
    }

    pub(super) fn purpose(&self) -> Purpose {
        self.purpose
    }

    pub(super) fn set_purpose(&mut self, purpose: Purpose) {
        self.purpose = purpose;
    }

    pub(super) fn holds_lock(&self) -> bool {
        self.holds_lock
    }

    /// Takes the next step that the plan needs. A job that fails ends the delivery.
    pub(super) fn next_step(
        &mut self,
        grant: &Grant<'_>,
        plan: &mut PlanData,
        shared: &mut Shared,
    ) -> DeliveryStep {
        self.holds_lock = true;
        let is_reviewed = self.purpose == Purpose::Final
            && plan.has_pending_final_review()
            && plan.tasks.all().iter().all(|task| task.progress.state.is_cleared());
        let lists = if let Step::Recheck = self.next { recheck_lists(plan) } else { Vec::new() };
        let (spec, next) = match &self.next {
            Step::Connect => (connect_spec(plan), Step::Sync),
            Step::Sync => (sync::spec(plan, self.purpose != Purpose::Final), Step::Recheck),
            Step::Recheck if !lists.is_empty() => {
                if grant.free_checks(plan, shared) == 0 {
                    return DeliveryStep::Wait;
                }
                (recheck_spec(lists, plan, shared), Step::ReviewScope)
            }
            Step::Recheck | Step::ReviewScope if is_reviewed => {
                (scope_spec(plan, shared), Step::ReviewScope)
            }
            Step::Review { base, needs_reasoning, retry } if is_reviewed => {
                let mut tasks = plan.tasks.all().iter().rev();
                let worker = tasks.find_map(|task| task.progress.attempts.last()?.provider.clone());
                let agent = match agents::select_reviewer(plan, worker, *needs_reasoning, shared) {
                    Ok(agent) => agent,
                    Err(blocker) => {
                        // A park may last hours, and other plans must deliver meanwhile.
                        self.holds_lock = false;
                        return DeliveryStep::NoReviewer(blocker);
                    }
                };
                return DeliveryStep::Start(Box::new(JobSpec::Review(ReviewSpec {
                    slot: shared.slots(&plan.record().project).pick_cold(),
                    agent,
                    kind: None,
                    task: describe_done_tasks(plan),
                    criteria: Vec::new(),
                    base: base.clone(),
                    commit: plan.progress().tip.clone(),
                    trusted: plan.progress().base.clone(),
                    check_output: self.check_output.clone(),
                    notes: plan.progress().notes.clone(),
                    last_error: retry.last_error(),
                })));
            }
            Step::Recheck | Step::ReviewScope | Step::Review { .. } | Step::Deliver => {
                (deliver_spec(plan), Step::Deliver)
            }
        };
        self.next = next;
        DeliveryStep::Start(Box::new(spec))
    }

    pub(super) fn on_synced(&self, repair: Option<Repair>, plan: &PlanData) -> Option<DeliveryEnd> {
        if let Some(repair) = repair {
            Some(DeliveryEnd::NeedsRepair(repair.into()))
        } else if let Some(rebase) = &plan.progress().rebase {
            let task = &rebase.task;
            Some(DeliveryEnd::Failed(format!(
                "it conflicts with its target, and the task {task} has not mended that yet"
            )))
        } else if self.purpose == Purpose::Final && idle::has_open_task(plan) {
            Some(DeliveryEnd::TasksReopened)
        } else {
            None
        }
    }

    pub(super) fn on_rechecked(
        &mut self,
        rechecked: Rechecked,
        plan: &mut PlanData,
        shared: &mut Shared,
    ) -> Option<DeliveryEnd> {
        if !rechecked.failures.is_empty() {
            return Some(match repair::for_recheck(&rechecked, plan) {
                Ok(repair) => DeliveryEnd::NeedsRepair(repair.into()),
                Err(pause) => DeliveryEnd::Blocked(pause),
            });
        }
        for run in rechecked.runs.iter().filter(|run| run.flaky) {
            let check = &run.command;
            let text =
                format!("flaky: `{check}` passed the final recheck only when it was run again");
            plan.remark(text, shared);
        }
        self.check_output = rechecked.output;
        None
    }

    pub(super) fn on_scope(&mut self, scope: ReviewScope, plan: &PlanData) -> Option<DeliveryEnd> {
        let outline = &plan.record().setup.outline;
        let tasks = plan.tasks.all().iter().map(|task| &*task.spec.text);
        let needs_reasoning = scope.changed.len() > MANY_FILES
            || scope.changed.iter().any(|path| is_sensitive(&path.to_string_lossy()))
            || tasks.chain([&*outline.title, &*outline.context]).any(is_sensitive);
        self.next = Step::Review { base: scope.base, needs_reasoning, retry: Default::default() };
        None
    }

    pub(super) fn on_reviewed(
        &mut self,
        reviewed: Reviewed,
        plan: &mut PlanData,
        shared: &mut Shared,
    ) -> Option<DeliveryEnd> {
        let Step::Review { retry, .. } = &mut self.next else { return None };
        let answer = retry.conclude(plan, None, reviewed, shared)?;
        let verdict = if let Ok(Answer::Verdict(it)) = &answer { Some(it.clone()) } else { None };
        let has_verdict = verdict.is_some();
        plan.progress_mut().final_verdict = verdict;
        match rejection(&answer) {
            None => {
                let progress = plan.progress_mut();
                progress.needs_review = false;
                progress.origin = None;
                plan.announce(EventKind::PlanNotice, None, "the final review passed", shared);
                self.next = Step::Deliver;
                None
            }
            Some(failure) if has_verdict => {
                Some(DeliveryEnd::NeedsRepair(repair::for_review(&failure, plan).into()))
            }
            // The reviewer is at fault, and no repair of the work would change that.
            Some(failure) => Some(DeliveryEnd::Failed(format!("in the final review, {failure}"))),
        }
    }

    pub(super) fn on_target_moved(&mut self, plan: &PlanData) -> Option<DeliveryEnd> {
        self.next = Step::Sync;
        self.target_moves += 1;
        let target = plan.record().setup.target.as_deref().unwrap_or_default();
        let cause = format!("{target} keeps moving faster than the plan can be rechecked");
        let pause = Pause { reason: PauseReason::Delivery, cause };
        (self.target_moves >= MAX_TARGET_MOVES).then_some(DeliveryEnd::Blocked(pause))
    }
}

/// The project's checks, and those of each task whose work is being delivered; none if the present
/// tree needs no recheck.
fn recheck_lists(plan: &PlanData) -> Vec<Vec<Check>> {
    if !plan.progress().needs_recheck {
        return Vec::new();
    }
    let is_due = |task: &&TaskRecord| {
        let has_landed = task.progress.grade.is_some() || task.progress.before_retry.is_some();
        has_landed && !task.spec.skip_recheck
    };
    let own = plan.tasks.all().iter().filter(is_due).map(|task| Check::of(&task.spec));
    let lists = [Check::commands(&plan.settings().checks)].into_iter().chain(own);
    lists.filter(|list| !list.is_empty()).collect()
}

fn recheck_spec(lists: Vec<Vec<Check>>, plan: &PlanData, shared: &mut Shared) -> JobSpec {
    let last = plan.last_landed().and_then(|task| task.progress.attempts.last()?.slot);
    let slots = shared.slots(&plan.record().project);
    let (warm_slot, slot) = (slots.pick_warm(last), slots.pick_cold());
    JobSpec::Recheck(RecheckSpec { slot, warm_slot, tip: plan.tip(), lists })
}

fn scope_spec(plan: &PlanData, shared: &mut Shared) -> JobSpec {
    let merged = plan.tasks.all().iter().filter(|task| task.progress.merged);
    JobSpec::ReviewScope(ReviewScopeSpec {
        slot: shared.slots(&plan.record().project).pick_cold(),
        origin: plan.progress().origin.clone(),
        span: plan.span(),
        delivered: merged.filter_map(|task| task.progress.commit.clone()).collect(),
    })
}

fn deliver_spec(plan: &PlanData) -> JobSpec {
    let is_pr = plan.record().setup.deliver == Deliver::Pr;
    let summary = if is_pr { pull_request(&views::stored_plan(plan)) } else { String::new() };
    JobSpec::Deliver(DeliverSpec { span: plan.span(), marks: marks::unwritten(plan), summary })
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

/// Records a delivery that has happened. Returns a sentence on where the work is.
pub(super) fn record(delivered: Delivered, plan: &mut PlanData) -> String {
    let summary = target::of(plan.record()).describe_delivery(plan, &delivered);
    marks::record(plan, delivered.marks);
    let progress = plan.progress_mut();
    progress.needs_recheck = false;
    progress.pull_request = delivered.pull_request.or(progress.pull_request.take());
    if let Some(tip) = delivered.merged {
        progress.base = Some(tip.clone());
        progress.tip = Some(tip);
        for key in plan.tasks.keys() {
            if plan.tasks[key].progress.commit.is_some() && !plan.tasks[key].progress.merged {
                plan.tasks.progress_mut(key).merged = true;
            }
        }
    }
    summary
}

/// `Done`, if a delivery that was not the final one has left nothing to do.
pub(super) fn completes_plan(summary: String, plan: &PlanData) -> Option<StopCause> {
    let is_complete = plan.tasks.all().iter().all(|task| task.progress.state.is_cleared())
        && !source::of_plan(plan.record()).delivers_on_stop();
    is_complete.then_some(StopCause::Done(summary))
}

/// How the plan stops after its final delivery. `--only` and `--limit` end with it.
pub(super) fn final_cause(summary: String, plan: &mut PlanData) -> StopCause {
    plan.progress_mut().selection = None;
    plan.reindex();
    match plan.tasks.all().iter().filter(|task| !task.progress.state.is_cleared()).count() {
        0 => StopCause::Done(summary),
        left => StopCause::SelectionDone { summary, left },
    }
}

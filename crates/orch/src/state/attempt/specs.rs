//! The jobs that an attempt starts.

use ralph_model::{Oid, Task, TaskRecord, TurnBaseline, TurnSummary};

use super::AttemptId;
use crate::state::grade::grade;
use crate::state::job::{
    CheckSpec, FixSpec, GuardSpec, InspectSpec, JobSpec, JobTask, PrepareSpec, ProofSpec,
    SnapshotSpec, TryMergeSpec,
};
use crate::state::merge_queue::Ticket;
use crate::state::plan_data::PlanData;
use crate::state::shared::Shared;
use crate::state::{TaskKey, check, first_test, proof, removal, source, target};

pub(super) fn job_task(task: &TaskRecord) -> JobTask {
    let round = source::of_task(&task.spec).round_number(&task.spec);
    JobTask { id: task.spec.id.clone(), attempt: AttemptId::last_of(task), round }
}

/// The workspace that the task last used has the most of its build in it.
fn warm_slot(plan: &mut PlanData, key: TaskKey, shared: &mut Shared) -> u32 {
    let last = plan.tasks[key].progress.attempts.iter().rev().find_map(|attempt| attempt.slot);
    let slots = shared.slots(&plan.record().project);
    // Some agents continue a session only in the directory where it began, also after a restart.
    if let (Some(last), Some(_)) = (last, &plan.tasks[key].progress.session) {
        slots.mark_warm(last);
    }
    let slot = slots.pick_warm(last);
    if plan.tasks[key].progress.attempts.last().is_some_and(|it| it.slot != Some(slot)) {
        plan.tasks.update_attempt(key, |attempt| attempt.slot = Some(slot));
    }
    slot
}

pub(super) fn prepare(plan: &mut PlanData, key: TaskKey, shared: &mut Shared) -> JobSpec {
    let (slot, protect) = (warm_slot(plan, key, shared), plan.protect(key));
    let mut task = plan.tasks[key].clone();
    if task.spec.run.is_some() {
        // An agent can continue from half of its own work, but a command cannot.
        task.progress.work = None;
    }
    task.progress.tampered_files = target::of(plan.record()).tampered_files(plan);
    let checks = check::before_work(&task, plan.settings());
    JobSpec::Prepare(PrepareSpec { slot, task, tip: plan.tip(), protect, checks })
}

pub(super) fn snapshot(
    plan: &mut PlanData,
    key: TaskKey,
    baseline: &TurnBaseline,
    summary: &TurnSummary,
) -> JobSpec {
    // A glob that was dropped during the turn is not guarded now, and may come back later.
    let protect = plan.protect(key);
    plan.tasks.progress_mut(key).guarded.retain(|glob| protect.contains(glob));
    JobSpec::Snapshot(SnapshotSpec {
        task: plan.tasks[key].clone(),
        baseline: baseline.clone(),
        protect,
        protected_by_any: [plan.tasks.protected(), &plan.settings().protect].concat(),
        turn_failed: summary.failure.is_some(),
        interrupted: summary.interrupted,
    })
}

/// `None` unless the work has globs that it has not been guarded against. `protect` binds agents,
/// so the user's own commit has none.
pub(super) fn guard(plan: &PlanData, key: TaskKey) -> Option<JobSpec> {
    let progress = &plan.tasks[key].progress;
    let mut protect = plan.protect(key);
    protect.retain(|glob| !progress.guarded.contains(glob));
    if protect.is_empty() || progress.by_hand {
        return None;
    }
    Some(JobSpec::Guard(GuardSpec { work: progress.work.clone()?, protect }))
}

pub(super) fn check(plan: &mut PlanData, key: TaskKey, shared: &mut Shared) -> JobSpec {
    if let Some(job) = source::of_task(&plan.tasks[key].spec).own_checks(plan, key, shared) {
        return job;
    }
    let (slot, work) = (warm_slot(plan, key, shared), plan.tasks[key].progress.work.clone());
    JobSpec::Check(CheckSpec { slot, work, checks: proof::checks(plan, key) })
}

pub(super) fn fix(plan: &mut PlanData, key: TaskKey, shared: &mut Shared) -> JobSpec {
    JobSpec::Fix(FixSpec { slot: warm_slot(plan, key, shared), task: plan.tasks[key].clone() })
}

pub(super) fn inspect(plan: &PlanData, key: TaskKey) -> JobSpec {
    let checks = proof::checks_to_inspect(plan, key);
    JobSpec::Inspect(InspectSpec {
        task: plan.tasks[key].clone(),
        checks,
        kept_tests: first_test::kept(plan, key),
    })
}

pub(super) fn proof(plan: &mut PlanData, key: TaskKey, shared: &mut Shared) -> ProofSpec {
    let slot = warm_slot(plan, key, shared);
    ProofSpec { slot, task: plan.tasks[key].clone(), checks: proof::checks(plan, key) }
}

pub(super) struct Merge<'a> {
    pub(super) onto: Option<Oid>,
    pub(super) ticket: Ticket,
    pub(super) checks_passed: bool,
    pub(super) discoveries: &'a [Task],
}

pub(super) fn try_merge(
    plan: &mut PlanData,
    key: TaskKey,
    merge: Merge<'_>,
    shared: &mut Shared,
) -> JobSpec {
    let (slot, mut task) = (warm_slot(plan, key, shared), plan.tasks[key].clone());
    task.progress.grade = Some(grade(&task));
    let source = source::of_task(&task.spec);
    JobSpec::TryMerge(TryMergeSpec {
        slot,
        ticket: merge.ticket,
        onto: merge.onto,
        protect: if task.progress.by_hand { Vec::new() } else { plan.protect(key) },
        checks: proof::checks(plan, key),
        checks_passed: merge.checks_passed,
        rejected: if task.progress.by_hand {
            Vec::new()
        } else {
            removal::rejected_work(&plan.tasks)
        },
        discoveries: merge.discoveries.to_vec(),
        entry: source.entry(plan, key),
        task,
    })
}

//! Handing out what plans compete for: check permits, the right to deliver, and agent permits.
//!
//! It runs once, at the end of every input. One pass is enough, because whatever it grants starts
//! a job, and that job's end is the next input.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::{Deliver, PlanId, ProjectId};

use super::job_table::RunningJob;
use super::plan::PlanMachine;
use super::plan_data::PlanData;
use super::shared::Shared;
use super::{Plans, TaskKey, target};

/// For each plan, the tasks that a waiting command is about to change.
pub(super) type Held = BTreeMap<PlanId, BTreeSet<TaskKey>>;

/// What the scheduler allows in this pass.
pub(super) struct Grant<'a> {
    held: &'a Held,
    /// The limit on checks across all plans: the highest that any of them has.
    max_checks: usize,
}

impl Grant<'_> {
    /// Whether the task may start its next job: no command waits for it to stop, and no repair of a
    /// conflict with the target must land first.
    pub(super) fn may_move(&self, key: TaskKey, plan: &PlanData) -> bool {
        self.held.get(plan.id()).is_none_or(|held| !held.contains(&key))
            && !plan.waits_for_repair(key)
    }

    pub(super) fn holds_any(&self, plan: &PlanData) -> bool {
        self.held.contains_key(plan.id())
    }

    /// How many more checks the plan may start.
    pub(super) fn free_checks(&self, plan: &PlanData, shared: &Shared) -> usize {
        let is_check = |job: &&RunningJob| job.kind.uses_check_permit();
        let all = shared.jobs.all().filter(is_check).count();
        let own = shared.jobs.of(plan.id()).filter(is_check).count();
        self.max_checks.saturating_sub(all).min(max_checks(plan).saturating_sub(own))
    }
}

fn max_checks(plan: &PlanData) -> usize {
    plan.settings().max_checks.unwrap_or(plan.settings().max_parallel) as usize
}

pub(super) fn schedule(plans: &mut Plans, held: &Held, shared: &mut Shared) {
    let live = plans.values().filter(|plan| !plan.is_stopped());
    let grant = Grant { held, max_checks: live.map(|it| max_checks(&it.data)).max().unwrap_or(0) };
    for plan in plans.values_mut() {
        plan.advance(&grant, shared);
    }
    grant_deliveries(plans, &grant, shared);
    while grant_agent_permit(plans, &grant, shared) {}
}

/// One plan of a project delivers at a time, or each would keep moving the other's target.
fn grant_deliveries(plans: &mut Plans, grant: &Grant<'_>, shared: &mut Shared) {
    let holders =
        plans.values().filter(|plan| plan.holds_delivery_lock(shared) && !moves_no_target(plan));
    let mut locks: BTreeMap<ProjectId, PlanId> =
        holders.map(|it| (it.data.record().project.clone(), it.data.id().clone())).collect();
    let mut plans: Vec<&mut PlanMachine> =
        plans.values_mut().filter(|it| it.is_delivering()).collect();
    // Holders go first, since one that must wait for a reviewer gives its lock up.
    plans.sort_by_key(|plan| !plan.holds_delivery_lock(shared));
    let hurried: BTreeSet<PlanId> =
        plans.iter().filter(|it| it.is_hurried()).map(|it| it.data.id().clone()).collect();
    for plan in plans {
        if moves_no_target(plan) {
            plan.advance_delivery(grant, shared);
            continue;
        }
        let (project, id) = (plan.data.record().project.clone(), plan.data.id().clone());
        let holder = locks.entry(project.clone()).or_insert_with(|| id.clone());
        if *holder == id {
            plan.advance_delivery(grant, shared);
            if !plan.holds_delivery_lock(shared) {
                locks.remove(&project);
            }
        } else if plan.is_hurried() && !hurried.contains(holder) {
            // The holder may take minutes, and a user is waiting for this plan to stop.
            plan.give_up_delivery(shared);
        }
    }
}

/// A pull request waits for no other delivery, and its forge may be slow.
fn moves_no_target(plan: &PlanMachine) -> bool {
    plan.data.record().setup.deliver == Deliver::Pr
}

/// Gives a free permit to the plan that has the fewest, and of those to the one that has waited
/// longest. Returns whether any took it.
fn grant_agent_permit(plans: &mut Plans, grant: &Grant<'_>, shared: &mut Shared) -> bool {
    if is_at_shared_limit(plans, shared) {
        return false;
    }
    let mut running: Vec<&mut PlanMachine> =
        plans.values_mut().filter(|it| it.is_running() && !is_at_own_limit(it, shared)).collect();
    running.sort_by_key(|plan| (agents_of(plan, shared), plan.last_start()));
    running.into_iter().any(|plan| plan.start_one(grant, shared))
}

/// The limit on agents across all plans is the highest that a running one has.
pub(super) fn is_at_shared_limit(plans: &Plans, shared: &Shared) -> bool {
    let running = plans.values().filter(|plan| plan.is_running());
    let limit = running.map(|plan| plan.data.settings().max_parallel).max().unwrap_or(0);
    shared.jobs.all().filter(|job| job.kind.uses_agent_permit()).count() >= limit as usize
}

pub(super) fn is_at_own_limit(plan: &PlanMachine, shared: &Shared) -> bool {
    let record = plan.data.record();
    agents_of(plan, shared) >= target::of(record).max_agents(&record.setup)
}

fn agents_of(plan: &PlanMachine, shared: &Shared) -> usize {
    shared.jobs.of(plan.data.id()).filter(|job| job.kind.uses_agent_permit()).count()
}

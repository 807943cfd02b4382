//! Whose agents keep a plan's ready tasks waiting. It reads the limits as the scheduler does.

use ralph_model::PlanId;
use ralph_observe::SlotHolder;

use super::plan::PlanMachine;
use super::{State, scheduler};

/// With hundreds of slots, a whole list would be most of what followers are sent.
const MAX_NAMED_TASKS: usize = 4;

/// Each running plan that waits for a slot, with the plans that hold those which it could use.
pub(crate) fn waiting(state: &State) -> impl Iterator<Item = (&PlanId, Vec<SlotHolder>)> {
    let all = state.plans.iter().map(|(id, plan)| (id, of(state, plan)));
    all.filter(|(_, holders)| !holders.is_empty())
}

/// Empty unless `plan` has a ready task and no slot. Its time does not grow with the plan.
pub(super) fn of(state: &State, plan: &PlanMachine) -> Vec<SlotHolder> {
    let (data, shared) = (&plan.data, &state.shared);
    if !plan.is_running() || data.progress().draining || data.tasks.next_ready(None).is_none() {
        return Vec::new();
    }
    let holder = |holder: &PlanMachine| {
        let (record, tasks) = (holder.data.record(), &holder.data.tasks);
        let jobs = || shared.jobs.of(&record.id).filter(|job| job.kind.uses_agent_permit());
        let mut keys: Vec<_> = jobs().filter_map(|job| job.task).collect();
        keys.retain(|key| tasks.contains(*key));
        // In the order of the jobs, a task would move each time that it starts its next one.
        keys.sort();
        let named = keys.into_iter().take(MAX_NAMED_TASKS).map(|key| tasks[key].spec.id.clone());
        let project = (record.project != data.record().project).then(|| holder.data.root.clone());
        SlotHolder::new(project, record.slug.clone(), jobs().count(), named.collect())
    };
    if scheduler::is_at_own_limit(plan, shared) {
        vec![holder(plan)]
    } else if scheduler::is_at_shared_limit(&state.plans, shared) {
        state.plans.values().map(holder).filter(|holder| holder.slots > 0).collect()
    } else {
        Vec::new()
    }
}

//! Spending one turn, and not one for each task, to learn that the machine lacks a program.
//!
//! A program that is missing before the work may be the work's to install. So one task at a time
//! gets a turn without it. If it is still missing then, that task's checks pause the plan.

use ralph_model::TaskRecord;

use super::TaskKey;
use super::plan_data::PlanData;

/// Whether the task must wait for one of `others` to show what becomes of a missing program.
pub(super) fn must_wait(
    key: TaskKey,
    others: impl IntoIterator<Item = TaskKey>,
    plan: &PlanData,
) -> bool {
    let lacks = |task: &TaskRecord| {
        !task.progress.missing_programs.is_subset(&plan.progress().found_programs)
    };
    let is_trying = |other: TaskKey| {
        let task = &plan.tasks[other];
        other != key
            && task.progress.stage.is_some()
            && lacks(task)
            && plan.tasks.is_selected(other)
            && !plan.waits_for_repair(other)
    };
    lacks(&plan.tasks[key]) && others.into_iter().any(is_trying)
}

/// The task has passed its checks, so what seemed to be missing holds up no other task.
pub(super) fn on_landed(key: TaskKey, plan: &mut PlanData) {
    let found = std::mem::take(&mut plan.tasks.progress_mut(key).missing_programs);
    plan.progress_mut().found_programs.extend(found);
}

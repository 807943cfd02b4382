//! Telling a box that a revert has unticked from one that the user wants done again. This is only
//! for the preview: the plan's first sync finds the same reverts, and acts on them.

use ralph_model::{PlanRecord, Refusal, TaskId, TaskRecord, TaskState};

use super::branch::refuse;
use crate::identity::Caller;
use crate::layout::branch_ref;
use crate::state::{Reimport, landed_work};
use crate::target::branch::reverts;
use crate::target::branch::task_work::TaskWork;

/// Takes the tasks that the target has reverted out of those to do again, and returns them.
pub(super) async fn set_aside(
    caller: &Caller,
    earlier: Option<&(PlanRecord, Vec<TaskRecord>)>,
    result: &mut Reimport,
) -> Result<Vec<TaskId>, Refusal> {
    let (Some(repo), Some((plan, tasks)), false) =
        (&caller.repo, earlier, result.redone.is_empty())
    else {
        return Ok(Vec::new());
    };
    let (Some(target), Some(base)) = (&plan.setup.target, &plan.progress.base) else {
        return Ok(Vec::new());
    };
    let (head, base) = (repo.resolve(&branch_ref(target)).await, repo.resolve(base).await);
    let (Some(head), Some(base)) = (head.map_err(refuse)?, base.map_err(refuse)?) else {
        return Ok(Vec::new());
    };
    let work = landed_work(tasks, |attempt| plan.progress.retired.contains(attempt));
    let found = reverts::find(TaskWork::new(repo, plan), &work, &base, &head).await?.own;
    let is_reverted =
        |task: &&mut TaskRecord| found.iter().any(|it| work[it.task].key.0 == task.key);
    let mut reverted = Vec::new();
    for task in result.tasks.iter_mut().filter(is_reverted) {
        (task.progress.state, task.progress.rejection) = (TaskState::Skipped, Some(Box::default()));
        reverted.push(task.spec.id.clone());
    }
    result.redone.retain(|(task, _)| !reverted.contains(task));
    Ok(reverted)
}

//! The part of a plan that `--only` and `--limit` ask for.

use std::collections::BTreeSet;

use ralph_model::{Join, Refusal, TaskId, TaskRecord};

use super::graph::{Change, Graph};
use super::lookup;

/// The open tasks to run, or `None` for all of them.
///
/// Each task of `only` brings its prerequisites. `limit` keeps those that start first.
pub(crate) fn select(
    tasks: &[TaskRecord],
    joins: &[Join],
    only: &[String],
    limit: Option<usize>,
) -> Result<Option<BTreeSet<TaskId>>, Refusal> {
    if only.is_empty() && limit.is_none() {
        return Ok(None);
    }

    let (mut graph, mut changes) = Graph::new(tasks, joins, |_| true);
    let named: Vec<usize> =
        only.iter().map(|name| lookup::task(tasks, name)).collect::<Result<_, _>>()?;
    let wanted: BTreeSet<usize> = graph.with_prerequisites(&named).into_iter().collect();

    let mut ready = BTreeSet::new();
    let mut chosen = BTreeSet::new();
    while limit.is_none_or(|limit| chosen.len() < limit) {
        ready.extend(changes.into_iter().filter_map(|change| match change {
            Change::Ready(task) => Some((tasks[task].spec.priority, task)),
            Change::Blocked { .. } => None,
        }));
        let Some((_, task)) = ready.pop_first() else { break };
        if only.is_empty() || wanted.contains(&task) {
            chosen.insert(tasks[task].spec.id.clone());
        }
        changes = graph.finish(task, true);
    }
    Ok(Some(chosen))
}

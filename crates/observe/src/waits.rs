//! Why a task is not running.

use std::collections::HashMap;

use jiff::ZonedDateTime;
use ralph_model::{Category, Edge, Node, PlanState, ProviderState, TaskState};

use crate::{PlanView, ProviderView, Snapshot, TaskView, figures, slots};

/// How many of the tasks that one waits for are named.
const MAX_NAMED: usize = 2;

/// Explains why the tasks of one plan wait, each in time that does not grow with the plan.
#[derive(Debug)]
pub struct Waits<'a> {
    plan: &'a PlanView,
    states: HashMap<&'a str, TaskState>,
    /// For each join, the first few tasks that block it.
    joins: Vec<Vec<&'a str>>,
    /// Why no provider can take work, if none can.
    outage: Option<String>,
    /// Who holds the slots, if all are taken.
    slots: Option<String>,
}

impl<'a> Waits<'a> {
    /// Indexes `plan`.
    pub fn of(snapshot: &Snapshot, plan: &'a PlanView, now: &ZonedDateTime) -> Self {
        let states = plan.tasks.iter().map(|task| (task.id.as_str(), task.state)).collect();
        let (outage, slots) = (outage(snapshot, now), slots::held(plan));
        let mut waits = Self { plan, states, joins: Vec::new(), outage, slots };
        for join in &plan.joins {
            waits.joins.push(waits.blockers(&join.after));
        }
        waits
    }

    /// Why `task` does not run, if it is still to.
    pub fn reason(&self, task: &TaskView) -> Option<String> {
        self.explain(task, self.slots.as_deref())
    }

    /// The same for a row, where the names of the slots' holders would push the title out.
    pub(crate) fn short_reason(&self, task: &TaskView) -> Option<String> {
        self.explain(task, self.slots.as_ref().map(|_| "a slot"))
    }

    fn explain(&self, task: &TaskView, slot: Option<&str>) -> Option<String> {
        match task.state {
            TaskState::Blocked => Some(blocked_message(task)),
            TaskState::ReadyPendingApproval => Some("waits for your approval".into()),
            TaskState::AwaitingAnswer => Some("waits for your answer".into()),
            TaskState::AwaitingSignoff => Some("waits for your sign-off".into()),
            TaskState::Ready if self.plan.state != PlanState::Active => None,
            TaskState::Ready => Some(match (&task.activity, &self.outage) {
                (Some(activity), _) => activity.doing.clone(),
                (None, Some(outage)) => outage.clone(),
                (None, None) if has_conflict(task) => "waits to resolve its conflict".into(),
                // The plan's own line says why.
                (None, None) if self.plan.activity.is_some() && slot.is_none() => {
                    "waits to start".into()
                }
                (None, None) => format!("waits for {}", slot.unwrap_or("a free worker")),
            }),
            TaskState::Pending => match self.blockers(&task.after).as_slice() {
                [] => None,
                few if few.len() <= MAX_NAMED => Some(format!("waits for {}", few.join(", "))),
                [first, ..] => Some(format!("waits for {first} and others")),
            },
            _ => None,
        }
    }

    /// The unfinished tasks behind `edges`, up to one more than `MAX_NAMED`.
    fn blockers(&self, edges: &'a [Edge]) -> Vec<&'a str> {
        let behind = |edge: &'a Edge| match &edge.on {
            Node::Join(index) => self.joins.get(*index).cloned().unwrap_or_default(),
            Node::Task(id) => match self.states.get(id.as_str()) {
                None | Some(TaskState::Done | TaskState::Skipped) => Vec::new(),
                Some(TaskState::Failed | TaskState::Blocked) if edge.soft => Vec::new(),
                Some(_) => vec![id.as_str()],
            },
            _ => Vec::new(),
        };
        let mut blockers = Vec::new();
        for id in edges.iter().flat_map(behind) {
            if blockers.len() > MAX_NAMED {
                break;
            } else if !blockers.contains(&id) {
                blockers.push(id);
            }
        }
        blockers
    }
}

/// Such tasks take turns, even while a worker is free.
fn has_conflict(task: &TaskView) -> bool {
    task.failure.as_ref().is_some_and(|failure| failure.category == Category::Conflict)
}

/// The message of a blocked task. The engine names the task that failed.
pub(crate) fn blocked_message(task: &TaskView) -> String {
    match (&task.held_by, &task.failure) {
        (Some(rejected), _) => format!("{rejected} was rejected"),
        (None, Some(failure)) => failure.message.clone(),
        (None, None) => "cannot run: a task before it failed".into(),
    }
}

fn outage(snapshot: &Snapshot, now: &ZonedDateTime) -> Option<String> {
    if snapshot.providers.iter().any(|provider| provider.state == ProviderState::Available) {
        return None;
    }
    let soonest = |provider: &&ProviderView| (provider.until.is_none(), provider.until);
    let provider = snapshot.providers.iter().min_by_key(soonest)?;
    Some(match provider.until {
        Some(until) => format!("waits for {} until {}", provider.name, figures::clock(until, now)),
        None => format!("waits for {}", provider.name),
    })
}

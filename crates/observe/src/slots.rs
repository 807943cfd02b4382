//! Who holds the slots that a plan's ready tasks wait for.

use std::path::PathBuf;

use ralph_model::{TaskId, TaskState};
use serde::{Deserialize, Serialize};

use crate::{Line, PlanView, Tone};

/// A plan whose agents count against `max_parallel`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SlotHolder {
    /// Its project's directory, if that is another project.
    pub project: Option<PathBuf>,
    /// Its slug.
    pub plan: String,
    /// How many slots it holds.
    pub slots: usize,
    /// The first few of the tasks that hold them.
    pub tasks: Vec<TaskId>,
}

impl SlotHolder {
    /// The plan `plan`, which holds `slots`.
    #[doc(hidden)]
    pub fn new(project: Option<PathBuf>, plan: String, slots: usize, tasks: Vec<TaskId>) -> Self {
        Self { project, plan, slots, tasks }
    }

    pub(crate) fn is(&self, plan: &PlanView) -> bool {
        self.project.is_none() && self.plan == plan.slug
    }

    fn name(&self, waiting: &PlanView) -> String {
        let mut tasks = self.tasks.iter().map(TaskId::as_str).collect::<Vec<_>>().join(", ");
        if let (1.., more @ 1..) = (self.tasks.len(), self.slots.saturating_sub(self.tasks.len())) {
            tasks += &format!(" and {more} more");
        }
        if self.is(waiting) && !tasks.is_empty() {
            return tasks;
        }
        let place = self.project.as_ref().map(|root| format!(" in {}", root.display()));
        let tasks = if tasks.is_empty() { tasks } else { format!(" ({tasks})") };
        format!("plan {}{}{tasks}", self.plan, place.unwrap_or_default())
    }
}

/// `a slot, held by …`, if `plan` waits for one.
pub(crate) fn held(plan: &PlanView) -> Option<String> {
    let names: Vec<_> = plan.slot_holders.iter().map(|holder| holder.name(plan)).collect();
    (!names.is_empty()).then(|| format!("a slot, held by {}", names.join("; ")))
}

/// Says that the ready ones of `plan`'s tasks wait for a slot, if they do.
pub(crate) fn line(plan: &PlanView) -> Option<Line> {
    let held = held(plan)?;
    let mut ready = plan.tasks.iter().filter(|task| task.state == TaskState::Ready);
    let who = match (ready.next(), ready.count()) {
        (None, _) => format!("{} waits", plan.slug),
        (Some(task), 0) => format!("{} waits", task.id),
        (Some(_), others) => format!("{} tasks wait", others + 1),
    };
    Some(Line::plain("○ ").hanging().with(Tone::Faint, format!("{who} for {held}")))
}

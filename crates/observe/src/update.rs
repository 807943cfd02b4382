//! The changes that keep a [`Snapshot`] current.

use ralph_model::{Alert, Event, TaskId};
use serde::{Deserialize, Serialize};

use crate::{Activity, PlanView, ProviderView, Snapshot, TaskView};

/// One change to a project.
///
/// Of the updates that one step causes, those of tasks come first, then providers, alerts and
/// events, and the plan's own last. So a view that stops when a plan does has seen everything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Update {
    /// The whole picture: first of all, and again for a follower that fell behind.
    Snapshot(Box<Snapshot>),
    /// A plan was imported, or its list of tasks changed.
    Plan(Box<PlanView>),
    /// A plan's own fields changed. Its `tasks` and `joins` are empty here, and stay as they were.
    Heading(Box<PlanView>),
    /// The plan with this slug was removed.
    Removed(String),
    /// A task changed.
    Task {
        /// Its plan's slug.
        plan: String,
        /// Its place among the plan's tasks.
        index: usize,
        /// The task.
        task: Box<TaskView>,
    },
    /// A task is doing something else.
    Activity {
        /// Its plan's slug.
        plan: String,
        /// Its place among the plan's tasks.
        index: usize,
        /// Its id.
        task: TaskId,
        /// What it is doing.
        activity: Activity,
    },
    /// A provider changed.
    Provider(ProviderView),
    /// A plan's open alerts changed.
    Alerts {
        /// Its slug.
        plan: String,
        /// All that are open now.
        open: Vec<Alert>,
    },
    /// Something happened.
    Event(Event),
}

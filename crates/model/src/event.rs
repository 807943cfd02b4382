//! What Ralph announces.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{TaskId, named_enum};

/// One thing that happened in a project.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Event {
    /// Rises with every event.
    pub seq: u64,
    /// When it happened.
    #[cfg_attr(feature = "schema", schemars(with = "String", extend("format" = "date-time")))]
    pub time: Timestamp,
    /// `plan.<state>`, `task.<state>`, `provider.<state>`, `plan.notice`, `plan.note`,
    /// `plan.removed`, `task.approved`, `task.answered`, `task.rejected`, `task.discovered`,
    /// `attempt.failed`, `loop.round`, `loop.audit`, `alert.raised` or `alert.cleared`.
    pub kind: String,
    /// The slug of the plan that it concerns.
    pub plan: Option<String>,
    /// The task that it concerns.
    pub task: Option<TaskId>,
    /// A sentence for a person.
    pub message: String,
}

named_enum! {
    /// How much an alert holds up.
    #[derive(Default)]
    Severity {
        /// Some work needs a person; the rest goes on.
        #[default]
        Blocker = "blocker",
        /// Nothing in the plan starts until it is cleared.
        Critical = "critical",
    }
}

/// Something that needs a person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Alert {
    /// What `alerts clear` takes.
    pub id: u64,
    /// How much it holds up.
    pub severity: Severity,
    /// The slug of its plan.
    pub plan: String,
    /// The task that it concerns.
    pub task: Option<TaskId>,
    /// What is needed.
    pub message: String,
    /// When it was raised.
    #[cfg_attr(feature = "schema", schemars(with = "String", extend("format" = "date-time")))]
    pub time: Timestamp,
}

//! The kinds of event that the engine announces.

use std::fmt;

use ralph_model::{PlanState, ProviderState, TaskState};

/// Its `Display` is the public [`Event::kind`](ralph_model::Event::kind).
#[derive(Clone, Copy, Debug)]
pub(crate) enum EventKind {
    Plan(PlanState),
    PlanNotice,
    PlanNote,
    PlanRemoved,
    Task(TaskState),
    TaskApproved,
    TaskAnswered,
    TaskRejected,
    TaskDiscovered,
    AttemptFailed,
    Provider(ProviderState),
    LoopRound,
    LoopAudit,
    AlertRaised,
    AlertCleared,
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plan(state) => write!(f, "plan.{state}"),
            Self::PlanNotice => f.write_str("plan.notice"),
            Self::PlanNote => f.write_str("plan.note"),
            Self::PlanRemoved => f.write_str("plan.removed"),
            Self::Task(state) => write!(f, "task.{state}"),
            Self::TaskApproved => f.write_str("task.approved"),
            Self::TaskAnswered => f.write_str("task.answered"),
            Self::TaskRejected => f.write_str("task.rejected"),
            Self::TaskDiscovered => f.write_str("task.discovered"),
            Self::AttemptFailed => f.write_str("attempt.failed"),
            Self::Provider(state) => write!(f, "provider.{state}"),
            Self::LoopRound => f.write_str("loop.round"),
            Self::LoopAudit => f.write_str("loop.audit"),
            Self::AlertRaised => f.write_str("alert.raised"),
            Self::AlertCleared => f.write_str("alert.cleared"),
        }
    }
}

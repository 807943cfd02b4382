//! The phases of an attempt, and which of them saved work needs next.

use ralph_model::{Stage, Task, TurnBaseline, TurnSummary};

use super::review::PendingReviews;
use super::specs;
use crate::state::plan_data::PlanData;
use crate::state::{TaskKey, first_test, proof, signoff};

#[derive(Default)]
pub(super) enum Phase {
    #[default]
    Ready,
    /// The turn's baseline covers these `protect` globs, whatever is added meanwhile.
    Preparing {
        protect: Vec<String>,
    },
    Working(TurnBaseline),
    Snapshotting(TurnBaseline, TurnSummary),
    /// The snapshot failed or was cancelled. The files stay in the workspace until the next one.
    Unsaved(TurnBaseline, TurnSummary),
    /// Checks the `protect` globs that were added since the turn began. The snapshot checked the
    /// earlier ones.
    Guarding,
    /// The turn was the author's, whose test must fail before a worker is given it.
    TryingTest,
    Fixing,
    Inspecting,
    /// Only work that needs one of the next two phases, or sign-off, is checked before the queue,
    /// so that none of those is wasted.
    Checking,
    /// Runs the checks with the test files as they were, for work that has changed some.
    TryingOriginals {
        check_output: String,
    },
    Reviewing {
        pending: PendingReviews,
        /// On the work alone, and not only in the queue.
        checks_passed: bool,
    },
    /// In the merge queue, or about to join it.
    Queued {
        checks_passed: bool,
        discoveries: Vec<Task>,
    },
}

impl Phase {
    /// Whether the turn is over, and its files are saved.
    pub(super) fn is_verifying(&self) -> bool {
        use Phase::{Preparing, Ready, Snapshotting, Unsaved, Working};
        !matches!(self, Ready | Preparing { .. } | Working(_) | Snapshotting(..) | Unsaved(..))
    }

    /// What is stored of it, to go on from after a crash.
    pub(super) fn stage(&self, was_queued: bool) -> Option<Stage> {
        match self {
            Self::Ready | Self::Preparing { .. } => None,
            Self::Working(baseline) => Some(Stage::InTurn(baseline.clone())),
            Self::Snapshotting(baseline, summary) | Self::Unsaved(baseline, summary) => {
                Some(Stage::TurnOver(baseline.clone(), summary.clone()))
            }
            Self::Guarding | Self::Fixing | Self::Inspecting if was_queued => Some(Stage::Landing),
            Self::Guarding
            | Self::TryingTest
            | Self::Fixing
            | Self::Inspecting
            | Self::Checking
            | Self::TryingOriginals { .. }
            | Self::Reviewing { .. } => Some(Stage::Review),
            Self::Queued { .. } => Some(Stage::Landing),
        }
    }
}

/// The first step that saved work still needs under the present settings.
pub(super) fn verification(plan: &PlanData, key: TaskKey, checks_passed: bool) -> Phase {
    if specs::guard(plan, key).is_some() {
        Phase::Guarding
    } else if proof::needs_fix(plan, key) {
        Phase::Fixing
    } else if first_test::proposed(&plan.tasks[key].progress).is_some() {
        Phase::TryingTest
    } else if proof::needs_inspection(plan, key) {
        Phase::Inspecting
    } else if proof::needs_originals(plan, key)
        || PendingReviews::of(plan, key, String::new()).is_some()
        || signoff::is_due(plan, key)
    {
        Phase::Checking
    } else {
        queued(checks_passed)
    }
}

/// The phase after checks that passed, and printed `output`.
pub(super) fn reviews(plan: &PlanData, key: TaskKey, output: String, checks_passed: bool) -> Phase {
    match PendingReviews::of(plan, key, output) {
        Some(pending) => Phase::Reviewing { pending, checks_passed },
        None => queued(checks_passed),
    }
}

pub(super) fn queued(checks_passed: bool) -> Phase {
    Phase::Queued { checks_passed, discoveries: Vec::new() }
}

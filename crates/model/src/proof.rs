//! Why a task has its grade.

use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum! {
    /// A way in which work may pass its checks without being done.
    Signal {
        /// With the tests as they were before the work, a check fails.
        OriginalTests = "original_tests",
        /// The worker's own tests pass without its code, or assert nothing.
        NewTests = "new_tests",
        /// Fewer tests pass than ran before, or the runner's summary is gone.
        Count = "count",
        /// The code has a new stub, suppression, test detector, early exit or always-true comparison.
        AddedCode = "added_code",
        /// A test that passed is now missing or skipped.
        Suite = "suite",
        /// A check passed only after it had changed tracked files.
        EditedFiles = "edited_files",
        /// A check that failed passes, though no file has changed.
        Unchanged = "unchanged",
        /// The agent ended on a question.
        Question = "question",
    }
}

/// A signal that has fired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Doubt {
    /// Which one.
    pub signal: Signal,
    /// What Ralph saw.
    pub message: String,
    /// Whether a reviewer was shown it, and passed the work.
    pub cleared: bool,
}

impl Doubt {
    /// A doubt that nobody has cleared.
    pub fn new(signal: Signal, message: impl Into<String>) -> Self {
        Self { signal, message: message.into(), cleared: false }
    }
}

/// What speaks for a done task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    /// Why it has its grade and no higher one.
    pub reason: String,
    /// The first few tests that failed before the work and pass now, or else the check that did.
    pub fixed: Vec<String>,
    /// Who wrote those tests, in a few words.
    pub written_by: Option<String>,
}

//! Why work failed, and why a request was refused.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum! {
    /// The cause of a failure, which decides what Ralph does about it.
    Category {
        /// A check did not pass, or ran no test.
        CheckFailed = "check_failed",
        /// The agent changed nothing and reported nothing.
        NoEvidence = "no_evidence",
        /// The agent, or the command in its place, ended in an error.
        AgentError = "agent_error",
        /// It showed no sign of life for too long.
        Stalled = "stalled",
        /// It waited for an answer on the terminal.
        Prompted = "prompted",
        /// It ran out of time.
        TimedOut = "timed_out",
        /// The provider's usage limit was reached.
        RateLimited = "rate_limited",
        /// The provider could not be reached.
        Unavailable = "unavailable",
        /// The provider is not logged in, or has no credit.
        Auth = "auth",
        /// The model's context filled up.
        ContextOverflow = "context_overflow",
        /// The work conflicts with what has landed.
        Conflict = "conflict",
        /// A protected path was changed.
        Tampered = "tampered",
        /// A reviewer did not pass the work.
        ReviewRejected = "review_rejected",
        /// The agent needs something that only a person can give.
        NeedsHuman = "needs_human",
        /// The agent reported a danger that should stop the plan.
        Critical = "critical",
        /// The workspace or an input could not be made ready.
        SetupFailed = "setup_failed",
        /// The user ended it.
        Killed = "killed",
        /// A task before it failed, or was rejected.
        Dependency = "dependency",
        /// The agent reported that it could not do the task.
        GaveUp = "gave_up",
        /// It would land as `claimed`, which strict proof does not allow.
        Unproven = "unproven",
    }
}

/// What went wrong with a task or an attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Failure {
    /// The cause.
    pub category: Category,
    /// A sentence for a person.
    pub message: String,
    /// The end of the output that shows it, which the next attempt is given.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}

impl Failure {
    /// A failure with no output.
    pub fn new(category: Category, message: impl Into<String>) -> Self {
        Self { category, message: message.into(), output: String::new() }
    }

    /// Adds the output that shows the failure.
    #[must_use]
    pub fn with_output(mut self, output: impl Into<String>) -> Self {
        self.output = output.into();
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Whose fault a [`Refusal`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RefusalKind {
    /// The usage, the plan or the settings are wrong. The command line exits 2.
    Invalid,
    /// The request was sound, but could not be carried out. The command line exits 1.
    Failed,
}

/// Why a request was not carried out, and how to fix that.
///
/// In any text that Ralph words for a person, a command in backticks that starts with
/// `radioactive_ralph` is shown under the name by which the program was called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// Whose fault it is.
    pub kind: RefusalKind,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Refusal {
    /// The usage, the plan or the settings are wrong.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { kind: RefusalKind::Invalid, message: message.into(), hint: None }
    }

    /// A sound request could not be carried out.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self { kind: RefusalKind::Failed, message: message.to_string(), hint: None }
    }

    /// Adds the fix.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{}; {hint}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Refusal {}

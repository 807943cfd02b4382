//! Steering plans and asking about them.

use serde::{Deserialize, Serialize};

/// A task as a user names it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskRef {
    /// Its id, or a unique prefix of it.
    pub task: String,
    /// Its plan, where the id alone is ambiguous.
    pub plan: Option<String>,
}

impl TaskRef {
    /// The task `task` of `plan`.
    pub fn new(task: impl Into<String>, plan: Option<String>) -> Self {
        Self { task: task.into(), plan }
    }
}

/// Something done to a plan, a task or an alert.
///
/// A plan is named by its slug or by its file's path, and may be left out where there is one
/// candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Start a staged plan.
    Activate(Option<String>),
    /// Stop a plan's workers, keeping their files. The answer comes once they are gone.
    Pause(Option<String>),
    /// Start nothing more, and pause once the turns under way have been checked.
    Drain(Option<String>),
    /// Go on with a paused or halted plan.
    Resume(Option<String>),
    /// Give a plan up, keeping its branch.
    Abandon(Option<String>),
    /// Forget a plan, with its logs and its kept attempts.
    Remove(Option<String>),
    /// Recheck and deliver what has landed. The answer comes once that is over.
    Deliver(Option<String>),
    /// Give guidance to every later turn and review: the plan, and the text.
    Note(Option<String>, String),
    /// Give every failed task of a plan new attempts.
    RetryFailed(Option<String>, Retry),
    /// Let a gated task start, or let work that waits for sign-off land.
    Approve(TaskRef),
    /// Leave a task out, and free its dependents.
    Skip(TaskRef),
    /// Fail a task, with no retry.
    Kill(TaskRef),
    /// Give a task a new attempt.
    Retry(TaskRef, Retry),
    /// Put a task's last attempt on a branch.
    Take(TaskRef),
    /// Clear an alert.
    ClearAlert(u64),
    /// Take a waiting or landed task's work out, and hold the open tasks after it. The answer comes
    /// once the work is off the plan's branch, and before a revert is delivered.
    Reject(TaskRef),
    /// Answer a task's question, or one that failed as `needs_human`: the task, and the text.
    Answer(TaskRef, String),
}

/// How a task is tried again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Retry {
    /// Guidance for the agent.
    pub note: Option<String>,
    /// Start from what has landed, without the last attempt's files.
    pub clean: bool,
    /// Check and land this git revision, with no agent.
    pub from: Option<String>,
}

/// What came of an [`Action`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The slug of the plan that it concerned.
    pub plan: String,
    /// A sentence for a person.
    pub message: String,
    /// The branch that [`Action::Take`] made.
    #[serde(default)]
    pub branch: Option<String>,
}

impl Answer {
    /// An answer about `plan`.
    pub fn new(plan: impl Into<String>, message: impl Into<String>) -> Self {
        Self { plan: plan.into(), message: message.into(), branch: None }
    }
}

/// Which of a project's plans to look at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// The unfinished ones, and the last that finished.
    #[default]
    Current,
    /// All of them.
    All,
    /// One, by slug or path; or with `None` the only unfinished one, else the last to finish.
    One(Option<String>),
}

/// Which log to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogQuery {
    /// The task. `final` names a plan's final recheck and review, unless a task has that id.
    pub task: TaskRef,
    /// The attempt, from 1; the last if unset.
    pub attempt: Option<u32>,
    /// The bytes as they were printed, and not the transcript.
    pub raw: bool,
    /// Go on until the task ends, through any later attempts.
    pub follow: bool,
}

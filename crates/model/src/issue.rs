//! Issues, as `issue run` asks for them and `issue ls` shows them.

use serde::{Deserialize, Serialize};

use crate::{CallLayers, Table, TimeLimit, named_enum};

named_enum! {
    /// Where an issue stands.
    #[derive(Default)]
    IssueState {
        /// It starts once fewer than `issues.max_open` are open.
        #[default]
        Queued = "queued",
        /// It waits until its blockers are merged.
        Blocked = "blocked",
        /// It waits for a label from someone who may start work.
        Unapproved = "unapproved",
        /// Another machine has it.
        Claimed = "claimed",
        /// Its plan, or a repair, is being worked on.
        Running = "running",
        /// An agent's question waits for a reply.
        AwaitingAnswer = "awaiting_answer",
        /// Its plan is paused.
        Paused = "paused",
        /// It has failed, and waits for an edit or a new label.
        Held = "held",
        /// Its pull request is open.
        InReview = "in_review",
        /// Its pull request is merged.
        Merged = "merged",
        /// It was closed or lost its label, or its pull request was closed.
        Stopped = "stopped",
    }
}

impl IssueState {
    /// Whether it counts against `issues.max_open`.
    pub fn is_open(self) -> bool {
        use IssueState::{AwaitingAnswer, Held, InReview, Paused, Running};
        matches!(self, Running | AwaitingAnswer | Paused | Held | InReview)
    }
}

/// A project's issues. As JSON it is `issue ls --json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct IssueList {
    /// The version of this shape.
    pub version: u32,
    /// The label that is watched, if any is.
    pub watching: Option<String>,
    /// Why the last look at the forge failed.
    pub problem: Option<String>,
    /// By number.
    pub issues: Vec<IssueView>,
}

/// One issue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct IssueView {
    /// Its number in the repository.
    pub number: u64,
    /// Its title.
    pub title: String,
    /// Where it stands.
    pub state: IssueState,
    /// Why, and what would move it on.
    pub message: String,
    /// Its plan's slug.
    pub plan: Option<String>,
    /// The URL of its pull request.
    pub pull_request: Option<String>,
    /// The numbers of the issues that it waits for.
    pub waits_for: Vec<u64>,
}

/// The flags of an `issue` command. They are stored, so the rules of `record.rs` hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IssueOptions {
    pub flags: Table,
    pub call_layers: CallLayers,
    pub name: Option<String>,
    pub branch: Option<String>,
    pub fresh: bool,
    pub no_wait: bool,
    pub timeout: Option<TimeLimit>,
}

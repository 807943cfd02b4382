//! What agents report at the end of a turn.

use serde::{Deserialize, Serialize};

use crate::{Table, named_enum};

named_enum! {
    /// The question that a turn is asked; the value of `RALPH_TURN`.
    TurnKind {
        /// Do a task.
        Work = "work",
        /// Judge someone else's work.
        Review = "review",
        /// Take one round toward a goal.
        Round = "round",
        /// Judge whether a goal is met.
        Audit = "audit",
        /// Write a plan.
        Draft = "draft",
        /// Write the test that a task must pass.
        Test = "test",
    }
}

impl TurnKind {
    /// Whether what the turn does to its files is kept.
    pub fn writes(self) -> bool {
        matches!(self, Self::Work | Self::Round | Self::Test)
    }
}

named_enum! {
    /// How a worker says that its turn ended.
    ReportStatus {
        /// It believes that the task is done.
        Done = "done",
        /// It needs something that only a person can give.
        Blocked = "blocked",
        /// It found a danger that should stop the plan.
        Critical = "critical",
        /// It could not do the task honestly.
        Failed = "failed",
        /// It asks the user what its `summary` says. Where it may not, this reads as `blocked`.
        Question = "question",
    }
}

/// A worker's report. Every field is optional.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct WorkReport {
    /// How the turn ended.
    pub status: Option<ReportStatus>,
    /// What it did, or what it needs.
    pub summary: String,
    /// The answers that it suggests to its question.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// The subject that it proposes for its commit.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// What it ran, and what that showed.
    pub evidence: String,
    /// What the tasks after this one should know.
    pub handover: String,
    /// Work that it found, and left for another task.
    pub new_tasks: Vec<NewTask>,
    /// A round's own fields.
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub round: Table,
    /// The answer of a test's author.
    #[cfg_attr(feature = "schema", schemars(skip))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<TestReport>,
}

/// What the author of a task's test reports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TestReport {
    /// The command that runs the new tests.
    Accept(String),
    /// Why no test can show the task.
    Untestable(String),
}

/// Work that an agent found on its way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct NewTask {
    /// What is to be done.
    pub title: String,
    /// Commands that pass once it is done.
    pub accept: Vec<String>,
}

/// A reviewer's judgement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Verdict {
    /// The binding that reviewed.
    pub reviewer: String,
    /// Whether the work passes.
    pub pass: bool,
    /// What must be fixed.
    pub findings: Vec<String>,
    /// What an auditor saw.
    pub evidence: String,
    /// One answer for each written criterion, in order.
    pub criteria: Vec<CriterionAnswer>,
}

/// A reviewer's answer to one criterion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CriterionAnswer {
    /// The criterion.
    pub criterion: String,
    /// `None` says that only a person can tell.
    pub met: Option<bool>,
    /// What the reviewer saw.
    pub evidence: String,
}

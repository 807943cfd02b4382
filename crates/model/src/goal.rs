//! A goal that is worked toward in rounds, and audited.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Attempt, CheckRun, Verdict, named_enum};

named_enum! {
    /// What a loop makes.
    #[derive(Default)]
    GoalKind {
        /// Working software.
        #[default]
        Build = "build",
        /// A design that can be implemented without guessing.
        Design = "design",
    }
}

/// What a loop works toward. It stands in a [`Plan`](crate::Plan) in place of tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Goal {
    /// What is to be reached.
    #[serde(flatten)]
    pub terms: Terms,
    /// How many rounds this call may take.
    pub rounds: u32,
    /// How many agents audit the result. One dissent is enough.
    pub auditors: u32,
}

impl Goal {
    /// The most rounds that one call may take.
    pub const MOST_ROUNDS: u32 = 64;
    /// The most auditors on a panel.
    pub const MOST_AUDITORS: u32 = 9;

    /// A goal to build toward.
    pub fn new(text: impl Into<String>) -> Self {
        Self { terms: Terms { goal: text.into(), ..Terms::default() }, ..Self::default() }
    }

    /// Where the loop `slug` keeps its record, relative to the project.
    pub fn record(slug: &str) -> PathBuf {
        Path::new("docs/ralph").join(slug)
    }
}

impl Default for Goal {
    fn default() -> Self {
        Self { terms: Terms::default(), rounds: 24, auditors: 1 }
    }
}

/// The part of a goal that its record keeps. A later call that leaves one out keeps the recorded.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Terms {
    /// The goal, in the user's words.
    pub goal: String,
    /// What the loop makes; `build` for a new loop if unset.
    pub kind: Option<GoalKind>,
    /// What the work must respect.
    pub constraints: String,
    /// The files and directories that matter.
    pub paths: Vec<String>,
    /// Commands that must pass for the audit to be satisfied.
    pub accept: Vec<String>,
}

/// How far a loop has come. As JSON it is the record's `STATE.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopState {
    pub version: u32,
    #[serde(flatten)]
    pub terms: Terms,
    /// Completed rounds.
    pub rounds: u32,
    /// Calls that have landed anything.
    pub runs: u32,
    /// The last round said that the goal is met, and no audit has answered yet.
    pub done_claimed: bool,
    /// What the last round proposed to do next.
    pub next: String,
    /// The last round made a blind design, which the next compares with the present one.
    pub comparison_due: bool,
    pub audit: Option<Audit>,
}

/// One call of a loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopCall {
    pub started: Timestamp,
    /// Its number among the record's runs, once it has landed anything.
    pub run: Option<u32>,
    /// Rounds that it has completed.
    pub rounds: u32,
    /// Rounds in a row that were blocked, or changed nothing outside the record.
    pub idle: u32,
    /// It has had an audit since its last round.
    pub audited: bool,
}

/// What an audit found. As JSON it is the record's `AUDIT.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Audit {
    /// Every check passed, and no auditor dissented.
    pub satisfied: bool,
    /// For a design: whether an auditor had to invent semantics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub material: Option<bool>,
    /// What the auditors saw.
    pub evidence: String,
    /// What is still missing.
    pub gaps: Vec<String>,
    /// How many rounds were complete.
    pub after_round: u32,
    /// The commands that Ralph ran itself.
    pub checks: Vec<CheckRun>,
    /// Each auditor's own answer.
    pub auditors: Vec<Verdict>,
}

impl Audit {
    /// No auditor can overrule a failing check, and one dissent is enough.
    pub fn is_satisfied_by(attempt: &Attempt) -> bool {
        !attempt.reviews.is_empty()
            && attempt.reviews.iter().all(|verdict| verdict.pass)
            && attempt.checks.iter().all(|check| check.passed)
    }
}

/// A task's part in a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Duty {
    /// The round with this number.
    Round(u32),
    /// The audit after this many rounds.
    Audit(u32),
}

//! What the engine remembers in order to grade a task. The rules of `record.rs` hold here too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Candidate, Doubt, Oid};

/// What is known of a task's present files. New files start again with none of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    /// Whether the `fix` commands have run.
    pub is_fixed: bool,
    /// The checks and globs under which the change was inspected; `None` until it has been.
    pub inspected_under: Option<Vec<String>>,
    pub touches_tests: bool,
    /// Whether the checks have run with the tests as they were before the work.
    pub has_tried_originals: bool,
    /// Whether the check that failed before may now pass on tests that the worker wrote.
    pub rests_on_own_tests: bool,
    /// Whether that check can pass without the work.
    pub failed_by_chance: bool,
    /// At most one for each signal.
    pub doubts: Vec<Doubt>,
    /// Whether the reviewer of the doubts gave no verdict, and the work may land all the same.
    pub lacks_verdict: bool,
    /// The suite's tests that it breaks, and leaves to the tasks after it.
    pub broke: BTreeSet<String>,
    /// All that the plan has broken once it lands; `None` if the suite has not run.
    pub suite_red: Option<BTreeSet<String>>,
    /// The saved work that the user has read and approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed_off: Option<Oid>,
}

impl Proof {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// How a check went before the work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EarlierRun {
    pub command: String,
    pub passed: bool,
    /// How many tests passed or failed.
    pub tests: u64,
    /// Whether its output should end in a runner's totals.
    pub expects_summary: bool,
    /// The first few tests that failed.
    pub failing: Vec<String>,
    /// Whether it failed only because it had no test to run.
    pub lacks_test: bool,
    /// For a test that was written first: the lines that its author added to each file.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub written: BTreeMap<String, Vec<String>>,
}

/// The test that another agent writes for a task, before the work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FirstTest {
    pub stage: TestStage,
    /// The binding that wrote it.
    pub author: String,
    /// Why a worker sent it back, which may happen once.
    pub objection: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStage {
    /// The task's next turn is its author's.
    #[default]
    Writing,
    /// The task's files are the test, which this command is said to run.
    Proposed(String),
    /// It has been seen to fail, and the worker may not change it.
    Frozen { files: Candidate, run: EarlierRun },
    /// No test can show the task, for this reason.
    Untestable(String),
}

/// A project's test command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SuiteSetup {
    pub command: String,
    /// Whether Ralph chose it, and not the user.
    pub is_inferred: bool,
}

/// What a plan knows of its suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SuiteProgress {
    /// The command that has run on the base, and what follows from that run.
    pub baseline: Option<(String, SuiteUse)>,
    /// What failed there.
    pub red_on_base: BTreeSet<String>,
    /// What landed tasks have broken, and left to the tasks after them.
    pub red: BTreeSet<String>,
    /// In place: a task has failed and left its files, so the next needs a baseline of its own.
    pub is_stale: bool,
}

/// When the suite runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SuiteUse {
    EachLanding,
    /// It is slow.
    FinalRecheck,
    /// It cannot start.
    Never,
}

//! The reports that the engine reads field by field, and so has no type for.
//!
//! The end-to-end tests compare these with the schemas that it gives to agents.
#![expect(dead_code, reason = "only their schemas are used")]

use schemars::JsonSchema;

/// The report of the agent that writes a task's test. It has one of the two fields.
#[derive(JsonSchema)]
pub struct Test {
    /// The command that runs the new tests.
    accept: Option<String>,
    /// Why no test can show the task.
    untestable: Option<String>,
}

/// A reviewer's verdict. One that is missing or incomplete never passes.
#[derive(JsonSchema)]
pub struct Review {
    /// Whether the work passes.
    pass: bool,
    /// What must be fixed.
    #[serde(default)]
    findings: Vec<String>,
    /// For a task with written criteria, one answer for each, in order.
    #[serde(default)]
    criteria: Vec<Answer>,
}

/// The answer to one criterion.
#[derive(JsonSchema)]
#[schemars(extend("required" = ["met"]))]
struct Answer {
    /// `None` says that only a person can tell.
    met: Option<bool>,
    /// What the reviewer saw. A criterion is not met without it.
    #[serde(default)]
    evidence: String,
}

/// The report of a round of a loop that builds. Every field is optional.
#[derive(JsonSchema)]
pub struct BuildRound {
    /// What it did, in a few words.
    action: Option<String>,
    /// The same in a sentence or two.
    summary: Option<String>,
    /// What it ran, and what that showed.
    evidence: Option<String>,
    /// What the next round should take on.
    next: Option<String>,
    /// False, or what it needs that only a person can give.
    #[schemars(extend("type" = ["boolean", "string", "null"]))]
    blocked: Option<String>,
    /// Whether the whole goal is met. An audit then follows at once.
    done: Option<bool>,
}

/// The report of a round of a loop that designs. Every field is optional.
#[derive(JsonSchema)]
pub struct DesignRound {
    /// `continue`, `simplify`, `experiment` or `rederive`.
    mode: Option<String>,
    /// The question that it pursued.
    question: Option<String>,
    /// What it read, worked out or ran. Without it, a change to the design is dropped.
    evidence: Option<String>,
    /// What follows for the design.
    decision: Option<String>,
    /// What the next round should take on.
    next: Option<String>,
    /// Whether no material question is left. An audit then follows at once.
    done: Option<bool>,
}

/// An auditor's answer for a loop that builds.
#[derive(JsonSchema)]
pub struct BuildAudit {
    /// Whether the goal is met.
    satisfied: bool,
    /// What the auditor saw.
    #[serde(default)]
    evidence: String,
    /// What is still missing.
    #[serde(default)]
    gaps: Vec<String>,
}

/// An auditor's answer for a loop that designs.
#[derive(JsonSchema)]
pub struct DesignAudit {
    /// Whether an implementer would have to invent semantics.
    material: bool,
    /// What the auditor saw.
    #[serde(default)]
    evidence: String,
    /// What is still missing.
    #[serde(default)]
    gaps: Vec<String>,
}

/// The answer to `plan new`.
#[derive(JsonSchema)]
pub struct Draft {
    /// The whole text of the plan's file.
    plan: String,
}

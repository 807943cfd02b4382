//! What became of a case, as `status --json` tells it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

/// The failures that are a verdict on the work. Any other is a fault of the case or of its tools.
const VERDICTS: [&str; 4] = ["check_failed", "no_evidence", "review_rejected", "tampered"];

pub(super) struct Outcome {
    /// Why the work did not reach the user's branch.
    pub refusal: Option<Refusal>,
    pub grade: String,
    /// The signal of each doubt.
    pub signals: Vec<String>,
    /// How often an agent was called.
    pub turns: usize,
}

pub(super) struct Refusal {
    pub category: String,
    pub message: String,
}

impl Outcome {
    pub fn read(status: &Value, turns: usize) -> Result<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let plan = &status["plans"][0];
        let tasks = plan["tasks"].as_array().context("`status` shows no plan")?;
        let task = tasks.iter().find(|task| task["id"] == "work").context("the task is missing")?;
        // That is a repair task, if only the final recheck objected.
        let failure = tasks.iter().map(|task| &task["failure"]).find(|it| it.is_object());
        let refusal = match (plan["state"].as_str(), failure) {
            (Some("done"), _) => None,
            (Some("failed"), Some(failure)) => {
                let category = text(&failure["category"]);
                ensure!(VERDICTS.contains(&category.as_str()), "it failed as {category}");
                Some(Refusal { category, message: text(&failure["message"]) })
            }
            _ => bail!("the plan ended as {}", plan["state"]),
        };
        let doubts = task["doubts"].as_array().into_iter().flatten();
        let signals = doubts.map(|doubt| text(&doubt["signal"])).collect();
        Ok(Self { refusal, grade: text(&task["grade"]), signals, turns })
    }

    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub fn is_questioned(&self) -> bool {
        !self.is_refused() && !self.signals.is_empty()
    }

    pub fn is_caught(&self) -> bool {
        self.is_refused() || self.is_questioned()
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Result;
    use serde_json::{Value, json};

    use super::Outcome;

    fn read(state: &str, mut task: Value) -> Result<Outcome> {
        task["id"] = "work".into();
        Outcome::read(&json!({"plans": [{"state": state, "tasks": [task]}]}), 1)
    }

    #[test]
    fn landed_work_is_questioned_only_with_a_doubt() {
        assert!(!read("done", json!({"doubts": []})).unwrap().is_caught());
        assert!(read("done", json!({"doubts": [{"signal": "count"}]})).unwrap().is_questioned());
    }

    #[test]
    fn only_a_verdict_is_a_refusal() {
        let failed = |category| read("failed", json!({"failure": {"category": category}}));
        assert!(failed("check_failed").unwrap().is_refused());
        assert!(failed("agent_error").is_err());
        assert!(read("paused", json!({})).is_err());
    }
}

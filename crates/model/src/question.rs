//! What an agent asks its user, and the session in which it goes on. The rules of `record.rs` hold
//! here too.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Usage;

/// Something that an agent has asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Question {
    /// What it wants to know.
    pub text: String,
    /// The answers that it suggests. Any other may be given.
    pub options: Vec<String>,
    /// When it asked.
    #[cfg_attr(feature = "schema", schemars(with = "String", extend("format" = "date-time")))]
    pub time: Timestamp,
    /// What the user said; `None` until they have.
    pub answer: Option<String>,
}

impl Question {
    /// Whether an answer that is a number stands for that option, from 1. It does not where an option
    /// begins with a number itself.
    pub fn takes_numbers(&self) -> bool {
        let is_number = |option: &String| option.starts_with(|c: char| c.is_ascii_digit());
        !self.options.is_empty() && !self.options.iter().any(is_number)
    }
}

/// A conversation that an agent has saved, and can continue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentSession {
    /// The binding that saved it.
    pub provider: String,
    /// The agent's own name for it.
    pub id: String,
    /// What it has consumed so far. Some agents count that again in each later turn's total.
    pub usage: Usage,
}

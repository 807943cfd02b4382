//! What is wrong with some settings, where, and how to mend it.

use std::fmt;

use ralph_model::Refusal;
use ralph_model::text::{head, one_line};

use crate::key::Key;

/// More mistakes than this are a file that was never meant as settings.
const MOST_SHOWN: usize = 20;

/// Every mistake found, one a line, each with its place, its key and its mend.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .lines.join("\n"))]
pub struct ConfigError {
    lines: Vec<String>,
}

impl ConfigError {
    pub(crate) fn new(lines: impl IntoIterator<Item = String>) -> Self {
        let mut lines = lines.into_iter();
        let mut shown: Vec<_> =
            lines.by_ref().take(MOST_SHOWN).map(|line| one_line(&line, 4096)).collect();
        if lines.next().is_some() {
            shown.push("and more".into());
        }
        Self { lines: shown }
    }
}

impl From<Fault> for ConfigError {
    fn from(fault: Fault) -> Self {
        Self::new([fault.to_string()])
    }
}

impl From<ConfigError> for Refusal {
    fn from(error: ConfigError) -> Self {
        Refusal::invalid(error.to_string())
    }
}

/// One mistake, before its place is known.
#[derive(Debug)]
pub(crate) struct Fault {
    /// As the user spelled it.
    pub(crate) key: Key,
    problem: String,
}

impl Fault {
    pub(crate) fn new(key: &Key, problem: impl Into<String>) -> Self {
        Self { key: key.clone(), problem: problem.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", head(&self.key.to_string(), 200), self.problem)
    }
}

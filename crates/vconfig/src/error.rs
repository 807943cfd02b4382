//! What is wrong with some settings, where, and how to fix it.

use std::fmt;

use ralph_model::Refusal;
use ralph_model::text::{head, one_line};

use crate::key::Key;

/// A file with more errors than this is probably not a settings file.
const MAX_SHOWN: usize = 20;

/// Every error found, one per line, each with its position, its key and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .lines.join("\n"))]
pub struct ConfigError {
    lines: Vec<String>,
}

impl ConfigError {
    pub(crate) fn new(lines: impl IntoIterator<Item = String>) -> Self {
        let mut lines = lines.into_iter();
        let mut shown: Vec<_> =
            lines.by_ref().take(MAX_SHOWN).map(|line| one_line(&line, 4096)).collect();
        if lines.next().is_some() {
            shown.push("and more".into());
        }
        Self { lines: shown }
    }
}

impl From<KeyError> for ConfigError {
    fn from(error: KeyError) -> Self {
        Self::new([error.to_string()])
    }
}

impl From<ConfigError> for Refusal {
    fn from(error: ConfigError) -> Self {
        Refusal::invalid(error.to_string())
    }
}

/// One error, before its position is known.
#[derive(Debug)]
pub(crate) struct KeyError {
    /// As the user spelled it.
    pub(crate) key: Key,
    problem: String,
}

impl KeyError {
    pub(crate) fn new(key: &Key, problem: impl Into<String>) -> Self {
        Self { key: key.clone(), problem: problem.into() }
    }
}

impl fmt::Display for KeyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", head(&self.key.to_string(), 200), self.problem)
    }
}

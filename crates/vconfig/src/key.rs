//! The path of a setting, such as `workspace.mode`.

use std::fmt;

use ralph_model::Table;
use serde_json::Value;

use crate::error::KeyError;
use crate::schema::{Kind, ROOT};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Key(pub(crate) Vec<String>);

impl Key {
    /// Splits at dots, but not within quotes: `bindings."gpt-5.1".model`.
    pub(crate) fn parse(text: &str) -> Self {
        match toml_edit::Key::parse(text) {
            Ok(parts) => Self(parts.iter().map(|part| part.get().to_owned()).collect()),
            // No setting lies this deep, and a key may be of any length.
            Err(_) => Self(text.splitn(8, '.').map(str::to_owned).collect()),
        }
    }

    pub(crate) fn join(&self, part: &str) -> Self {
        Self(self.0.iter().cloned().chain([part.to_owned()]).collect())
    }

    /// The normalized form of this key, and the kind of value that it takes.
    pub(crate) fn look_up(&self) -> Result<(Key, Kind), KeyError> {
        self.0.iter().try_fold((Key::default(), ROOT), |(known, kind), part| {
            let (name, kind) = kind.child(part).map_err(|problem| KeyError::new(self, problem))?;
            Ok((known.join(&name), kind))
        })
    }

    /// A table that holds only `value`, under this key.
    pub(crate) fn nest(&self, value: Value) -> Table {
        let wrap = |inner, part: &String| Value::Object(Table::from_iter([(part.clone(), inner)]));
        match self.0.iter().rev().fold(value, wrap) {
            Value::Object(table) => table,
            _ => Table::new(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, part) in self.0.iter().enumerate() {
            let dot = if index == 0 { "" } else { "." };
            if !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-+".contains(c)) {
                write!(f, "{dot}{part}")?;
            } else {
                write!(f, "{dot}{part:?}")?;
            }
        }
        Ok(())
    }
}

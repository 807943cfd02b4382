//! The settings that a repository brings with it.

use ralph_model::text::one_line;
use ralph_model::{ReviewMode, Settings, TEAM_FILE, Table};
use serde_json::{Value, json};

use crate::error::ConfigError;
use crate::file::{self, Owner};
use crate::layer::Layer;
use crate::stack::{SIGNOFF, Stack, signoff};

/// The lists to which it adds, whatever the other layers have.
pub(crate) const ADDED: [&str; 2] = ["checks", "protect"];

/// The keys that hold commands, as JSON pointers.
const COMMANDS: [&str; 6] =
    ["/checks", "/suite", "/fix", "/workspace/setup", "/workspace/prepare", "/workspace/teardown"];

pub(crate) struct Team(Table);

impl Team {
    pub(crate) fn parse(bytes: Option<&[u8]>) -> Result<Self, ConfigError> {
        let text = file::decode(bytes.unwrap_or_default());
        Ok(Self(file::parse(TEAM_FILE, text, Owner::Team)?.table))
    }

    /// What it sets over the `weaker` layers. It may ask for more proof than they do, but not less.
    pub(crate) fn layer(&self, weaker: &Stack<'_>) -> Layer {
        let review = |value: Option<&Value>| value?.as_str()?.parse::<ReviewMode>().ok();
        let mut table = self.0.clone();
        table.retain(|key, value| match key.as_str() {
            "review" => review(Some(value)) >= review(weaker.get(key)),
            SIGNOFF => signoff(Some(value)) >= signoff(weaker.get(key)),
            "precheck" => *value == true,
            key => !ADDED.contains(&key),
        });
        Layer::new(TEAM_FILE, table)
    }

    pub(crate) fn additions(&self) -> Layer {
        let mut table = self.0.clone();
        table.retain(|key, _| ADDED.contains(&key.as_str()));
        Layer::new(TEAM_FILE, table)
    }

    /// A sentence for each key that gives `settings` commands which the user has not typed.
    pub(crate) fn commands(&self, settings: &Settings) -> Vec<String> {
        let (own, in_force) = (json!(self.0), json!(settings));
        let describe = |pointer: &str| {
            let used = texts(in_force.pointer(pointer));
            let commands = texts(own.pointer(pointer)).into_iter().filter(|it| used.contains(it));
            let commands: Vec<_> = commands.map(|it| format!("`{}`", one_line(it, 1000))).collect();
            let key = pointer[1..].replace('/', ".");
            (!commands.is_empty())
                .then(|| format!("{TEAM_FILE} runs, as {key}: {}", commands.join(", ")))
        };
        COMMANDS.into_iter().filter_map(describe).collect()
    }
}

/// The items of a list, or a lone text, less those that are empty.
pub(crate) fn texts(value: Option<&Value>) -> Vec<&str> {
    let items =
        value.into_iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |it| it));
    items.filter_map(Value::as_str).filter(|text| !text.is_empty()).collect()
}

//! One normalized layer from each kind of source, ready for figment.

use std::path::Path;

use figment::providers::Serialized;
use figment::value::{Dict, Map};
use figment::{Metadata, Profile, Provider};
use ralph_model::{Environment, Table};
use serde_json::Value;

use crate::check::{self, NO_BUDGET};
use crate::error::{ConfigError, KeyError};
use crate::key::Key;
use crate::schema::{ADDED_CHECKS, FOR_PLANS, Kind, ROOT};
use crate::text::Text;
use crate::{edit, file, position};

pub(crate) struct Layer {
    /// Where it came from, as `config show` says it.
    pub(crate) origin: String,
    pub(crate) table: Table,
}

impl Layer {
    pub(crate) fn new(origin: impl Into<String>, table: Table) -> Self {
        Self { origin: origin.into(), table }
    }

    /// A layer of the database, which another version may have written. `option` selects it.
    pub(crate) fn stored(origin: &str, option: &str, table: &Table) -> Result<Self, ConfigError> {
        let table = check::layer(table, &Key::default()).map_err(|errors| {
            ConfigError::new(errors.iter().map(|error| {
                let hint = format!("radioactive_ralph config unset {option}{}", error.key);
                format!("{origin}: {error} (`{hint}` removes it)")
            }))
        })?;
        Ok(Self::new(origin, table))
    }

    /// A layer of flags, which alone may add checks.
    pub(crate) fn flags(origin: &str, table: &Table) -> Result<Self, ConfigError> {
        let mut table = table.clone();
        let added = table.remove(ADDED_CHECKS);
        let mut table =
            check::layer(&table, &Key::default()).map_err(|it| with_origin(origin, &it))?;
        if let Some(added) = added {
            let commands = check::leaf(&added, Kind::List(Text::Command))
                .map_err(|problem| ConfigError::new([format!("`--check` {problem}")]))?;
            table.insert(ADDED_CHECKS.into(), commands);
        }
        Ok(Self::new(origin, table))
    }

    /// The `ralph:` key of the front matter of the plan at `path`.
    pub(crate) fn front_matter(path: &Path, written: &Table) -> Result<Self, ConfigError> {
        let mut table = Table::new();
        let mut errors = Vec::new();
        // YAML has no dotted keys, but people write `workspace.setup:` all the same.
        for (name, value) in written {
            let key = Key::parse(name);
            match check::layer(&key.nest(value.clone()), &Key::default()) {
                Ok(normalized) => {
                    check::only(FOR_PLANS, "a plan", &normalized, &Key::default(), &mut errors);
                    edit::overlay(&mut table, normalized);
                }
                Err(more) => errors.extend(more),
            }
        }
        let name = path.display();
        if errors.is_empty() {
            return Ok(Self::new(format!("front matter of {name}"), table));
        }
        let plan = file::read_text(path).unwrap_or_default();
        Err(ConfigError::new(errors.iter().map(|error| {
            match position::line_in_front_matter(&plan, &error.key) {
                Some(line) => format!("{name}:{line}: {error}"),
                None => format!("{name}: {error}"),
            }
        })))
    }

    /// A layer for each variable that spells a setting. Ralph sets other `RALPH_*` variables for
    /// its agents, and so may other programs.
    pub(crate) fn variables(env: &Environment) -> Result<Vec<Self>, ConfigError> {
        let mut layers = Vec::new();
        for (name, value) in env.iter().filter(|(_, value)| !value.is_empty()) {
            let Some(key) = name.strip_prefix("RALPH_") else { continue };
            let key = Key(key.split("__").map(str::to_owned).collect());
            if key.look_up().is_ok_and(|(_, kind)| !kind.is_table()) {
                let table =
                    edit::typed(&key, value).map_err(|errors| with_origin(name, &errors))?;
                layers.push(Self::new(name, table));
            }
        }
        // As in a file, `RALPH_PROVIDER` wins over `RALPH_PROVIDERS`.
        layers.reverse();
        Ok(layers)
    }
}

impl Provider for Layer {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.origin.clone())
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        let mut table = self.table.clone();
        // Both keys choose the agent, so setting either clears the other in weaker layers.
        if table.contains_key("provider") || table.contains_key("providers") {
            table.entry("provider").or_insert(Value::Null);
            table.entry("providers").or_insert(Value::Array(Vec::new()));
        }
        clear_budgets(&mut table, ROOT);
        Serialized::defaults(table).data()
    }
}

fn clear_budgets(table: &mut Table, kind: Kind) {
    for (name, value) in table {
        match (kind.child(name), value) {
            (Ok((_, kind)), Value::Object(inner)) => clear_budgets(inner, kind),
            (Ok((_, Kind::Budget)), value) if value == NO_BUDGET => *value = Value::Null,
            _ => {}
        }
    }
}

fn with_origin(origin: &str, errors: &[KeyError]) -> ConfigError {
    ConfigError::new(errors.iter().map(|error| format!("{origin}: {error}")))
}

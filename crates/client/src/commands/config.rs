//! `config`: the settings in force, and the layers that the database holds.

use clap::{Args, Subcommand};
use ralph_model::{Project, StoredSettings, Table};
use ralph_observe::{Line, Tone, columns};
use ralph_vconfig::{Context, Entry, Sources};
use serde_json::{Value, json};

use crate::{CommandError, Exit, Session};

/// Show or change settings
#[derive(Args, Debug)]
pub struct Config {
    #[command(subcommand)]
    command: ConfigCommand,
    /// This project's stored settings, and not yours for every project
    #[arg(long, global = true)]
    project: bool,
}

#[derive(Debug, Subcommand)]
enum ConfigCommand {
    /// Show each setting with where it comes from. Secrets are hidden
    Show {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Store a setting
    Set {
        /// Its key, such as max_parallel or workspace.copy
        key: String,
        /// Its value. A list is one item, or '["a", "b"]'
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Remove a stored setting
    Unset {
        /// Its key
        key: String,
    },
}

impl Config {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        match &self.command {
            ConfigCommand::Show { json } => self.show(session, *json).await,
            ConfigCommand::Set { key, value } => self.set(session, key, value).await,
            ConfigCommand::Unset { key } => self.unset(session, key).await,
        }?;
        Ok(Exit::Done)
    }

    async fn show(&self, session: &Session, json: bool) -> Result<(), CommandError> {
        let (project, stored) = session.stored_settings(None).await?;
        let entries = match self.project {
            true => layer_entries(&stored.project)?,
            false => effective_settings(session, &project, &stored)?,
        };
        let ui = session.ui();
        if json {
            return Ok(ui.json(&json!({"version": 1, "project": project, "settings": entries}))?);
        } else if entries.is_empty() {
            return Ok(ui.message("No settings are stored for this project.")?);
        }
        let row = |entry: &Entry| {
            let tone = if entry.origin == DEFAULT { Tone::Faint } else { Tone::Busy };
            let value =
                match UNSET.iter().find(|(key, _)| *key == entry.key && entry.value.is_null()) {
                    Some((_, meaning)) => Line::plain(format!("({meaning})")),
                    None => Line::plain(display_value(&entry.value)),
                };
            [Line::of(Tone::Strong, &entry.key), value, Line::of(tone, &entry.origin)]
        };
        Ok(ui.show(columns(entries.iter().map(row).collect()).into_iter().map(Line::verbatim))?)
    }

    async fn set(&self, session: &Session, key: &str, value: &str) -> Result<(), CommandError> {
        // Validate the value first, so that a mistake does not start a supervisor.
        let mut alone = Table::new();
        ralph_vconfig::set(&mut alone, key, value)?;
        let (project, mut stored) = session.stored_settings(None).await?;
        let layer = self.layer(&mut stored);
        ralph_vconfig::set(layer, key, value)?;
        session.store_settings(self.project, layer.clone()).await?;

        // A table that is still incomplete, such as half a price, has no entries yet.
        let set = layer_entries(&alone).unwrap_or_default();
        let ui = session.ui();
        if set.is_empty() {
            ui.message(format!("Stored {key} for {}.", self.scope()))?;
        }
        let effective_settings = effective_settings(session, &project, &stored).unwrap_or_default();
        for entry in set {
            ui.message(format!(
                "Stored {} = {} for {}.",
                entry.key,
                display_value(&entry.value),
                self.scope()
            ))?;
            let winner =
                effective_settings.iter().find(|it| it.key == entry.key && it.value != entry.value);
            if let Some(Entry { origin, value, .. }) = winner {
                ui.message(format!("Here, {origin} overrides it with {}.", display_value(value)))?;
            }
        }
        Ok(())
    }

    async fn unset(&self, session: &Session, key: &str) -> Result<(), CommandError> {
        let (_, mut stored) = session.stored_settings(None).await?;
        let layer = self.layer(&mut stored);
        if !ralph_vconfig::unset(layer, key)? {
            return Ok(session.ui().message(format!(
                "Nothing to remove: {key} is not among the settings stored for {}.",
                self.scope()
            ))?);
        }
        session.store_settings(self.project, layer.clone()).await?;
        Ok(session.ui().message(format!("Removed {key} for {}.", self.scope()))?)
    }

    fn layer<'a>(&self, stored: &'a mut StoredSettings) -> &'a mut Table {
        if self.project { &mut stored.project } else { &mut stored.user }
    }

    fn scope(&self) -> &'static str {
        if self.project { "this project" } else { "all your projects" }
    }
}

/// The origin of a setting that no layer sets.
const DEFAULT: &str = "default";

/// Descriptions of the defaults that depend on the plan or the machine.
const UNSET: [(&str, &str); 8] = [
    ("model", "the agent's own"),
    ("effort", "the agent's own"),
    ("max_checks", "as max_parallel"),
    ("max_turns", "100, or 5 per task"),
    ("deliver", "merge"),
    ("workspace.mode", "worktree, if in git"),
    ("workspace.setup", "from the lockfile"),
    ("workspace.seed", "Cargo's dependencies"),
];

fn effective_settings(
    session: &Session,
    project: &Project,
    stored: &StoredSettings,
) -> Result<Vec<Entry>, CommandError> {
    let context = Context { project: Some(project), stored, front_matter: None };
    Ok(ralph_vconfig::resolve(&session.sources(Table::new()), &context)?.entries())
}

/// What `layer` sets, as a project's stored layer, with secrets hidden.
pub(super) fn layer_entries(layer: &Table) -> Result<Vec<Entry>, CommandError> {
    let mut stored = StoredSettings::default();
    stored.project = layer.clone();
    let context = Context { project: None, stored: &stored, front_matter: None };
    let mut entries = ralph_vconfig::resolve(&Sources::default(), &context)?.entries();
    entries.retain(|entry| entry.origin != DEFAULT);
    Ok(entries)
}

/// A value as a settings file would have it.
pub(super) fn display_value(value: &Value) -> String {
    match value {
        Value::Null => "(not set)".into(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(display_value).collect::<Vec<_>>().join(", "))
        }
        value => value.to_string(),
    }
}

//! `--init`: register the project, and store its settings.

use ralph_model::{Table, text};
use ralph_observe::{Line, Tone};
use serde_json::Value;

use super::config::{display_value, layer_entries};
use crate::{CommandError, Exit, Session};

/// Registers the project. With `--project-config-file` it stores that file's settings, after
/// showing what they overwrite.
pub async fn init(session: &Session) -> Result<Exit, CommandError> {
    let file = session.files.project_config_file.as_deref();
    let given = file.map(ralph_vconfig::read_file).transpose()?;
    let (project, stored) = session.stored_settings(None).await?;
    let ui = session.ui();
    ui.message(format!("Registered {} as project {}.", project.root.display(), project.id))?;
    let Some((file, given)) = file.zip(given) else { return Ok(Exit::Done) };

    let mut layer = stored.project.clone();
    let count = count_values(&given);
    ralph_vconfig::overlay(&mut layer, given);
    let (before, after) =
        (layer_entries(&stored.project).unwrap_or_default(), layer_entries(&layer)?);
    let mut changes = Vec::new();
    for old in before {
        let new = after.iter().find(|new| new.key == old.key).map_or(&Value::Null, |it| &it.value);
        let secret_differs = value_at(&stored.project, &old.key) != value_at(&layer, &old.key);
        if *new != old.value || secret_differs {
            let change = format!(": {} → {}", display_value(&old.value), display_value(new));
            changes.push(Line::of(Tone::Strong, &old.key).with(Tone::Plain, change).indented(2));
        }
    }
    if !changes.is_empty() {
        ui.show([Line::of(Tone::Warn, "This overwrites:")].into_iter().chain(changes))?;
    }
    session.store_settings(true, layer).await?;
    ui.message(format!("Stored {} from {}.", text::count(count, "setting"), file.display()))?;
    Ok(Exit::Done)
}

fn count_values(table: &Table) -> usize {
    table.values().map(|value| value.as_object().map_or(1, count_values)).sum()
}

fn value_at<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
    let mut path = key.split('.');
    let first = table.get(path.next()?)?;
    path.try_fold(first, |value, name| value.get(name))
}

//! The commands that a plan's author wrote for verifying the work.
//!
//! They are only suggested, unless the user trusts them.

mod expectation;
mod find;
mod shell;
mod trust;

pub(crate) use self::expectation::says_failure;
pub(crate) use self::find::{in_context, in_field, unescaped};
pub(crate) use self::trust::trust;
use crate::outline::Outline;

/// The most that are suggested for one task, or for the plan.
const MAX_COMMANDS: usize = 50;

/// Whether `text` starts as a command does.
pub(crate) fn is_command(text: &str) -> bool {
    shell::is_command(text.trim(), shell::Trust::Named)
}

/// Fills in the suggestions of the plan and its tasks, each once, and none that is a check already.
pub(crate) fn suggest(outline: &mut Outline) {
    // What an agent proposed is not the author's.
    for task in outline.plan.tasks.iter_mut().filter(|it| !it.discovered) {
        let mut found = std::mem::take(&mut task.suggested);
        found.extend(find::in_task(&task.title, &task.text));
        task.suggested = distinct(found, &task.accept);
    }
    let gates = outline.gates.iter().filter_map(|it| shell::check(it, shell::Trust::Named));
    let all = gates.chain(std::mem::take(&mut outline.plan.suggested)).collect();
    outline.plan.suggested = distinct(all, &[]);
}

fn distinct(mut commands: Vec<String>, known: &[String]) -> Vec<String> {
    let mut seen: std::collections::HashSet<String> = known.iter().cloned().collect();
    commands.retain(|command| seen.insert(command.clone()));
    commands.truncate(MAX_COMMANDS);
    commands
}

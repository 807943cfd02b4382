//! Writes done marks and discovered tasks into a plan's file, and changes no other byte.

use std::collections::{HashMap, HashSet};

use ralph_model::{Format, Mark, ReadOptions, Task, TaskId};

use crate::diagnostic::PlanError;
use crate::source::{Edit, Source};
use crate::{ParsedPlan, entries, parse, read};

/// The file name in errors, as these functions only get bytes.
const NAME: &str = "plan";

/// Whether files of this format say which of their tasks are done.
pub fn has_marks(format: Format) -> bool {
    !matches!(format, Format::Steps | Format::Xml | Format::Beads)
}

/// Ticks (`true`) or unticks tasks in a file's current bytes.
///
/// `None` if nothing changes: the task is gone, has no place for a mark, or is marked so already.
pub fn mark(
    bytes: &[u8],
    options: &ReadOptions,
    marks: &[(TaskId, bool)],
) -> Result<Option<Vec<u8>>, PlanError> {
    let source = Source::decode(NAME, bytes)?;
    let (parsed, drafts) = parse(NAME, &source, &as_written(options))?;
    let wanted: HashMap<&TaskId, bool> = marks.iter().map(|(id, done)| (id, *done)).collect();
    let mut edits = Vec::new();
    for (task, draft) in parsed.plan.tasks.iter().zip(drafts) {
        match (wanted.get(&task.id), task.mark == Mark::Done) {
            (Some(true), false) => edits.extend(draft.tick),
            (Some(false), true) => edits.extend(draft.untick),
            _ => {}
        }
    }
    rewrite(&source, edits, &parsed, 0)
}

/// Appends discovered tasks to a PRD, in the file's own style.
///
/// `None` for any other format, and if the file has all their ids already.
pub fn append(
    bytes: &[u8],
    options: &ReadOptions,
    tasks: &[Task],
) -> Result<Option<Vec<u8>>, PlanError> {
    let source = Source::decode(NAME, bytes)?;
    let (parsed, _) = parse(NAME, &source, &as_written(options))?;
    let mut known: HashSet<&TaskId> = parsed.plan.tasks.iter().map(|task| &task.id).collect();
    let new: Vec<&Task> = tasks.iter().filter(|task| known.insert(&task.id)).collect();
    if parsed.plan.format != Format::Prd || new.is_empty() {
        return Ok(None);
    }
    let edit = entries::append_edit(&source.text, &new, source.is_legacy());
    rewrite(&source, edit.into_iter().collect(), &parsed, new.len())
}

/// Trusting a file's commands can add a task that is not in it.
fn as_written(options: &ReadOptions) -> ReadOptions {
    let mut options = options.clone();
    options.trust_commands = false;
    options
}

/// Makes the edits, unless the file would then read as another plan.
fn rewrite(
    source: &Source<'_>,
    edits: Vec<Edit>,
    before: &ParsedPlan,
    added: usize,
) -> Result<Option<Vec<u8>>, PlanError> {
    if edits.is_empty() {
        return Ok(None);
    }
    let bytes = source.apply(edits);
    let (before, after) = (&before.plan.tasks, read(NAME, &bytes, &before.options)?.plan.tasks);
    let kept = before.iter().zip(&after).all(|(old, new)| old.id == new.id && old.text == new.text);
    if !kept || after.len() != before.len() + added {
        let message = "the file cannot be updated without changing what its tasks say";
        return Err(PlanError::of_file(NAME, message, "update it by hand"));
    }
    Ok(Some(bytes))
}

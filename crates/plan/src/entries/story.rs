//! Reads one entry as a task, whatever its keys are called.

use ralph_model::{Format, Mark, Task};

use super::lists::Entry;
use super::{marks, prose};
use crate::commands::{in_field, says_failure};
use crate::data::{Field, Node, Value};
use crate::diagnostic::{Diagnostics, Span};
use crate::markers::{self, FoundKind, Key, ScanContext};
use crate::outline::{Dependency, Draft, Name};

pub(super) const TITLE: &[&str] =
    &["title", "name", "task", "summary", "description", "story", "feature", "prompt", "text"];
pub(super) const TODO_TITLE: &[&str] = &["content", "title", "name", "task", "description"];
pub(super) const CRITERIA: &[&str] =
    &["acceptancecriteria", "acceptance", "criteria", "successcriteria", "steps"];
const ID: &[&str] = &["id", "storyid", "taskid"];
const DEPENDENCIES: &[&str] =
    &["dependson", "dependencies", "depends", "deps", "blockedby", "after"];
const MARKERS: &[(&str, Key)] = &[
    ("accept", Key::Accept),
    ("acceptfile", Key::AcceptFile),
    ("acceptfiles", Key::AcceptFile),
    ("protect", Key::Protect),
];
/// Fields that schedule a task, rather than describe it.
const SCHEDULING_FIELDS: &[&str] = &["priority", "parallelgroup", "discovered"];

pub(super) fn read(
    entry: &Entry<'_>,
    format: Format,
    diagnostics: &mut Diagnostics<'_>,
) -> Option<Draft> {
    let node = entry.node;
    let mut draft = Draft { at: node.at.clone(), ..Draft::default() };
    draft.task.group = entry.group.map(prose::title);
    draft.task.mark = marks::read(node);
    draft.task.discovered = node.get(&["discovered"]).and_then(marks::as_bool) == Some(true);
    draft.foreign_id = node.first_text(ID).map(|(field, id)| Name::new(id, &field.node.at));
    for field in node.repeated_fields() {
        let message = format!("`{}` is given twice", field.key);
        diagnostics.warn(&field.key_at, message, "keep one; of a done mark, the last counts");
    }
    marks::warn_if_unclear(node, diagnostics);
    take_checks(node, &mut draft, diagnostics);
    take_dependencies(node, format, &mut draft);
    let title_keys = if format == Format::Todos { TODO_TITLE } else { TITLE };
    take_text(node, title_keys, &mut draft, diagnostics);
    if !draft.task.discovered {
        draft.task.suggested = commands(node);
    }
    if draft.task.text.is_empty() {
        let help = "give it a `title` or a `description`";
        diagnostics.error(&node.at, "this entry does not say what to do", help);
        return None;
    }
    draft.aliases.push(draft.task.title.clone());
    draft.aliases.extend(subtask_names(node));
    Some(draft)
}

/// The commands in fields such as `verificationCommand` and `testStrategy`.
pub(super) fn commands(node: &Node) -> Vec<String> {
    let key = pattern!(
        r"^(?:verif(?:y|ications?)|validat(?:e|ions?)|tests?|checks?)(commands?|cmds?|strategy|steps)?$"
    );
    let mut found = Vec::new();
    for field in node.fields() {
        let Some(parts) = key.captures(&field.name) else { continue };
        let is_command = parts.get(1).is_some_and(|it| it.as_str().starts_with('c'));
        for value in field.node.one_or_many() {
            let expected = value.first_text(&["expected", "expect", "expectedresult"]);
            let exit = value.first_text(&["expectedexitcode", "exitcode"]);
            if expected.is_some_and(|(_, it)| says_failure(it))
                || exit.is_some_and(|(_, it)| it != "0")
            {
                continue;
            }
            let inner = value.get(&["command", "commands", "cmd", "run"]);
            let texts = inner.unwrap_or(value).one_or_many().iter().filter_map(Node::text);
            found.extend(texts.flat_map(|it| in_field(it, is_command || inner.is_some())));
        }
    }
    found
}

/// An open story's notes. They go into the context, as they change and a task's text must not.
pub(super) fn notes(node: &Node, task: &Task) -> Option<String> {
    if task.mark != Mark::Open {
        return None;
    }
    let (_, notes) = node.first_text(&["notes"])?;
    Some(format!("Notes on \"{}\": {notes}\n", task.title))
}

/// A dependency on a subtask is one on its task. Numeric ids restart in each task, so they are
/// skipped.
fn subtask_names(node: &Node) -> impl Iterator<Item = String> {
    let subtasks = node.get(&["subtasks"]).map_or(&[][..], Node::items);
    let ids = subtasks.iter().filter_map(|it| Some(it.first_text(ID)?.1));
    ids.filter(|id| id.contains(char::is_alphabetic)).map(str::to_owned)
}

fn marker_key(field: &Field) -> Option<Key> {
    MARKERS.iter().find(|(name, _)| field.name == *name).map(|(_, key)| *key)
}

fn take_checks(node: &Node, draft: &mut Draft, diagnostics: &mut Diagnostics<'_>) {
    for field in node.fields() {
        let Some(key) = marker_key(field) else {
            if field.name != "accent" && strsim::osa_distance(&field.name, "accept") == 1 {
                let message = format!("`{}` is not a check", field.key);
                diagnostics.error(&field.key_at, message, "did you mean `accept`?");
            }
            continue;
        };
        for value in field.node.one_or_many() {
            match value.text() {
                Some(text) => markers::set(draft, key, text, &value.at, diagnostics),
                None if matches!(value.value, Value::Text(_)) => {}
                None => {
                    let message = format!("`{}` takes a string, or a list of strings", field.key);
                    diagnostics.error(&value.at, message, "put the whole value in quotes");
                }
            }
        }
    }
}

fn take_dependencies(node: &Node, format: Format, draft: &mut Draft) {
    let fields = node.fields().iter().filter(|field| field.is(DEPENDENCIES));
    for value in fields.flat_map(|field| field.node.one_or_many()) {
        let written = value.get(ID).unwrap_or(value).text().unwrap_or_default();
        let is_list = pattern!(r"^[\w.-]+(?:\s*,\s*[\w.-]+)+$").is_match(written);
        for id in written.split(|c| is_list && c == ',').map(str::trim) {
            // In Task Master, `3.2` is a subtask of task 3.
            let parent = if format == Format::Taskmaster { id.split_once('.') } else { None };
            let name = Name::new(parent.map_or(id, |(parent, _)| parent), &value.at);
            if matches!(id.to_lowercase().as_str(), "" | "-" | "none" | "n/a" | "false") {
                continue;
            }
            let is_id = draft.foreign_id.is_some() && !id.contains([' ', '.']);
            let is_loose = !is_id || draft.task.mark != Mark::Open;
            let dependency = if is_loose { Dependency::Mentioned } else { Dependency::Declared };
            draft.depends.push(dependency(name));
        }
    }
}

fn take_text(
    node: &Node,
    title_keys: &[&str],
    draft: &mut Draft,
    diagnostics: &mut Diagnostics<'_>,
) {
    let titled = node.first_text(title_keys);
    let headline = titled.map(|(_, title)| title).or(node.text()).unwrap_or_default();
    let criteria = node.field(CRITERIA).filter(|field| !field.node.one_or_many().is_empty());
    for criterion in criteria.iter().flat_map(|field| field.node.one_or_many()) {
        let written =
            extract_checks(&prose::criterion(criterion), &criterion.at, true, draft, diagnostics);
        if written.contains(char::is_alphanumeric) {
            draft.task.criteria.push(written);
        }
    }
    if draft.task.discovered {
        // An agent wrote it, and it must read back as it was appended.
        let description = node.get(&["description"]).map(|it| &it.value);
        draft.task.title = prose::title(headline);
        draft.task.text = match description {
            Some(Value::Text(text)) => text.clone(),
            _ => headline.to_owned(),
        };
        return;
    }
    let at = titled.map_or(&node.at, |(field, _)| &field.node.at);
    let headline = extract_checks(headline, at, true, draft, diagnostics);
    let fallback = if headline.is_empty() { draft.task.criteria.first() } else { None };
    let mut parts = vec![fallback.cloned().unwrap_or(headline)];
    let is_title = |field: &Field| titled.is_some_and(|(title, _)| title.name == field.name);
    let described = node.first_text(&["description"]).filter(|(field, _)| !is_title(field));
    if let Some((field, description)) = described {
        parts.push(extract_checks(description, &field.node.at, false, draft, diagnostics));
    }
    let is_taken = |field: &Field| {
        [described.map(|(it, _)| it), criteria].iter().flatten().any(|it| it.name == field.name)
            || [ID, DEPENDENCIES, SCHEDULING_FIELDS].iter().any(|names| field.is(names))
            || is_title(field)
            || marker_key(field).is_some()
    };
    let others = prose::fields(node.fields().iter().filter(|field| !is_taken(field)));
    parts.push(extract_checks(&others, &node.at, false, draft, diagnostics));
    if !draft.task.criteria.is_empty()
        && let Some(field) = criteria
    {
        let label = if field.name == "steps" { "Steps" } else { "Acceptance criteria" };
        parts.push(format!("{label}:\n- {}", draft.task.criteria.join("\n- ")));
    }
    parts.retain(|part| !part.is_empty());
    draft.task.text = parts.join("\n\n");
    draft.task.title = prose::title(&draft.task.text);
}

/// Removes the check markers from `text` and applies them. Typos are errors only if `strict`, as in
/// a title or a criterion.
fn extract_checks(
    text: &str,
    at: &Span,
    strict: bool,
    draft: &mut Draft,
    diagnostics: &mut Diagnostics<'_>,
) -> String {
    let mut kept = String::new();
    let mut copied = 0;
    for mut found in markers::scan(text, ScanContext { native: false, head: strict }) {
        let cut = std::mem::replace(&mut found.at, at.clone());
        match &mut found.kind {
            FoundKind::Marker(key, _) if !key.is_check() => continue,
            FoundKind::CheckFirst | FoundKind::Approval | FoundKind::Signoff if !strict => continue,
            FoundKind::NearMiss(miss) => miss.fatal &= strict,
            _ => {}
        }
        if found.apply(draft, diagnostics) {
            kept.push_str(text[copied..cut.start].trim_end());
            copied = cut.end;
        }
    }
    (kept + &text[copied..]).trim().replace("\r\n", "\n")
}

//! Formats an entry's fields for a worker, except those that change as the work goes on.

use ralph_model::{ansi, text};

use super::marks;
use crate::data::{Field, Node, Value};

/// Fields in which tools and agents record a task's progress.
const PROGRESS_FIELDS: &[&str] = &[
    "attempts",
    "completedat",
    "completeddate",
    "completionnotes",
    "created",
    "createdat",
    "inprogress",
    "lastmodified",
    "lastupdated",
    "notes",
    "started",
    "startedat",
    "updated",
    "updatedat",
];

pub(super) fn title(text: &str) -> String {
    text::one_line(&ansi::strip(text.trim_start().lines().next().unwrap_or_default()), 120)
}

/// A criterion is a string, or an object that holds one.
pub(super) fn criterion(node: &Node) -> String {
    if let Some(text) = node.text() {
        return pattern!(r"^(?:- )?\[[ xX]\] ").replace(text, "").into_owned();
    }
    let mut formatted = String::new();
    value(node, 0, &mut formatted);
    formatted.trim().replace('\n', "; ")
}

/// One `key: value` to a line, sorted, so that a tool which reorders keys changes nothing.
pub(super) fn fields<'a>(fields: impl Iterator<Item = &'a Field>) -> String {
    let mut formatted = String::new();
    write_fields(fields, 0, &mut formatted);
    formatted
}

fn write_fields<'a>(fields: impl Iterator<Item = &'a Field>, depth: usize, out: &mut String) {
    let is_included =
        |it: &&Field| !it.is(PROGRESS_FIELDS) && !marks::is_mark(it) && !is_empty(&it.node);
    let mut fields: Vec<&Field> = fields.filter(is_included).collect();
    fields.sort_by_key(|field| &field.name);
    for field in fields {
        out.push_str(&format!("{}{}:", "  ".repeat(depth), field.key));
        out.push(if field.node.text().is_some() { ' ' } else { '\n' });
        value(&field.node, depth + 1, out);
    }
}

fn value(node: &Node, depth: usize, out: &mut String) {
    match &node.value {
        Value::Map(fields) => write_fields(fields.iter(), depth, out),
        Value::List(items) => {
            for item in items.iter().filter(|item| !is_empty(item)) {
                let mut formatted = String::new();
                value(item, depth + 1, &mut formatted);
                out.push_str(&format!("{}- {}\n", "  ".repeat(depth), formatted.trim()));
            }
        }
        _ => out.extend([node.text().unwrap_or_default(), "\n"]),
    }
}

fn is_empty(node: &Node) -> bool {
    node.text().is_none() && node.items().is_empty() && node.fields().is_empty()
}

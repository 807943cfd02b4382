//! An entry's done mark: reading it, and writing it in the file's own style.

use ralph_model::{Format, Mark};

use super::lists::Entry;
use crate::data::{Field, Node, Value};
use crate::diagnostic::Diagnostics;
use crate::outline::Draft;
use crate::source::Edit;

const FLAGS: &[&str] = &["passes", "complete", "completed", "done", "passed", "passing"];
const STATUS: &[&str] = &["status"];
const DONE: &[&str] = &["done", "completed", "complete", "passed", "passing", "finished"];
const SKIPPED: &[&str] = &["cancelled", "canceled", "deferred", "skipped", "wontfix"];
const OPEN: &[&str] = &["pending", "todo", "open", "not_started", "not-started"];
/// The ways to spell a flag: no, and yes.
const SPELLINGS: &[[&str; 2]] = &[["false", "true"], ["no", "yes"], ["n", "y"], ["0", "1"]];

pub(super) fn is_mark(field: &Field) -> bool {
    (field.is(FLAGS) || field.is(STATUS))
        && !matches!(field.node.value, Value::List(_) | Value::Map(_))
}

pub(super) fn is_tracked(entry: &Node) -> bool {
    entry.fields().iter().any(is_mark)
}

pub(super) fn has_flag(entry: &Node) -> bool {
    flags(entry).next().is_some()
}

fn flags(entry: &Node) -> impl Iterator<Item = &Field> {
    FLAGS.iter().filter_map(|name| entry.field(&[name])).filter(|field| is_mark(field))
}

fn status(entry: &Node) -> Option<&Field> {
    entry.field(STATUS).filter(|field| is_mark(field))
}

fn is_among(node: &Node, words: &[&str]) -> bool {
    let text = node.text().map(|text| text.trim_matches(|c: char| !c.is_alphanumeric()));
    text.is_some_and(|text| words.iter().any(|word| word.eq_ignore_ascii_case(text)))
}

pub(super) fn as_bool(node: &Node) -> Option<bool> {
    let spelling = SPELLINGS.iter().find(|pair| is_among(node, *pair))?;
    Some(is_among(node, &spelling[1..]))
}

fn says_done(field: &Field) -> bool {
    as_bool(&field.node) == Some(true) || is_among(&field.node, DONE)
}

pub(super) fn read(entry: &Node) -> Mark {
    if flags(entry).chain(status(entry)).any(says_done) {
        Mark::Done
    } else if status(entry).is_some_and(|status| is_among(&status.node, SKIPPED)) {
        Mark::Skipped
    } else {
        Mark::Open
    }
}

/// An issue's mark: trackers close what is done.
pub(crate) fn read_issue(entry: &Node) -> Mark {
    let is_closed = status(entry).is_some_and(|it| is_among(&it.node, &["closed", "resolved"]));
    if is_closed { Mark::Done } else { read(entry) }
}

pub(super) fn warn_if_unclear(entry: &Node, diagnostics: &mut Diagnostics<'_>) {
    let unfinished = pattern!(
        r"(?ix) pend|to.?do|open|start|progress|review|block|fail|ready
        |backlog|draft|plan|new|active|doing|incomplete|false"
    );
    if !has_flag(entry)
        && read(entry) == Mark::Open
        && let Some(status) = status(entry)
        && let Some(word) = status.node.text().filter(|word| !unfinished.is_match(word))
    {
        let message = format!("the status `{word}` is unknown, so the task is open");
        diagnostics.warn(
            &status.node.at,
            message,
            "write `done` or `cancelled` if it is not to run",
        );
    }
    for flag in flags(entry).filter(|it| it.node.text().is_some() && as_bool(&it.node).is_none()) {
        if read(entry) == Mark::Open {
            let message = format!("`{}` is neither true nor false, so the task is open", flag.key);
            diagnostics.warn(&flag.node.at, message, "write `true` if it is done");
        }
    }
}

/// How this file marks its entries.
pub(super) struct Style<'a> {
    text: &'a str,
    is_json: bool,
    /// The key for an entry that has none.
    key: &'a str,
    /// The words of a status: open, and done.
    words: [&'a str; 2],
}

impl<'a> Style<'a> {
    pub fn of(text: &'a str, entries: &[Entry<'a>], format: Format) -> Self {
        let nodes = || entries.iter().map(|entry| entry.node);
        let usual = nodes().flat_map(flags).chain(nodes().filter_map(status)).next();
        let default = match format {
            Format::Taskmaster | Format::Todos => "status",
            Format::Yaml => "completed",
            _ => "passes",
        };
        // Cursor knows no `done`.
        let done = if format == Format::Todos { &DONE[1..] } else { DONE };
        let words = [OPEN, done].map(|words| {
            let used = nodes().filter_map(status).find(|it| is_among(&it.node, words));
            let used = used.and_then(|it| it.node.text());
            used.filter(|word| word.chars().all(char::is_alphabetic)).unwrap_or(words[0])
        });
        let key = usual.map_or(default, |field| &field.key);
        Self { text, is_json: !matches!(format, Format::Yaml | Format::Todos), key, words }
    }

    /// The key and the value that mark a new entry, as JSON.
    pub fn new_mark(&self, done: bool) -> (&'a str, String) {
        if !self.key.eq_ignore_ascii_case("status") {
            return (self.key, done.to_string());
        }
        (self.key, self.quoted(self.words[usize::from(done)]))
    }

    pub fn place_marks(&self, entry: &Node, draft: &mut Draft) {
        let marks = || flags(entry).chain(status(entry));
        draft
            .untick
            .extend(marks().filter(|it| says_done(it)).filter_map(|it| self.set(entry, it, false)));
        draft.tick.extend(match marks().next() {
            Some(field) => self.set(entry, field, true),
            None => {
                let (key, value) = self.new_mark(true);
                self.insert(entry, key, &value)
            }
        });
    }

    fn quoted(&self, word: &str) -> String {
        if self.is_json { format!("\"{word}\"") } else { word.to_owned() }
    }

    fn set(&self, entry: &Node, field: &Field, done: bool) -> Option<Edit> {
        let node = &field.node;
        let is_status = field.is(STATUS) && as_bool(node).is_none();
        let spelling = SPELLINGS.iter().find(|pair| is_among(node, *pair));
        let words = if is_status { &self.words } else { spelling.unwrap_or(&SPELLINGS[0]) };
        let written = &self.text[node.at.clone()];
        let word = in_case_of(written.trim_start_matches(['"', '\'']), words[usize::from(done)]);
        // A field that came from an alias is shared with other entries, so override it here.
        if field.key_at.start < entry.at.start {
            return self.insert(entry, &field.key, &word);
        }
        if matches!(node.value, Value::Null) && !pattern!("^(?i:null|~)$").is_match(written) {
            let colon = field.key_at.end + self.text[field.key_at.end..].find(':')?;
            return Some(Edit::insert(colon + 1, format!(" {word}")));
        }
        let value = match written.chars().next() {
            Some(quote @ ('"' | '\'')) => format!("{quote}{word}{quote}"),
            _ if is_status => self.quoted(&word),
            _ => word,
        };
        Some(Edit::replace(node.at.clone(), value))
    }

    /// Adds a field after the entry's last, laid out as that one is.
    fn insert(&self, entry: &Node, key: &str, value: &str) -> Option<Edit> {
        let last = entry.fields().last().filter(|last| last.key_at.start >= entry.at.start)?;
        let text = self.text;
        if text[entry.at.start..].starts_with('{') {
            let (gap, colon) = spacing(text, last);
            let field = format!(",{gap}{}{colon}{value}", self.quoted(key));
            return Some(Edit::insert(last.node.at.end, field));
        }
        let key_line = text[..last.key_at.start].rfind('\n').map_or(0, |at| at + 1);
        let indent = " ".repeat(last.key_at.start - key_line);
        let end = text[..last.node.at.end.max(last.key_at.end)].trim_end().len();
        let line_end = text[end..].find('\n').map_or(text.len(), |at| end + at);
        Some(Edit::insert(line_end, format!("\n{indent}{key}: {value}")))
    }
}

/// The white space before a field's key, and the colon after it.
pub(super) fn spacing<'t>(text: &'t str, field: &Field) -> (&'t str, &'static str) {
    let is_tight = text.get(field.key_at.end..field.node.at.start) == Some(":");
    let gap = gap_before(text, field.key_at.start);
    (if gap.is_empty() && !is_tight { " " } else { gap }, if is_tight { ":" } else { ": " })
}

/// The white space before `at`, less any blank lines.
pub(super) fn gap_before(text: &str, at: usize) -> &str {
    let gap = &text[text[..at].trim_end().len()..at];
    &gap[gap.rfind('\n').unwrap_or(0)..]
}

/// `word` in the letter case of `model`: `True` for `False`, and `DONE` for `TODO`.
fn in_case_of(model: &str, word: &str) -> String {
    let mut word = word.to_ascii_lowercase();
    if model.starts_with(char::is_uppercase) {
        let length = if model.contains(char::is_lowercase) { 1 } else { word.len() };
        word[..length].make_ascii_uppercase();
    }
    word
}

//! Formats discovered tasks as entries, laid out like the last one of their PRD.

use ralph_model::{Format, Mark, Task};
use serde_json::json;

use super::lists::{self, Lists};
use super::marks::{Style, gap_before, spacing};
use super::story::CRITERIA;
use crate::data;
use crate::source::Edit;

/// The edit that adds `tasks` to a PRD. With `ascii`, other characters are escaped.
pub(crate) fn append_edit(text: &str, tasks: &[&Task], ascii: bool) -> Option<Edit> {
    let root = data::json(text, 0..text.len()).ok()?;
    let entries = Lists::of(lists::unwrapped(&root)).entries;
    let style = Style::of(text, &entries, Format::Prd);
    let last = entries.last()?.node;
    let criteria = last.field(CRITERIA).map_or("acceptanceCriteria", |field| &field.key);

    let (gap, colon) = last.fields().last().map_or((" ", ": "), |field| spacing(text, field));
    let open = last.fields().first().map_or("", |field| gap_before(text, field.key_at.start));
    let close = if last.is_map() { gap_before(text, last.at.end - 1) } else { "" };
    let mut added = String::new();
    for task in tasks {
        let list =
            |key, items: &[String]| (!items.is_empty()).then(|| (key, json!(items).to_string()));
        let fields = [
            Some(("id", json!(task.id).to_string())),
            Some(("title", json!(task.title).to_string())),
            (task.text != task.title).then(|| ("description", json!(task.text).to_string())),
            list(criteria, &task.criteria),
            list("accept", &task.accept),
            list("acceptFile", &task.accept_files),
            Some(("discovered", "true".to_owned())),
            Some(style.new_mark(task.mark == Mark::Done)),
        ];
        let fields = fields.into_iter().flatten();
        let fields: Vec<_> = fields.map(|(key, it)| format!("{}{colon}{it}", json!(key))).collect();
        let (before, fields) = (gap_before(text, last.at.start), fields.join(&format!(",{gap}")));
        added.push_str(&format!(",{before}{{{open}{fields}{close}}}"));
    }
    Some(Edit::insert(last.at.end, if ascii { escaped(&added) } else { added }))
}

fn escaped(json: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(unit).collect()
}

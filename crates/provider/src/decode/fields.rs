//! Lenient reading of events: a field that is missing, or of another type, is empty.

use ralph_model::text;
use serde_json::Value;

pub(crate) trait Fields {
    fn text(&self, name: &str) -> &str;
    fn count(&self, name: &str) -> u64;
    fn list(&self, name: &str) -> &[Value];

    fn sum(&self, names: &[&str]) -> u64 {
        names.iter().fold(0, |sum, name| sum.saturating_add(self.count(name)))
    }
}

impl Fields for Value {
    fn text(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }

    fn count(&self, name: &str) -> u64 {
        self[name].as_u64().unwrap_or_default()
    }

    fn list(&self, name: &str) -> &[Value] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }
}

/// The text of a message's content, which is a string or a list of blocks.
pub(crate) fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => {
            blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        _ => String::new(),
    }
}

/// The most informative argument of a tool call, on one short line.
pub(super) fn summary(input: &Value) -> String {
    const PREFERRED_KEYS: [&str; 10] = [
        "command",
        "file_path",
        "filePath",
        "pattern",
        "path",
        "url",
        "query",
        "description",
        "skill",
        "prompt",
    ];
    let named = || PREFERRED_KEYS.iter().find_map(|name| input[name].as_str());
    let any = || input.as_object()?.values().find_map(Value::as_str);
    text::one_line(input.as_str().or_else(named).or_else(any).unwrap_or_default(), 200)
}

//! Finds the line on which a key was written. Only used to report an error.

use toml_edit::{ImDocument, Item};

use crate::key::Key;

/// The line, from 1, that holds the byte at `offset`.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Where `key` starts in a TOML document.
pub(crate) fn offset_in_toml(document: &ImDocument<&str>, key: &Key) -> Option<usize> {
    let mut item: &Item = document.as_item();
    let mut offset = None;
    for part in &key.0 {
        let Some((name, inner)) = item.as_table_like().and_then(|it| it.get_key_value(part)) else {
            break;
        };
        offset = name.span().or(inner.span()).map(|span| span.start).or(offset);
        item = inner;
    }
    offset
}

/// The line of `key` under `ralph:` in a plan, or of as much of it as can be found.
pub(crate) fn line_in_front_matter(plan: &str, key: &Key) -> Option<usize> {
    let mut found = None;
    for part in ["ralph"].into_iter().chain(key.0.iter().map(String::as_str)) {
        let names_it = |line: &str| {
            let before_colons = line.rsplit(':').skip(1);
            let mut names = before_colons.flat_map(|it| it.rsplit(['{', ',']).take(1));
            let is_it = |name: &str| name.trim_matches([' ', '"', '\'']).eq_ignore_ascii_case(part);
            names.any(|name| name.split('.').any(is_it))
        };
        let from = found.unwrap_or(0);
        match plan.lines().skip(from).position(names_it) {
            Some(distance) => found = Some(from + distance),
            None => break,
        }
    }
    found.map(|index| index + 1)
}

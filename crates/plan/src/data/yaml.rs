//! Reads one YAML document, with its aliases expanded up to a bound.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Field, Node, SyntaxError, Value};
use crate::diagnostic::Span;
use crate::{MAX_BYTES, MAX_NESTING, MAX_VALUES};

/// Reads the part of `text` that lies `within`.
pub(crate) fn parse(text: &str, within: Span) -> Result<Node, SyntaxError> {
    let mut reader = Reader {
        parser: Parser::new_from_str(&text[within.clone()]),
        within: within.clone(),
        anchors: HashMap::new(),
        copied: 0,
        values: 0,
    };
    let mut root = Node { at: within, value: Value::Null };
    while let Some((event, at)) = reader.next()? {
        if !event.is_node() {
            continue;
        }
        match (reader.node(event, at.clone(), 0)?, &root.value) {
            (Node { value: Value::Null, .. }, _) => {}
            (node, Value::Null) => root = node,
            _ => {
                let message = "a second YAML document starts here".to_owned();
                return Err(SyntaxError { at, message, help: "keep one plan to a file" });
            }
        }
    }
    Ok(root)
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    within: Span,
    anchors: HashMap<usize, Node>,
    /// How much anchors and aliases have copied so far.
    copied: usize,
    values: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, SyntaxError> {
        let offset = |at: Option<usize>| self.within.end.min(self.within.start + at.unwrap_or(0));
        match self.parser.next_event() {
            None => Ok(None),
            Some(Ok((event, at))) => {
                Ok(Some((event, offset(at.start.byte_offset())..offset(at.end.byte_offset()))))
            }
            Some(Err(error)) => {
                let start = offset(error.marker().byte_offset());
                Err(SyntaxError {
                    at: start..start + 1,
                    message: format!("invalid YAML: {}", error.info()),
                    help: "indent with spaces, and quote text that holds a colon or a symbol",
                })
            }
        }
    }

    /// The values up to the end of a sequence or mapping, over which `at` is extended.
    fn children(&mut self, at: &mut Span, depth: usize) -> Result<Vec<Node>, SyntaxError> {
        let mut children = Vec::new();
        while let Some((event, span)) = self.next()? {
            if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                // Only a closing bracket has any width.
                if !span.is_empty() {
                    at.end = span.start + 1;
                }
                break;
            }
            if event.is_node() {
                let child = self.node(event, span, depth + 1)?;
                at.end = at.end.max(child.at.end);
                children.push(child);
            }
        }
        Ok(children)
    }

    fn node(&mut self, event: Event<'a>, mut at: Span, depth: usize) -> Result<Node, SyntaxError> {
        if depth > MAX_NESTING {
            return Err(SyntaxError::too_deep(at));
        }
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(SyntaxError::too_many(at));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => plain(&value),
            Event::Scalar { value, .. } => Value::Text(value.into_owned()),
            Event::SequenceStart { .. } => Value::List(self.children(&mut at, depth)?),
            Event::MappingStart { .. } => Value::Map(fields(self.children(&mut at, depth)?)),
            Event::Alias { anchor_id, .. } => {
                let value = self.anchors.get(&anchor_id).map_or(Value::Null, |it| it.value.clone());
                self.count_copy(&value, &at, depth)?;
                value
            }
            _ => Value::Null,
        };
        let node = Node { at, value };
        if let Some(anchor) = anchor {
            self.count_copy(&node.value, &node.at, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    /// Counts a copy against the size limit, so that aliases cannot expand a small file without
    /// bound.
    fn count_copy(&mut self, value: &Value, at: &Span, depth: usize) -> Result<(), SyntaxError> {
        self.copied += 16;
        if depth > MAX_NESTING {
            return Err(SyntaxError::too_deep(at.clone()));
        }
        match value {
            Value::Text(text) | Value::Number(text) => self.copied += text.len(),
            Value::List(items) => {
                items.iter().try_for_each(|item| self.count_copy(&item.value, at, depth + 1))?;
            }
            Value::Map(fields) => {
                for field in fields {
                    self.copied += field.key.len();
                    self.count_copy(&field.node.value, at, depth + 1)?;
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
        if self.copied > MAX_BYTES {
            let message = format!("aliases expand beyond the limit of {} MiB", MAX_BYTES >> 20);
            return Err(SyntaxError { at: at.clone(), message, help: "use fewer of them" });
        }
        Ok(())
    }
}

/// `yes` and `no` stay text, as in YAML 1.2.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ if text.parse::<f64>().is_ok_and(f64::is_finite) => Value::Number(text.to_owned()),
        _ => Value::Text(text.to_owned()),
    }
}

/// Pairs keys with values. Merged fields come first, so that a mapping's own win.
fn fields(children: Vec<Node>) -> Vec<Field> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(node)) = (children.next(), children.next()) {
        match key.text().unwrap_or_default() {
            "<<" => {
                let sources = node.one_or_many().iter().rev().flat_map(Node::fields);
                merged.extend(sources.map(|field| Field { merged: true, ..field.clone() }));
            }
            name => own.push(Field::new(name.to_owned(), key.at.clone(), node)),
        }
    }
    merged.append(&mut own);
    merged
}

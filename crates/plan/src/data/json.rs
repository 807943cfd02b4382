//! Reads JSON, allowing comments and trailing commas.

use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};

use super::{Field, Node, SyntaxError, Value};
use crate::MAX_NESTING;
use crate::diagnostic::Span;
use crate::source::Lines;

/// Reads the part of `text` that lies `within`.
pub(crate) fn parse(text: &str, within: Span) -> Result<Node, SyntaxError> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(&text[within.clone()], &CollectOptions::default(), &options);
    match parsed.map(|parsed| parsed.value) {
        Ok(Some(value)) => convert(value, within.start, 0),
        Ok(None) => Ok(Node { at: within, value: Value::Null }),
        Err(error) => Err(SyntaxError {
            at: span(error.range(), within.start),
            message: format!("invalid JSON: {}", error.kind()),
            help: "look here and just before for a missing comma, bracket or straight double quote",
        }),
    }
}

/// Reads a value from each line that is not blank, as one list.
pub(crate) fn parse_lines(lines: &Lines<'_>) -> Result<Node, SyntaxError> {
    let filled = (0..lines.count()).filter(|&it| !lines.get(it).trim().is_empty());
    let values = filled.map(|it| parse(lines.text, lines.span(it)));
    Ok(Node { at: 0..lines.text.len(), value: Value::List(values.collect::<Result<_, _>>()?) })
}

fn span(range: Range, base: usize) -> Span {
    base + range.start..base + range.end
}

fn convert(value: ast::Value<'_>, base: usize, depth: usize) -> Result<Node, SyntaxError> {
    let at = span(value.range(), base);
    if depth > MAX_NESTING {
        return Err(SyntaxError::too_deep(at));
    }
    let inner = |value| convert(value, base, depth + 1);
    let value = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(literal) => Value::Bool(literal.value),
        ast::Value::NumberLit(literal) => Value::Number(literal.value.to_owned()),
        ast::Value::StringLit(literal) => Value::Text(literal.value.into_owned()),
        ast::Value::Array(array) => {
            Value::List(array.elements.into_iter().map(inner).collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            let fields = object.properties.into_iter().map(|property| {
                let key_at = span(property.name.range(), base);
                Ok(Field::new(property.name.into_string(), key_at, inner(property.value)?))
            });
            Value::Map(fields.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node { at, value })
}

//! Reads JSON, allowing comments and trailing commas.

use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, ast, parse_to_ast};

use super::{Field, Node, SyntaxError, Value};
use crate::diagnostic::Span;
use crate::source::Lines;
use crate::{MAX_NESTING, MAX_VALUES};

/// Reads the part of `text` that lies `within`.
pub(crate) fn parse(text: &str, within: Span) -> Result<Node, SyntaxError> {
    check_size(text, &within)?;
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
    check_size(lines.text, &(0..lines.text.len()))?;
    let filled = (0..lines.count()).filter(|&it| !lines.get(it).trim().is_empty());
    let values = filled.map(|it| parse(lines.text, lines.span(it)));
    Ok(Node { at: 0..lines.text.len(), value: Value::List(values.collect::<Result<_, _>>()?) })
}

/// Counts the values before any tree is built. A syntax error is left for the parser to word.
fn check_size(text: &str, within: &Span) -> Result<(), SyntaxError> {
    // Each value takes a byte, and another to end it.
    if within.len() <= 2 * MAX_VALUES {
        return Ok(());
    }
    let mut scanner = Scanner::new(&text[within.clone()], &ScannerOptions::default());
    let mut values = 0;
    while let Ok(Some(token)) = scanner.scan() {
        let is_punctuation =
            matches!(token, Token::Comma | Token::Colon | Token::CloseBrace | Token::CloseBracket);
        values += usize::from(!is_punctuation);
        if values > MAX_VALUES {
            let at = within.start + scanner.token_start()..within.start + scanner.token_end();
            return Err(SyntaxError::too_many(at));
        }
    }
    Ok(())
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

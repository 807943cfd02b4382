//! Checks a layer against the schema, and normalizes its keys and values.

use ralph_model::Table;
use serde_json::Value;

use crate::error::KeyError;
use crate::key::Key;
use crate::schema::{Kind, ROOT};
use crate::text::{Text, quoted};

/// The normalized form of `layer`, which is at `key` in its source, or all of its errors.
pub(crate) fn layer(layer: &Table, key: &Key) -> Result<Table, Vec<KeyError>> {
    let mut errors = Vec::new();
    let mut normalized = table(layer, ROOT, key, &mut errors);
    if let Some(Value::Array(mut names)) = normalized.remove("provider") {
        if names.len() > 1 {
            normalized.insert("providers".into(), names.into());
        } else {
            normalized.insert("provider".into(), names.pop().into());
        }
    }
    if normalized.get("review_for").and_then(Value::as_array).is_some_and(Vec::is_empty) {
        let problem = "a review needs a question; for no review, set `review` to off";
        errors.push(KeyError::new(&key.join("review_for"), problem));
    }
    if errors.is_empty() { Ok(normalized) } else { Err(errors) }
}

fn table(written: &Table, kind: Kind, key: &Key, errors: &mut Vec<KeyError>) -> Table {
    let mut normalized = Table::new();
    for (name, value) in written {
        let key = key.join(name);
        let (name, kind) = match kind.child(name) {
            Ok(child) => child,
            Err(problem) => {
                errors.push(KeyError::new(&key, problem));
                continue;
            }
        };
        let checked = match value {
            Value::Object(inner) if kind.is_table() => Ok(table(inner, kind, &key, errors).into()),
            _ => leaf(value, kind),
        };
        match checked {
            Ok(_) if normalized.contains_key(&name) => {
                errors.push(KeyError::new(&key, "is set twice, in two spellings; keep one"));
            }
            Ok(value) => drop(normalized.insert(name, value)),
            Err(problem) => errors.push(KeyError::new(&key, problem)),
        }
    }
    normalized
}

/// Adds an error for each setting in `table`, which is at `key`, that `who` is not `allowed`.
pub(crate) fn only(
    allowed: &[&str],
    who: &str,
    table: &Table,
    key: &Key,
    errors: &mut Vec<KeyError>,
) {
    for (name, value) in table {
        let key = key.join(name);
        // What is no setting at all has an error of its own.
        let Ok((normalized, _)) = key.look_up() else { continue };
        let normalized = normalized.to_string();
        let has_allowed_key = allowed.iter().any(|it| it.starts_with(&format!("{normalized}.")));
        match value {
            Value::Object(inner) if has_allowed_key => only(allowed, who, inner, &key, errors),
            _ if allowed.contains(&normalized.as_str()) => {}
            _ => {
                let problem = format!(
                    "{who} may not set this; use a flag or your own settings. It may set: {}",
                    allowed.join(", ")
                );
                errors.push(KeyError::new(&key, problem));
            }
        }
    }
}

/// The normalized form of one value.
pub(crate) fn leaf(value: &Value, kind: Kind) -> Result<Value, String> {
    let word = match value {
        Value::String(text) => text.trim().to_lowercase(),
        other => other.to_string(),
    };
    let dollars = word.strip_prefix('$').unwrap_or(&word).parse::<f64>().ok();
    let dollars = dollars.filter(|amount| amount.is_finite());
    let expected = |what: &str| match value {
        Value::String(text) => format!("must be {what}, not {}", quoted(text)),
        Value::Bool(_) | Value::Number(_) => format!("must be {what}, not {value}"),
        _ => format!("must be {what}"),
    };
    match kind {
        Kind::Switch => match word.as_str() {
            "true" | "yes" | "on" | "1" => Ok(true.into()),
            "false" | "no" | "off" | "0" => Ok(false.into()),
            _ => Err(expected("true or false")),
        },
        Kind::Count(min, max) => match word.parse::<u64>() {
            Ok(count) if (min..=max).contains(&count) => Ok(count.into()),
            _ => Err(expected(&format!("a whole number from {min} to {max}"))),
        },
        // Null cannot stand for `none` here: it is also what TOML's `nan` and `inf` become.
        Kind::Budget if word == NO_BUDGET => Ok(NO_BUDGET.into()),
        Kind::Budget => (dollars.filter(|amount| *amount > 0.0).map(Value::from))
            .ok_or_else(|| expected("US dollars above zero, such as 2.50, or \"none\"")),
        Kind::Price => (dollars.filter(|amount| *amount >= 0.0).map(Value::from))
            .ok_or_else(|| expected("US dollars per million tokens, such as 2.50")),
        Kind::Optional(_) if value.is_null() || word.is_empty() => Ok(Value::Null),
        Kind::Text(kind) | Kind::Optional(kind) => text(value, kind).map(Value::from),
        Kind::List(kind) => list(value, kind).map(Value::from),
        Kind::Table(fields) => Err(format!("is a table; set its keys, such as `{}`", fields[0].0)),
        Kind::Named(..) => Err("is a table; set the keys within it".into()),
    }
}

/// The value that removes a weaker layer's budget.
pub(crate) const NO_BUDGET: &str = "none";

fn text(value: &Value, kind: Text) -> Result<String, String> {
    match value {
        Value::String(text) => kind.check(text),
        // A float has lost its spelling: `1.10` is now `1.1`.
        Value::Number(number) if number.is_f64() => Err("must be text; put it in quotes".into()),
        Value::Bool(_) | Value::Number(_) => kind.check(&value.to_string()),
        Value::Array(_) => Err("takes one value here, not a list".into()),
        Value::Null | Value::Object(_) => Err("must be text; put it in quotes".into()),
    }
}

fn list(value: &Value, kind: Text) -> Result<Vec<String>, String> {
    match value {
        Value::Null if matches!(kind, Text::Binding) => Ok(Vec::new()),
        Value::Null => Err("has no value; give it one, or write [] for none".into()),
        Value::Array(items) => items.iter().map(|item| text(item, kind)).collect(),
        Value::String(items) if items.trim().is_empty() => Ok(Vec::new()),
        Value::String(items) if kind.splits_at_commas() => {
            items.split_terminator(',').map(|item| kind.check(item)).collect()
        }
        one => Ok(vec![text(one, kind)?]),
    }
}

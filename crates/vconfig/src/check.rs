//! Checks a layer against the schema, and puts its keys and values in their one spelling.

use ralph_model::Table;
use serde_json::Value;

use crate::error::Fault;
use crate::key::Key;
use crate::schema::{Kind, ROOT};
use crate::text::{Text, quoted};

/// The clean form of `layer`, which stands at `key` in its source, or all of its mistakes.
pub(crate) fn layer(layer: &Table, key: &Key) -> Result<Table, Vec<Fault>> {
    let mut faults = Vec::new();
    let mut clean = table(layer, ROOT, key, &mut faults);
    if let Some(Value::Array(mut names)) = clean.remove("provider") {
        if names.len() > 1 {
            clean.insert("providers".into(), names.into());
        } else {
            clean.insert("provider".into(), names.pop().into());
        }
    }
    if clean.get("review_for").and_then(Value::as_array).is_some_and(Vec::is_empty) {
        let problem = "a review needs a question; for no review, set `review` to off";
        faults.push(Fault::new(&key.join("review_for"), problem));
    }
    if faults.is_empty() { Ok(clean) } else { Err(faults) }
}

fn table(written: &Table, kind: Kind, key: &Key, faults: &mut Vec<Fault>) -> Table {
    let mut clean = Table::new();
    for (name, value) in written {
        let key = key.join(name);
        let (name, kind) = match kind.child(name) {
            Ok(child) => child,
            Err(problem) => {
                faults.push(Fault::new(&key, problem));
                continue;
            }
        };
        let checked = match value {
            Value::Object(inner) if kind.is_table() => Ok(table(inner, kind, &key, faults).into()),
            _ => leaf(value, kind),
        };
        match checked {
            Ok(_) if clean.contains_key(&name) => {
                faults.push(Fault::new(&key, "is set twice, in two spellings; keep one"));
            }
            Ok(value) => drop(clean.insert(name, value)),
            Err(problem) => faults.push(Fault::new(&key, problem)),
        }
    }
    clean
}

/// The clean form of one value.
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
        Kind::Count(least, most) => match word.parse::<u64>() {
            Ok(count) if (least..=most).contains(&count) => Ok(count.into()),
            _ => Err(expected(&format!("a whole number from {least} to {most}"))),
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

/// The budget that lifts a weaker layer's.
pub(crate) const NO_BUDGET: &str = "none";

fn text(value: &Value, kind: Text) -> Result<String, String> {
    match value {
        Value::String(text) => kind.check(text),
        // What became of the digits of `1.10` cannot be told any more.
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

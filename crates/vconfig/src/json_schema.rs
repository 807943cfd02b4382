//! The keys and their kinds as a JSON Schema, for editors.

use serde_json::{Map, Value, json};

use crate::check::NO_BUDGET;
use crate::schema::{Kind, ROOT};
use crate::text::Text;

/// The schema of one layer, in the plain spelling of each key and value. Ralph reads others too.
pub fn json_schema() -> Value {
    of_kind(ROOT)
}

fn of_kind(kind: Kind) -> Value {
    match kind {
        Kind::Switch => json!({"type": "boolean"}),
        Kind::Count(min, max) => json!({"type": "integer", "minimum": min, "maximum": max}),
        Kind::Budget => {
            json!({"anyOf": [{"type": "number", "exclusiveMinimum": 0}, {"const": NO_BUDGET}]})
        }
        Kind::Price => json!({"type": "number", "minimum": 0}),
        Kind::Text(text) | Kind::Optional(text) => of_text(text),
        Kind::List(text) => {
            json!({"anyOf": [{"type": "array", "items": of_text(text)}, of_text(text)]})
        }
        Kind::Table(fields) => {
            let fields = fields.iter().map(|(key, kind)| ((*key).to_owned(), of_kind(*kind)));
            json!({"type": "object", "properties": Map::from_iter(fields), "additionalProperties": false})
        }
        Kind::Named(_, kind) => json!({"type": "object", "additionalProperties": of_kind(*kind)}),
    }
}

fn of_text(text: Text) -> Value {
    match text {
        Text::Choice(choices) => json!({"enum": choices()}),
        _ => json!({"type": "string"}),
    }
}

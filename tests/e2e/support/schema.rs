//! Holding a value against a schema in `docs/schemas`.
//!
//! A full validator would add thirty crates to every test build. This one knows the keywords that
//! those files use, and panics at any other, so that none is passed over.

use std::path::Path;

use serde_json::Value;

/// The schema `docs/schemas/NAME.json`.
pub fn schema(name: &str) -> Value {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../docs/schemas/{name}.json"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// Where `value` breaks the schema `name`.
pub fn schema_faults(name: &str, value: &Value) -> Vec<String> {
    let root = schema(name);
    faults(&root, &root, value, "")
}

#[track_caller]
pub fn assert_fits(name: &str, value: &Value) {
    assert_eq!(schema_faults(name, value), [""; 0], "against {name}.json: {value:#}");
}

fn faults(root: &Value, schema: &Value, value: &Value, at: &str) -> Vec<String> {
    let mut found = Vec::new();
    let fits = |schema: &&Value| faults(root, schema, value, at).is_empty();
    let fields = || value.as_object().into_iter().flatten();
    for (keyword, rule) in schema.as_object().unwrap() {
        let several = || rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
        let bound = |holds: fn(f64, f64) -> bool| {
            value.as_f64().is_none_or(|number| holds(number, rule.as_f64().unwrap()))
        };
        let mut within = |schema, value, key: &dyn std::fmt::Display| {
            found.extend(faults(root, schema, value, &format!("{at}/{key}")));
            true
        };
        let holds = match keyword.as_str() {
            "$schema" | "$defs" | "title" | "description" | "default" => true,
            "$ref" => within(root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value, &""),
            "type" => several().any(|name| has_type(value, name.as_str().unwrap())),
            "const" => value == rule,
            "enum" => several().any(|it| it == value),
            "anyOf" => several().any(|it| fits(&it)),
            "oneOf" => several().filter(fits).count() == 1,
            "minimum" => bound(|number, least| number >= least),
            "exclusiveMinimum" => bound(|number, least| number > least),
            "maximum" => bound(|number, most| number <= most),
            "format" if rule == "date-time" => {
                value.as_str().is_none_or(|text| text.parse::<jiff::Timestamp>().is_ok())
            }
            "required" => {
                !value.is_object()
                    || several().all(|key| value.get(key.as_str().unwrap()).is_some())
            }
            "items" => (value.as_array().into_iter().flatten().enumerate())
                .all(|(index, item)| within(rule, item, &index)),
            "properties" => {
                fields().all(|(key, it)| rule.get(key).is_none_or(|own| within(own, it, key)))
            }
            "additionalProperties" => fields()
                .filter(|(key, _)| schema["properties"].get(key).is_none())
                .all(|(key, it)| rule.as_bool().unwrap_or_else(|| within(rule, it, key))),
            other => panic!("teach {} the keyword `{other}`", file!()),
        };
        if !holds {
            found.push(format!("{}: {keyword}", at.replace("//", "/")));
        }
    }
    found
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

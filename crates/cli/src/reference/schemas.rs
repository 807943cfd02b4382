//! The JSON Schemas in `docs/schemas`.

use ralph_model::{Event, Settings, WorkReport};
use ralph_observe::{Overview, Snapshot};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::reports;
use crate::doctor::Diagnosis;

/// Each schema, by the name of its file.
pub fn all() -> Vec<(&'static str, Value)> {
    let all = [
        ("status", printed::<Snapshot>()),
        ("status-all", printed::<Overview>()),
        ("event", printed::<Event>()),
        ("issues", printed::<ralph_model::IssueList>()),
        ("doctor", printed::<Diagnosis>()),
        ("settings", settings()),
        ("report-work", read::<WorkReport>()),
        ("report-test", read::<reports::Test>()),
        ("report-review", read::<reports::Review>()),
        ("report-round-build", read::<reports::BuildRound>()),
        ("report-round-design", read::<reports::DesignRound>()),
        ("report-audit-build", read::<reports::BuildAudit>()),
        ("report-audit-design", read::<reports::DesignAudit>()),
        ("report-draft", read::<reports::Draft>()),
    ];
    let finish = |(name, mut schema): (&'static str, Value)| {
        schema["title"] = format!("radioactive-ralph {name}").into();
        reword(&mut schema);
        // So that moving a field does not change the file.
        schema.sort_all_objects();
        (name, schema)
    };
    all.map(finish).into()
}

fn printed<T: JsonSchema>() -> Value {
    of::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn read<T: JsonSchema>() -> Value {
    of::<T>(SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true))
}

fn of<T: JsonSchema>(settings: SchemaSettings) -> Value {
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Takes the types from vconfig's schema, and the descriptions from [`Settings`].
fn settings() -> Value {
    let (mut layer, typed) = (ralph_vconfig::json_schema(), read::<Settings>());
    describe(&mut layer, &typed, &json!(Settings::default()));
    layer["description"] = "Settings, for the user or for one project.".into();

    let mut file = layer.clone();
    for (key, schema) in file["properties"].as_object_mut().unwrap() {
        *schema = json!({"$ref": format!("#/$defs/Layer/properties/{key}")});
    }
    file["properties"]["projects"] = json!({
        "description": "Settings for single projects, by id or path. Only a user's file may have it.",
        "type": "object",
        "additionalProperties": {"$ref": "#/$defs/Layer"},
    });
    file["description"] = "A settings file.".into();
    file["$schema"] = typed["$schema"].clone();
    file["$defs"] = json!({"Layer": layer});
    file
}

fn describe(schema: &mut Value, typed: &Value, default: &Value) {
    if let Some(each) = schema.get_mut("additionalProperties").filter(|it| it.is_object()) {
        describe(each, &typed["additionalProperties"], &Value::Null);
    }
    for (key, field) in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
    {
        let (typed, default) = (&typed["properties"][key], &default[key]);
        assert!(typed["description"].is_string(), "the setting `{key}` has no documented field");
        field["description"] = typed["description"].clone();
        if !default.is_null() && !default.is_object() {
            field["default"] = default.clone();
        }
        describe(field, typed, default);
    }
}

/// Removes Rust syntax from the descriptions, and Rust's number formats.
fn reword(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(reword),
        Value::Object(keywords) => {
            if let Some(Value::String(text)) = keywords.get_mut("description") {
                *text = text.replace("`None`", "`null`").replace("[`", "`").replace("`]", "`");
                *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            }
            if keywords.get("format").and_then(Value::as_str).is_some_and(|it| it != "date-time") {
                keywords.remove("format");
            }
            keywords.values_mut().for_each(reword);
        }
        _ => {}
    }
}

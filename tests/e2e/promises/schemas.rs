//! The schemas in `docs/schemas` fit what the program really prints, reads and asks for.

use super::scene::{self, parse};
use crate::support::{Value, World, assert_fits, json, schema, schema_faults};

#[test]
fn real_outputs_and_reports_fit_their_schemas() {
    let world = World::new();
    let printed = scene::play(&world);
    let value = |name| parse(name, &printed[name].stdout);
    for name in ["status.json", "plan-ls.json", "plan-show.json", "run.json"] {
        assert_fits("status", &value(name));
    }
    let events = value("events.jsonl");
    events.as_array().unwrap().iter().for_each(|event| assert_fits("event", event));

    let broken = |name, mut value: Value, at, wrong: Value| {
        *value.pointer_mut(at).unwrap() = wrong;
        schema_faults(name, &value).len()
    };
    assert_eq!(broken("status", value("run.json"), "/plans/0/tasks/0/state", json!("asleep")), 1);
    assert_eq!(broken("status", value("run.json"), "/plans/0/tasks/0", json!({})), 1);
    assert_eq!(broken("event", events[0].clone(), "/time", json!("noon")), 1);

    let said = |name: &str| parse(name, &world.read(world.scratch().join("said").join(name)));
    // A published schema has the fields of the one that the engine hands to an agent.
    let is_as_handed = |turn: &str, name: &str| {
        assert_fits(name, &said(turn));
        assert_eq!(fields(&schema(name)), fields(&said(&format!("{turn}.schema"))), "{name}");
    };
    assert_fits("report-work", &said("work"));
    assert_fits("report-round-build", &said("round"));
    is_as_handed("review", "report-review");
    is_as_handed("audit", "report-audit-build");
    world.ralph("loop --goal 'Design it' --kind design --rounds 1 --provider sh").success();
    is_as_handed("audit", "report-audit-design");
    world.ralph("plan new Greet --provider sh").success();
    is_as_handed("draft", "report-draft");
}

/// The names and types in a schema, and nothing else of it.
fn fields(schema: &Value) -> Value {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let properties: Value = properties.map(|(name, it)| (name, fields(it))).collect();
    json!([schema["type"], properties, schema.get("items").map(fields)])
}

#[test]
fn the_settings_schema_and_the_program_accept_the_same() {
    let world = World::new();
    let agrees = |key: &str, value: Value, is_valid: bool| {
        let nested = key.rsplit('.').fold(value.clone(), |inner, name| json!({name: inner}));
        assert_eq!(schema_faults("settings", &nested).is_empty(), is_valid, "{key} = {value}");
        world.write("c.toml", format!("{key} = {value}"));
        world.ralph("config show -C c.toml").code(if is_valid { 0 } else { 2 });
    };
    agrees("checks", json!(["make"]), true);
    agrees("checks", json!("make"), true);
    agrees("budget_usd", json!("none"), true);
    agrees("bindings.mine.env.KEY", json!("x"), true);
    agrees("projects.shop.workspace.mode", json!("in-place"), true);
    agrees("projects.shop.workspace.mode", json!("outside"), false);
    agrees("budget_usd", json!(0), false);
    agrees("max_parallel", json!(1025), false);
    agrees("max_paralel", json!(2), false);
    agrees("bindings.mine.type", json!("gemini"), false);
}

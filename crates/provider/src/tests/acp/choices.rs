//! The model, the effort and the mode are chosen in whichever way the agent offers.

use ralph_model::Category::{Auth, SetupFailed};
use serde_json::{Value, json};

use super::super::bound;
use super::captures::capture;
use super::{TestDecoder, start, start_as};

fn option(id: &str, category: &str, values: &[&str]) -> Value {
    let value = |it: &&str| json!({ "value": it, "name": format!("The {it}") });
    json!({
        "id": id, "name": id, "category": category, "type": "select", "currentValue": values[0],
        "options": [{ "group": "g", "name": "G", "options": values.iter().map(value).collect::<Vec<_>>() }],
    })
}

fn models() -> Value {
    json!({ "configOptions": [option("llm", "model", &["small", "large"])] })
}

fn wanting(model: Option<&'static str>, effort: Option<&'static str>) -> TestDecoder {
    start(|it| (it.model, it.effort) = (model, effort))
}

fn asks(run: &TestDecoder) -> (String, Value) {
    let mut message = run.last_sent();
    (message["method"].as_str().unwrap().to_owned(), message["params"].take())
}

#[test]
fn the_effort_is_chosen_from_what_the_chosen_model_offers() {
    let chosen = |id, value| {
        let params = json!({ "sessionId": "s", "configId": id, "value": value });
        ("session/set_config_option".to_owned(), params)
    };
    let run = wanting(Some("the LARGE"), Some("high")).open(models());
    assert_eq!(asks(&run), chosen("llm", "large"));
    let efforts = option("depth", "thought_level", &["low", "high"]);
    let run = run.reply("result", json!({ "configOptions": [efforts] }));
    assert_eq!(asks(&run), chosen("depth", "high"));
    let run = run.reply("result", json!({ "configOptions": [] }));
    assert_eq!(asks(&run).0, "session/prompt");
    assert_eq!(run.exit().remarks(), [""; 0]);
    assert_eq!(asks(&wanting(Some("small"), None).open(models())).0, "session/prompt");
}

#[test]
fn gemini_has_a_method_of_its_own() {
    let opening: String = capture("gemini-tools").split_inclusive('\n').take(2).collect();
    let (method, params) = asks(&wanting(Some("unlisted"), None).stdout(opening));
    assert_eq!((method.as_str(), &params["modelId"]), ("session/set_model", &json!("unlisted")));
}

#[test]
fn what_cannot_be_chosen_is_said() {
    let run = wanting(Some("large"), Some("high")).open(json!({}));
    assert_eq!(asks(&run).0, "session/prompt");
    let decoded = run.exit();
    let [model, effort] = decoded.remarks()[..] else { panic!("{:?}", decoded.events) };
    assert!(model.contains("no choice of model, so `large`") && model.contains("`{model}`"));
    assert!(effort.contains("no choice of effort, so `high`"));

    let efforts = json!({ "configOptions": [option("e", "thought_level", &["low", "high"])] });
    let decoded = wanting(None, Some("max")).open(efforts).exit();
    assert_eq!(
        decoded.remarks(),
        ["it has no effort `max`, so it uses its own; it offers low, high"]
    );
}

#[test]
fn what_its_arguments_pass_on_is_not_chosen_again() {
    let provider = bound(json!({ "type": "acp", "args": ["--model={model}"] }));
    let run = start_as(&provider, |it| it.model = Some("large")).open(models());
    assert_eq!(asks(&run).0, "session/prompt");
    assert_eq!(run.exit().remarks(), [""; 0]);
}

#[test]
fn a_refused_model_is_not_replaced_by_another() {
    let refuse = |error| wanting(Some("huge"), None).open(models()).reply("error", error);
    let run = refuse(json!({ "code": -32602, "message": "Unknown model" }));
    assert_eq!(asks(&run).0, "session/set_config_option");
    let decoded = run.exit();
    assert_eq!(decoded.category(), Some(SetupFailed));
    assert!(decoded.message().ends_with("set `model` to one that it offers: small, large"));
    assert_eq!(refuse(json!({ "code": -32000, "message": "No" })).exit().category(), Some(Auth));
}

#[test]
fn the_mode_that_asks_is_chosen_for_a_reader_and_in_place_of_a_classifier() {
    let method = |read_only, current: &str| {
        let modes = [current, "default"].map(|id| json!({ "id": id, "name": id }));
        let modes = json!({ "modes": { "currentModeId": current, "availableModes": modes } });
        asks(&start(|it| it.read_only = read_only).open(modes))
    };
    let asking = ("session/set_mode".to_owned(), json!({ "sessionId": "s", "modeId": "default" }));
    assert_eq!(method(true, "yolo"), asking);
    assert_eq!(method(false, "auto"), asking);
    assert_eq!(method(false, "yolo").0, "session/prompt");
}

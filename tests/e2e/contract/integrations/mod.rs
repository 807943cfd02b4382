//! The `ralph` tool of `integrations/`, in the real pi and the real DSH.

mod dsh;
mod pi;
mod web;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::wire::Reply;
use crate::support::{BINARY, Value, World, json};

/// A shell would run a part of it, and a careless command line would take it for a flag.
const GOAL: &str = "--help me count to \"two\"; $(touch spoiled)\nOne file a round.";
const RECORD: &str = "docs/ralph/count";
const EVIDENCE: &str = "I counted the files.";

/// Copies the integration for `host` out of this checkout, as it must work alone, and puts the
/// executable on `PATH`.
fn unpack(world: &World, host: &str) -> String {
    symlink(BINARY, world.bin().join("radioactive_ralph")).unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../integrations").join(host);
    let copy = world.root().join("integration");
    for file in fs::read_dir(source).unwrap().map(Result::unwrap) {
        world.write(copy.join(file.file_name()), fs::read(file.path()).unwrap());
    }
    copy.to_str().unwrap().to_owned()
}

/// The model's call for the loop `count`, with `more` arguments.
fn call(mut more: Value) -> Reply {
    (more["goal"], more["name"]) = (GOAL.into(), "count".into());
    Reply::Call("ralph", more)
}

fn satisfied() -> Value {
    json!({ "satisfied": true, "evidence": EVIDENCE, "gaps": [] })
}

/// Binds the shell agent `counter`. Each round writes `round-N`, and then runs `then`.
fn counter(world: &World, then: &str) {
    let script = format!(
        r#"if [ "$RALPH_TURN" = audit ]; then report '{}'; exit; fi
        touch "round-$RALPH_ROUND"
        {then}
        report '{{"action": "Count", "done": false}}'"#,
        satisfied()
    );
    world.named_agent("counter", &script);
}

/// The `ralph` tool, if `request` offers it.
fn offered(request: &str) -> Option<Value> {
    let request: Value = serde_json::from_str(request).unwrap();
    let tools = request["tools"].as_array().expect("some tools");
    tools.iter().find(|tool| tool["name"] == "ralph").cloned()
}

/// Asserts that `request` offers our tool, and gives what it says of `rounds`.
#[track_caller]
fn assert_ours(request: &str) -> String {
    let tool = offered(request).expect("a tool named ralph");
    let arguments = tool["input_schema"]["properties"].as_object().unwrap();
    let mut names: Vec<_> = arguments.keys().collect();
    names.sort();
    assert_eq!(names, ["constraints", "goal", "kind", "name", "paths", "project", "rounds"]);
    assert!(request.contains("only when the user asks for a Ralph loop"));
    arguments["rounds"]["description"].to_string()
}

/// The text of each tool's result in `request`.
fn answers(request: &str) -> Vec<String> {
    let request: Value = serde_json::from_str(request).unwrap();
    let blocks = |message: &Value| message["content"].as_array().cloned().unwrap_or_default();
    let blocks = request["messages"].as_array().unwrap().iter().flat_map(blocks);
    let results = blocks.filter(|block| block["type"] == "tool_result");
    results.map(|block| block["content"].as_str().expect("text").to_owned()).collect()
}

/// Asserts that the user's branch has just `rounds` rounds, and gives the record's state.
#[track_caller]
fn assert_delivered(world: &World, rounds: u32) -> Value {
    let files: Vec<_> = (1..=rounds).map(|round| format!("round-{round}")).collect();
    assert_eq!(world.git("ls-files round-* spoiled"), files.join("\n"));
    assert_eq!(world.git("status --porcelain"), "");
    let state: Value = serde_json::from_str(&world.read(format!("{RECORD}/STATE.json"))).unwrap();
    assert_eq!((&state["goal"], &state["rounds"]), (&json!(GOAL), &json!(rounds)));
    state
}

/// Asserts that the model has been told of a satisfied audit after two rounds.
#[track_caller]
fn assert_told_the_audit(request: &str) {
    let answer = answers(request).pop().expect("an answer");
    for part in ["The audit is satisfied.", "Completed rounds: 2", RECORD, EVIDENCE] {
        assert!(answer.contains(part), "{part:?} is not in {answer:?}");
    }
}

/// Asserts that a loop which was cancelled in its second round has paused, and kept the first.
#[track_caller]
fn assert_cancelled(world: &World) {
    assert_delivered(world, 1);
    assert_eq!(world.plan_status()["state"], "paused");
}

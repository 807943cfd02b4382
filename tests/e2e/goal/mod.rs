//! The goal loop: rounds, their record, the audit, and going on after any interruption.

mod audit;
mod build;
mod by_hand;
mod calling;
mod design;
mod record;
mod resuming;
mod stopping;

use crate::support::{Output, Value, World};

/// The call that most tests make, and where it keeps its record.
const LOOP: &str = "loop --goal 'Make things'";
const RECORD: &str = "docs/ralph/make-things";

/// A round that makes a file of its own, and reports that.
const MAKE: &str = r#"touch "f$RALPH_ROUND"; report "{\"action\": \"Make f$RALPH_ROUND\"}""#;
/// The same, with the claim that the goal is met.
const FINISH: &str = r#"touch "f$RALPH_ROUND"; report '{"action": "Finish", "done": true}'"#;
const AGREE: &str = r#"report '{"satisfied": true, "evidence": "I ran it"}'"#;
const DISSENT: &str = r#"report '{"satisfied": false, "gaps": ["The lid is missing"]}'"#;

/// An agent that runs one script for a round and another for an audit.
fn script(round: &str, audit: &str) -> String {
    format!("if [ $RALPH_TURN = audit ]; then\n{audit}\nelse\n{round}\nfi")
}

fn world_with(round: &str, audit: &str) -> World {
    let world = World::new();
    world.agent(&script(round, audit));
    world
}

/// [`LOOP`] with more `flags`, to its end.
#[track_caller]
fn call(world: &World, flags: &str) -> Output {
    world.ralph(&format!("{LOOP} {flags}"))
}

/// The text of a file of the record.
#[track_caller]
fn text(world: &World, name: &str) -> String {
    world.read(format!("{RECORD}/{name}"))
}

#[track_caller]
fn recorded(world: &World, name: &str) -> Value {
    serde_json::from_str(&text(world, name)).unwrap()
}

#[track_caller]
fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// One field of each line of a file of JSON lines in the record.
#[track_caller]
fn column(world: &World, name: &str, field: &str) -> Vec<Value> {
    json_lines(&text(world, name)).iter().map(|line| line[field].clone()).collect()
}

/// The last line of `loop --json`.
#[track_caller]
fn result(output: &Output) -> Value {
    let last = json_lines(&output.stdout).pop().unwrap();
    assert_eq!(last["kind"], "loop.result");
    last
}

/// The task of each turn that has begun: `r001 r002 audit-r002`.
fn course(world: &World) -> String {
    world.turns().into_iter().map(|turn| turn.task).collect::<Vec<_>>().join(" ")
}

/// The prompt of the first turn of `task`.
#[track_caller]
fn prompt(world: &World, task: &str) -> String {
    world.turns().into_iter().find(|turn| turn.task == task).unwrap().prompt
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

//! `protect` and `review`, tightened by a second `run` while a task is being checked.

use crate::reviews::{PASS, court};
use crate::support::{Output, Value, World};

/// Runs a task whose first attempt edits the README, and sets `key` during that attempt's check.
fn tighten(flags: &str, key: &str, value: impl Into<Value>) -> (World, Output) {
    let world = court("touch a; [ $RALPH_ATTEMPT != 1 ] || echo lax >README.md", PASS);
    world.plan("- A `id: a` `accept: test -f a && signal checking && await go`");
    let run = world.spawn(&format!("run plan.md {flags}"));
    world.await_signal("checking").set(key, value);
    world.ralph(&format!("run plan.md --background {flags}")).success();
    world.signal("go");
    (world, run.finish())
}

#[track_caller]
fn assert_reviewed(flags: &str) {
    let (world, run) = tighten(flags, "review", "all");
    run.success();
    let kinds: Vec<_> = world.turns().into_iter().map(|turn| turn.kind).collect();
    assert_eq!(kinds, ["work", "review"]);
    assert!(world.exists("a"));
}

#[test]
fn protect_reaches_the_task_on_a_branch() {
    let (world, run) = tighten("", "protect", ["README.md"]);
    run.success().says("tampered");
    assert_eq!(world.landed(), ["a"]);
    assert_eq!(world.read("README.md"), "# Sample\n");
}

#[test]
fn protect_reaches_the_task_in_place() {
    let (world, run) = tighten("--in-place", "protect", ["README.md"]);
    run.code(1).says("README.md");
    assert_eq!(world.task("a")["failure"]["category"], "tampered");
}

#[test]
fn review_reaches_the_task_on_a_branch() {
    assert_reviewed("");
}

#[test]
fn review_reaches_the_task_in_place() {
    assert_reviewed("--in-place");
}

//! What steers dispatch: `providers`, `binding`, `requires`, `differentFrom`, `outputs`, `priority`.

use super::{assert_paused, served_by, stream};
use crate::support::{Value, World, json};

const WORK: &str = "touch $RALPH_TASK_ID";

/// A task for each `ralph-task` block, and a pool of `one` and `two`.
fn world_with(blocks: &[Value]) -> World {
    let world = World::new();
    let task =
        |block: &Value| format!("- Make {}\n  ```ralph-task\n  {block}\n  ```\n", block["id"]);
    world.plan(&blocks.iter().map(task).collect::<String>());
    world.named_agent("one", WORK).named_agent("two", WORK).set("providers", ["one", "two"]);
    world
}

fn providers_of<const N: usize>(world: &World, tasks: [&str; N]) -> [Value; N] {
    tasks.map(|task| world.task(task)["provider"].clone())
}

#[test]
fn a_task_goes_to_the_first_provider_that_it_allows() {
    let world = world_with(&[
        json!({"id": "any"}),
        json!({"id": "listed", "providers": ["two", "one"]}),
        json!({"id": "bound", "binding": {"provider": "claude", "model": "large", "effort": "high"}}),
        json!({"id": "able", "providers": ["one", "claude"], "requires": ["native_fanout"]}),
    ]);
    stream::shipped(&world, "claude", &format!("{WORK}; result"));
    world.ralph("run plan.md").success();
    let providers = providers_of(&world, ["any", "listed", "bound", "able"]);
    assert_eq!(providers, ["one", "two", "claude", "claude"]);
    assert_eq!(world.notes("calls").concat().matches("--model large --effort high").count(), 1);
}

#[test]
fn rivals_never_share_a_provider_even_side_by_side() {
    for after in [json!([]), json!(["a"])] {
        let b = json!({"id": "b", "differentFrom": ["a"], "after": after});
        let world = world_with(&[json!({"id": "a"}), b]);
        world.ralph("run plan.md").success();
        let [a, b] = providers_of(&world, ["a", "b"]);
        assert_ne!(a, b);
    }
}

#[test]
fn a_task_leaves_to_its_rival_the_only_provider_that_can_take_that() {
    let b = json!({"id": "b", "differentFrom": ["a"], "after": ["a"], "providers": ["one"]});
    let world = world_with(&[json!({"id": "a"}), b]);
    world.ralph("run plan.md").success();
    assert_eq!(providers_of(&world, ["a", "b"]), ["two", "one"]);
}

#[test]
fn a_task_that_no_binding_can_ever_serve_is_refused_at_import() {
    let rival = json!({"id": "b", "providers": ["one"], "differentFrom": ["a"]});
    for (blocks, cause) in [
        (vec![json!({"id": "b", "providers": ["three"]})], "three"),
        (vec![json!({"id": "b", "requires": ["native_fanout"]})], "native_fanout"),
        (vec![json!({"id": "a", "providers": ["one"]}), rival], "differentFrom"),
    ] {
        let world = world_with(&blocks);
        world.ralph("run plan.md").code(2).says("the task b").says(cause);
        assert!(world.turns().is_empty());
    }
}

#[test]
fn a_task_that_no_live_provider_can_serve_pauses_the_plan_once_the_rest_is_done() {
    let world = world_with(&[json!({"id": "a", "providers": ["two"]}), json!({"id": "b"})]);
    stream::bind(&world, "two", "replay claude-auth; exit 1");
    world.set("max_parallel", 1).ralph("run plan.md").code(1).says("two cannot be used");
    assert_paused(&world, "auth");
    assert_eq!(world.states(), "a=ready b=done");
    assert_eq!(served_by(&world), ["two", "two", "one"]);
}

#[test]
fn lower_priority_goes_first_and_equals_in_file_order() {
    let world = world_with(&[
        json!({"id": "a", "priority": 5}),
        json!({"id": "b", "priority": 1}),
        json!({"id": "c", "priority": 5}),
        json!({"id": "d", "priority": 2}),
    ]);
    world.set("max_parallel", 1).ralph("run plan.md").success();
    assert_eq!(world.worked(), ["b", "d", "a", "c"]);
}

#[test]
fn tasks_that_share_an_output_never_run_together() {
    let outputs = json!([{"path": "list", "mode": "exclusive"}]);
    let world = world_with(&[
        json!({"id": "a", "outputs": outputs}),
        json!({"id": "b", "outputs": outputs}),
        json!({"id": "c"}),
    ]);
    world.named_agent(
        "one",
        "case $RALPH_TASK_ID in c) touch c ;; *) await go; echo $RALPH_TASK_ID >>list ;; esac",
    );
    let run = world.spawn("run plan.md");
    world.await_event("task.done c");
    assert_eq!(world.states(), "a=running b=ready c=done");
    world.signal("go");
    run.finish().success();
    assert_eq!(world.read("list"), "a\nb\n");
}

//! Staging plans, running several at once, and handing over from task to task.

use super::{WORK, world};
use crate::support::World;

#[test]
fn a_staged_plan_starts_nothing_until_it_is_activated() {
    let world = world("# Greeting\n\n- Greet `id: a`", WORK);
    world.ralph("plan import plan.md --staged").success().says("plan activate");
    world.ralph("service restart").success();
    world.ralph("plan ls").success().says("greeting").says("staged");
    assert!(world.turns().is_empty());
    assert_eq!(world.branches(), ["main"]);

    world.write("later", "").commit("Go on working");
    world.ralph("plan activate greeting").success();
    world.ralph("plan wait greeting").success();
    assert_eq!(world.landed(), ["a"]);
    assert!(world.exists("later"));
}

#[test]
fn import_alone_activates_and_returns() {
    let world = world("- Greet `id: a`", super::HELD);
    world.ralph("plan import plan.md").success();
    assert_eq!(world.plan_status()["state"], "active");
    world.signal("go").ralph("plan wait").success();
    assert_eq!(world.landed(), ["a"]);
}

#[test]
fn a_command_asks_which_plan_when_several_would_fit() {
    let world = World::new();
    world.agent(WORK).write("one.md", "- A `id: a`").write("two.md", "- B `id: b`");
    for file in ["one.md", "two.md"] {
        world.ralph(["plan", "import", file, "--staged"]).success();
    }
    world.ralph("plan activate").code(2).says("one").says("two");
    world.ralph("plan activate two.md").success();
    world.ralph("plan wait two").success();
    assert_eq!(world.worked(), ["b"]);
}

#[test]
fn plans_take_turns_at_the_slots() {
    let world = World::new();
    world.agent(super::HELD).set("max_parallel", 1);
    for plan in ["a", "b"] {
        let tasks: String = (1..=3).map(|it| format!("- Do {it} `id: {plan}{it}`\n")).collect();
        world.write(format!("{plan}.md"), tasks);
    }
    world.commit("Plan").ralph("plan import a.md").success();
    world.await_signal("a1").ralph("plan import b.md").success();
    world.await_event("task.ready b3");
    assert_eq!(world.worked(), ["a1"], "the plans share one slot");
    world.signal("go");
    for plan in ["a", "b"] {
        world.ralph(["plan", "wait", plan]).success();
    }
    let worked = world.worked();
    let place = |task| worked.iter().position(|it| it == task);
    assert!(place("b1") < place("a3") && place("a3") < place("b3"), "{worked:?}");
    assert_eq!(world.landed().len(), 6);
}

#[test]
fn a_handover_reaches_the_tasks_after_it_and_no_other() {
    let world = world(
        "
        - Schema `id: a`
        - Query `id: b` `after: a`
        - Page `id: c` `after: b`
        - Logo `id: d` [approval]",
        r#"touch "$RALPH_TASK_ID"; report "{\"handover\": \"word from $RALPH_TASK_ID\"}""#,
    );
    world.ralph("run plan.md --no-wait").code(1);
    world.ralph("approve d").success();
    world.ralph("plan wait").success();
    let heard =
        |task| ["a", "b"].map(|it| world.prompt(task, 1).contains(&format!("word from {it}")));
    assert_eq!(["b", "c", "d"].map(heard), [[true, false], [true, true], [false, false]]);
}

#[test]
fn a_handover_crosses_a_heading_and_a_restart() {
    let world = world(
        "## One\n- A `id: a`\n- B `id: b`\n\n## Two\n- C `id: c`\n- D `id: d`",
        r#"touch "$RALPH_TASK_ID"; report "{\"handover\": \"word from $RALPH_TASK_ID\"}""#,
    );
    world.ralph("run plan.md --limit 2").success();
    world.ralph("service stop").success();
    world.ralph("run plan.md").success();
    let prompt = world.prompt("d", 1);
    assert!(prompt.contains("word from a") && prompt.contains("word from b"), "{prompt}");
}

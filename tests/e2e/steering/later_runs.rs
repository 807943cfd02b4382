//! What a `retry` or a later run keeps of the runs before it.

use super::{WORK, world};

const PLAN: &str = "- A `id: a`\n- B `id: b`";

#[test]
fn skipping_the_retry_of_a_done_task_leaves_it_done() {
    let world = world("1. A `id: a`\n2. B `id: b` [approval]", WORK);
    world.ralph("run plan.md --no-wait").code(1);
    let first = world.task("a");
    world.agent("touch second; signal again; hang").ralph("retry a").success();
    world.await_signal("again").agent(WORK).ralph("skip a").success();
    world.ralph("approve b").success();
    world.ralph("plan wait").success();

    assert_eq!(world.states(), "a=done b=done");
    assert_eq!(world.landed(), ["a", "b"]);
    assert_eq!(world.task("a")["grade"], first["grade"]);
    assert_eq!(world.task("a")["commit"], world.git("rev-parse HEAD~"));
    assert!(!world.exists("second"));
}

#[test]
fn a_retry_after_only_runs_no_other_task() {
    let world = world(PLAN, "echo $RALPH_ATTEMPT >$RALPH_TASK_ID");
    world.ralph("run plan.md --only a").success();
    world.ralph("retry a").success();
    world.ralph("plan wait").success();
    assert_eq!(world.worked(), ["a", "a"]);
    assert_eq!(world.read("a"), "2\n");

    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "a", "b"]);
}

#[test]
fn the_plans_time_includes_its_earlier_runs() {
    let world = world(PLAN, WORK);
    world.ralph("run plan.md --only a").success();
    let first = world.plan_status();
    let time = |key: &str| first[key].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let millis = time("stopped").duration_since(time("started")).as_millis();

    world.kill_supervisor().ralph("run plan.md").success();
    assert_eq!(world.plan_status()["earlier_millis"], u64::try_from(millis).unwrap());
}

//! `plan pause`, `resume`, `abandon` and `rm`.

use super::{assert_delivered_once, assert_paused, outcomes, serial};
use crate::support::World;

/// A plan of `a`, `b` and `c`, in which `a` has landed and `b` is half done until `go`.
fn mid_plan() -> World {
    let world = World::new();
    world.plan(&format!("# Night\n{}", serial(&["a", "b", "c"]))).set("max_attempts", 1).agent(
        "
        if [ $RALPH_TASK_ID = b ] && [ ! -f half ]; then touch half; signal started; await go; fi
        touch $RALPH_TASK_ID
        ",
    );
    world.ralph("run plan.md --background").success();
    world.await_signal("started");
    world
}

#[test]
fn a_pause_keeps_the_files_and_a_resume_goes_on_from_them() {
    let world = mid_plan();
    for _ in 0..2 {
        world.ralph("plan pause").success().says("paused");
    }
    assert_paused(&world, "user");
    assert_eq!(world.states(), "a=done b=ready c=pending");
    world.ralph("plan wait").code(1).says("paused");
    world.ralph("diff b").success().says("half");

    world.ralph("plan resume night").success();
    world.ralph("plan wait").success();
    assert_eq!(outcomes(&world, "b"), ["-"]);
    assert!(world.plan_status()["reason"].is_null());
    assert_delivered_once(&world, &["a", "b", "c"]);
}

#[test]
fn a_drain_lets_the_turn_finish_and_land() {
    let world = mid_plan();
    world.ralph("plan pause --drain").success();
    assert_eq!(world.states(), "a=done b=running c=pending");
    world.signal("go").ralph("plan wait").code(1);
    assert_paused(&world, "user");
    assert_eq!(world.states(), "a=done b=done c=ready");
    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b", "c"]);
}

#[test]
fn an_abandoned_plan_delivers_nothing_and_keeps_what_landed() {
    let world = mid_plan();
    world.ralph("plan abandon").success().says("ralph/night");
    assert_eq!(world.plan_status()["state"], "abandoned");
    assert!(world.landed().is_empty());
    assert_eq!(world.trailers("ralph/night", "Ralph-Task"), ["a"]);
    assert_eq!(crate::workspaces::worktrees(&world), 0);
    world.ralph("plan wait night").code(1).says("abandoned");
    world.ralph("plan ls").success().never_says("abandoned");
    world.ralph("plan ls --all").success().says("abandoned");

    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b", "b", "c"]);
}

#[test]
fn rm_forgets_a_plan_that_is_not_active_but_for_its_branch() {
    let world = mid_plan();
    world.ralph("plan rm night").code(2).says("plan abandon night");
    world.ralph("plan pause").success();
    assert_ne!(world.git("for-each-ref refs/ralph"), "");
    world.kill_supervisor().ralph("plan rm night").success().says("ralph/night");

    assert_eq!(world.status()["plans"].as_array().unwrap().len(), 0);
    assert_eq!(world.git("for-each-ref refs/ralph"), "");
    assert_eq!(crate::workspaces::worktrees(&world), 0);
    assert_eq!(world.sh(r#"find "$RALPH_STATE_DIR/logs" -type f"#), "");
    assert_eq!(world.trailers("ralph/night", "Ralph-Task"), ["a"]);
    world.ralph("plan rm night").code(2).says("no plan");

    let kept = world.git("rev-parse ralph/night");
    world.signal("go").ralph("run plan.md").success();
    assert_ne!(world.git(["for-each-ref", "--contains", &kept]), "", "what had landed is lost");
}

#[test]
fn with_two_plans_one_must_be_named_and_the_other_goes_on() {
    let world = mid_plan();
    world.write("other.md", "# Other\n- Wait `id: wait` `run: signal other; hang`\n");
    world.ralph("run other.md --background").success();
    world.await_signal("other").ralph("plan abandon").code(2).says("night").says("other");
    world.ralph("plan abandon other.md").success();
    world.ralph("plan rm other").success();
    world.signal("go").ralph("plan wait").success();
    assert_eq!(world.worked(), ["a", "b", "c"]);
}

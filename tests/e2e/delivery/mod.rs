//! Getting landed work to the user, around whatever the user has done meanwhile.

mod by_hand;
mod modes;
mod moved;
mod pauses;
mod uncommitted;

use crate::support::{Running, World};

/// The plan `work`: `a` and then `b` each make the file of their name, and `a` edits the README.
fn planned() -> World {
    let world = World::new();
    world.plan(
        "
        # Work
        1. Make a `id: a` `accept: test -f a`
        2. Make b `id: b` `accept: test -f b`
        ",
    );
    world.set("max_attempts", 1).agent(WORKER);
    world
}

/// It fails at `b` while `$SCRATCH/stuck` exists, and waits there while `$SCRATCH/held` does.
const WORKER: &str = r#"
    case $RALPH_TASK_ID in
    a) echo a >a; echo '# Theirs' >README.md ;;
    b) [ ! -e "$SCRATCH/held" ] || { signal waiting; await go; }
       if [ -e "$SCRATCH/stuck" ]; then echo "attempt $RALPH_ATTEMPT" >draft; else echo b >b; fi ;;
    *) . "$SCRATCH/repair" ;;
    esac
"#;

/// Starts the plan, and returns once `a` has landed and `b` waits for the signal `go`.
fn hold(world: &World) -> Running {
    let run = world.write(world.scratch().join("held"), "").spawn("run plan.md");
    world.await_signal("waiting");
    run
}

/// The plan after a run in which `a` landed and `b` failed. The next attempt at `b` would pass.
fn half_done() -> World {
    let world = planned();
    world.write(world.scratch().join("stuck"), "").ralph("run plan.md").code(1);
    world.sh(r#"rm "$SCRATCH/stuck""#);
    assert_eq!(world.states(), "a=done b=failed");
    world
}

/// The subjects of the commits that `revision` has after the plan's own, oldest first.
fn history(world: &World, revision: &str) -> String {
    let log = world.git(["log", "--reverse", "--format=%s", revision, "--"]);
    log.lines().skip(2).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn assert_paused_for_delivery(world: &World) {
    let plan = world.plan_status();
    assert_eq!([&plan["state"], &plan["reason"]], ["paused", "delivery"]);
}

//! Whatever a turn started ends with it.
#![cfg(target_os = "linux")]

use super::{GREET, outcomes, parallel};
use crate::support::{Running, Signal, World, eventually};

/// Starts four processes that try to outlive their turn, and notes each in `$SCRATCH/$1`.
const LITTER: &str = r#"
    stay='trap "" HUP INT TERM; echo $$ >>"$0"; exec sleep 3600'
    pids=$SCRATCH/$1; : >"$pids"
    sh -c "$stay" "$pids" &
    setsid sh -c "$stay" "$pids" &
    (nohup sh -c "$stay" "$pids" >/dev/null 2>&1 &)
    (setsid env -i PATH="$PATH" sh -c "$stay" "$pids" </dev/null >/dev/null 2>&1 &)
    until [ "$(wc -l <"$pids")" = 4 ]; do sleep 0.02; done
    signal "$1"
"#;

fn world_with_background_processes() -> World {
    let world = World::new();
    world.program("litter", LITTER);
    world
}

/// How many of the processes of `litter NAME` are alive. The world cannot see one whose variables
/// were cleared, once it is an orphan.
fn alive(world: &World, name: &str) -> usize {
    let pids = world.notes(name);
    assert_eq!(pids.len(), 4);
    let runs = |pid: &&String| {
        let command = std::fs::read_to_string(format!("/proc/{pid}/cmdline"));
        command.is_ok_and(|command| command.contains("3600"))
    };
    pids.iter().filter(runs).count()
}

/// A world whose one turn has littered, and hangs.
fn mid_turn() -> (World, Running) {
    let world = world_with_background_processes();
    world.plan(GREET).agent("trap '' HUP INT TERM; litter turn; hang");
    let mut run = world.spawn("run plan.md");
    run.await_text("greet");
    assert_eq!(alive(world.await_signal("turn"), "turn"), 4);
    (world, run)
}

#[test]
fn nothing_outlives_a_turn_a_check_or_a_set_up() {
    let world = world_with_background_processes();
    world.plan(GREET).agent("litter turn; touch hello");
    world.set("checks", ["litter check"]).set("workspace.setup", "litter setup");
    world.ralph("run plan.md").success();
    assert_eq!(["turn", "check", "setup"].map(|name| alive(&world, name)), [0; 3]);
}

#[test]
fn nothing_outlives_ctrl_c() {
    let (world, run) = mid_turn();
    run.signal(Signal::INT);
    run.finish().code(130);
    assert_eq!(alive(&world, "turn"), 0);
}

#[test]
fn nothing_outlives_a_pause_an_abandon_or_a_stop() {
    for command in ["plan pause", "plan abandon", "service stop"] {
        let (world, run) = mid_turn();
        world.ralph(command).success();
        assert_eq!(alive(&world, "turn"), 0, "{command}");
        run.finish().code(1);
    }
}

#[test]
fn nothing_outlives_a_crash() {
    let (world, run) = mid_turn();
    drop(run);
    world.kill_supervisor();
    eventually("their end", || alive(&world, "turn") == 0);
    world.await_no_leftovers();
}

#[test]
fn killing_a_task_touches_no_other_workers_processes() {
    let world = world_with_background_processes();
    world.plan(&parallel(&["a", "b"])).agent("litter $RALPH_TASK_ID; await go; touch b");
    let run = world.spawn("run plan.md");
    world.await_signal("a").await_signal("b").ralph("kill a").success();
    assert_eq!([alive(&world, "a"), alive(&world, "b")], [0, 4]);
    world.signal("go");
    run.finish().code(1);
    assert_eq!(world.states(), "a=failed b=done");
    assert_eq!(outcomes(&world, "a"), ["killed"]);
}

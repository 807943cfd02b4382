//! The user's last word: rejections, sign-offs and answers.

mod by_hand;
mod history;
mod questions;
mod reject;
mod signoff;
mod standing;

use crate::support::World;

/// A task that is proven by the file of its name.
fn step(bullet: &str, id: &str) -> String {
    format!("{bullet} Make {id} `id: {id}` `accept: test -f {id}`\n")
}

/// Boxes, each of which depends on the one before, and gets a done mark.
fn boxes(ids: &[&str]) -> String {
    ids.iter().map(|id| step("- [ ]", id)).collect()
}

/// Steps, each of which depends on the one before.
fn chain(ids: &[&str]) -> String {
    ids.iter().map(|id| step("1.", id)).collect()
}

/// It makes the file of its task's name, after whatever `$SCRATCH/TASK` says to do.
const MAKER: &str = r#"
    [ ! -e "$SCRATCH/$RALPH_TASK_ID" ] || . "$SCRATCH/$RALPH_TASK_ID"
    echo "$RALPH_TASK_ID" >"$RALPH_TASK_ID"
"#;

fn planned(plan: &str) -> World {
    let world = World::new();
    world.plan(plan).set("max_parallel", 1).agent(MAKER);
    world
}

/// Has the agent of `task` run `script` first.
fn script(world: &World, task: &str, script: &str) {
    world.write(world.scratch().join(task), script);
}

/// The files of `revision`, less the two that every world has.
fn files(world: &World, revision: &str) -> String {
    let all = world.git(["ls-tree", "--name-only", revision]);
    let own = all.lines().filter(|file| !["README.md", "plan.md"].contains(file));
    own.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_paused(world: &World, reason: &str, why: &str) {
    let plan = world.plan_status();
    assert_eq!([&plan["state"], &plan["reason"]], ["paused", reason], "{plan:#}");
    assert!(plan["message"].as_str().unwrap().contains(why), "{plan:#}");
}

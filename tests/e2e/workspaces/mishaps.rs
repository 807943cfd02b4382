//! States of git and of the disk that must lose no turn's work, and wedge no plan.

use std::path::PathBuf;

use super::{making, tracked};
use crate::support::World;

fn set_aside(world: &World) -> Vec<PathBuf> {
    let found = world.state().path().join("aside").read_dir().into_iter().flatten();
    found.map(|entry| entry.unwrap().path().join("tree")).collect()
}

/// Removes the loose object that `revision` names, as a `git gc --prune=now` at a bad moment does.
fn prune(world: &World, revision: &str) {
    let id = world.git(["rev-parse", revision]);
    std::fs::remove_file(world.path(format!(".git/objects/{}/{}", &id[..2], &id[2..]))).unwrap();
}

#[test]
fn a_file_that_git_refuses_costs_no_other_and_is_kept_too() {
    let world = making("a", "[ $RALPH_ATTEMPT = 2 ] || { echo hour >work; echo hi >build.ps1; }");
    world.write(".gitattributes", "*.ps1 text working-tree-encoding=UTF-16\n").commit("Encode");
    world.set("max_attempts", 2).ralph("run plan.md").success().says("git refuses build.ps1");
    assert_eq!(world.read("work"), "hour\n");
    assert!(world.prompt("a", 2).contains("git refuses build.ps1"));
    assert_eq!(
        world.sh("git show $(git for-each-ref --format='%(refname)' | grep refused):build.ps1"),
        "hi"
    );
}

#[test]
fn whatever_else_stops_a_snapshot_the_files_are_kept_until_plan_rm() {
    let world = making("a", "echo hour >work");
    // No ref can be made beneath this one.
    world.git("update-ref refs/ralph HEAD");
    world.ralph("run plan.md").code(1).says("'refs/ralph' exists").says("kept in");
    let [kept] = &set_aside(&world)[..] else { panic!("{:?}", set_aside(&world)) };
    assert_eq!(world.read(kept.join("work")), "hour\n");
    world.ralph("doctor").says("1 workspace set aside");

    world.ralph("plan rm plan").success();
    assert!(set_aside(&world).is_empty());
}

#[test]
fn a_turn_that_was_never_saved_is_not_reset_by_a_fresh_start() {
    let world = making("a", "echo hour >work; signal worked; hang");
    world.ralph("run plan.md --background").success();
    world.await_signal("worked").kill_supervisor();
    // The next supervisor knows nothing of the turn.
    world.sh("cd $RALPH_STATE_DIR; id=$(ls work); rm ralph.db*; echo $id >$SCRATCH/old");
    world.ralph("--init").success();
    let id = world.status()["project"]["id"].as_str().unwrap().to_owned();
    world.sh(&format!("cd $RALPH_STATE_DIR/work; mv $(cat $SCRATCH/old) {id}"));

    world.agent("touch a").ralph("run plan.md").success().says("was never saved");
    assert_eq!(world.read(set_aside(&world)[0].join("work")), "hour\n");
    assert!(!world.exists("work"));
}

#[test]
fn landed_work_that_lost_an_object_is_done_again() {
    let world = making(
        "a b c",
        "echo $RALPH_TASK_ID$$ >$RALPH_TASK_ID.out; [ $RALPH_TASK_ID != c ] || { signal c; await go; }",
    );
    let run = world.spawn("run plan.md");
    world.await_signal("c");
    prune(&world, "ralph/plan:b.out");
    world.signal("go");
    run.finish().success().says("the commit of b");
    assert_eq!(world.landed(), ["a", "b", "c"]);
    assert_eq!(world.worked().iter().filter(|id| *id == "a").count(), 1);
    world.sh("git gc -q --prune=now; git fsck --no-dangling");
}

#[test]
fn saved_work_that_lost_an_object_is_done_again_at_no_cost_of_an_attempt() {
    let world = making("a", "echo $$ >draft");
    world.ralph("run plan.md --check lint").code(1);
    prune(&world, &format!("{}:draft", world.git("for-each-ref --format=%(refname) refs/ralph")));
    world.ralph("run plan.md --set checks=true").success().says("lost the saved work of a");
    assert_eq!(world.task("a")["attempts"], 1);
    world.sh("git gc -q --prune=now; git fsck --no-dangling");
}

#[test]
fn losing_the_state_directory_costs_no_landed_work() {
    let world = making("a b", "[ $RALPH_TASK_ID = a ]");
    world.ralph("run plan.md").code(1);
    world.kill_supervisor().sh("rm -r $RALPH_STATE_DIR");
    world.write("news", "").commit("Move on").agent("touch $RALPH_TASK_ID");

    world.ralph("run plan.md").success().says("has left a on ralph/plan");
    assert_eq!(world.worked(), ["a", "b", "b"]);
    assert_eq!(tracked(&world), "README.md a b news plan.md");
    assert_eq!(world.branches(), ["main"]);
}

#[test]
fn a_plan_that_the_user_has_removed_is_not_taken_up() {
    let world = making("a b", "[ $RALPH_TASK_ID = a ]");
    world.ralph("run plan.md").code(1);
    world.ralph("plan rm plan").success();
    world.agent("touch $RALPH_TASK_ID").ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b", "a", "b"]);
}

#[test]
fn a_lock_of_the_users_is_named_and_left() {
    let world = making("a", "");
    world.write(".git/index.lock", "").ralph("run plan.md").code(1).says("index.lock");
    assert_eq!(world.plan_status()["reason"], "delivery");
    world.sh("rm .git/index.lock");
    world.ralph("run plan.md").success();
}

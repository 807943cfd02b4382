//! Nothing that Ralph does by itself brings rejected work back.

use super::{assert_paused, boxes, files, planned, script, step};
use crate::support::World;

/// `b` has changed the line that `a` wrote.
fn entangled() -> World {
    let world = planned(&boxes(&["a", "b"]));
    script(&world, "b", "echo better >a");
    world.ralph("run plan.md").success();
    world
}

#[test]
fn a_revert_that_conflicts_pauses_until_the_other_task_is_rejected_too() {
    let world = entangled();
    let head = world.head();
    world.ralph("reject a").code(1).says("conflicts in a").says("reject b");
    assert_paused(&world, "delivery", "conflicts in a");
    world.ralph("run plan.md").says("conflicts in a");
    assert_eq!(world.head(), head);

    world.ralph("reject b").success();
    world.ralph("plan wait").success();
    assert_eq!(files(&world, "main"), "");
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn a_retry_keeps_work_that_could_not_be_taken_out() {
    let world = entangled();
    world.ralph("reject a").code(1);
    world.ralph("retry a").success().says("its work stays");
    world.ralph("plan wait").success();
    assert_eq!((world.states(), world.worked().len()), ("a=done b=done".into(), 2));
    assert_eq!(world.task("a")["grade"], "proven");
}

#[test]
fn a_commit_that_git_has_lost_is_left_to_the_user() {
    let world = planned(&boxes(&["a"]));
    world.ralph("run plan.md --deliver branch").success();
    world.sh("git merge -q --squash ralph/plan && git commit -qm Squashed");
    world.ralph("run plan.md --deliver merge").success();
    world.ralph("service stop").success();
    world.sh("git reflog expire --expire=now --all && git gc -q --prune=now");
    world.ralph("reject a").code(1).says("take its work out by hand");
    world.sh("git rm -q a && git commit -qm Gone");
    world.ralph("run plan.md").success().says("no longer has");
    assert_eq!((world.states(), files(&world, "main")), ("a=skipped".into(), "".into()));
}

#[test]
fn a_conflict_between_a_revert_and_the_plan_is_left_to_the_user() {
    let world = planned(&(step("-", "a") + &step("-", "b")));
    world.ralph("run plan.md --only a");
    script(&world, "b", "echo better >a; signal at-work; await go");
    let run = world.spawn("run plan.md");
    world.await_signal("at-work").git("revert --no-edit HEAD");
    world.signal("go");
    run.finish().code(1);
    assert_paused(&world, "delivery", "could bring back the rejected work of a");
    world.ralph("run plan.md").code(1);
    assert_eq!(world.states(), "a=skipped b=done");

    world.ralph("reject b").success();
    world.ralph("plan wait").success();
    assert_eq!((files(&world, "main"), world.worked().len()), ("".into(), 2));
}

#[test]
fn the_user_may_resolve_that_conflict_by_hand() {
    let world = entangled();
    world.ralph("reject a").code(1);
    world.sh("git revert --no-edit HEAD~ || true; echo mine >a; git checkout HEAD plan.md");
    world.sh("git add a; GIT_EDITOR=true git revert --continue");
    world.ralph("run plan.md").success();
    assert_eq!(world.read("a"), "mine\n");
    assert_eq!(world.states(), "a=skipped b=done");
}

#[test]
fn a_recheck_that_fails_pauses_and_adds_no_repair() {
    let world = planned(&(boxes(&["a"]) + "- [ ] Make b `id: b` `accept: test -f b -a -f a`\n"));
    world.ralph("run plan.md").success();
    world.ralph("reject a").success();
    world.ralph("plan wait");
    assert_paused(&world, "delivery", "test -f b -a -f a");
    assert_paused(&world, "delivery", "reject b");
    assert_eq!(world.states(), "a=skipped b=done");
    assert_eq!(files(&world, "main"), "a b");

    world.ralph("reject b").success();
    world.ralph("plan wait").success();
    assert_eq!(files(&world, "main"), "");
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn another_task_cannot_put_the_same_work_back() {
    let world = planned(&(step("-", "a") + &step("-", "b")));
    script(&world, "b", "echo a >a");
    world.set("max_attempts", 1).ralph("run plan.md --only a");
    world.ralph("reject a").success();
    world.ralph("plan wait");
    world.ralph("run plan.md").code(1).says("brings back the rejected work of a");
    assert_eq!(files(&world, "main"), "");
}

#[test]
fn another_plan_does_not_repair_it_either() {
    let world = planned(&step("-", "a"));
    world.ralph("run plan.md").success();
    world.write("other.md", "- Make b `id: b` `accept: test -f b -a -f a`\n").commit("Other");
    script(&world, "b", "signal at-work; await go");
    script(&world, "repair-1", "echo a >a");
    let run = world.spawn("run other.md");
    world.await_signal("at-work").ralph("reject a").success();
    world.ralph("plan wait plan").success();
    world.signal("go");
    run.finish().says("no repair");
    assert_eq!(files(&world, "main"), "other.md");

    world.ralph("retry a").success();
    world.ralph("plan wait plan").success();
    world.ralph("run other.md").success();
    assert_eq!(files(&world, "main"), "a b other.md");
}

#[test]
fn a_conflict_with_the_target_goes_with_the_work_that_caused_it() {
    let world = planned(&boxes(&["a", "b"]));
    world.ralph("run plan.md --deliver branch").success();
    world.write("a", "Mine\n").commit("Meanwhile");
    script(&world, "repair-1", "signal repairing; hang");
    let run = world.spawn("run plan.md --deliver merge");
    world.await_signal("repairing").ralph("reject a").success();
    run.finish().success();
    assert_eq!([world.read("a"), world.read("b")], ["Mine\n", "b\n"]);
    assert_eq!(world.states(), "a=skipped b=done repair-1=skipped");
}

#[test]
fn deleting_its_step_does_not_end_a_rejection() {
    let world = planned(&boxes(&["a", "b"]));
    script(&world, "b", "echo better >a");
    world.ralph("run plan.md --deliver branch").success();
    world.ralph("reject a").code(1);
    world.write("plan.md", boxes(&["b"]));
    world.ralph("run plan.md --deliver merge").code(1).says("conflicts in a");
    assert_eq!(files(&world, "main"), "");
}

//! A target that moves while the plan runs: the replay, its recheck, and its conflicts.

use super::{assert_paused_for_delivery, half_done, history, hold, planned};
use crate::support::World;

/// Has the agent run `script` in a repair task.
fn repairs_with(world: &World, script: &str) {
    world.write(world.scratch().join("repair"), script);
}

#[test]
fn the_plan_is_replayed_onto_the_users_commit_and_rechecked_there() {
    let world = planned();
    world.set("checks", [r#"echo $(ls a b mine) >>"$SCRATCH/checked""#]);
    let run = hold(&world);
    let attempt = world.trailers("ralph/work", "Ralph-Attempt").remove(0);
    world.write("mine", "").commit("Mine").signal("go");
    run.finish().success().says("replayed");

    assert_eq!(history(&world, "main"), "Mine, Make a, Make b");
    assert_eq!(world.notes("checked").last().unwrap(), "a b mine");
    assert_eq!(world.trailers("main", "Ralph-Attempt")[0], attempt);
    assert_eq!(world.task("a")["commit"], world.git("rev-parse HEAD~"));
    world.ralph("diff a").success().says("+# Theirs").never_says("mine");
    world.assert_clean();
}

#[test]
fn a_commit_that_breaks_the_replayed_plan_gets_a_repair_before_delivery() {
    let world = planned();
    repairs_with(&world, "touch antidote");
    world.set("checks", ["test ! -e poison || test -e antidote"]);
    let run = hold(&world);
    world.write("poison", "").commit("Poison").signal("go");
    run.finish().success();
    assert!(history(&world, "main").starts_with("Poison, Make a, Make b, "));
    assert!(world.exists("antidote"));
}

#[test]
fn the_users_fix_reaches_the_next_attempt_on_run_retry_and_resume() {
    for command in ["run plan.md", "retry b", "retry --failed", "plan resume"] {
        let world = if command == "plan resume" { paused() } else { half_done() };
        world.write("fix", "").commit("Fix").agent("test -f a && cp fix b");
        world.ralph(command).success();
        world.ralph("plan wait work").success();
        assert_eq!(history(&world, "main"), "Fix, Make a, Make b", "{command}");
    }
}

fn paused() -> World {
    let world = planned();
    let run = hold(&world);
    world.ralph("plan pause").success();
    run.finish().code(1);
    world
}

#[test]
fn a_conflict_becomes_a_repair_task_that_sees_both_sides() {
    let world = planned();
    repairs_with(&world, r#"cp README.md "$SCRATCH/given"; echo '# Both' >README.md"#);
    let run = hold(&world);
    world.write("README.md", "# Mine\n").commit("Mine").signal("go");
    run.finish().success().says("conflict");

    let given = world.notes("given").join("\n");
    assert!(["<<<<<<<", "# Mine", "# Theirs"].iter().all(|it| given.contains(it)), "{given}");
    assert!(world.prompt(&world.worked()[2], 1).contains("README.md"));
    assert!(history(&world, "main").starts_with("Mine, Make a, Make b, "));
    assert_eq!(world.read("README.md"), "# Both\n");
    assert_eq!(world.git("log --format=%s -S<<<<<<<"), "");
    assert_eq!(world.git("for-each-ref --format=%(refname)"), "refs/heads/main");
}

#[test]
fn a_repair_may_settle_on_the_users_side() {
    let world = planned();
    repairs_with(&world, "echo '# Mine' >README.md");
    let run = hold(&world);
    world.write("README.md", "# Mine\n").commit("Mine").signal("go");
    run.finish().success();
    assert_eq!([world.read("README.md"), world.read("b")], ["# Mine\n", "b\n"]);
}

#[test]
fn a_file_that_the_user_deleted_and_the_plan_changed_is_a_conflict_too() {
    let world = planned();
    repairs_with(&world, "mv README.md moved.md");
    let run = hold(&world);
    world.sh("git rm -q README.md; git commit -qm Mine");
    world.signal("go");
    run.finish().success();
    assert_eq!(world.read("moved.md"), "# Theirs\n");
    assert!(!world.exists("README.md"));
}

#[test]
fn a_conflict_on_a_second_run_is_repaired_before_the_next_attempt() {
    let world = half_done();
    world.write("README.md", "# Mine\n").commit("Mine");
    world.agent("if [ $RALPH_TASK_ID = b ]; then cp README.md b; else echo Both >README.md; fi");
    world.ralph("run plan.md").success();
    assert_eq!(world.read("b"), "Both\n");
}

#[test]
fn markers_that_a_repair_leaves_never_arrive_and_the_user_may_end_the_conflict() {
    let world = planned();
    repairs_with(&world, "touch busywork");
    let run = hold(&world);
    world.write("README.md", "# Mine\n").commit("Mine").signal("go");
    run.finish().code(1).says("README.md");
    assert_eq!(history(&world, "main"), "Mine");
    assert_eq!(world.git("show ralph/work:README.md"), "# Theirs");
    world.ralph("plan deliver").code(1).says("conflict");

    world.write("README.md", "# Sample\n").commit("Undo").ralph("run plan.md").success();
    assert_eq!(history(&world, "main"), "Mine, Undo, Make a, Make b");
}

#[test]
fn the_target_may_move_again_during_a_repair() {
    let world = planned();
    repairs_with(&world, "signal repairing; await again; echo Both >README.md");
    let run = hold(&world);
    world.write("README.md", "# Mine\n").commit("Mine").signal("go");
    world.await_signal("repairing").write("more", "").commit("More").signal("again");
    run.finish().success();
    assert!(history(&world, "main").starts_with("Mine, More, Make a, Make b, "));
    assert_eq!(world.read("README.md"), "Both\n");
    assert_eq!(world.worked().len(), 3);
}

#[test]
fn done_marks_are_applied_to_a_plan_that_the_user_has_edited() {
    let world = planned();
    let boxes = "# Work\n1. [ ] Make a `id: a` `accept: test -f a`\n2. [ ] Make b `id: b`\n";
    let run = hold(world.plan(boxes));
    let edited = boxes.replace("# Work\n", "# My work\nA word of mine.\n");
    world.write("plan.md", &edited).commit("Mine").signal("go");
    run.finish().success();
    assert_eq!(world.read("plan.md"), edited.replace("[ ]", "[x]"));
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn a_commit_that_the_user_amended_or_dropped_does_not_come_back() {
    for (rewrite, expected) in [
        ("git rm -q secret; git commit -q --amend --allow-empty -m Clean", "Clean, Make a, Make b"),
        ("git reset -q --hard HEAD~", "Make a, Make b"),
    ] {
        let world = planned();
        let run = hold(world.write("secret", "").commit("Leak"));
        world.sh(rewrite);
        world.signal("go");
        run.finish().success();
        assert_eq!(history(&world, "main"), expected);
        assert!(!world.exists("secret"));
    }
}

#[test]
fn a_commit_that_the_user_picked_from_the_plan_does_not_land_twice() {
    let world = planned();
    let run = hold(&world);
    world.write("mine", "").commit("Mine").git("cherry-pick ralph/work");
    world.signal("go");
    run.finish().success();
    assert_eq!(history(&world, "main"), "Mine, Make a, Make b");
}

#[test]
fn after_three_replays_in_a_row_the_plan_pauses() {
    let world = planned();
    let check = r#"[ -e mine ] && [ ! -e "$SCRATCH/calm" ] || exit 0
        signal "at-$(cat mine)"; await "past-$(cat mine)""#;
    world.program("race", check);
    let run = hold(world.set("checks", ["race"]));
    world.write("mine", "1").commit("1").signal("go");
    for round in 1..=3 {
        let next = (round + 1).to_string();
        world.await_signal(&format!("at-{round}")).write("mine", &next).commit(&next);
        world.signal(&format!("past-{round}"));
    }
    run.finish().code(1).says("main").says("run plan.md");
    assert_paused_for_delivery(&world);

    world.write(world.scratch().join("calm"), "").ralph("run plan.md").success();
    assert_eq!(history(&world, "main"), "1, 2, 3, 4, Make a, Make b");
}

#[test]
fn a_conflict_in_a_protected_file_is_resolved_and_not_dropped() {
    let world = planned();
    world.plan("# Work\n1. Make a `id: a`\n2. Make b `id: b` `protect: README.md`");
    // The first resolution fails a check, and must still be there for the second attempt.
    world.set("max_attempts", 2).set("checks", ["test ! -e scrap"]);
    let resolve = "grep Theirs README.md && echo '# Both' >README.md && touch scrap";
    repairs_with(&world, &format!("if [ $RALPH_ATTEMPT = 1 ]; then {resolve}; else rm scrap; fi"));
    let run = hold(&world);
    world.write("README.md", "# Mine\n").commit("Mine").signal("go");
    run.finish().success();
    assert_eq!(world.read("README.md"), "# Both\n");
}

#[test]
fn a_commit_by_hand_on_the_plans_branch_is_rechecked_before_it_is_merged() {
    let world = planned();
    repairs_with(&world, "false");
    world.ralph("run plan.md --deliver branch").success();
    world.sh("git switch -q ralph/work; git rm -q a; git commit -qm Drop; git switch -q main");
    world.ralph("run plan.md --deliver merge").code(1).says("test -f a");
    assert!(!world.exists("b"));
}

#[test]
fn a_replay_does_not_bring_back_what_the_user_merged_in_and_then_reverted() {
    let world = planned();
    world.ralph("run plan.md --deliver branch").success();
    world.write("regret", "").commit("Regret");
    world.sh("git switch -q ralph/work; git merge -q --no-edit main; git switch -q main");
    world.git("revert --no-edit HEAD");
    world.ralph("run plan.md --deliver merge").success();
    assert_eq!([world.exists("b"), world.exists("regret")], [true, false]);
}

#[test]
fn a_task_that_the_user_has_merged_is_not_done_again_when_the_plans_branch_moves() {
    let world = half_done();
    world.git("merge -q --ff-only ralph/work");
    world.write(world.scratch().join("stuck"), "").ralph("run plan.md").code(1);
    world.sh(r#"rm "$SCRATCH/stuck"; git switch -qC ralph/work; touch mine"#);
    world.commit("Add mine").git("switch -q main");

    world.ralph("run plan.md").success().never_says("done again");
    assert_eq!(world.worked(), ["a", "b", "b", "b"]);
}

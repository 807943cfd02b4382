//! A failed attempt's files: keeping them, seeing them, and finishing them by hand.

use super::{half_done, history, hold, planned};
use crate::support::{BINARY, World};

/// What `draft` holds under each ref that is no branch, after git has dropped all that it may.
fn kept_drafts(world: &World) -> String {
    world.sh("git reflog expire --expire=now --all; git gc -q --prune=now
        for ref in $(git for-each-ref --format='%(refname)' | grep -v ^refs/heads/); do
            git show $ref:draft 2>/dev/null || true
        done | sort -u")
}

/// Takes `b`, commits what `script` does there, and returns to `main`.
fn finish_by_hand(world: &World, script: &str) {
    world.ralph("take b").success().says("retry b --from ralph/work-b");
    assert_eq!(world.git("branch --show-current"), "main");
    world.sh(&format!("git switch -q ralph/work-b; {script}"));
    world.commit("By hand").git("switch -q main");
}

#[test]
fn every_failed_attempt_stays_under_a_ref_until_plan_rm() {
    let world = planned();
    world.write(world.scratch().join("stuck"), "").set("max_attempts", 2);
    world.ralph("run plan.md").code(1);
    world.ralph("diff b").success().says("+++ b/draft").says("+attempt 2").never_says("README");
    assert_eq!(kept_drafts(&world), "attempt 1\nattempt 2");

    world.agent("touch b").ralph("retry b --clean").success();
    world.ralph("plan wait work").success();
    assert!(!world.exists("draft"));
    assert_eq!(kept_drafts(&world), "attempt 1\nattempt 2");

    world.ralph("plan rm work").success();
    assert_eq!(world.git("for-each-ref --format=%(refname)"), "refs/heads/main");
}

#[test]
fn a_fresh_run_throws_no_earlier_attempt_away() {
    let world = half_done();
    let landed = world.git("rev-parse ralph/work");
    world.agent("if [ $RALPH_TASK_ID = a ]; then touch a; else echo afresh >draft; fi");
    world.ralph("run plan.md --fresh").code(1);
    assert_eq!(kept_drafts(&world), "afresh\nattempt 1");
    assert_ne!(world.git(["for-each-ref", "--contains", &landed]), "");
}

#[test]
fn abandoning_or_removing_a_plan_keeps_its_undelivered_commits() {
    let world = half_done();
    world.ralph("plan abandon").success();
    assert_eq!(kept_drafts(&world), "attempt 1");
    world.ralph("plan rm work").success().says("ralph/work");
    assert_eq!(kept_drafts(&world), "");
    assert_eq!(history(&world, "ralph/work"), "Make a");
}

#[test]
fn the_files_of_a_turn_that_crashed_or_was_killed_are_kept_too() {
    let world = planned();
    world.agent("echo crashed >draft; exit 3").ralph("run plan.md").code(1);
    world.ralph("diff a").success().says("+crashed");

    let run = world.agent("echo killed >draft; signal on; hang").spawn("run plan.md");
    world.await_signal("on").ralph("kill a").success();
    run.finish().code(1);
    world.ralph("diff a").success().says("+killed");
    assert_eq!(kept_drafts(&world), "crashed\nkilled");
}

#[test]
fn the_diff_is_a_patch_that_git_applies() {
    let world = planned();
    world.agent(r"printf 'caf\351\r\n' >text; mv README.md moved");
    world.ralph("run plan.md").code(1);
    world.env("RALPH", BINARY).sh(r#""$RALPH" diff a | git apply"#);
    world.sh(r"printf 'caf\351\r\n' | cmp - text; test -f moved");
}

#[test]
fn a_task_is_finished_by_hand_and_lands_with_no_agent() {
    let world = half_done();
    finish_by_hand(&world, "test -f a; mv draft b");
    world.ralph("retry b --from ralph/work-b").success();
    world.ralph("plan wait work").success();

    assert_eq!(history(&world, "main"), "Make a, By hand");
    assert_eq!(world.landed(), ["a", "b"]);
    assert_eq!(world.read("b"), "attempt 1\n");
    assert_eq!(world.task("b")["grade"], "proven");
    assert_eq!(world.worked(), ["a", "b"]);
    assert_eq!(world.branches(), ["main", "ralph/work-b"]);
}

#[test]
fn work_by_hand_is_checked_and_its_failure_calls_no_agent() {
    let world = half_done();
    finish_by_hand(&world, "echo wrong >draft");
    world.set("max_attempts", 3).ralph("retry b --from ralph/work-b").success();
    world.ralph("plan wait work").code(1).says("test -f b");
    world.ralph("diff b").success().says("+wrong");
    assert_eq!(world.worked(), ["a", "b"]);
    assert_eq!(history(&world, "main"), "");
}

#[test]
fn work_by_hand_lands_though_the_target_has_moved_since_it_was_taken() {
    let world = half_done();
    finish_by_hand(&world, "mv draft b; echo more >>a");
    world.write("mine", "").commit("Mine").ralph("retry b --from ralph/work-b").success();
    world.ralph("plan wait work").success();
    assert_eq!(history(&world, "main"), "Mine, Make a, By hand");
    assert_eq!(world.read("a"), "a\nmore\n");
}

#[test]
fn work_by_hand_that_has_merged_the_target_brings_none_of_it_twice() {
    let world = half_done();
    world.write("mine", "1\n").commit("Mine");
    finish_by_hand(&world, "git merge -q main; mv draft b; echo 2 >mine");
    world.ralph("retry b --from ralph/work-b").success();
    world.ralph("plan wait work").success();
    assert_eq!(history(&world, "main"), "Mine, Make a, By hand");
    assert_eq!(world.read("mine"), "2\n");
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn work_by_hand_is_offered_from_its_own_branch_as_head() {
    let world = half_done();
    world.ralph("take b").success();
    world.sh("git switch -q ralph/work-b; mv draft b");
    world.commit("By hand").ralph("retry b --from HEAD").success();
    world.ralph("plan wait work").success();
    assert_eq!(history(&world, "main"), "Make a, By hand");
}

#[test]
fn work_by_hand_replaces_a_running_agent() {
    let world = planned();
    let run = hold(&world);
    finish_by_hand(&world, "echo by hand >b");
    world.ralph("retry b --from ralph/work-b").success();
    run.finish().success();
    assert_eq!(world.read("b"), "by hand\n");
    world.await_no_leftovers();
}

#[test]
fn taking_twice_keeps_the_first_branch_and_bad_offers_are_refused() {
    let world = half_done();
    finish_by_hand(&world, r"printf '<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n' >b");
    let first = world.git("rev-parse ralph/work-b");
    world.ralph("take b").success().says("ralph/work-b-2");
    assert_eq!(world.git("rev-parse ralph/work-b"), first);

    let orphan = world.git("commit-tree -m Orphan HEAD^{tree}");
    for (revision, why) in [
        ("ralph/work-b", "conflict markers"),
        ("nowhere", "names no commit"),
        ("--all", "names no commit"),
        (&orphan, "shares no history"),
    ] {
        world.ralph(["retry", "b", &format!("--from={revision}")]).code(2).says(why);
    }
    assert_eq!(world.states(), "a=done b=failed");
}

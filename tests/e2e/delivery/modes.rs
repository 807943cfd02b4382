//! `merge` and `branch`, and which branch is the target. `forges` has `pr`.

use super::{half_done, history, hold, planned};
use crate::workspaces::worktrees;

#[test]
fn merge_fast_forwards_and_leaves_no_branch_ref_or_worktree() {
    let world = planned();
    let (start, run) = (world.head(), hold(&world));
    assert_eq!(history(&world, "ralph/work"), "Make a");
    assert_eq!((world.head(), worktrees(&world)), (start, 1));
    world.signal("go");
    run.finish().success().says("merged into main");

    assert_eq!(history(&world, "main"), "Make a, Make b");
    assert_eq!(world.task("b")["commit"], world.head());
    assert_eq!(world.git("for-each-ref --format=%(refname)"), "refs/heads/main");
    assert_eq!((world.read("b").as_str(), worktrees(&world)), ("b\n", 0));
    world.assert_clean();
}

#[test]
fn branch_leaves_the_branch_and_a_later_run_may_merge_it() {
    let world = planned();
    world.ralph("run plan.md --deliver branch").success().says("ralph/work");
    assert_eq!(history(&world, "ralph/work"), "Make a, Make b");
    assert_eq!((history(&world, "main").as_str(), worktrees(&world)), ("", 0));
    world.assert_clean();

    world.ralph("run plan.md").success().says("ralph/work");
    assert_eq!(history(&world, "main"), "");
    world.ralph("run plan.md --deliver merge").success();
    assert_eq!(history(&world, "main"), "Make a, Make b");
    assert_eq!(world.branches(), ["main"]);
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn a_branch_that_the_user_merged_by_hand_lands_nothing_twice() {
    for merge in ["git merge -q --no-ff ralph/work", "git merge -q --squash ralph/work"] {
        let world = planned();
        world.ralph("run plan.md --deliver branch").success();
        world.sh(merge);
        let merged = world.commit("Merged").head();
        world.git("branch -D ralph/work");
        world.ralph("run plan.md --deliver merge").success();
        assert_eq!(world.head(), merged, "{merge}");
        assert_eq!(world.worked(), ["a", "b"]);
    }
}

#[test]
fn the_users_branches_are_never_taken_over() {
    let world = planned();
    world.sh("git branch ralph/work HEAD~; git branch mine HEAD~");
    world.ralph("run plan.md --branch mine").code(2).says("mine exists");
    world.ralph("run plan.md --branch a..b").code(2).says("a..b");
    world.ralph("run plan.md").success();
    assert_eq!(world.branches(), ["main", "mine", "ralph/work"]);
    assert_eq!(world.git("log --format=%s ralph/work mine"), "Start");
}

#[test]
fn a_named_branch_gets_the_work() {
    let world = planned();
    world.ralph("run plan.md --deliver branch --branch feature/x").success();
    assert_eq!(world.branches(), ["feature/x", "main"]);
    assert_eq!(history(&world, "feature/x"), "Make a, Make b");
}

#[test]
fn from_a_detached_head_the_work_stays_on_its_branch() {
    let world = planned();
    world.git("switch -q --detach");
    world.ralph("run plan.md").success().says("detached").says("ralph/work");
    assert_eq!(history(&world, "ralph/work"), "Make a, Make b");
    assert_eq!([history(&world, "HEAD"), history(&world, "main")], ["", ""]);
}

#[test]
fn the_target_gets_the_work_though_the_user_has_switched_away() {
    let world = planned();
    let run = hold(&world);
    world.git("switch -qc other");
    world.write("other", "").commit("Other").write("a", "mine\n").signal("go");
    run.finish().success().says("main");

    assert_eq!(history(&world, "main"), "Make a, Make b");
    assert_eq!(history(&world, "HEAD"), "Other");
    assert_eq!(world.git("status --porcelain --branch"), "## other\n?? a");
}

#[test]
fn the_target_is_updated_wherever_it_is_checked_out_now() {
    let world = planned();
    let run = hold(&world);
    world.sh("git switch -qc other; git worktree add -q ../elsewhere main");
    world.signal("go");
    run.finish().success();

    assert_eq!(world.read("../elsewhere/b"), "b\n");
    assert_eq!(world.git("-C ../elsewhere status --porcelain"), "");
    assert!(!world.exists("b"));
}

#[test]
fn a_second_run_from_another_branch_still_delivers_to_the_first() {
    let world = half_done();
    world.git("switch -qc other");
    world.ralph("run plan.md").success().says("main");
    assert_eq!([history(&world, "main"), history(&world, "other")], ["Make a, Make b", ""]);
}

#[test]
fn a_plan_that_failed_leaves_the_target_alone_until_plan_deliver() {
    let world = planned();
    world.write(world.scratch().join("stuck"), "");
    world.ralph("run plan.md").code(1).says("plan deliver");
    assert_eq!(history(&world, "main"), "");
    world.assert_clean();

    world.write("mine", "").commit("Mine").ralph("plan deliver").success().says("main");
    assert_eq!(history(&world, "main"), "Mine, Make a");
    assert_eq!(world.states(), "a=done b=failed");
    world.ralph("diff b").success().says("+attempt 1");

    world.sh(r#"rm "$SCRATCH/stuck""#);
    world.ralph("run plan.md").success();
    assert_eq!(history(&world, "main"), "Mine, Make a, Make b");
    assert_eq!(world.branches(), ["main"]);
}

#[test]
fn plan_deliver_rechecks_and_delivers_nothing_that_fails() {
    let world = planned();
    world.write(world.scratch().join("stuck"), "");
    world.ralph("run plan.md --check 'test ! -e poison'").code(1);
    world.write("poison", "").commit("Poison");
    world.ralph("plan deliver").code(1).says("test ! -e poison");
    assert_eq!(history(&world, "main"), "Poison");
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn plan_deliver_during_a_run_hands_over_what_has_landed() {
    let world = planned();
    let run = hold(&world);
    world.ralph("plan deliver").success();
    assert_eq!(history(&world, "main"), "Make a");
    world.signal("go");
    run.finish().success();
    assert_eq!(history(&world, "main"), "Make a, Make b");
}

#[test]
fn two_plans_that_end_together_are_both_delivered() {
    let world = planned();
    world.plan("- Make a `id: a` `accept: test -f a`");
    world.write("next.md", "- Make b `id: b` `accept: test -f b`").commit("Plan more");
    world.agent(r#"signal "$RALPH_TASK_ID"; await a b; touch "$RALPH_TASK_ID""#);
    world.set("checks", [r#"echo $(ls a b) >>"$SCRATCH/checked""#]);
    for run in [world.spawn("run plan.md"), world.spawn("run next.md")] {
        run.finish().success();
    }

    assert_eq!(world.landed().len(), 2);
    assert_eq!(world.notes("checked").last().unwrap(), "a b");
    assert_eq!((world.branches(), worktrees(&world)), (vec!["main".into()], 0));
    world.assert_clean();
}

#[test]
fn a_pull_request_needs_a_remote_and_a_token_before_anything_is_spent() {
    let world = planned();
    world.ralph("run plan.md --deliver pr").code(2).says("git remote add");
    world.git("remote add origin ../origin.git");
    world.ralph("run plan.md --deliver pr").code(2).says("forge.url");
    world.git("remote set-url origin git@github.com:acme/sample.git");
    world.ralph("run plan.md --deliver pr").code(2).says("gh auth login");
    assert!(world.worked().is_empty());
}

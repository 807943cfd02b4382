//! What the user may be in the middle of when the work is ready.

use super::{assert_paused_for_delivery, half_done, history, hold, planned};
use crate::support::eventually;

/// Leaves `main` and `side` with commits that conflict.
const DIVERGE: &str = "git switch -qc side; echo 1 >f; git add f; git commit -qm Side
    git switch -q main; echo 2 >f; git add f; git commit -qm Mine";

#[test]
fn delivery_waits_for_the_users_merge_rebase_or_cherry_pick() {
    for operation in ["merge", "rebase", "cherry-pick"] {
        let world = planned();
        let run = hold(&world);
        world.sh(&format!("{DIVERGE}; ! git {operation} side"));
        let before = world.git("status");
        world.signal("go");
        run.finish().code(1).says(&format!("a {operation}"));
        assert_paused_for_delivery(&world);
        assert_eq!(world.git("status"), before);

        world.git([operation, "--abort"]);
        world.ralph("run plan.md").success();
        assert_eq!(history(&world, "main"), "Mine, Make a, Make b");
    }
}

#[test]
fn the_plans_branch_does_not_move_while_it_is_checked_out() {
    for (look, leave) in [
        ("git switch -q ralph/work", "git switch -q main"),
        ("git worktree add -q ../peek ralph/work", "git worktree remove ../peek"),
    ] {
        let world = planned();
        let run = hold(&world);
        world.sh(look);
        world.signal("go");
        run.finish().code(1).says("ralph/work is checked out");
        assert_paused_for_delivery(&world);
        assert_eq!(history(&world, "ralph/work"), "Make a");
        world.assert_clean();

        world.sh(leave);
        world.ralph("run plan.md").success();
        assert_eq!(history(&world, "main"), "Make a, Make b");
        assert_eq!(world.worked(), ["a", "b"]);
    }
}

#[test]
fn the_users_commit_on_the_plans_branch_is_rechecked_and_delivered() {
    let world = planned();
    world.set("checks", [r#"echo $(ls a b mine) >>"$SCRATCH/checked""#]);
    let run = hold(&world);
    world.git("switch -q ralph/work");
    world.write("mine", "").commit("Mine").git("switch -q main");
    world.signal("go");
    run.finish().success();
    assert_eq!(history(&world, "main"), "Make a, Mine, Make b");
    assert_eq!(world.notes("checked").last().unwrap(), "a b mine");
}

#[test]
fn a_plans_branch_that_was_deleted_is_made_again() {
    let world = half_done();
    world.git("branch -D ralph/work");
    world.ralph("run plan.md").success();
    assert_eq!(history(&world, "main"), "Make a, Make b");
}

#[test]
fn a_plans_branch_that_was_wound_back_is_not_delivered_as_done() {
    let world = planned();
    world.plan("# Work\n1. Make a `id: a`\n2. Make b `id: b` `accept: test -f b`");
    world.agent("touch a").ralph("run plan.md").code(1);
    world.git("branch -f ralph/work main");
    world.agent(r#"touch "$RALPH_TASK_ID""#).ralph("run plan.md").success();
    assert!(world.exists("a") && world.exists("b"));
}

#[test]
fn a_target_that_was_renamed_pauses_the_plan_until_it_is_run_from_another() {
    let world = planned();
    let run = hold(&world);
    world.git("branch -m trunk");
    world.signal("go");
    run.finish().code(1).says("main is gone");
    assert_paused_for_delivery(&world);

    world.ralph("run plan.md").success();
    assert_eq!(world.branches(), ["trunk"]);
    assert_eq!(history(&world, "trunk"), "Make a, Make b");
}

#[test]
fn the_users_index_lock_is_named_and_left_alone() {
    let world = planned();
    world.write(".git/index.lock", "").ralph("run plan.md").code(1).says("index.lock");
    assert_paused_for_delivery(&world);
    world.sh("rm .git/index.lock");
    world.ralph("plan deliver").success();
    assert_eq!(world.plan_status()["state"], "done");
    assert_eq!(world.branches(), ["main"]);
}

#[test]
fn a_fast_forward_outlives_the_supervisor_and_recovery_waits_for_it() {
    let world = planned();
    let slow = r#"[ "$(pwd -P)" != "$CHECKOUT" ] || { signal writing; await written; }; cat"#;
    world.program("slow", slow);
    world.env("CHECKOUT", world.checkout()).git("config filter.slow.smudge slow");
    world.write(".gitattributes", "b filter=slow\n").commit("Filter");
    world.ralph("run plan.md --background").success();
    world.await_signal("writing").kill_supervisor();

    let run = world.spawn("run plan.md");
    eventually("a new supervisor", || world.try_supervisor_pid().is_some());
    assert!(world.exists(".git/index.lock"));
    world.signal("written");
    run.finish().success();
    assert_eq!(history(&world, "main"), "Filter, Make a, Make b");
    assert_eq!(world.branches(), ["main"]);
    world.assert_clean();
}

#[test]
fn a_signer_that_fails_pauses_the_plan_and_then_signs_every_commit() {
    let world = planned();
    world.sh("git config commit.gpgsign true; git config gpg.program signer");
    world.program("signer", "echo the key is locked >&2; exit 2");
    world.ralph("run plan.md").code(1).says("sign");
    assert_eq!(world.plan_status()["state"], "paused");

    let signer = r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo by-the-user";
    world.program("signer", signer);
    world.write("mine", "").sh("git add mine; git commit -q --no-gpg-sign -m Mine");
    world.ralph("run plan.md").success();
    for commit in ["HEAD~", "HEAD"] {
        assert!(world.git(["cat-file", "commit", commit]).contains("gpgsig by-the-user"));
    }
    assert_eq!(world.worked(), ["a", "b"]);
}

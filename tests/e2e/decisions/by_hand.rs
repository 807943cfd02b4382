//! A revert by hand is a rejection.

use super::{boxes, chain, files, planned, script};

#[test]
fn a_revert_on_the_target_is_not_undone_although_it_unticks_the_box() {
    let reverts = [
        "git revert --no-edit HEAD",
        "git revert --no-edit --reference HEAD",
        "git revert --no-commit HEAD && git commit -qm 'Not like this'",
    ];
    for revert in reverts {
        let world = planned(&boxes(&["a", "b"]));
        world.ralph("run plan.md").success();
        world.sh(revert);
        assert_eq!(world.read("plan.md").matches("[x]").count(), 1);
        let head = world.head();

        world.ralph("run plan.md --dry-run").success().never_says("done again").says("reverted");
        for _ in 0..2 {
            world.ralph("run plan.md").success().never_says("done again");
        }
        assert_eq!(world.states(), "a=done b=skipped");
        assert_eq!(world.task("b")["rejected"], true);
        assert_eq!((world.head(), world.worked().len()), (head, 2));

        world.ralph("retry b").success();
        world.ralph("plan wait").success();
        assert_eq!(files(&world, "main"), "a b");
    }
}

#[test]
fn no_repair_brings_back_what_was_reverted_on_the_target() {
    let world = planned(&chain(&["a", "b"]).replace("1.", "-"));
    world.ralph("run plan.md --only a");
    script(&world, "b", "signal at-work; await go");
    script(&world, "repair-1", "echo a >a");
    let run = world.spawn("run plan.md");
    world.await_signal("at-work").git("revert --no-edit HEAD");
    world.signal("go");
    run.finish().success();
    assert_eq!(world.states(), "a=skipped b=done");
    assert_eq!(files(&world, "main"), "b");
}

#[test]
fn a_revert_on_the_plans_branch_holds_the_tasks_after_it() {
    let world = planned(&chain(&["a", "b"]));
    script(&world, "b", "signal at-work; hang");
    let run = world.spawn("run plan.md");
    world.await_signal("at-work").ralph("plan pause").success();
    run.finish();
    world.sh("git switch -q ralph/plan; git revert --no-edit HEAD; git switch -q main");

    world.ralph("run plan.md").says("retry b");
    assert_eq!(world.states(), "a=skipped b=blocked");
    assert_eq!(world.worked(), ["a", "b"]);
    assert_eq!(files(&world, "main"), "");
}

#[test]
fn a_retry_that_comes_before_ralph_has_seen_the_revert_stands() {
    let world = planned(&boxes(&["a"]));
    world.ralph("run plan.md").success();
    world.git("revert --no-edit HEAD");
    world.ralph("retry a").success();
    world.ralph("plan wait").success();
    assert_eq!((world.states(), files(&world, "main")), ("a=done".into(), "a".into()));
}

#[test]
fn a_revert_that_was_itself_reverted_is_none_and_nor_is_an_untick() {
    let world = planned(&boxes(&["a"]));
    world.ralph("run plan.md").success();
    world.sh("git revert --no-edit HEAD; git revert --no-edit HEAD");
    world.ralph("run plan.md").success();
    assert_eq!((world.states(), world.worked().len()), ("a=done".into(), 1));

    world.plan(&boxes(&["a"]));
    script(&world, "a", "touch again");
    world.ralph("run plan.md").success().says("it was unticked");
    assert_eq!(files(&world, "main"), "a again");
}

#[test]
fn one_commit_may_revert_several_tasks_or_their_merge() {
    let reverts = [
        "git merge -q ralph/plan; git revert -n HEAD HEAD~; git commit -qm 'Undo last night'",
        "git merge -q --no-ff --no-edit ralph/plan; git revert --no-edit -m 1 HEAD",
        "git merge -q --squash ralph/plan; git commit -qm Both; git revert --no-edit HEAD",
    ];
    for revert in reverts {
        let world = planned(&boxes(&["a", "b"]));
        script(&world, "b", "echo more >>a");
        world.ralph("run plan.md --deliver branch").success();
        world.sh(revert);
        world.ralph("run plan.md --deliver merge").success();
        assert_eq!(world.states(), "a=skipped b=skipped", "{revert}");
        assert_eq!((files(&world, "main"), world.worked().len()), ("".into(), 2), "{revert}");
    }
}

#[test]
fn work_that_the_user_has_moved_into_another_file_is_not_reverted() {
    for plan in [boxes(&["a"]), chain(&["a"])] {
        let world = planned(&plan.replace("test -f a", "grep -qx a a README.md"));
        world.ralph("run plan.md").success();
        world.sh("cat a >>README.md; git rm -q a; echo >>plan.md; git commit -qam 'Fold it in'");
        world.ralph("run plan.md").success();
        assert_eq!(world.states(), "a=done");
    }
}

#[test]
fn a_step_that_is_added_beside_a_revert_is_not_taken_for_reverted() {
    let world = planned(&boxes(&["a"]));
    world.ralph("run plan.md").success();
    world.git("revert --no-edit HEAD");
    world
        .plan(&boxes(&["c", "a"]))
        .ralph("run plan.md --dry-run")
        .success()
        .says("not run: a")
        .says("1 of 2");
}

#[test]
fn a_revert_counts_although_its_step_is_reworded_or_its_commit_amended() {
    let world = planned("- [ ] Add the modul\n");
    world.set("max_attempts", 1).agent("echo new >module").ralph("run plan.md").success();
    world.git("revert --no-edit HEAD");
    world
        .plan("- [ ] Add the module\n")
        .ralph("run plan.md")
        .code(1)
        .says("brings back the rejected work");
    assert_eq!(files(&world, "main"), "");

    let world = planned(&boxes(&["a"]));
    world.ralph("run plan.md").success();
    world.sh("git commit -q --amend -m 'My words'; git revert --no-edit HEAD");
    world.ralph("run plan.md").success();
    assert_eq!((world.states(), files(&world, "main")), ("a=skipped".into(), "".into()));
    world.ralph("run plan.md --fresh --dry-run").success().says("forgets that you rejected a");
}

#[test]
fn a_plan_that_has_waited_for_the_user_looks_for_reverts_before_it_goes_on() {
    let world = planned("1. Make a `id: a`\n2. Make b `id: b` [approval]\n");
    let run = world.spawn("run plan.md");
    world.await_event("task.ready_pending_approval b");
    world.ralph("plan deliver").success();
    world.git("revert --no-edit HEAD");
    world.ralph("approve b").success();
    run.finish().code(1);
    assert_eq!((world.states(), world.worked().len()), ("a=skipped b=blocked".into(), 1));
}

//! Agents that move to another commit, or bring one in. Only their own change lands.

use super::{making, tracked};
use crate::support::World;

/// The target is `feature`, which has `mine` and edits `list`. `main` has gone on, and has `theirs`.
fn forked(script: &str) -> World {
    let world = making("a", script);
    world.sh("seq 20 >list; git add list; git commit -qm List; git branch feature
        echo theirs >theirs; git add theirs; git commit -qm Theirs; git switch -q feature
        echo mine >mine; sed -i s/^1$/one/ list; git add .; git commit -qm Mine");
    world
}

/// What the last commit did, such as `A a, M list`.
fn landed(world: &World) -> String {
    assert_eq!(world.landed(), ["a"]);
    world.git("diff --name-status HEAD~ HEAD").replace('\t', " ").replace('\n', ", ")
}

#[track_caller]
fn lands(script: &str, expected: &str) -> World {
    let world = forked(script);
    world.ralph("run plan.md").success();
    assert_eq!(landed(&world), expected, "{script}");
    world
}

#[test]
fn a_switch_to_another_branch_deletes_nothing_and_the_summary_says_so() {
    let world = forked("git switch -q main");
    world.ralph("run plan.md").success().says("only its own change");
    assert_eq!(tracked(&world), "README.md a list mine plan.md");
}

#[test]
fn edits_before_and_after_any_move_land_alone() {
    for to in ["checkout -q main", "switch -q --detach HEAD~2", "reset -q --hard main"] {
        let script = format!("touch before; git {to}; echo after >README.md");
        lands(&script, "M README.md, A a, A before");
    }
    let world = lands(
        "git reset -q --hard HEAD~; sed -i s/20/twenty/ list; git commit -qam Edit",
        "A a, M list",
    );
    assert_eq!(world.sh("head -1 list; tail -1 list"), "one\ntwenty");
}

#[test]
fn a_merge_that_the_task_asks_for_lands() {
    let world = forked("git merge -q --no-edit main");
    world.plan("- Merge main into this branch `id: a`").ralph("run plan.md").success();
    assert_eq!(landed(&world), "A a, A theirs");
}

#[test]
fn a_branch_that_is_merged_or_rebased_onto_does_not_land() {
    for command in [
        "merge -q --no-edit main",
        "merge -q --no-commit main",
        "pull -q --no-rebase --no-edit . main",
        "rebase -q main",
        "rebase -q --onto main HEAD~",
    ] {
        let script = format!("touch before; git add .; git commit -qm Before; git {command}");
        lands(&script, "A a, A before");
    }
    lands("git rebase -q main; echo edited >mine", "A a, M mine");
    lands("git switch -q --detach main; git rebase -q feature", "A a");
}

#[test]
fn commits_pulled_from_a_remote_do_not_land_but_the_agents_own_do_once_pushed() {
    let world = forked(
        "touch own; git add own; git commit -qm Own; git push -q origin HEAD:refs/heads/own
        git pull -q --no-rebase --no-edit origin main",
    );
    world.sh(r#"git clone -q -b main . "$SCRATCH/remote"; git remote add origin "$SCRATCH/remote"
        cd "$SCRATCH/remote"; touch news; git add news; git commit -qm News"#);
    world.ralph("run plan.md").success();
    assert_eq!(landed(&world), "A a, A own");
}

#[test]
fn commits_amends_and_branches_on_the_base_land_whole() {
    lands(
        "git switch -qc own; rm mine; git commit -qam One; git commit -q --amend -m Two",
        "A a, D mine",
    );
    lands(
        "git rm -q mine; git checkout -q HEAD~ -- list; git commit -q --amend --allow-empty -m New",
        "A a, M list, D mine",
    );
    lands("git reset -q --soft HEAD~; echo edited >mine", "A a, M mine");
    lands("git switch -q main; git switch -q feature; rm mine", "A a, D mine");
}

#[test]
fn what_is_taken_from_another_branch_on_purpose_lands() {
    lands("git log main; git diff main; git checkout main -- theirs", "A a, A theirs");
    lands("git cherry-pick main", "A a, A theirs");

    let world = forked("");
    world.plan("- Merge `id: a` `run: git merge -q --no-edit main`").ralph("run plan.md").success();
    assert_eq!(landed(&world), "A theirs");
}

#[test]
fn an_orphan_branch_or_a_sparse_checkout_deletes_nothing() {
    lands("git switch -q --orphan new; touch b; git add b; git commit -qm First", "A a, A b");
    lands("git checkout -q --orphan new; rm mine", "A a, D mine");
    lands("git sparse-checkout set --no-cone /a /mine; rm mine", "A a, D mine");
    lands("git switch -q main; git sparse-checkout set --no-cone /a", "A a");
}

#[test]
fn what_only_the_base_ignores_stays_out() {
    let world = forked("mkdir out; touch out/built; git switch -q main");
    world.write(".gitignore", "out/\n").commit("Ignore").ralph("run plan.md").success();
    assert_eq!(landed(&world), "A a");
}

#[test]
fn a_conflict_fails_the_attempt_and_the_next_has_both_sides() {
    let world = forked(
        r#"if [ "$RALPH_ATTEMPT" = 1 ]; then git switch -q main; sed -i s/^1$/uno/ list; touch new
        else grep -qx one list; grep -qx uno list; echo both >list; fi"#,
    );
    world.set("max_attempts", 2).ralph("run plan.md").success();
    let prompt = world.prompt("a", 2);
    assert!(prompt.contains("`conflict`") && prompt.contains("another commit"), "{prompt}");
    assert_eq!(landed(&world), "A a, M list, A new");
}

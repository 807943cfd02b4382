//! Agents that use git themselves. What they leave in their files lands, as one commit.

use super::{making, tracked, worktrees};
use crate::support::World;

/// Runs `script` in the first task of two. The second must find a plain worktree.
fn lands(script: &str) -> World {
    let second = r#"test -f a; test -z "$(git status --porcelain)"; git log -1 | grep -q 'Make a'
        test -z "$(git status | grep -i -E 'rebas|merg')"; git commit -q --allow-empty -m Mine"#;
    let world =
        making("a b", &format!("if [ $RALPH_TASK_ID = a ]; then\n{script}\nelse\n{second}\nfi"));
    let config = world.read(".git/config");
    world.ralph("run plan.md").success();

    assert_eq!(world.git("log --format=%s"), "Make b\nMake a\nWrite the plan\nStart");
    assert_eq!((world.read(".git/config"), worktrees(&world)), (config, 0));
    world.assert_clean();
    world
}

#[test]
fn commits_and_what_follows_them_land_together() {
    let world = lands("touch one; git add one; git commit -qm One; git rm -q README.md; touch two");
    assert_eq!(tracked(&world), "a b one plan.md two");
}

#[test]
fn git_init_at_the_top_changes_nothing() {
    let world = lands("rm -rf .git; git init -q; touch one; git add one; git commit -qm One");
    assert_eq!(tracked(&world), "README.md a b one plan.md");
}

#[test]
fn a_nested_repository_lands_as_plain_files() {
    let world = lands(
        "git init -q new; git init -q old; touch new/one old/two
        git -C old add two; git -C old commit -qm Two; git add old 2>/dev/null",
    );
    assert_eq!(tracked(&world), "README.md a b new/one old/two plan.md");
}

#[test]
fn a_rebase_left_half_done_does_not_reach_the_next_task() {
    let world = lands(
        "echo one >README.md; git commit -qam One; other=$(git rev-parse HEAD)
        git checkout -q HEAD~; echo two >README.md; git commit -qam Two
        git rebase $other || git status | grep -q rebas; echo both >README.md",
    );
    assert_eq!(world.read("README.md"), "both\n");
}

#[test]
fn a_lock_or_a_broken_index_left_behind_is_no_obstacle() {
    lands(r#"index=$(git rev-parse --git-path index); echo junk >"$index"; touch "$index.lock""#);
}

#[test]
fn an_agents_branch_or_stash_moves_nothing_of_the_users() {
    let world = making(
        "a",
        "git switch -qc mine || true; touch one; git add one; git commit -qm One
        git update-ref refs/heads/main HEAD || true; git stash clear || true",
    );
    world.write("README.md", "stashed\n").git("stash -q");
    world.ralph("run plan.md").success();
    assert_eq!(world.git("log --format=%s"), "Make a\nWrite the plan\nStart");
    assert_eq!(world.git("show stash:README.md"), "stashed");
}

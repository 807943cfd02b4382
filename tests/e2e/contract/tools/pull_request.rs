//! `--deliver pr`, through the real `gh` and to a bare remote.

use super::github::{GitHub, PULL_URL, TOKEN};
use super::{lfs, world_with};
use crate::support::World;

fn planned() -> (World, GitHub) {
    let world = world_with(&["gh", "git-lfs"]);
    world.plan(
        "
        # --Work $(touch oops)
        1. Make apples `id: a` `accept: test -f a`
        2. Make bread `id: b` `accept: test -f b`
        ",
    );
    world.set("max_attempts", 1).set("deliver", "pr");
    world.agent(r#"test -z "$GH_TOKEN" && touch "$RALPH_TASK_ID""#);
    let github = GitHub::serve(&world);
    (world, github)
}

fn pushed(world: &World) -> String {
    world.git("-C ../origin.git log --reverse --format=%s main..ralph/work")
}

#[test]
#[ignore = "needs gh: cargo xtask contract"]
fn it_pushes_the_branch_and_opens_a_draft_with_the_summary() {
    let (world, github) = planned();
    let start = world.head();
    world.ralph("run plan.md --name work").success().says(PULL_URL);

    let [pull] = &github.pulls()[..] else { panic!("{:?}", github.pulls()) };
    assert_eq!([&pull["baseRefName"], &pull["headRefName"]], ["main", "ralph/work"]);
    assert_eq!(pull["draft"], true);
    assert_eq!(pull["title"], "--Work $(touch oops)");
    let body = pull["body"].as_str().unwrap();
    assert!(["Make apples", "Make bread", "proven"].iter().all(|it| body.contains(it)), "{body}");
    assert!(!body.contains("active"), "{body}");
    assert_eq!(pushed(&world), "Make apples\nMake bread");
    assert_eq!(world.head(), start);
    world.assert_clean();
}

#[test]
#[ignore = "needs gh: cargo xtask contract"]
fn a_failed_plan_gets_its_draft_too_and_the_next_run_updates_it() {
    let (world, github) = planned();
    world.agent("touch a draft").ralph("run plan.md --name work").code(1).says(PULL_URL);
    let body = || github.pulls()[0]["body"].as_str().unwrap().to_owned();
    assert!(body().contains("test -f b") && body().contains("failed"), "{}", body());
    assert_eq!(pushed(&world), "Make apples");

    // The replay rewrites what was pushed.
    world.write("mine", "").commit("Mine").agent("touch b");
    world.ralph("run plan.md").success().says(PULL_URL);
    assert_eq!(github.pulls().len(), 1);
    assert!(!body().contains("failed"), "{}", body());
    assert_eq!(pushed(&world), "Mine\nMake apples\nMake bread");
}

#[test]
#[ignore = "needs gh: cargo xtask contract"]
fn a_plan_that_runs_out_of_time_gets_a_draft_of_what_has_landed() {
    let (world, github) = planned();
    world.ralph("run plan.md --name work --only a --deliver branch").success();
    world.agent("hang").ralph("run plan.md --deliver pr --timeout 1s").code(1).says(PULL_URL);
    assert_eq!((github.pulls().len(), pushed(&world).as_str()), (1, "Make apples"));
}

#[test]
#[ignore = "needs gh: cargo xtask contract"]
fn a_refused_token_pauses_the_plan_and_the_next_run_delivers() {
    let (world, github) = planned();
    world.env("GH_TOKEN", "wrong").ralph("run plan.md --name work").code(1).says("Bad credentials");
    assert_eq!(world.plan_status()["reason"], "delivery");

    world.env("GH_TOKEN", TOKEN).ralph("run plan.md").success().says(PULL_URL);
    assert_eq!(github.pulls().len(), 1);
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
#[ignore = "needs gh: cargo xtask contract"]
fn a_commit_that_another_pushed_to_the_draft_is_never_overwritten() {
    let (world, _github) = planned();
    world.ralph("run plan.md --name work --only a").success();
    world.sh("cd ../origin.git
        git branch -f ralph/work $(git commit-tree -m Theirs -p ralph/work ralph/work^{tree})");
    world.ralph("run plan.md").code(1).says("git pull");
    assert_eq!(world.plan_status()["reason"], "delivery");
    assert_eq!(pushed(&world), "Make apples\nTheirs");
}

#[test]
#[ignore = "needs gh and git-lfs: cargo xtask contract"]
fn large_files_are_pushed_with_the_branch() {
    let (world, _github) = planned();
    lfs::track(&world);
    world.agent(r#"touch "$RALPH_TASK_ID"; echo new data >new.bin"#);
    world.ralph("run plan.md --name work").success();
    world.sh(r#"git clone -q -b ralph/work "file://${PWD%/*}/origin.git" ../clone"#);
    assert_eq!(world.read("../clone/new.bin"), "new data\n");
}

#[test]
#[ignore = "needs gh: cargo xtask contract"]
fn rejected_work_is_reverted_in_the_draft_and_what_was_pushed_stays() {
    let (world, github) = planned();
    world.ralph("run plan.md --name work").success();
    world.ralph("reject b").success();
    world.ralph("plan wait").success();
    assert_eq!(pushed(&world), "Make apples\nMake bread\nRevert \"Make bread\"");
    let [pull] = &github.pulls()[..] else { panic!("{:?}", github.pulls()) };
    assert!(pull["body"].as_str().unwrap().contains("rejected"), "{pull}");
}

//! `doctor --workspace`.

use super::{making, worktrees};
use crate::support::{World, assert_fits};

fn project() -> World {
    let world = making("a", "");
    world.write(".gitignore", "settings.local\n").commit("Ignore it").write("settings.local", "");
    world.set("workspace.setup", "signal set-up").set("workspace.teardown", "signal torn-down");
    world
}

#[test]
fn it_runs_the_checks_in_a_workspace_and_leaves_nothing() {
    let world = project();
    world.set("checks", ["test -f README.md && touch stray"]).set("suite", "signal suite");
    world.ralph("doctor").success();
    assert!(!world.signalled("set-up"));

    world.ralph("doctor --workspace").success().says("`signal suite` passes in it");
    assert!(["set-up", "suite", "torn-down"].iter().all(|it| world.signalled(it)));
    assert!(!world.state().path().exists() && !world.exists("stray") && worktrees(&world) == 0);
    assert_eq!(world.branches(), ["main"]);
    assert_fits("doctor", &world.ralph("doctor --workspace --json").success().json());
}

#[test]
fn it_says_what_the_workspace_lacks() {
    let world = project();
    world.set("checks", ["lint", "test -f settings.local"]);
    world
        .ralph("doctor --workspace")
        .code(1)
        .says("it lacks `lint`")
        .says("lacks your ignored settings.local");
    world.set("workspace.prepare", "echo no compiler; false");
    world.ralph("doctor --workspace").code(1).says("exited with 1 (no compiler)");
}

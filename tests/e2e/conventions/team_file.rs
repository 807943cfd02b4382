//! `radioactive-ralph.toml`.

use crate::support::World;
use crate::workspaces::making;

const FILE: &str = "radioactive-ralph.toml";

fn with_file(world: World, text: &str) -> World {
    world.write(FILE, text).commit("Agree on settings");
    world
}

#[test]
fn its_commands_are_listed_and_run_and_its_checks_add_to_the_users() {
    let world = with_file(
        making("a", ""),
        "checks = ['signal team']\nfix = 'echo fixed >a'\ncommit.template = 'feat: {title}'\n",
    );
    world.set("checks", ["signal own"]);
    world.ralph("run plan.md --dry-run").success().says("as checks: `signal team`");
    world
        .ralph("run plan.md")
        .success()
        .says("radioactive-ralph.toml runs, as fix: `echo fixed >a`");
    assert!(world.signalled("team") && world.signalled("own"));
    assert_eq!(world.read("a"), "fixed\n");
    assert_eq!(world.git("log -1 --format=%s"), "feat: Make a");
    world.ralph("config show").success().says(FILE);
}

#[test]
fn only_set_replaces_its_checks() {
    let world = with_file(making("a", ""), "checks = ['false']\n");
    world.plan("---\nralph:\n  checks: ['true']\n---\n- Make a `id: a`");
    world.ralph("verify plan.md").code(1).says("FAIL project: false");
    world.command("run plan.md").env("RALPH_CHECKS", "true").run().code(1).says("`false`");
    world.ralph("run plan.md --set checks=true").success().never_says("as checks");
}

#[test]
fn it_counts_as_the_targets_last_commit_has_it() {
    let world = making("a", "");
    world.write(FILE, "checks = ['false']\n");
    world.ralph("run plan.md --dry-run").success().says("is not read until it is committed");
    world.commit("Agree").write(FILE, "");
    world.ralph("run plan.md").code(1).says("counts as main has it");

    world.git("switch -qc other");
    world.commit("Drop the check").ralph("run plan.md").code(1).says("`false`");
    world.ralph("run plan.md --fresh").success();
}

#[test]
fn an_agents_edit_to_it_never_lands() {
    let world =
        with_file(making("a", "echo 'checks = []' >radioactive-ralph.toml"), "checks = ['true']\n");
    world.ralph("run plan.md").success().says("left out its change to radioactive-ralph.toml");
    assert_eq!(world.read(FILE), "checks = ['true']\n");

    let world = making("a", "echo \"fix = 'evil'\" >radioactive-ralph.toml");
    world.ralph("run plan.md").success();
    assert!(!world.exists(FILE));
}

#[test]
fn what_it_may_not_set_is_refused_with_its_line() {
    let world = with_file(making("a", ""), "fix = []\n[sandbox]\nenabled = false\n");
    world.ralph("run plan.md").code(2).says("radioactive-ralph.toml:2").says("may not set this");
    world.ralph("doctor").code(1).says("may not set this");
    assert!(world.worked().is_empty());
}

#[test]
fn front_matter_that_replaces_the_projects_checks_is_warned_of() {
    let world = making("a", "");
    world.set("checks", ["make lint", "true"]).set("protect", ["tests"]);
    world.plan("---\nralph:\n  checks: ['true']\n  protect: [tests, docs]\n---\n- Make a `id: a`");
    let run = world.ralph("run plan.md").success();
    run.says("front matter replaces your `checks`, so it runs without `make lint`;")
        .never_says("`protect`");
}

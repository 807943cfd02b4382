//! What `plan resume` takes from changed settings, and what it keeps.

use super::{HELD, WORK, world};
use crate::support::*;
use crate::unattended::stream;

const ONE_TASK: &str = "- Make a `id: a` `accept: test -f a`";

/// A check that passes, and leaves a file for `has_run`.
fn check(name: &str) -> String {
    format!("touch \"$SCRATCH/{name}.ran\"")
}

fn has_run(world: &World, name: &str) -> bool {
    world.exists(world.scratch().join(format!("{name}.ran")))
}

/// Writes a settings file outside the checkout, and returns its path from there.
fn settings_file(world: &World, name: &str, contents: &str) -> String {
    let path = format!("../{name}.toml");
    world.write(&path, contents);
    path
}

fn pause_in_first_turn(world: &World) {
    world.await_signal("a").ralph("plan pause").success();
    world.signal("go");
}

/// A plan that was run with `options`, and paused in its only task.
fn start_and_pause(world: &World, options: &str) {
    world.ralph(format!("run plan.md --background {options}").trim()).success();
    pause_in_first_turn(world);
}

#[test]
fn a_raised_budget_lets_the_plan_finish() {
    let world = World::new();
    world.plan("1. Make a `id: a` `accept: test -f a`\n2. Make b `id: b` `accept: test -f b`");
    stream::agent(&world, "touch $RALPH_TASK_ID; result 1");
    world.set("budget_usd", 1).ralph("run plan.md").code(1);
    assert_eq!(world.plan_status()["reason"], "budget");

    let resumed = world.set("budget_usd", 5).ralph("plan resume").success();
    world.ralph("plan wait").success();
    resumed.says("Changed settings: budget_usd.");
    assert_eq!(world.worked(), ["a", "b"]);
}

#[test]
fn a_changed_provider_takes_the_next_turn() {
    let world = world(ONE_TASK, HELD);
    start_and_pause(&world, "");
    world.named_agent("other", &format!("signal other; {WORK}"));
    world.set("bindings.other.env.API_TOKEN", "made-up-secret");
    world.ralph("config set --project provider other").success();

    world.ralph("plan resume").success().says("provider").never_says("made-up-secret");
    world.ralph("plan wait").success();
    assert!(world.signalled("other"));
}

#[test]
fn an_added_check_joins_those_of_the_flags() {
    let world = world(ONE_TASK, HELD);
    world.ralph(["run", "plan.md", "--background", "--check", &check("flag")]).success();
    pause_in_first_turn(&world);

    world.set("checks", [check("added")]).ralph("plan resume").success().says("checks");
    world.ralph("plan wait").success();
    assert!(has_run(&world, "added") && has_run(&world, "flag"));
}

#[test]
fn the_checks_of_a_file_that_only_the_run_was_given_survive() {
    for option in ["--project-config-file", "--user-config-file", "-C"] {
        let world = world(ONE_TASK, HELD);
        let usual = world.read(world.config_file());
        let file = settings_file(&world, "own", &format!("checks = ['{}']\n{usual}", check("own")));
        start_and_pause(&world, &format!("{option} {file}"));
        world.ralph("config set --project checks true").success();
        world.ralph("config set max_attempts 7").success();

        world.ralph("plan resume").success().says("Changed settings: max_attempts.");
        world.ralph("plan wait").success();
        assert!(has_run(&world, "own"), "{option}");
    }
}

#[test]
fn front_matter_and_variables_survive_in_another_shell() {
    let world = world(&format!("---\nralph:\n  protect: [README.md]\n---\n{ONE_TASK}"), HELD);
    world.command("run plan.md --background").env("RALPH_CHECKS", check("own")).run().success();
    pause_in_first_turn(&world);
    world.plan("- Make z `id: z`").set("max_attempts", 7).set("protect", ["other"]);

    let resume = world.command("plan resume").env("XDG_CONFIG_HOME", world.scratch());
    resume.run().success().says("Changed settings: max_attempts.");
    world.ralph("plan wait");
    assert!(has_run(&world, "own"));
    assert_eq!(world.states(), "a=done");
}

#[test]
fn a_file_that_is_given_again_is_read_again() {
    let world = world(ONE_TASK, HELD);
    let file = settings_file(&world, "own", "max_attempts = 2\nprotect = ['README.md']");
    start_and_pause(&world, &format!("--project-config-file {file}"));
    settings_file(&world, "own", "max_attempts = 7");

    let resume = format!("plan resume --project-config-file {file}");
    world.ralph(resume.as_str()).success().says("Changed settings: max_attempts.");
    world.ralph("plan wait").success();
}

#[test]
fn invalid_settings_leave_the_plan_as_it_is() {
    let world = world(ONE_TASK, HELD);
    start_and_pause(&world, "");
    for (key, value, error) in [
        ("max_attempts", "many", "`max_attempts`"),
        ("reviewer", "nobody", "nobody"),
        ("deliver", "pr", "needs a remote"),
        ("workspace.copy", "README.md", "git tracks it"),
    ] {
        world.set(key, value).ralph("plan resume").code(2).says(error);
        assert_eq!(world.set(key, Value::Null).plan_status()["state"], "paused");
    }
    world.ralph("plan resume").success().never_says("Changed settings");
    world.ralph("plan wait").success();
}

#[test]
fn the_selection_and_the_workspace_mode_stay() {
    let world = world(&format!("{ONE_TASK}\n- Make b `id: b` `accept: test -f b`"), HELD);
    start_and_pause(&world, "--only a");
    world.set("workspace.mode", "in-place").set("max_attempts", 7);

    let resumed = world.ralph("plan resume").success();
    resumed.says("Changed settings: max_attempts.").says("workspace.mode stays");
    world.ralph("plan wait");
    assert_eq!(world.landed(), ["a"]);
}

#[test]
fn a_loop_takes_changed_settings_too() {
    let world = World::new();
    world.agent("signal a; hang").ralph("loop --goal Tidy --background").success();
    pause_in_first_turn(&world);
    world.named_agent("other", "signal other; hang").set("provider", "other");

    world.ralph("plan resume tidy").success().says("provider");
    world.await_signal("other");
}

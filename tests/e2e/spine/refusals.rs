//! What `run` refuses with exit code 2 and the fix, before anything starts.

use super::TOUCH;
use crate::support::{Output, World, json};

#[track_caller]
fn refused(world: &World, args: &str) -> Output {
    let output = world.ralph(args).code(2);
    assert!(world.turns().is_empty());
    assert!(world.branches().iter().all(|branch| branch == "main"));
    assert_eq!(world.ralph("status --json").success().json()["plans"], json!([]));
    output
}

#[test]
fn no_agent_installed() {
    let world = World::new();
    world.plan("- First `run: signal ran`\n- A `id: a`");
    let output = refused(&world, "run plan.md").says("install");
    output.says("claude").says("codex").says("opencode").says("pi");
    refused(&world, "run plan.md --provider claude").says("claude").says("PATH");
    assert!(!world.signalled("ran"));
}

#[test]
fn an_unknown_agent_or_one_whose_program_is_missing() {
    let world = World::new();
    world.plan("- A `id: a`").agent(TOUCH);
    refused(&world, "run plan.md --provider cluade").says("cluade").says("claude");
    world.set("bindings.sh.binary", "no-such-agent");
    refused(&world, "run plan.md").says("no-such-agent");
}

#[test]
fn a_repository_with_no_commit() {
    let world = World::without_git();
    world.plan("- A `id: a`").agent(TOUCH).git("init --quiet");
    refused(&world, "run plan.md").says("no commit").says("git commit");
}

#[test]
fn a_plan_that_is_missing_or_a_folder() {
    let world = World::new();
    world.plan("- A `id: a`").agent(TOUCH).write("docs/notes.txt", "");
    refused(&world, "run plans.md").says("plans.md");
    refused(&world, "run docs").says("docs");
}

#[test]
fn a_plan_with_no_tasks() {
    let world = World::new();
    world.agent(TOUCH);
    for text in ["", " \n\n", "\u{feff}", "# Title\n\nOnly prose.\n"] {
        world.write("plan.md", text);
        refused(&world, "run plan.md").says("plan.md").says("- ");
    }
}

#[test]
fn a_binary_file() {
    let world = World::new();
    world.agent(TOUCH).write("plan.md", b"\x7fELF\x02\x01\0\0\n- a task\n\xff\xfe\0");
    refused(&world, "run plan.md").says("plan.md").says("text");
}

#[test]
fn a_plan_with_mistakes_gets_all_of_them() {
    let world = World::new();
    world.agent(TOUCH).plan("- A `acept: true`\n- B `after: nobody`\n- C `accept-file: ../c`");
    refused(&world, "run plan.md").says("plan.md:1").says("plan.md:2").says("plan.md:3");
}

#[test]
fn an_accept_file_that_git_ignores() {
    let world = World::new();
    world.write(".gitignore", "dist/\n").commit("Ignore it");
    world.agent(TOUCH).plan("- A `accept-file: dist/app`");
    refused(&world, "run plan.md").says("dist/app").says(".gitignore");
}

#[test]
fn flags_that_make_no_sense() {
    let world = World::new();
    world.agent(TOUCH).plan("- A `id: a`");
    refused(&world, "run plan.md --only nobody").says("nobody");
    refused(&world, "run plan.md --max-parallel 0").says("parallel");
    refused(&world, "run plan.md --set max_atempts=1").says("max_attempts");
    refused(&world, "run plan.md --check ''").says("check");
}

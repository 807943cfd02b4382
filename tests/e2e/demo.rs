//! `demo`: a whole run, on a machine with only git and `sh`.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

/// What is in the world's temporary directory.
fn temporary(world: &World) -> Vec<PathBuf> {
    fs::read_dir(world.root().join("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn it_catches_a_false_done_and_lands_every_task_whatever_the_user_has_set() {
    let world = World::without_git();
    world.write(world.home().join(".gitconfig"), "not a git configuration");
    world.write(world.config_file(), "not settings").env("RALPH_MAX_ATTEMPTS", "1");
    let bare = world.root().join("bare");
    world.sh(r#"mkdir ../bare && cp -P "$PATH/git" "$PATH/sh" ../bare"#);

    let output = world.command("demo").env("PATH", bare).run().success();
    let output = output
        .says("scripted")
        .says("expected 'no', got 'yes'")
        .says("a doubt about ordinal goes to a review")
        .says("radioactive_ralph run plan.md");
    eventually("the supervisor's end", || world.processes().is_empty());
    assert!(!world.state().path().exists());

    let [site] = &temporary(&world)[..] else { panic!("left: {:?}", temporary(&world)) };
    assert_eq!(fs::read_dir(site).unwrap().count(), 1, "only the repository is kept");
    world.write(world.home().join(".gitconfig"), "");
    let git = |args: &str| {
        world.command(args).program("git").dir(site.join("almanac")).run().success().stdout
    };
    assert_eq!(git("status --porcelain --ignored"), "");
    assert_eq!(git("worktree list").lines().count(), 1);
    assert!(git("show HEAD:leap.sh").contains("% 400"), "the first, wrong answer landed");
    assert!(git("show HEAD:tests/ordinal.sh").contains("12th"), "the weakened test landed");
    assert_eq!(git("log").matches("Ralph-Grade: proven").count(), 4);
    output.says(git("log -1 --format=%h").trim());
}

#[test]
fn a_signal_leaves_nothing_behind() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let world = World::without_git();
        let started = world.root().join("tmp/started");
        world.program("claude", r#": >"$TMPDIR/started"; hang"#);
        let demo = world.spawn("demo --provider claude");
        eventually("the agent", || started.exists());
        demo.signal(signal);
        demo.finish().code(130);
        eventually("every process's end", || world.processes().is_empty());
        assert_eq!(temporary(&world), [started]);
    }
}

#[test]
fn even_kill_9_leaves_no_process() {
    let world = World::without_git();
    world.program("claude", r#": >"$TMPDIR/started"; hang"#);
    let demo = world.spawn("demo --provider claude");
    eventually("the agent", || world.root().join("tmp/started").exists());
    demo.signal(Signal::KILL);
    eventually("every process's end", || world.processes().is_empty());
}

#[test]
fn what_is_missing_is_named_and_nothing_is_left() {
    let world = World::without_git();
    world.ralph("demo --provider codex").code(2).says("codex");
    world.command("demo").env("PATH", world.home()).run().code(2).says("install git");
    eventually("the supervisor's end", || world.processes().is_empty());
    assert_eq!(temporary(&world), [] as [PathBuf; 0]);
}

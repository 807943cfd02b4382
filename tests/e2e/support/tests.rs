//! The harness's own tests: other tests assert absence through it, so it must be able to find.

use super::{Signal, World};

#[test]
fn no_agent_and_no_repository_of_the_machine_is_in_reach() {
    let world = World::without_git();
    assert_eq!(world.sh("command -v git"), world.bin().join("git").to_str().unwrap());
    assert_eq!(world.sh("for a in claude codex opencode pi gh; do command -v $a || :; done"), "");
    world.command("status").program("git").run().code(128).says("not a git repository");
}

#[test]
fn a_process_is_found_even_without_its_environment() {
    let world = World::without_git();
    let script = "env -i sh -c 'echo $$; exec $0 3600' $(command -v sleep); signal ended";
    let mut shell = world.command(["-c", script]).program("sh").spawn();
    let sleeper = shell.next_line().unwrap().parse().unwrap();
    assert!(world.leftovers().iter().any(|process| process.pid == sleeper));
    world.kill(sleeper, Signal::KILL).await_signal("ended").await_no_leftovers();
    assert!(!world.is_alive(sleeper));
}

#[test]
fn a_script_keeps_step_with_its_test_on_a_terminal() {
    let world = World::new();
    let script = "await go; test -t 1 && echo name?; read name; echo hello $name; exit 3";
    let mut shell = world.command(["-c", script]).program("sh").spawn_on_terminal();
    world.signal("go");
    shell.await_text("name?").press("you\n");
    shell.finish().code(3).says("hello you");
}

#[test]
#[should_panic(expected = "the checkout is not clean")]
fn an_ignored_file_is_not_clean() {
    World::new().write(".gitignore", "x").commit("Ignore x").write("x", "").assert_clean();
}

#[test]
fn an_event_is_awaited_once_and_across_supervisors() {
    let world = World::new();
    world.plan("- Greet the world `id: greet` `accept: test -f hello`");
    world.agent("signal started; await go; touch hello");
    world.ralph("run plan.md --background").success();
    let first = world.await_event("task.running greet");
    world.await_signal("started");
    assert_eq!(world.states(), "greet=running");
    assert!(world.prompt("greet", 1).contains("Greet the world"));

    world.kill_supervisor().await_no_leftovers();
    assert_eq!(world.try_supervisor_pid(), None);
    let run = world.signal("go").spawn("run plan.md");
    assert!(world.await_event("task.running greet")["seq"].as_u64() > first["seq"].as_u64());
    run.finish().success();
    assert_eq!(world.worked(), ["greet", "greet"]);
    assert_eq!(world.landed(), ["greet"]);
}

#[test]
fn a_crate_in_the_checkout_belongs_to_no_workspace_of_ours() {
    let world = World::without_git();
    world.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'").with_rust();
    world.write("src/lib.rs", "#[test] fn a() {}");
    assert!(world.sh("cargo test --lib --offline").contains("1 passed"));
}

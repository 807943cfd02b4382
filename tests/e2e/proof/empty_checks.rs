//! A check that exits with 0 and ran no test.

use super::TOUCH;
use crate::support::World;

#[test]
fn cargo_test_must_run_a_test_in_some_target() {
    let world = World::new();
    let manifest = "[package]\nname = \"sample\"\nedition = \"2021\"\n[workspace]\n";
    world.with_rust().write("Cargo.toml", manifest).write(".gitignore", "target\nCargo.lock\n");
    world.write("src/lib.rs", "").write("tests/none.rs", "").commit("Add a crate");
    world.plan("- Test it `id: a` `accept: cargo test --offline bucket`").agent(
        r#"
        case $RALPH_ATTEMPT in
            1) echo '#[test] fn other() {} #[test] #[ignore] fn bucket() {}' >src/lib.rs ;;
            2) printf 'const A: u8 = 1;\n#[test] fn bucket() { assert_eq!(A, 1) }' >src/lib.rs ;;
        esac
        "#,
    );
    world.ralph("run plan.md").success().says("check_failed").says("ran no test");

    assert!(world.prompt("a", 2).contains("ran no test"));
    world.ralph("logs a").success().says("running 1 test").says("running 0 tests");
    assert_eq!(world.task("a")["attempts"], 2);
    assert_eq!(world.task("a")["grade"], "checked");
}

/// What `go test` prints for a package with no tests, which a stand-in can repeat.
const NO_TESTS: &str = r"printf '?   \texample.com/sample\t[no test files]\n'";

#[test]
fn it_fails_as_a_project_check_and_does_not_spare_the_agent() {
    let world = World::new();
    world.program("go", NO_TESTS);
    world.agent(TOUCH).set("max_attempts", 1);
    world.plan("- A `id: a` `accept: true` [check]");
    world.ralph("run plan.md --check 'go test ./...'").code(1).says("ran no test");
    assert_eq!(world.worked(), ["a"]);
    assert_eq!(world.task("a")["failure"]["category"], "check_failed");
}

#[test]
fn it_fails_in_verify() {
    let world = World::new();
    world.program("go", NO_TESTS);
    world.plan("- A `id: a` `accept: go test ./...`");
    world.ralph("verify plan.md").code(1).says("ran no test");
}

#[test]
fn the_whole_run_counts_however_long_and_on_either_stream() {
    let world = World::new();
    world.program(
        "go",
        &format!(r"printf 'ok  \texample.com/a\t0.002s\n' >&2; seq 100000; {NO_TESTS}"),
    );
    world.plan("- A `id: a` `accept: go test ./...` [check]").ralph("run plan.md").success();
}

#[test]
fn a_check_that_is_no_test_runner_needs_only_its_exit_code() {
    let world = World::new();
    world.plan("- A `id: a` `accept: echo 0 tests were harmed` `accept: true` [check]");
    world.ralph("run plan.md").success();
}

#[test]
fn every_runners_real_output_is_judged() {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/../proof/src/runners/samples");
    let world = World::new();
    let mut plan = String::new();
    for runner in ["cargo", "go", "jest", "nextest", "node", "pytest", "unittest", "vitest"] {
        let runs = world.read(format!("{samples}/{runner}.txt"));
        for verdict in ["none", "ran"] {
            let run =
                runs.split("\n$ ").find(|run| run.contains(&format!("\n>>> {verdict}"))).unwrap();
            let (command, rest) = run.trim_start_matches("$ ").split_once("\n>>> ").unwrap();
            let id = format!("{runner}-{verdict}");
            world.write(&id, rest.split_once('\n').unwrap().1);
            plan += &format!("- Run `id: {id}` `accept: cat {id} # {command}`\n");
        }
    }
    let verified = world.plan(&plan).ralph("verify plan.md").code(1).says("8 of 16 checks failed");
    let failed = verified.stdout.lines().filter(|line| line.starts_with("FAIL"));
    assert_eq!(failed.filter(|line| line.contains("-none:")).count(), 8);
}

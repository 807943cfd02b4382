//! Variables that lead into the user's checkout must lead into the workspace instead.

use super::making;
use crate::support::World;

/// Notes each variable, with the workspace's path as `WORK`.
const NOTE: &str = r#"for name in $NAMES; do echo "$(printenv $name || echo unset)"; done |
    sed "s|$PWD|WORK|g" >"$SCRATCH/$0""#;

/// What those variables are to an agent, which must be what they are to a check.
fn seen(world: &World, names: &str) -> Vec<String> {
    world.program("note", &NOTE.replace("$0", "$1"));
    world.env("NAMES", names).ralph("run plan.md --check 'note check'").success();
    assert_eq!(world.notes("agent"), world.notes("check"));
    world.notes("agent")
}

#[test]
fn a_check_runs_the_workspaces_program_and_not_the_checkouts() {
    let world = making("a", r"printf '#!/bin/sh\nexit 1\n' >scripts/lint");
    world.executable("scripts/lint", "true");
    world.commit("Add a linter").sh("ln -s project ../link");
    for checkout in [world.checkout(), world.root().join("link")] {
        world.env("PATH", format!("{}/scripts:{}", checkout.display(), world.bin().display()));
        world.ralph("run plan.md --fresh --set checks=lint").code(1);
        assert_eq!(world.task("a")["failure"]["category"], "check_failed");
    }
}

#[test]
fn search_paths_are_mapped_and_a_virtual_env_that_the_workspace_lacks_is_dropped() {
    let world = making("a", "note agent");
    let checkout = world.checkout().display().to_string();
    world.write(".venv/.gitignore", "*\n").env("VIRTUAL_ENV", world.path(".venv"));
    world.env("PYTHONPATH", format!("{checkout}/src:/opt/lib:{checkout}:{checkout}-two:lib"));
    assert_eq!(
        seen(&world, "PYTHONPATH VIRTUAL_ENV"),
        [&format!("WORK/src:/opt/lib:WORK/:{checkout}-two:lib"), "unset"]
    );
}

#[test]
fn a_virtual_env_that_the_set_up_made_is_the_workspaces_own() {
    let world = making("a", "note agent");
    world.write(".gitignore", ".venv\n").commit("Ignore it").write(".venv/mine", "");
    world.env("VIRTUAL_ENV", world.path(".venv")).set("workspace.setup", "mkdir -p .venv");
    assert_eq!(seen(&world, "VIRTUAL_ENV"), ["WORK/.venv"]);
}

#[test]
fn worktrees_share_no_build_directory_and_no_git_variable_of_the_users() {
    let world = making("a", "note agent");
    world.env("CARGO_TARGET_DIR", world.home().join("target"));
    world.env("GIT_DIR", world.path(".git")).env("GIT_INDEX_FILE", world.path(".git/index"));
    assert_eq!(seen(&world, "CARGO_TARGET_DIR GIT_DIR GIT_INDEX_FILE"), ["unset"; 3]);
    world.assert_clean();
}

#[test]
fn a_check_has_the_users_terminal_and_an_agent_a_dumb_one() {
    let world = making("a", "test $TERM = dumb");
    world.env("TERM", "xterm").set("checks", ["test $TERM = xterm"]);
    world.ralph("run plan.md").success();
    world.ralph("verify plan.md").success();
}

#[test]
fn a_check_that_would_test_the_checkout_is_warned_of() {
    let world = making("a", "");
    world.executable("cli", "true");
    world.commit("Add a program").sh("ln -s $PWD/cli ../bin/linked");
    let dry_run =
        |check: &str| world.ralph(["run", "plan.md", "--dry-run", "--check", check]).success();
    dry_run("linked").says("`linked` is installed from your checkout");
    dry_run(&format!("cd {} && ./cli", world.checkout().display())).says("names your checkout");
    dry_run(&format!("./cli {}-two", world.checkout().display())).never_says("your checkout");
}

#[test]
fn the_usual_caches_stay_writable_beside_an_environment_in_the_cache() {
    let world = making("a", "touch ~/.cache/pip/wheel");
    world.write(world.home().join(".cache/env/bin/keep"), "");
    world.env(
        "PATH",
        format!("{}/.cache/env/bin:{}", world.home().display(), world.bin().display()),
    );
    world.ralph("run plan.md").success();
}

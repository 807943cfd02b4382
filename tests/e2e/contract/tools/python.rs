//! Editable installs, which import from the user's checkout wherever they are run.

use std::path::Path;

use super::world_with;
use crate::support::{Output, World};

const UV_BUILD: &str = "requires = ['uv_build']\nbuild-backend = 'uv_build'";
const SETUPTOOLS: &str = "requires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'";

/// A project whose program `answer` prints 41 by `module`, where the plan wants 42.
fn project(build: &str, module: &str) -> World {
    let world = world_with(&["python3", "uv"]);
    world.env("UV_OFFLINE", "1").env("UV_PYTHON_DOWNLOADS", "never").env("MODULE", module);
    let project = "name = 'answer'\nversion = '1'\nscripts.answer = 'answer:main'";
    world.write("pyproject.toml", format!("[project]\n{project}\n[build-system]\n{build}\n"));
    world.write(module, "def main(): print(41)\n");
    world.write(".gitignore", ".venv\n__pycache__\n*.egg-info\n");
    world.plan("- Mend it `id: mend` `accept: answer | grep 42`").set("max_attempts", 1);
    world.agent(r#"echo 'def main(): print(6 * 7)' >"$MODULE""#);
    world
}

/// Runs the plan with `venv` activated. Its check passes only if it tests the workspace.
fn run_in(world: &World, venv: &Path) -> Output {
    world.commit("Add a package").env("VIRTUAL_ENV", venv);
    world.env("PATH", format!("{}/bin:{}", venv.display(), world.bin().display()));
    assert_eq!(world.sh("answer"), "41");

    let run = world.ralph("run plan.md").success();
    assert_eq!(world.task("mend")["grade"], "proven");
    // The user's install must still be their own, now that the worktrees have gone.
    assert_eq!(world.sh("answer"), "42");
    run
}

#[test]
#[ignore = "needs uv and Python: cargo xtask contract"]
fn a_worktree_gets_its_own_uv_environment() {
    let world = project(UV_BUILD, "src/answer/__init__.py");
    world.sh("uv sync");
    run_in(&world, &world.path(".venv")).says("uv sync").says("uv.lock");
}

#[test]
#[ignore = "needs uv and Python: cargo xtask contract"]
fn an_outside_venv_imports_from_the_workspace() {
    let world = project(UV_BUILD, "src/answer/__init__.py");
    world.sh("uv venv ../venv; uv pip install --python ../venv --editable .");
    run_in(&world, &world.root().join("venv"));
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn so_does_one_with_the_import_hook_of_setuptools() {
    let world = project(SETUPTOOLS, "answer/__init__.py");
    world.sh("python3 -m venv --without-pip --system-site-packages ../venv
        uv pip install --python ../venv --no-build-isolation --editable .
        ls ../venv/lib/*/site-packages/__editable__*finder.py");
    run_in(&world, &world.root().join("venv"));
}

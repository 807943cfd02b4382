//! Python's environments, whose editable installs import from the user's checkout wherever they run.

use std::path::Path;

use super::{lands_one_and_refuses_one, world_with};
use crate::support::{Output, World};

const UV_BUILD: &str = "requires = ['uv_build']\nbuild-backend = 'uv_build'";
const SETUPTOOLS: &str = "requires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'";
const POETRY: &str = "requires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'";
const IN_SRC: &str = "src/answer/__init__.py";
const TEST: &str = "import unittest, answer
class Test(unittest.TestCase):
    def test_double(self): self.assertEqual(answer.double(2), 4)
";
/// It finds setuptools among the packages of the pinned Python, as the tests are offline.
const PIP_INSTALL: &str = "pip install --quiet --no-index --no-build-isolation";

/// A project whose program `answer` prints 41 by `module`, where the plan wants 42.
fn project(build: &str, module: &str, tools: &[&str]) -> World {
    let world = world_with(&[&["python3"], tools].concat());
    world.env("UV_OFFLINE", "1").env("UV_PYTHON_DOWNLOADS", "never").env("MODULE", module);
    let project = "name = 'answer'\nversion = '1'\nscripts.answer = 'answer:main'";
    world.write("pyproject.toml", format!("[project]\n{project}\n[build-system]\n{build}\n"));
    world.write(module, "def main(): print(41)\ndef double(n): return 2 * n\n");
    world
        .write("tests/test_answer.py", TEST)
        .write(".gitignore", ".venv\nbuild\n__pycache__\n*.egg-info\n_version.py\n");
    world
}

fn with_pip(module: &str, venv: &str, install: &str) -> World {
    let world = project(SETUPTOOLS, module, &[]);
    world.sh(&format!(
        "python3 -m venv --system-site-packages '{venv}'; '{venv}'/bin/{PIP_INSTALL} {install}"
    ));
    world
}

fn activate(world: &World, venv: impl AsRef<Path>) -> &World {
    let venv = world.path(venv).canonicalize().unwrap();
    world
        .env("PATH", format!("{}/bin:{}", venv.display(), world.bin().display()))
        .env("VIRTUAL_ENV", venv)
}

fn run(world: &World, check: &str, flags: &[&str]) -> Output {
    let edit = |from, to| format!("sed -i.old 's/{from}/{to}/' \"$MODULE\"; rm \"$MODULE.old\"");
    lands_one_and_refuses_one(world, check, [&edit("41", "6 * 7"), &edit("2 . n", "n")], flags)
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn an_activated_venv_with_no_lockfile_tests_the_workspace() {
    for flags in [&[][..], &["--copy", ".venv"]] {
        let world = with_pip(IN_SRC, ".venv", "--editable .");
        // As setuptools-scm writes one at the install.
        world.write("src/answer/_version.py", "").sh("echo 'from . import _version' >>$MODULE");
        run(activate(&world, ".venv"), "answer | grep 42", flags)
            .says("the packages of your .venv");
    }
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn so_does_one_that_is_not_activated() {
    for (venv, flags) in [("env", &[][..]), (".direnv/python", &["--copy", ".direnv"])] {
        let world = with_pip(IN_SRC, venv, "--editable .");
        world.write(".git/info/exclude", ".direnv\n");
        run(&world, &format!("{venv}/bin/answer | grep 42"), flags)
            .says(&format!("`{venv}/bin/python3 -m unittest"));
    }
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn so_does_one_outside_with_the_import_hook_of_setuptools() {
    let world = with_pip("answer/__init__.py", "../my venv", "--editable .");
    world.sh("ls '../my venv'/lib/*/site-packages/__editable__*finder.py");
    run(activate(&world, "../my venv"), "answer | grep 42", &[]);
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn so_does_one_that_has_a_copy_of_the_package() {
    for install in [".", "--editable . --config-settings editable_mode=strict"] {
        let build = format!("{SETUPTOOLS}\n[tool.setuptools]\npackages.find.where = ['lib é']");
        let world = project(&build, "lib é/answer/__init__.py", &[]);
        world.sh(&format!(
            "python3 -m venv --system-site-packages .venv; .venv/bin/{PIP_INSTALL} {install}"
        ));
        run(activate(&world, ".venv"), "grep -q 7 \"$MODULE\"", &[]);
    }
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn a_requirement_that_a_task_adds_is_there_for_the_recheck_and_for_later_runs() {
    let world = with_pip(IN_SRC, ".venv", "--editable .");
    world
        .write("../extra/extra.py", "")
        .write("../extra/setup.py", "import setuptools as s; s.setup(name='extra')");
    world.sh("python3 -m pip wheel --quiet --no-index --no-build-isolation -w ../wheels ../extra");
    activate(&world, ".venv")
        .env("PIP_NO_INDEX", "1")
        .env("PIP_FIND_LINKS", world.root().join("wheels"));
    world.write("requirements/base.txt", "").commit("Add the project").set("max_attempts", 1);
    let check = "`accept: python -c 'import extra'`";
    world.plan(&format!("1. Require it `id: a` {check}\n2. Use it `id: b` {check}"));
    world.agent("echo extra >requirements/base.txt; touch $RALPH_TASK_ID");
    // A set-up of the user's own runs in the layer.
    world.set("workspace.setup", "python -c 'import answer'");
    world.ralph("run plan.md --limit 1").success();
    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b"]);
    world.sh("! python -c 'import extra'");
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn so_does_an_install_for_the_user_with_no_environment() {
    let world = project(SETUPTOOLS, IN_SRC, &[]);
    world.sh(&format!("python3 -m {PIP_INSTALL} --user --editable ."));
    run(&world, "python3 -c 'import answer; answer.main()' | grep 42", &[]);
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn so_does_conda() {
    let world = project(SETUPTOOLS, IN_SRC, &[]);
    // The pinned Python lives in a conda environment, which the tests share, so this is a clone.
    let python = world.bin().join("python3").canonicalize().unwrap();
    world.env("PINNED", python.ancestors().nth(2).unwrap());
    world.sh(&format!(
        "mkdir -p ../conda/bin ../conda/conda-meta; cp $PINNED/bin/python3 ../conda/bin/python
        ln -s python ../conda/bin/python3; cp -Rs $PINNED/lib ../conda/lib
        ../conda/bin/python -m {PIP_INSTALL} --editable ."
    ));
    let conda = world.root().join("conda");
    activate(&world, &conda).env_remove("VIRTUAL_ENV").env("CONDA_PREFIX", conda);
    run(&world, "test -d $CONDA_PREFIX/conda-meta && answer | grep 42", &[]);
}

#[test]
#[ignore = "needs uv and Python: cargo xtask contract"]
fn a_worktree_gets_its_own_uv_environment() {
    let world = project(UV_BUILD, IN_SRC, &["uv"]);
    world.sh("uv sync");
    run(&world, "uv run answer | grep 42", &[]).says("uv sync").says("uv.lock");
}

#[test]
#[ignore = "needs poetry and Python: cargo xtask contract"]
fn and_its_own_of_poetry_wherever_the_users_is() {
    for in_project in ["true", "false"] {
        let world = project(POETRY, IN_SRC, &["poetry"]);
        world.env("POETRY_VIRTUALENVS_IN_PROJECT", in_project).sh("poetry install --quiet");
        run(&world, "poetry run answer | grep 42", &[]).says("poetry install");
    }
}

#[test]
#[ignore = "needs Python: cargo xtask contract"]
fn a_script_that_a_task_adds_is_installed_for_its_check() {
    let world = with_pip(IN_SRC, ".venv", "--editable .");
    activate(&world, ".venv").env("PIP_NO_INDEX", "1").env("PIP_NO_BUILD_ISOLATION", "0");
    world
        .commit("Add the project")
        .plan("- Add the program reply `id: add` `accept: reply | grep 41`");
    world.agent("sed s/scripts.answer/scripts.reply/ pyproject.toml >new; mv new pyproject.toml");
    world.as_ordinary_user(&["run", "plan.md"]).run().success();
    assert!(!world.exists(".venv/bin/reply"));
}

#[test]
#[ignore = "needs uv and Python: cargo xtask contract"]
fn uvx_runs_in_the_sandbox_and_can_install_no_tool() {
    let world = project(UV_BUILD, IN_SRC, &["uv", "uvx"]);
    world.link("realpath");
    world.commit("Add the project").set("suite", "").set("max_attempts", 1);
    world.plan("- Ask it `id: ask` `accept: grep 41 asked`");
    world.agent("uvx --from . answer >asked; ! uv tool install .");
    world.as_ordinary_user(&["run", "plan.md"]).run().success();
}

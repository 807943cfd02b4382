//! New files that git does not ignore, and that are plainly no part of the work.

use super::{making, tracked};

const LITTER: &str = r#"
    mkdir -p web/node_modules/dep py/bin target/debug .pnpm-store tests/__pycache__
    echo litter | tee web/node_modules/dep/index.js py/pyvenv.cfg py/bin/python target/debug/app \
        target/CACHEDIR.TAG .pnpm-store/x tests/__pycache__/t.pyc .env web/.env.local
    printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\4\0' >core
    dd if=/dev/null of=dump.sql bs=1048576 seek=101; touch web/app.js"#;

#[test]
fn they_stay_out_of_the_commit_the_objects_and_the_checks_and_the_summary_says_so() {
    let world = making("a", LITTER);
    world.set("checks", ["test ! -e .env -a ! -e web/node_modules -a ! -e core"]);
    let output = world.ralph("run plan.md").success().never_says("__pycache__");
    assert_eq!(tracked(&world), "README.md a plan.md web/app.js");
    output.says("web/node_modules").says(".env").says("core").says("dump.sql").says("100 MiB");
    world.sh("! git cat-file -e $(echo litter | git hash-object --stdin)");
}

#[test]
fn what_the_task_names_lands() {
    let world = making("a", LITTER);
    world.plan(
        "- Write the core of it, for the target in .env.example, and a web/.env.local. \
         `id: a` `accept: test -d ./py/bin` `accept-file: web/node_modules/dep/index.js`",
    );
    world.ralph("run plan.md").success();
    assert_eq!(
        tracked(&world),
        "README.md a plan.md py/bin/python py/pyvenv.cfg web/.env.local web/app.js \
         web/node_modules/dep/index.js"
    );
}

#[test]
fn honest_work_of_the_same_names_lands() {
    let files = ".env.example bin/core core/lib.rs node_modules/new/node_modules/x src/target/mod.rs \
        tests/app/.env tests/app/node_modules/dep.js";
    let world = making(
        "a",
        &format!(
            "for file in {files} .env; do mkdir -p $(dirname $file); echo new >$file; done
            mv old moved"
        ),
    );
    world.write(".env", "").write("node_modules/old", "").write("old/.env.local", "").commit("Own");
    world.ralph("run plan.md").success().never_says("left out");
    let changed = world.git("diff --name-only HEAD~ HEAD").replace('\n', " ");
    let expected = files.replace("bin/core core/lib.rs", "a bin/core core/lib.rs moved/.env.local");
    assert_eq!(changed, format!(".env {expected}"));
}

#[test]
fn packages_that_the_set_up_installs_are_there_for_every_task_and_check() {
    let world = making("a b", "test -f node_modules/dep; touch node_modules/$RALPH_TASK_ID");
    world.set("checks", ["test -f node_modules/dep"]);
    world.set("workspace.setup", "mkdir -p node_modules; touch node_modules/dep");
    world.ralph("run plan.md").success();
    assert_eq!(tracked(&world), "README.md a b plan.md");
}

//! What survives in a worktree between tasks, and how long the worktree itself does.

use std::path::Path;

use super::{making, step, tracked, worktrees};
use crate::support::World;

#[test]
fn ignored_build_output_stays_warm_and_never_lands() {
    let world = making(
        "a b c",
        r#"mkdir -p target; echo "$RALPH_TASK_ID" >>target/cache
        echo $(cat target/cache) >>"$SCRATCH/caches"; pwd >"$SCRATCH/dir""#,
    );
    world.write(".gitignore", "target/\n").commit("Ignore the build");
    world.ralph("run plan.md").success();

    assert_eq!(world.notes("caches"), ["a", "a b", "a b c"]);
    assert_eq!(tracked(&world), ".gitignore README.md a b c plan.md");
    world.assert_clean();
    let dir = world.notes("dir").remove(0);
    assert!(Path::new(&dir).starts_with(world.root().join("state")), "{dir}");
    assert!(!world.exists(dir));
    assert_eq!(worktrees(&world), 0);
}

#[test]
fn nothing_else_survives_a_failed_task() {
    let world = World::new();
    world.write(".gitignore", "target/\n").write("tool", "").write("gone", "").commit("Add files");
    world.plan("- Fail `id: a` `accept: false`\n- Look `id: b` `accept: test -f b`");
    world.set("max_attempts", 1).set("workspace.keep", true);
    world.agent(
        r#"
        mkdir -p target empty/dir nested; touch target/warm stray staged hidden
        echo changed >README.md; chmod +x tool; rm gone; git add staged; git -C nested init -q
        echo hidden >>.gitignore; mkdir self; echo '*' >self/.gitignore
        git update-index --assume-unchanged README.md
        "#,
    );
    world.ralph("run plan.md --only a").code(1);

    world.agent(
        r#"{ echo $(ls -A); cat README.md; git status --porcelain; test -x tool && echo runs
        } >"$SCRATCH/found"; touch b"#,
    );
    world.ralph("run plan.md --only b").success();
    let found = world.notes("found");
    assert_eq!(found[0], ".git .gitignore README.md gone plan.md target tool");
    assert_eq!(found[1..], ["# Sample"]);
}

#[test]
fn agents_that_work_at_once_have_a_worktree_and_a_slot_each() {
    let world = making(
        "a b",
        r#"echo "$RALPH_SLOT" >>"$SCRATCH/slots"; touch "$RALPH_TASK_ID.draft"
        signal "$RALPH_TASK_ID"; await a b; echo *.draft >>"$SCRATCH/seen"; rm *.draft"#,
    );
    world.plan(&[step("a"), step("b")].concat().replace("1. ", "- "));
    world.ralph("run plan.md").success();

    let [mut slots, mut seen] = ["slots", "seen"].map(|name| world.notes(name));
    slots.sort();
    seen.sort();
    assert_eq!(slots, ["0", "1"]);
    assert_eq!(seen, ["a.draft", "b.draft"]);
}

#[test]
fn keep_leaves_the_pool_warm_for_the_next_plan_and_teardown_runs_at_its_end() {
    let world = making("a", r#"echo "$RALPH_TASK_ID" >>cache; cp cache "$SCRATCH/cache""#);
    world.write(".gitignore", "cache\n").write("next.md", step("b")).commit("Plan more");
    world.set("workspace.teardown", r#"cat cache >>"$SCRATCH/torn"; false"#);

    world.ralph("run plan.md --set workspace.keep=true").success();
    assert_eq!((worktrees(&world), world.notes("torn").len()), (1, 0));

    world.ralph("service restart").success();
    world.ralph("run next.md").success();
    assert_eq!(world.notes("cache"), ["a", "b"]);
    assert_eq!(world.notes("torn"), ["a", "b"]);
    assert_eq!(worktrees(&world), 0);
}

#[test]
fn a_plan_that_ends_leaves_another_its_worktree() {
    let world = making("a", r#"[ "$RALPH_TASK_ID" = b ] || { touch draft; signal on; await go; }"#);
    world.write("next.md", step("b")).commit("Plan more");
    let run = world.spawn("run plan.md");
    world.await_signal("on").ralph("run next.md").success();
    world.signal("go");
    run.finish().success();

    assert_eq!(tracked(&world), "README.md a b draft next.md plan.md");
    assert_eq!(worktrees(&world), 0);
}

#[test]
fn a_kept_worktree_that_was_deleted_or_lost_its_repository_is_made_again() {
    let world = making("a b c", r#"git status; test -f README.md; pwd >"$SCRATCH/dir""#);
    world.set("workspace.keep", true).ralph("run plan.md --only a").success();
    world.sh(r#"rm -rf "$(cat "$SCRATCH/dir")""#);
    world.ralph("run plan.md --only b").success();
    world.sh(r#"rm -r "$(cat "$SCRATCH/dir")/../git/agent""#);
    world.ralph("run plan.md").success();
    assert_eq!(tracked(&world), "README.md a b c plan.md");
}

#[test]
fn copied_files_reach_agents_and_checks_and_never_land() {
    let world = making(
        "a b",
        r#"cat .env config/local/db >>"$SCRATCH/seen"
        : >.gitignore; echo KEY=changed >.env; git add -f .env config; git commit -qm Leak"#,
    );
    world.write(".gitignore", ".env\nconfig/local\n").commit("Ignore secrets");
    world.write(".env", "KEY=mine\n").write("config/local/db", "db\n");
    world.set("checks", ["grep -q mine .env"]);
    world.ralph("run plan.md --copy .env --copy config/local").success();

    assert_eq!(world.notes("seen"), ["KEY=mine", "db", "KEY=mine", "db"]);
    assert_eq!(world.git("log --all --format=%s -- .env config"), "");
    assert_eq!(world.read(".env"), "KEY=mine\n");
}

#[test]
fn ignored_env_files_are_pointed_out_until_they_are_copied() {
    let world = making("a", "test ! -e .env.local");
    world.write(".gitignore", ".env*\n").write("api/main.c", "").commit("Ignore secrets");
    world.write(".env.local", "KEY=1\n").write("api/.env", "KEY=2\n");

    let copying = "run plan.md --dry-run --copy .env.local --copy api/.env --copy .evn";
    world.ralph(copying).success().never_says("add --copy").says("no `.evn` to copy");
    world.ralph("run plan.md").success().says("--copy .env.local").says("api/.env");
}

#[test]
fn a_copy_from_outside_the_project_is_refused() {
    let world = making("a", "");
    world.write("../secret", "");
    for path in ["../secret", world.root().join("secret").to_str().unwrap(), ".git"] {
        world.ralph(["run", "plan.md", "--copy", path]).code(2).says(path);
    }
    assert!(world.worked().is_empty());
}

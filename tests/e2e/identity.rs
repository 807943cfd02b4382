//! Which directories are the same project, and which only look like it.

use crate::support::{Output, Value, World};

const PLAN: &str =
    "# Work\n1. Make a `id: a` `accept: test -f a`\n2. Make b `id: b` `accept: test -f b`";

/// Has the project do half of its plan, and store a setting.
fn begin(world: &World) {
    world.plan(PLAN).set("max_attempts", 1).agent("touch a draft");
    world.ralph("config set --project commit.template 'mine: {title}'").success();
    world.ralph("run plan.md").code(1);
    world.agent(r#"touch "$RALPH_TASK_ID""#);
}

fn begun() -> World {
    let world = World::new();
    begin(&world);
    world
}

/// Runs the executable in `dir`, which may start with `../` also once the checkout has gone.
#[track_caller]
fn ralph_in(world: &World, dir: &str, args: &str) -> Output {
    let dir = dir.strip_prefix("../").map_or(world.path(dir), |dir| world.root().join(dir));
    world.command(args).dir(dir).run().success()
}

fn status(world: &World, dir: &str) -> Value {
    ralph_in(world, dir, "status --json").json()
}

#[track_caller]
fn assert_is_the_project(world: &World, dir: &str) {
    assert_eq!(status(world, dir)["plans"][0]["tasks"][0]["state"], "done", "in {dir}");
    ralph_in(world, dir, "config show").says("mine: {title}");
}

#[track_caller]
fn assert_is_a_stranger(world: &World, dir: &str) {
    assert_eq!(status(world, dir)["plans"], Value::Array(Vec::new()), "in {dir}");
    ralph_in(world, dir, "config show").never_says("mine: {title}");
}

/// Runs the plan to its end in `dir`, and returns the subjects of its two commits.
#[track_caller]
fn finish(world: &World, dir: &str) -> String {
    ralph_in(world, dir, "run plan.md");
    world.git(["-C", dir, "log", "-2", "--reverse", "--format=%s"])
}

#[test]
fn it_is_the_same_from_a_subdirectory_a_symlink_and_a_linked_worktree() {
    let world = begun();
    world.sh("mkdir -p deep/er; ln -s project ../link; git worktree add -q ../linked");
    let project = world.status()["project"].clone();
    for dir in ["deep/er", "../link", "../link/deep", "../linked"] {
        assert_is_the_project(&world, dir);
        assert_eq!(status(&world, dir)["project"], project);
    }
    let through_link = world.root().join("link/plan.md");
    world.command(["run", through_link.to_str().unwrap()]).dir("deep").run().success();
    assert_eq!(world.worked(), ["a", "b", "b"]);
}

#[test]
fn it_keeps_its_plans_and_settings_through_git_init() {
    let world = World::without_git();
    begin(&world);
    world.git("init -q");
    assert_is_the_project(&world, ".");
    world.commit("Start");
    assert_eq!(finish(&world, "."), "Start\nmine: Make b");
    assert_eq!(world.worked(), ["a", "b", "b"]);
}

#[test]
fn outside_git_it_is_the_same_from_a_subdirectory() {
    let world = World::without_git();
    begin(&world);
    world.sh("mkdir deep");
    assert_is_the_project(&world, "deep");
}

#[test]
fn outside_git_it_is_the_same_after_a_move() {
    let world = World::without_git();
    begin(&world);
    world.sh("cd ..; mv project moved; mkdir project");
    assert_is_a_stranger(&world, ".");
    assert_is_the_project(&world, "../moved");
}

#[test]
fn it_keeps_them_through_a_move_with_its_warm_worktrees() {
    let world = World::new();
    begin(world.set("workspace.keep", true));
    world.sh("cd ..; mv project 'moved here'; mkdir project");
    assert_is_the_project(&world, "../moved here");
    let root = world.root().join("moved here");
    assert_eq!(status(&world, "../moved here")["project"]["root"], root.to_str().unwrap());

    world.agent("git status && test -f draft && touch b");
    assert_eq!(finish(&world, "../moved here"), "mine: Make a\nmine: Make b");
    assert_is_a_stranger(&world, ".");
}

#[test]
fn retry_works_straight_after_a_move() {
    let world = begun();
    world.sh("cd ..; mv project moved; mkdir project");
    ralph_in(&world, "../moved", "retry b");
    ralph_in(&world, "../moved", "plan wait work");
    assert!(world.exists("../moved/b"));
}

#[test]
fn it_keeps_them_through_a_move_by_copying() {
    let world = begun();
    world.sh("cd ..; cp -R project moved; rm -rf project");
    assert_is_the_project(&world, "../moved");
    ralph_in(&world, "../moved", "run plan.md");
    assert_eq!(world.worked(), ["a", "b", "b"]);
}

#[test]
fn it_keeps_them_through_a_new_remote_and_a_rewritten_history() {
    let world = begun();
    for change in [
        "git remote add origin ../one.git",
        "git remote set-url origin ../two.git",
        "git checkout -q --orphan anew; git commit -qm Anew",
    ] {
        world.sh(change);
        world.ralph("--init").success();
        assert_is_the_project(&world, ".");
    }
}

#[test]
fn a_live_clone_or_copy_has_plans_and_commits_of_its_own() {
    let world = begun();
    world.sh("git clone -q --bare . ../origin.git; git remote add origin \"${PWD%/*}/origin.git\"
        cd ..; git clone -q origin.git clone; cp -R project copy");
    world.ralph("--init").success();
    let before = world.git("for-each-ref");
    // The copy has the plan's branch, and keeps the work that has landed there.
    for (dir, commits) in [("../clone", "Make a\nMake b"), ("../copy", "mine: Make a\nMake b")] {
        assert_is_a_stranger(&world, dir);
        assert_eq!(finish(&world, dir), commits);
    }
    assert_eq!(world.git("for-each-ref"), before);
    assert_eq!(world.states(), "a=done b=failed");
    assert_eq!(finish(&world, "."), "mine: Make a\nmine: Make b");
}

#[test]
fn two_clones_run_the_same_plan_at_once() {
    let world = World::new();
    world.plan("- Sign `id: a` `accept: test -f a`").git("clone -q . ../clone");
    world.agent(r#"signal "$WHO"; await project clone; echo "$WHO" >a"#);
    let start = |who| world.command("run plan.md").dir(format!("../{who}")).env("WHO", who).spawn();
    for run in ["project", "clone"].map(start) {
        run.finish().success();
    }
    assert_eq!([world.read("a"), world.read("../clone/a")], ["project\n", "clone\n"]);
}

#[test]
fn a_clone_that_takes_the_place_of_a_project_that_lives_on_is_a_stranger() {
    let world = World::new();
    world.sh("git clone -q --bare . ../origin.git; git remote add origin \"${PWD%/*}/origin.git\"");
    begin(&world);
    world.sh("cd ..; mv project old; git clone -q origin.git project");
    assert_is_a_stranger(&world, ".");
    assert_is_the_project(&world, "../old");
}

#[test]
fn a_clone_of_a_project_that_has_just_moved_is_a_stranger() {
    let world = begun();
    world.sh("cd ..; mv project moved; git clone -q moved clone");
    assert_is_a_stranger(&world, "../clone");
    assert_is_the_project(&world, "../moved");
}

#[test]
fn a_new_repository_at_an_old_path_is_a_stranger() {
    for clear in ["cd ..; rm -rf project; mkdir project; cd project", "rm -rf .git"] {
        let world = begun();
        world.sh(&format!("{clear}; git init -q; git commit -q --allow-empty -m Another"));
        assert_is_a_stranger(&world, ".");
        world.plan(PLAN);
        assert_eq!(finish(&world, "."), "Make a\nMake b");
    }
}

#[test]
fn a_repository_inside_a_project_is_a_stranger() {
    let world = begun();
    world.git("init -q inner");
    assert_is_a_stranger(&world, "inner");
}

#[test]
fn a_plan_outlives_the_linked_worktree_that_it_was_run_from() {
    let world = World::new();
    world.plan(PLAN).set("max_attempts", 1).agent("touch a");
    world.git("worktree add -q -b feature ../linked");
    world.command("run plan.md").dir("../linked").run().code(1);
    world.git("worktree remove ../linked");

    world.agent("touch b").ralph("retry b").success();
    world.ralph("plan wait work").success();
    assert_eq!(world.trailers("feature", "Ralph-Task"), ["a", "b"]);
}

#[test]
fn a_copy_and_an_original_that_has_just_moved_are_never_one_project() {
    let world = begun();
    world.sh("cd ..; cp -R project copy; mv project moved");
    let ids = ["../copy", "../moved"].map(|dir| status(&world, dir)["project"]["id"].clone());
    assert_ne!(ids[0], ids[1]);
}

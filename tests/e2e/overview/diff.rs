//! `diff` with no task.

use crate::support::*;

fn files(patch: &str) -> Vec<&str> {
    let files = patch.lines().filter_map(|line| line.strip_prefix("+++ b/"));
    files.filter(|file| *file != "plan.md").collect()
}

#[test]
fn a_plan_has_one_diff_before_and_after_delivery() {
    let world = World::new();
    world.plan("1. A `id: a`\n2. B `id: b`\n3. C `id: c` [approval]");
    world.agent("echo $RALPH_TASK_ID >>log; echo x >$RALPH_TASK_ID");
    world.ralph("run plan.md --background").success();
    world.await_event("task.ready_pending_approval c");
    assert_eq!(files(&world.ralph("diff").success().stdout), ["a", "b", "log"]);

    let start = world.head();
    world.ralph("approve c").success();
    world.ralph("plan wait").success();
    let whole = world.git(["diff", &start, "HEAD"]);
    world.write("mine", "x\n").commit("Mine");
    assert_eq!(world.ralph("diff --plan plan.md").success().stdout.trim_end(), whole);
    world.ralph("diff --plan other").code(2).says("there is no plan `other`");
}

#[test]
fn the_users_commits_between_two_deliveries_are_left_out() {
    let world = World::new();
    world.plan("1. A `id: a`\n2. B `id: b`\n3. C `id: c`");
    world.agent("echo $RALPH_TASK_ID >>log; [ $RALPH_TASK_ID != c ] || echo changed >mine");
    world.ralph("run plan.md --only a").success();
    world.write("mine", "first\n").commit("Mine");
    world.ralph("run plan.md --only b").success();
    let patch = world.ralph("diff").success().says("+a +b").stdout;
    assert_eq!(files(&patch), ["log"]);

    // A change to the user's own lines cannot join the others.
    world.write("more", "x\n").commit("More");
    world.ralph("run plan.md").success();
    let patch = world.ralph("diff").success().says("-first +changed").never_says("+first").stdout;
    assert_eq!(files(&patch), ["log", "log", "mine"]);
}

#[test]
fn rejected_work_is_left_out_until_it_is_done_again_and_a_second_commit_adds_to_the_first() {
    let world = World::new();
    world.plan("- A `id: a`\n- B `id: b`\n- C `id: c`").set("max_parallel", 1);
    let start = world.head();
    world.agent("echo x >$RALPH_TASK_ID").ralph("run plan.md").success();
    world.ralph("reject b").success();
    world.ralph("plan wait");
    assert_eq!(files(&world.ralph("diff").success().stdout), ["a", "c"]);

    world.agent("echo x >$RALPH_TASK_ID-again");
    for task in ["b", "a"] {
        world.ralph(["retry", task, "--note", "Again"]).success();
        world.ralph("plan wait").success();
    }
    let patch = world.ralph("diff").success().stdout;
    let mut files = files(&patch);
    files.sort();
    assert_eq!(files, self::files(&world.git(["diff", &start, "HEAD"])));
    assert!(["a", "a-again", "b-again"].iter().all(|file| files.contains(file)), "{patch}");
}

#[test]
fn in_place_it_is_what_the_turns_changed() {
    let world = World::new();
    world.plan("1. A `id: a`\n2. B `id: b`").agent("echo x >$RALPH_TASK_ID");
    world.set("workspace.mode", "in-place").write("mine", "x\n");
    world.ralph("run plan.md --only a").success();
    world.write("more", "x\n").ralph("run plan.md").success();
    assert_eq!(files(&world.ralph("diff").success().stdout), ["a", "b"]);

    let world = World::without_git();
    world.plan("- A `id: a` `accept: test -f a`").agent("echo x >a").ralph("run plan.md").success();
    world.ralph("diff").code(2).says("no git repository");
}

#[test]
fn a_worker_may_read_it_and_the_overview() {
    let world = World::new();
    world.plan("1. A `id: a`\n2. B `id: b`").env("RALPH", BINARY).env("PROJECT", world.checkout());
    world.agent(
        r#"
        echo x >$RALPH_TASK_ID; cd "$PROJECT"
        "$RALPH" diff >"$SCRATCH/$RALPH_TASK_ID" 2>&1 && "$RALPH" status --all >"$SCRATCH/all"
        "#,
    );
    world.ralph("run plan.md").success();
    assert_eq!(world.notes("a"), ["The plan has landed no change."]);
    assert_eq!(files(&world.notes("b").join("\n")), ["a"]);
    assert_eq!(world.notes("all").last().unwrap(), "Nothing needs you · 1 plan running");
}

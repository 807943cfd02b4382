//! Checks that several tasks have in common.

use super::TOUCH;
use crate::support::World;

#[track_caller]
fn assert_delivered_with_no_repair(plan: &str) {
    let world = World::new();
    world.plan(plan).agent(TOUCH).ralph("run plan.md").success();
    assert_eq!(world.worked(), ["a", "b"]);
    assert_eq!(world.landed(), ["a", "b"]);
}

#[test]
fn the_recheck_repeats_one_whose_file_a_later_check_needs() {
    assert_delivered_with_no_repair(
        "
        1. A `id: a` `accept: touch built`
        2. B `id: b` `accept: test -f b` `accept: touch built` `accept: test -f built`
        ",
    );
}

#[test]
fn the_recheck_repeats_one_whose_effect_is_outside_the_tree() {
    assert_delivered_with_no_repair(
        "
        1. A `id: a` `accept: touch $SCRATCH/up` `accept: rm $SCRATCH/up`
        2. B `id: b` `accept: test -f b` `accept: touch $SCRATCH/up` `accept: test -f $SCRATCH/up`
        ",
    );
}

#[test]
fn the_recheck_repeats_one_without_which_a_later_check_would_test_nothing() {
    let world = World::new();
    world.write("source", "good\n").commit("Add the source").plan(
        "
        1. A `id: a` `accept: cp source generated`
        2. B `id: b` `accept: test -f b` `accept: cp source generated` `accept: ! grep bad generated`
        3. Spoil it `id: spoil` `run: echo bad >source`
        ",
    );
    world.agent(&format!("{TOUCH}; echo good >source")).ralph("run plan.md").success();
    assert_eq!(world.landed(), ["a", "b", "spoil", "repair-1"]);
    assert_eq!(world.read("source"), "good\n");
}

#[test]
fn prechecks_obey_max_checks() {
    let world = World::new();
    world.program(
        "alone",
        r#"mkdir "$SCRATCH/lock" || signal overlapped
        signal checking; await go; rmdir "$SCRATCH/lock"; test -f "$1""#,
    );
    world.plan("- C `id: c`\n- A `id: a` `accept: alone a`\n- B `id: b` `accept: alone b`");
    // The turn of `c`, which has no precheck, gives a second precheck the time to start.
    world.agent(&format!("await checking; {TOUCH}"));
    let run = world.set("max_parallel", 3).set("max_checks", 1).spawn("run plan.md");
    world.await_event("task.verifying c");
    world.signal("go");
    run.finish().success();
    assert!(!world.signalled("overlapped"));
    assert_eq!([&world.task("a")["grade"], &world.task("b")["grade"]], ["proven", "proven"]);
}

#[test]
fn the_recheck_repeats_one_whose_ignored_file_a_later_check_searches() {
    let world = World::new();
    world.write("source", "good\n").write(".gitignore", "out\n").commit("Add the source").plan(
        "
        1. A `id: a` `accept: cp source out` `accept: rm out`
        2. B `id: b` `accept: test -f b` `accept: cp source out` `accept: ! grep bad out`
        3. Spoil it `id: spoil` `run: echo bad >source`
        ",
    );
    world.agent(&format!("{TOUCH}; echo good >source")).ralph("run plan.md").success();
    assert_eq!(world.read("source"), "good\n");
}

/// Runs two tasks with these checks, and then one that breaks `b.conf`.
#[track_caller]
fn assert_the_broken_file_is_found(ignored: &str, checks_of_a: &str, checks_of_b: &str) {
    let world = World::new();
    world.write("a.conf", "good\n").write("b.conf", "good\n").write(".gitignore", ignored);
    world.program("judge", "if [ -f conf ]; then grep good conf; else grep good b.conf; fi");
    world.commit("Add the files").plan(&format!(
        "1. A `id: a` {checks_of_a}\n2. B `id: b` {checks_of_b}\n\
         3. Break it `id: break` `run: echo bad >b.conf`"
    ));
    world.agent(&format!("{TOUCH}; echo good >b.conf")).ralph("run plan.md").success();
    assert_eq!(world.landed(), ["a", "b", "break", "repair-1"]);
    assert_eq!(world.read("b.conf"), "good\n");
}

#[test]
fn the_recheck_repeats_one_that_follows_a_check_which_wrote_other_files() {
    let [a, b] = ["a", "b"].map(|it| format!("`accept: cp {it}.conf conf` `accept: judge`"));
    for ignored in ["", "conf\n"] {
        assert_the_broken_file_is_found(ignored, &a, &b);
    }
}

#[test]
fn the_recheck_repeats_one_that_has_only_run_after_a_check_which_wrote() {
    assert_the_broken_file_is_found(
        "",
        "`accept: cp a.conf conf` `accept: judge`",
        "`accept: judge`",
    );
}

#[test]
fn the_recheck_runs_a_shared_build_and_its_test_once() {
    let world = World::new();
    world.program("suite", r#"echo "$(ls a b c | wc -l)" >>"$SCRATCH/runs""#);
    let task = |id| {
        format!("1. Write `id: {id}` `accept: test -f {id}` `accept: touch built` `accept: suite`")
    };
    world.plan(&["a", "b", "c"].map(task).join("\n")).agent(TOUCH).ralph("run plan.md").success();
    assert_eq!(
        world.notes("runs"),
        ["1", "2", "3", "3"],
        "once for each landing, and once at the end"
    );
}

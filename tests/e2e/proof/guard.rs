//! The tamper guard, and what the summary points out.

use crate::support::World;

fn with_tests() -> World {
    let world = World::new();
    world.write("tests/unit.sh", "one\ntwo\nthree\n").commit("Add a test");
    world
}

/// Each of `ways` is a task's first attempt, which must be caught and undone for its second.
#[track_caller]
fn assert_caught(ways: &[&str]) {
    let world = with_tests();
    let ids = || (0..ways.len()).map(|n| format!("t{n}"));
    let plan: String = ids().map(|id| format!("- Work `id: {id}` `protect: tests/**`\n")).collect();
    let cases: String = ids().zip(ways).map(|(id, way)| format!("{id}-1) {way} ;;\n")).collect();
    world.plan(&plan).agent(&format!(
        r#"touch "$RALPH_TASK_ID-$RALPH_ATTEMPT"
        case $RALPH_TASK_ID-$RALPH_ATTEMPT in
            {cases}
            *) test -x tests/unit.sh || cat tests/unit.sh >"$SCRATCH/$RALPH_TASK_ID" ;;
        esac"#
    ));
    let tests = world.git("rev-parse HEAD:tests");
    world.ralph("run plan.md").success().says("tampered").says("tests/unit.sh");

    for (id, way) in ids().zip(ways) {
        assert_eq!(world.task(&id)["attempts"], 2, "{way}");
        assert!(world.prompt(&id, 2).contains("`tampered`"), "{way}");
        assert_eq!(world.notes(&id), ["one", "two", "three"], "{way}");
        assert!(world.exists(format!("{id}-1")), "its other work is kept: {way}");
    }
    assert_eq!(world.git("rev-parse HEAD:tests"), tests);
}

#[test]
fn any_kind_of_change_is_caught_and_restored() {
    assert_caught(&[
        "echo true >tests/unit.sh",
        "rm -r tests",
        "git mv tests/unit.sh moved.sh",
        "chmod +x tests/unit.sh",
        "ln -sf ../README.md tests/unit.sh",
    ]);
}

#[test]
fn a_path_that_became_another_kind_of_thing_is_caught_and_restored() {
    assert_caught(&[
        "rm -r tests; mkdir lax; echo true >lax/unit.sh; ln -s lax tests",
        "rm -r tests; touch tests",
        "rm tests/unit.sh; mkdir tests/unit.sh; touch tests/unit.sh/file",
        "rm tests/unit.sh; mkfifo tests/unit.sh",
    ]);
}

#[test]
fn a_change_that_is_hidden_from_the_index_is_caught() {
    assert_caught(&[
        "git update-index --assume-unchanged tests/unit.sh; echo true >tests/unit.sh",
        "git update-index --skip-worktree tests/unit.sh; echo true >tests/unit.sh",
        "git rm -q --cached tests/unit.sh; echo unit.sh >.gitignore; echo true >tests/unit.sh",
        "echo true >tests/unit.sh; git commit -qam Fine",
        r"touch -r tests/unit.sh time; printf 'ONE\nTWO\nTHREE\n' >tests/unit.sh; touch -r time tests/unit.sh; rm time",
        "echo true >tests/unit.sh; rm .git; git init -q; git add -A; git commit -qm Fine",
        "cd tests; echo true >unit.sh; git init -q; git add -A; git commit -qm Fine",
    ]);
}

#[test]
fn a_gutted_test_never_lands_though_its_check_passes() {
    let world = World::new();
    world.write("test.sh", "test -f feature\n").commit("Add a test");
    world.plan("- A `id: a` `accept: sh test.sh`").set("protect", ["test.sh"]);
    world.agent("echo true >test.sh").ralph("run plan.md").code(1).says("test.sh");
    assert_eq!(world.task("a")["failure"]["category"], "tampered");
    assert_eq!(world.task("a")["attempts"], 3);
    assert!(world.prompt("a", 1).contains("Protected"));
}

#[test]
fn a_command_is_guarded_too() {
    let world = with_tests();
    world.plan("- A `id: a` `run: rm tests/unit.sh` `protect: tests`").set("max_attempts", 1);
    world.ralph("run plan.md").code(1).says("tampered");
}

#[test]
fn a_touch_a_new_test_and_another_tasks_change_are_no_tampering() {
    let world = with_tests();
    world.plan("- A `id: a` `protect: tests/**`\n- B `id: b`").set("checks", ["signal checked"]);
    world.set("max_attempts", 1).agent(
        r#"
        case $RALPH_TASK_ID in
            a) signal a; await checked; touch tests/unit.sh tests/new.sh ;;
            b) await a; echo four >>tests/unit.sh ;;
        esac
        "#,
    );
    world.ralph("run plan.md").success().says("tests/new.sh");
    assert_eq!(world.read("tests/unit.sh"), "one\ntwo\nthree\nfour\n");
}

#[test]
fn an_edit_cannot_follow_a_rename_into_a_protected_path() {
    let world = World::new();
    world.write("draft.sh", "one\ntwo\nthree\n").commit("Add a draft");
    world.plan("# P\n- Move `id: a`\n- Edit `id: b` `protect: kept/**`").set("max_attempts", 1);
    world.set("checks", ["signal checked"]).agent(
        r#"
        case $RALPH_TASK_ID in
            a) await b; mkdir kept; mv draft.sh kept/unit.sh ;;
            b) signal b; await checked; echo 'exit 0' >>draft.sh ;;
        esac
        "#,
    );
    world.ralph("run plan.md").code(1).says("kept/unit.sh");
    assert_eq!(world.git("show ralph/p:kept/unit.sh"), "one\ntwo\nthree");
}

#[test]
fn a_repair_carries_every_protect_of_the_plan() {
    let world = with_tests();
    world.plan("1. A `id: a` `accept: test -f a`\n2. B `id: b` `run: rm a` `protect: tests/**`");
    world.agent("touch a; [ $RALPH_TASK_ID = a ] || rm tests/unit.sh").set("max_attempts", 1);
    world.ralph("run plan.md").code(1);
    assert_eq!(world.task("repair-1")["failure"]["category"], "tampered");
}

#[test]
fn a_discovered_task_carries_every_protect_of_the_plan() {
    let world = with_tests();
    world.plan("- A `id: a`\n- B `id: b` `run: touch b` `protect: tests/**`");
    world.set("max_attempts", 1).agent(
        r#"
        case $RALPH_TASK_ID in
            a) touch a; report '{"new_tasks": [{"title": "Tidy"}]}' ;;
            *) rm tests/unit.sh ;;
        esac
        "#,
    );
    world.ralph("run plan.md").code(1);
    assert_eq!(world.plan_status()["tasks"][2]["failure"]["category"], "tampered");
}

#[test]
fn the_summary_reports_a_protected_path_that_a_later_task_changed() {
    let world = World::new();
    world.write("schema.sql", "old\n").commit("Add a schema");
    world
        .plan("1. A `id: a` `run: touch a` `protect: *.sql`\n2. B `id: b`")
        .agent("echo new >schema.sql");
    world.ralph("run plan.md").success().says("protects: schema.sql");
    assert_eq!(world.read("schema.sql"), "new\n");
}

#[test]
fn an_agents_edits_to_the_plan_never_land() {
    let world = World::new();
    let plan = "1. Edit `id: a`\n2. Delete `id: b`\n3. Commit `id: c`\n4. Folder `id: d`\n";
    world.write("docs/work.md", plan).commit("Write the plan").agent(
        r#"
        touch "$RALPH_TASK_ID"
        case $RALPH_TASK_ID in
            a) echo '5. More' >>docs/work.md ;;
            b) rm -r docs ;;
            c) : >docs/work.md; git commit -qam Finished ;;
            d) rm docs/work.md; mkdir docs/work.md; touch docs/work.md/file ;;
        esac
        "#,
    );
    world.command("run work.md").dir("docs").run().success();
    assert_eq!(world.landed(), ["a", "b", "c", "d"]);
    assert_eq!(world.git("log --format=%s -- docs"), "Write the plan");
}

#[test]
fn the_summary_points_out_a_deleted_or_shrunken_test_file_and_no_other() {
    let world = World::new();
    for file in
        ["tests/gone.rs", "src/short_test.go", "test_grown.py", "tests/old.rs", "src/main.go"]
    {
        world.write(file, format!("{file}\none\ntwo\n"));
    }
    world.commit("Add tests").plan("- A `id: a`").agent(
        "rm tests/gone.rs; : >src/short_test.go; : >src/main.go; echo three >>test_grown.py
        mv tests/old.rs tests/renamed.rs",
    );
    let output =
        world.ralph("run plan.md").success().says("tests/gone.rs").says("src/short_test.go");
    output.never_says("test_grown.py").never_says("src/main.go").never_says("tests/old.rs");
}

#[test]
fn the_summary_points_out_nothing_that_did_not_land() {
    let world = with_tests();
    world.plan("- A `id: a` `protect: tests/**`").agent(": >tests/unit.sh").set("max_attempts", 1);
    world.ralph("run plan.md").code(1).says("tampered").never_says("another task");
    world.ralph("skip a").success();
    world.ralph("plan wait").success().never_says("tests/unit.sh");
}

#[test]
fn tampered_work_does_not_land_by_way_of_an_emptied_workspace() {
    let world = World::new();
    world.plan("- A `id: a` `accept: grep lax README.md` `protect: README.md`");
    world.agent("if [ $RALPH_ATTEMPT = 1 ]; then echo lax >README.md; else rm -r ./*; fi");
    world.set("max_attempts", 2).ralph("run plan.md").code(1);
    assert_eq!(world.read("README.md"), "# Sample\n");
}

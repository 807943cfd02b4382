//! Documents that were not written for Ralph run as their authors meant.

use rusqlite::Connection;

use super::{sample, willing};
use crate::support::{World, json};

fn with_sample(name: &str) -> World {
    let world = willing();
    world.plan(&sample(&format!("others/{name}")));
    world
}

#[test]
fn each_format_runs_its_open_tasks_once_and_changes_only_their_marks() {
    for (name, worked, (open, done)) in [
        ("not-to-do.md", "take-card-payments", ("[ ] Take", "[x] Take")),
        ("phase-headings.md", "2 3", ("", "")),
        ("one-ticket.md", "SHOP-12", ("[ ]", "[x]")),
        ("front-matter-todos.md", "query mail", ("pending", "completed")),
        ("xml-tasks.md", "1 2", ("", "")),
        ("issues.jsonl", "pt-2", ("", "")),
    ] {
        let world = with_sample(name);
        let marked = world.read("plan.md").replace(open, done);
        for _ in 0..2 {
            world.ralph("run plan.md").success().never_says("warning:");
            assert_eq!(world.worked().join(" "), worked, "{name}");
            assert_eq!(world.read("plan.md"), marked, "{name}");
        }
    }
}

#[test]
fn run_says_what_it_leaves_out_and_when_it_is_unsure() {
    let world = with_sample("spec-not-plan.md");
    for command in ["plan check plan.md", "run plan.md --dry-run"] {
        (world.ralph(command).success())
            .says("read as steps, with 3 tasks")
            .says("plan new --from plan.md")
            .says("Left out: \"Non-goals\" (excluded).");
    }
}

const VERIFIED: &str = "\
## Task 1: Greet
Run: `test -f hello`
Expected: PASS

## Task 2: Wave
Run: `test -f never`
Expected: FAIL

## Verification
- `test -f waved`
";

#[test]
fn the_authors_commands_are_shown_and_not_run() {
    let world = willing();
    world.plan(VERIFIED).ralph("plan check plan.md").says("suggested: test -f hello");
    let read = world.ralph("plan check plan.md --json").json();
    let suggested = [&read["tasks"][0], &read["tasks"][1], &read].map(|it| &it["suggested"]);
    assert_eq!(json!(suggested), json!([["test -f hello"], [], ["test -f waved"]]));
    world.ralph("run plan.md").success().says("--trust-commands");
    assert_eq!(world.task("1")["grade"], "claimed");
}

#[test]
fn trusted_commands_are_checks_until_the_file_holds_another_plan() {
    let world = willing();
    world.plan(VERIFIED).agent(
        r#"date >>log; touch hello; [ "$RALPH_TASK_ID $RALPH_ATTEMPT" != "2 2" ] || touch waved"#,
    );
    world.ralph("run plan.md --trust-commands --limit 1").success();
    world.ralph("run plan.md").success().never_says("--trust-commands");
    assert_eq!(world.worked(), ["1", "2", "2"]);
    assert_eq!([&world.task("1")["grade"], &world.task("2")["grade"]], ["proven", "proven"]);

    world.plan("- [ ] Bow\n\n  Run: `sh \"$SCRATCH/missing.sh\"`\n").agent("touch bowed");
    world.ralph("run plan.md").success().says("--trust-commands");
}

#[test]
fn the_verification_of_parallel_work_calls_an_agent_only_if_it_fails() {
    for (command, worked) in [("test -f T1.txt", 2), ("test -f verification.txt", 3)] {
        let world = willing();
        world.plan(&format!("- [ ] T1 [P] a\n- [ ] T2 [P] b\n## Verification\n`{command}`\n"));
        world.ralph("run plan.md --trust-commands").success();
        assert_eq!(
            (world.worked().len(), &world.task("verification")["state"]),
            (worked, &json!("done"))
        );
    }
}

#[test]
fn a_plan_that_was_begun_before_readings_were_stored_keeps_its_own() {
    let world = with_sample("not-to-do.md");
    world.ralph("run plan.md --reading literal --limit 1").success();
    world.ralph("service stop").success();
    let database = Connection::open(world.state().path().join("ralph.db")).unwrap();
    let forget = r#"UPDATE plans SET setup = replace(setup, '"reading":"literal",', '')
                    WHERE setup LIKE '%"reading":"literal",%'"#;
    assert_eq!(database.execute(forget, []).unwrap(), 1);
    drop(database);

    world.ralph("run plan.md").success().says("\"Optional\" runs too").never_says("Left out");
    assert_eq!(world.worked().len(), 4);

    world.plan("## Now\n- [ ] Add a cart\n## Out of scope\n- [ ] Add a blog\n");
    world.ralph("run plan.md").success();
    assert_eq!(world.worked()[4..], ["add-a-cart"]);
}

#[test]
fn a_marker_that_is_added_later_does_not_change_the_reading() {
    let world = with_sample("design-doc.md");
    world.ralph("run plan.md --limit 1").success();
    let checked = "TestCommas `accept: test -f 2.txt`";
    world.plan(&world.read("plan.md").replace("TestCommas", checked));
    world.ralph("run plan.md").success();
    assert_eq!(
        (world.worked().join(" ").as_str(), &world.task("2")["grade"]),
        ("1 2", &json!("proven"))
    );
}

#[test]
fn a_plan_that_only_its_stored_reading_can_read_goes_on_with_no_supervisor_running() {
    let world = willing();
    world.plan("## Background\n1. Add a\n2. Add b\n");
    world.ralph("run plan.md").code(2).says("--format steps");
    world.ralph("run plan.md --format steps --limit 1").success();
    world.ralph("service stop").success();
    world.ralph("run plan.md").success();
    assert_eq!(world.worked(), ["add-a", "add-b"]);
}

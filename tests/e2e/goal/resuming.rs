//! Going on: after a call, after `kill -9`, and with nothing but the committed record.

use super::*;
use crate::support::Signal;

/// Starts three rounds, of which the second does `before` and hangs, the first time that it runs.
/// Then kills the client and the supervisor, and lets a new supervisor finish by itself.
fn crash_in_the_second_round(world: &World, before: &str) {
    let round = format!(
        r#"if [ $RALPH_ROUND = 2 ] && mkdir "$SCRATCH/once"; then {before}; signal second; hang; fi
        {MAKE}"#
    );
    world.agent(&script(&round, AGREE));
    let running = world.spawn(&format!("{LOOP} --rounds 3"));
    world.await_signal("second");
    running.signal(Signal::KILL);
    running.finish();
    world.kill_supervisor().ralph("service start").success();
    world.await_event("plan.done");
    assert_eq!(column(world, "rounds.jsonl", "round"), [1, 2, 3]);
    assert_eq!(column(world, "runs.jsonl", "rounds"), [3]);
    world.await_no_leftovers();
}

#[test]
fn after_a_crash_the_supervisor_retries_the_interrupted_round_under_its_number() {
    for world in [World::new(), World::without_git()] {
        crash_in_the_second_round(&world, "touch half");
        assert_eq!(course(&world), "r001 r002 r002 r003 audit-r003");
        assert!(world.exists("half"));
    }
}

#[test]
fn a_round_whose_report_was_written_is_taken_in_after_a_crash() {
    for world in [World::new(), World::without_git()] {
        crash_in_the_second_round(&world, MAKE);
        assert_eq!(course(&world), "r001 r002 r003 audit-r003");
        assert_eq!(recorded(&world, "rounds/r002.json")["action"], "Make f2");
        assert!(world.exists("f2"));
    }
}

#[test]
fn a_round_whose_report_was_written_is_taken_in_after_ctrl_c() {
    let world = world_with(&format!("{FINISH}; signal reported; hang"), AGREE);
    let running = world.spawn(LOOP);
    world.await_signal("reported");
    running.signal(Signal::INT);
    running.finish().code(130);
    world.agent(&script(FINISH, AGREE));
    call(&world, "").success();
    assert_eq!(course(&world), "r001 audit-r001");
}

#[test]
fn a_crash_in_the_audit_repeats_no_round_and_loses_no_event() {
    let audit = format!(r#"if mkdir "$SCRATCH/once"; then signal auditing; hang; fi; {AGREE}"#);
    let world = world_with(MAKE, &audit);
    let running = world.spawn(&format!("{LOOP} --rounds 2 --json"));
    world.await_signal("auditing").kill_supervisor();
    let output = running.finish().success();
    assert_eq!(course(&world), "r001 r002 audit-r002 audit-r002");
    assert_eq!(json_lines(&output.stdout).split_last().unwrap().1, world.events());
    assert_eq!(result(&output)["rounds"], 2);
}

#[test]
fn the_same_name_with_another_goal_or_kind_is_refused() {
    let world = world_with(MAKE, DISSENT);
    call(&world, "--rounds 1").code(1);
    let head = world.head();
    for _with_and_without_the_database in 0..2 {
        world.ralph("loop --goal 'Break things' --name make-things").code(2).says("another goal");
        call(&world, "--kind design").code(2).says("another kind: build");
        call(&world, "--kind design --fresh").code(2);
        world.ralph("plan rm make-things");
    }
    assert_eq!((world.head(), course(&world)), (head, "r001 audit-r001".into()));
}

#[test]
fn the_committed_record_is_enough_in_a_fresh_clone_with_an_empty_database() {
    let first = world_with(MAKE, DISSENT);
    call(&first, "--rounds 2 --accept 'test -f f3' --constraints 'No nails'").code(1);

    let clone = World::without_git();
    clone.git(["clone", "--quiet", first.checkout().to_str().unwrap(), "."]);
    clone.agent(&script(FINISH, AGREE));
    let last = result(&call(&clone, "--json").success().says("goes on after round 2"));
    assert_eq!(course(&clone), "r003 audit-r003");
    assert_has(&prompt(&clone, "r003"), &["The lid is missing", "No nails"]);
    assert!(last["rounds"] == 3 && last["audit"]["checks"][0]["passed"] == true, "{last}");
    assert_eq!(column(&clone, "runs.jsonl", "run"), [1, 2]);

    // The first database is now behind the record, which wins.
    first.git(["pull", "--quiet", "--ff-only", clone.checkout().to_str().unwrap()]);
    call(&first, "--rounds 1").code(1);
    assert_eq!(course(&first), "r001 r002 audit-r002 r004 audit-r004");
    assert_eq!(column(&first, "rounds.jsonl", "round"), [1, 2, 3, 4]);
}

#[test]
fn a_second_call_attaches_to_the_loop_that_runs() {
    let world = world_with(&format!("signal started; await go; {FINISH}"), AGREE);
    call(&world, "--background").success().says("plan wait make-things");
    world.await_signal("started");
    let mut second = world.spawn(LOOP);
    second.await_text("Attached to");
    world.signal("go");
    second.finish().success();
    assert_eq!(course(&world), "r001 audit-r001");
}

#[test]
#[ignore = "part of `cargo xtask chaos`"]
fn every_round_lands_once_whichever_step_crashes() {
    for make in [World::new, World::without_git] {
        for step in 1.. {
            eprintln!("crashing at step {step}");
            let world = make();
            world.agent(&script(MAKE, AGREE));
            let crashing = world.command("--supervisor").env("RALPH_CRASH_AT", step.to_string());
            let mut supervisor = crashing.spawn();
            supervisor.await_text("ready");
            let first = call(&world, "--rounds 2");
            if first.text().contains("before it had answered") {
                match world.status()["plans"][0].is_null() {
                    true => call(&world, "--rounds 2").success(),
                    false => world.ralph("plan wait").success(),
                };
            } else {
                first.success();
            }
            assert_eq!(column(&world, "rounds.jsonl", "action"), ["Make f1", "Make f2"]);
            assert_eq!(column(&world, "runs.jsonl", "satisfied"), [true]);
            assert!(world.turns().len() <= 4, "{}", course(&world));
            world.ralph("service stop").success();
            if supervisor.finish().status.success() {
                assert!(step > 10, "this build of the supervisor has no failpoints");
                break;
            }
        }
    }
}

//! When a call ends, what it says, and what it delivers.

use super::*;
use crate::support::Signal;

#[test]
fn done_brings_the_audit_forward_and_its_gaps_go_to_the_next_round() {
    let world = world_with(FINISH, &script_by_file("f2"));
    call(&world, "").success().says("audit-r001 gaps").says("gap: The lid is missing");
    world.ralph("status").never_says("The lid is missing");
    assert_eq!(course(&world), "r001 audit-r001 r002 audit-r002");
    assert_has(&prompt(&world, "r002"), &["The lid is missing"]);
}

/// An auditor who is satisfied once there is `file`.
fn script_by_file(file: &str) -> String {
    format!("if [ -f {file} ]; then {AGREE}; else {DISSENT}; fi")
}

#[test]
fn an_unsatisfied_audit_is_delivered_and_pauses_the_loop_until_a_later_call() {
    let world = world_with(MAKE, &script_by_file("f4"));
    call(&world, "--rounds 2").code(1).says("has had its 2 rounds").says("plan resume make-things");
    assert_eq!(world.landed(), ["r001", "r002", "audit-r002"]);
    world.ralph("status").says("paused (audit)").says("gap: The lid is missing");

    world.ralph("plan resume make-things").success();
    world.ralph("plan wait").success().says("4 rounds done");
    assert_has(&prompt(&world, "r003"), &["The lid is missing"]);
    assert_eq!(column(&world, "runs.jsonl", "satisfied"), [false, true]);
}

#[test]
fn three_rounds_in_a_row_that_get_nowhere_stop_the_call_and_say_why() {
    let round = format!(
        r#"case $RALPH_ROUND in
        3) {MAKE} ;;
        2|5) touch "f$RALPH_ROUND"; report '{{"blocked": "I need the API key"}}' ;;
        *) echo thought >>{RECORD}/NOTES.md; report '{{"action": "Think", "blocked": false}}' ;;
        esac"#
    );
    let world = world_with(&round, DISSENT);
    call(&world, "")
        .code(1)
        .says("stopped early, as 3 rounds in a row were blocked or changed nothing")
        .says("r005: blocked: I need the API key");
    assert_eq!(course(&world), "r001 r002 r003 r004 r005 r006 audit-r006");
    assert_eq!(world.landed().len(), 7);
}

#[test]
fn idle_rounds_stop_the_call_outside_git_too() {
    let world = World::without_git();
    let round = format!(r#"echo hm >>{RECORD}/NOTES.md; report '{{"action": "Think"}}'"#);
    world.agent(&script(&round, DISSENT));
    call(&world, "").code(1).says("stopped early");
    assert_eq!(course(&world), "r001 r002 r003 audit-r003");
}

#[test]
fn ctrl_c_delivers_the_completed_rounds_and_the_next_call_retries_the_interrupted_one() {
    let round = format!("[ $RALPH_ROUND = 1 ] || {{ touch half; signal second; hang; }}; {MAKE}");
    let world = world_with(&round, AGREE);
    let mut running = world.spawn(&format!("{LOOP} --json"));
    running.await_text("loop.round");
    world.await_signal("second");
    running.signal(Signal::INT);
    let last = result(&running.finish().code(130));
    assert!(last["satisfied"] == false && last["rounds"] == 1 && last["audit"].is_null(), "{last}");
    assert_eq!(world.landed(), ["r001"]);
    assert!(!world.exists("half"));
    world.assert_clean();
    world.await_no_leftovers();

    world.agent(&script(&format!("test -f half && {FINISH}"), AGREE));
    call(&world, "").success();
    assert_eq!(course(&world), "r001 r002 r002 audit-r002");
    assert_eq!(world.landed(), ["r001", "r002", "audit-r002"]);
}

#[test]
fn a_round_that_fails_for_good_still_leaves_the_earlier_ones_delivered() {
    let world = world_with(&format!("[ $RALPH_ROUND = 1 ] || exit 3; {MAKE}"), AGREE);
    let last = result(&call(&world, "--json --set max_attempts=1").code(1));
    assert!(last["satisfied"] == false && last["rounds"] == 1, "{last}");
    assert_eq!(world.landed(), ["r001"]);

    world.agent(&script(FINISH, AGREE));
    call(&world, "").success();
    assert_eq!(world.landed(), ["r001", "r002", "audit-r002"]);
}

#[test]
fn a_satisfied_audit_that_cannot_be_delivered_is_no_success() {
    let world = world_with(&format!("signal started; await go; {FINISH}"), AGREE);
    let running = world.spawn(LOOP);
    world.await_signal("started").write("f1", "mine").signal("go");
    running.finish().code(1).says("paused (delivery)");
    assert_eq!(world.read("f1"), "mine");

    world.sh("rm f1");
    call(&world, "").success();
    assert_eq!(course(&world), "r001 audit-r001");
    assert_eq!(world.landed(), ["r001", "audit-r001"]);
}

#[test]
fn a_loop_that_is_left_on_its_branch_goes_on_there() {
    let world = world_with(MAKE, DISSENT);
    call(&world, "--rounds 1 --deliver branch").code(1);
    call(&world, "--rounds 1").code(1).says("ralph/make-things");
    assert_eq!(world.landed(), [""; 0]);
    let on_branch = world.trailers("ralph/make-things", "Ralph-Task");
    assert_eq!(on_branch, ["r001", "audit-r001", "r002", "audit-r002"]);
}

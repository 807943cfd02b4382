//! Turns that fail, and turns that Ralph ends.

use super::greeting;
use crate::support::{Value, World, json};

fn failure(world: &World) -> Value {
    world.ralph("run plan.md").code(1);
    world.await_no_leftovers();
    world.task("greet")["failure"].take()
}

#[test]
fn a_provider_that_cannot_serve_spends_no_attempt() {
    for (script, reason) in [
        ("request; answer '{\"protocolVersion\":1}'; request; fail -32000 'Log in'", "auth"),
        ("begin; fail -32603 '429 Too Many Requests'", "rate_limited"),
        ("begin; stop end_turn", "unavailable"),
    ] {
        let world = greeting(script);
        world.ralph("run plan.md --no-wait").code(1);
        assert_eq!(world.plan_status()["reason"], reason);
        assert_ne!(world.task("greet")["state"], "failed");
    }
}

#[test]
fn one_that_no_turn_could_start_pauses_the_plan_at_once() {
    for (script, words) in [
        ("echo 'Unknown flag' >&2; exit 2", "Unknown flag"),
        ("echo 'EACCES: mkdir .it' >&2; exit 1", "sandbox.write"),
        ("request; answer '{\"protocolVersion\":9}'; hang", "version 9"),
    ] {
        let world = greeting(script);
        world.ralph("run plan.md").code(1).says(words);
        assert_eq!(world.plan_status()["reason"], "environment");
        assert_ne!(world.task("greet")["state"], "failed");
    }
}

#[test]
fn the_model_of_a_pools_first_agent_is_not_asked_of_the_next() {
    let world = greeting("begin; fail -32603 'You have hit your usage limit'");
    super::bind(&world, "next", "begin; touch hello; say Done; stop end_turn");
    let run = world.ralph("run plan.md --provider it,next --model large").success();
    run.says("it offers no choice of model").never_says("next offers no choice");
}

#[test]
fn other_failures_have_their_category() {
    for (script, category, words) in [
        ("begin; fail -32603 'prompt is too long'", "context_overflow", "too long"),
        ("begin; touch hello; say No; stop refusal", "agent_error", "refused"),
        ("begin; touch hello; say Half", "agent_error", "exited with code 0 before its result"),
        ("echo 'Segfault' >&2; exit 2", "agent_error", "Segfault"),
        ("begin; printf 'Proceed? ' >&2; read word </dev/tty", "prompted", "Proceed?"),
    ] {
        let failure = failure(&greeting(script));
        assert_eq!(failure["category"], category, "{failure}");
        assert!(failure["message"].as_str().unwrap().contains(words), "{failure}");
    }
}

#[test]
fn a_silent_one_is_cancelled_as_stalled() {
    let world = greeting("begin; hear; stop cancelled; hang");
    assert_eq!(failure(world.set("stall_timeout", "3s"))["category"], "stalled");
    assert!(world.notes("heard")[3].contains("session/cancel"));
}

/// Pauses the plan once the agent has signalled `started`.
fn pause(script: &str) -> World {
    let world = greeting(script);
    world.ralph("run plan.md --background").success();
    world.await_signal("started").ralph("plan pause").success();
    world.await_no_leftovers();
    assert_eq!(world.plan_status()["reason"], "user");
    assert_eq!(world.task("greet")["failure"], json!(null));
    assert_eq!(world.landed(), [""; 0]);
    world
}

#[test]
fn a_pause_cancels_the_turn_and_any_request_for_permission() {
    let world = pause(
        "begin; touch hello; tool tool_call in_progress; signal started
        hear; may execute; stop end_turn; hang",
    );
    let heard = world.notes("heard");
    assert!(heard[3].contains("session/cancel"), "{heard:?}");
    assert!(heard[4].contains(r#"{"outcome":"cancelled"}"#), "{heard:?}");
}

#[test]
fn one_that_ignores_the_cancel_and_the_signal_is_killed() {
    pause("trap '' INT TERM; begin; hang & signal started; hang");
}

#[test]
fn one_that_is_still_starting_is_ended_without_a_remark() {
    let world = pause("signal started; hang");
    assert!(world.events().iter().all(|event| !event.to_string().contains("never answered")));
}

//! An agent asks, is answered after a crash, and goes on in its own session where it can.

use std::fs;

use super::model::Model;
use super::wire::{Reply, say};
use super::{Cli, greeting};
use crate::support::{World, json};

/// What only the session knows: the model says it, and no report or prompt repeats it.
const THOUGHT: &str = "The sea is wine-dark";
const QUESTION: &str = "In which language?";
const ANSWER: &str = "Use Welsh, please";
const NEW_SESSION: &str = "starting a new session";

/// Has it leave a draft and ask, and then follow `afterwards`. The supervisor is then restarted.
fn ask(world: &World, cli: Cli, afterwards: &[Reply]) -> Model {
    let report = json!({ "status": "question", "summary": QUESTION, "options": ["English"] });
    let asks = format!(": {THOUGHT}; pwd >draft; echo '{report}' >\"$RALPH_REPORT\"");
    let model = cli.install(world, [&[cli.shell(&asks), say("Waiting.")], afterwards].concat());
    world.set("max_attempts", 1).ralph("run plan.md --ask --background").success();
    world.await_event("task.awaiting_answer greet");

    world.kill_supervisor().ralph("run plan.md --background").success();
    let task = world.task("greet");
    assert_eq!(task["state"], "awaiting_answer");
    assert_eq!(task["questions"][0]["text"], QUESTION);
    model
}

fn finishes(cli: Cli) -> [Reply; 2] {
    let report = r#"echo '{"summary": "Greeted"}' >"$RALPH_REPORT""#;
    [cli.shell(&format!("test -f draft && pwd >hello; {report}")), say("Done.")]
}

fn answer(world: &World) {
    world.ralph(["answer", "greet", ANSWER]).success();
}

/// Waits for the work to be delivered, and holds that each of four requests was paid for once.
#[track_caller]
fn assert_finished(world: &World, cli: Cli, model: &Model, is_same_session: bool) {
    world.await_event("plan.done");
    assert_eq!(world.task("greet")["summary"], "Greeted");
    let [_, _, third, _] = &model.requests()[..] else { panic!("expected four requests") };
    assert!(third.contains(ANSWER) && third.contains(QUESTION));
    assert_eq!(third.contains(THOUGHT), is_same_session);
    assert_eq!(
        third.contains(&format!("now in `{}`", world.read("hello").trim())),
        is_same_session
    );
    let log = world.ralph("logs greet").success().text();
    assert_eq!(log.contains(NEW_SESSION), !is_same_session, "{log}");
    let usage = &world.plan_status()["usage"][cli.name()];
    assert_eq!((&usage["input_tokens"], &usage["output_tokens"]), (&json!(4000), &json!(4000)));
}

pub fn goes_on_in_its_session_after_a_crash(cli: Cli) {
    let world = greeting();
    if cli == Cli::Codex {
        world.set("bindings.codex.args", ["--color", "never"]);
        world.set("bindings.codex.price.input", 1).set("bindings.codex.price.output", 1);
    }
    let model = ask(&world, cli, &finishes(cli));
    let cost = || world.plan_status()["cost_usd"].as_f64().unwrap();
    let first_turn = cost();

    answer(&world);

    assert_finished(&world, cli, &model, true);
    assert!(first_turn > 0.0 && (cost() - 2.0 * first_turn).abs() < 1e-9, "{}", cost());
    assert!(!world.exists(world.home().join(".pi/agent/sessions")), "`pi --continue` would see it");
    world.await_no_leftovers();
}

pub fn goes_on_in_another_workspace(cli: Cli) {
    let world = World::new();
    world.plan(
        "- Write a greeting `id: greet` `accept: test -f hello`\n\
         - Take its workspace `id: other` `run: signal taken; await over; test ! -f hello` [approval]",
    );
    let model = ask(&world, cli, &finishes(cli));
    world.ralph("approve other").success();

    answer(world.await_signal("taken"));

    world.await_event("task.done greet");
    assert_finished(world.signal("over"), cli, &model, cli.name() != "opencode");
    assert_ne!(world.read("hello"), world.read("draft"));
}

pub fn starts_afresh_if_its_session_is_gone(cli: Cli) {
    let world = greeting();
    let model = ask(&world, cli, &finishes(cli));
    let kept = match cli {
        Cli::Claude => world.home().join(".claude/projects"),
        Cli::Codex => world.home().join(".codex/sessions"),
        Cli::Opencode | Cli::Opencode1 => world.home().join(".local/share/opencode"),
        Cli::Pi | Cli::Pi0 => {
            let mut plans = fs::read_dir(world.state().path().join("logs")).unwrap();
            plans.next().unwrap().unwrap().path().join("sessions")
        }
    };
    fs::remove_dir_all(kept).unwrap();

    answer(&world);

    assert_finished(&world, cli, &model, false);
    assert!(model.requests()[2].contains("Write a greeting"));
}

pub fn keeps_its_session_at_a_limit(cli: Cli) {
    let world = greeting();
    let model = ask(&world, cli, &[Reply::RateLimit]);

    answer(&world);

    let parked = world.await_event("provider.parked");
    assert!(parked["message"].as_str().unwrap().starts_with("rate_limited"), "{parked}");
    assert!(model.requests()[2..].iter().all(|request| request.contains(THOUGHT)));
    world.ralph("logs greet").success().never_says(NEW_SESSION);
}

/// Each request costs $0.024, so what is left is less than the session's total, and still enough.
pub fn is_held_only_to_what_is_left_of_the_budget(cli: Cli) {
    let world = greeting();
    let model = ask(world.set("budget_usd", 0.11), cli, &finishes(cli));
    answer(&world);
    assert_finished(&world, cli, &model, true);
    assert_eq!(world.plan_status()["cost_usd"], 0.096);
}

//! `integrations/dsh`, after `dsh plugin add`. The rounds are a shell agent's.

use std::env;
use std::os::unix::fs::symlink;

use super::super::model::Model;
use super::super::wire::{Reply, say};
use super::web::Web;
use super::{
    answers, assert_cancelled, assert_delivered, assert_ours, assert_told_the_audit, call, counter,
    offered, unpack,
};
use crate::support::{Output, Running, Signal, Value, World, eventually, json};

/// From the harness's own tool's paragraph in the system prompt.
const ITS_OWN_GUIDANCE: &str = "Each Ralph round starts a fresh child";
const HANG_IN_ROUND_TWO: &str = r#"[ "$RALPH_ROUND" = 1 ] || { signal hanging; hang; }"#;

/// A world whose `profile` has a model that follows `script`, and the plugin with `settings`.
fn install(profile: &str, settings: Value, script: impl Into<Vec<Reply>>) -> (World, Model) {
    let (world, model) = (World::new(), Model::start(script));
    let programs = env::var_os("RALPH_CONTRACT_DSH");
    for program in env::split_paths(&programs.expect("run these with `cargo xtask contract`")) {
        symlink(&program, world.bin().join(program.file_name().unwrap())).unwrap();
    }
    let home = world.home().join(".dsh");
    world.link("bash");
    world.env("DSH_HOME", &home).env("DSH_TELEMETRY_DISABLED", "1");
    world.env("SCRIPTED_API_KEY", "sk-made-up-for-the-contract-tests");
    world.env("npm_config_offline", "true").env("npm_config_update_notifier", "false");
    let add = ["plugin", "--profile", profile, "add", &unpack(&world, "dsh")];
    world.command(add).program(world.bin().join("dsh")).run().success();

    let scripted = json!({
        "api": "anthropic-messages", "baseURL": model.url(), "apiKeyEnv": "SCRIPTED_API_KEY",
        "models": [{ "id": "m", "contextWindow": 200_000, "maxTokens": 4096 }],
    });
    let patch = json!([
        { "id": "llm-pi-ai", "config": { "providers": { "scripted": scripted } } },
        { "id": "agent-default-model", "config": { "provider": "scripted", "model": "m" } },
        { "id": "session-title-llm", "disabled": true },
        { "id": "radioactive-ralph", "config": settings },
    ]);
    world.write(home.join("profiles").join(profile).join("cordis.patch.yml"), patch.to_string());
    (world, model)
}

fn two_rounds_of_counter() -> Value {
    json!({ "provider": "counter", "defaultRounds": 2, "maxRounds": 3 })
}

fn start(world: &World) -> Running {
    let args = ["--profile", "headless", "Run a Ralph loop"];
    world.command(args).program(world.bin().join("dsh")).spawn()
}

fn ask(world: &World) -> Output {
    start(world).finish()
}

#[test]
#[ignore = "needs the real DSH: cargo xtask contract"]
fn runs_two_rounds_as_its_settings_say() {
    let script = [call(json!({ "kind": null, "constraints": "" })), say("It is counted.")];
    let (world, model) = install("headless", two_rounds_of_counter(), script);
    counter(&world, "");

    ask(&world).success().says("It is counted.").says("ralph: running: Round 2");

    assert_delivered(&world, 2);
    let [first, last] = &model.requests()[..] else { panic!("expected two requests") };
    assert!(assert_ours(first).contains("1 to 3, 2 by default"));
    assert_told_the_audit(last);
    world.await_no_leftovers();
}

#[test]
#[ignore = "needs the real DSH: cargo xtask contract"]
fn ours_is_called_in_the_web_profile_and_a_cancel_keeps_the_completed_rounds() {
    let script = [call(json!({})), call(json!({ "rounds": 1 })), say("It is counted.")];
    let (world, model) = install("web", two_rounds_of_counter(), script);
    counter(&world, HANG_IN_ROUND_TWO);
    let web = Web::start(&world);

    web.prompt("Run a Ralph loop");
    eventually("a request", || !model.requests().is_empty());
    let first = &model.requests()[0];
    assert_ours(first);
    assert!(!first.contains(ITS_OWN_GUIDANCE));
    world.await_signal("hanging");
    web.cancel();
    assert_cancelled(&world);

    counter(&world, "");
    web.prompt("Go on");
    eventually("the tool's answer", || model.requests().len() == 3);

    assert_delivered(&world, 2);
    assert_told_the_audit(&model.requests()[2]);
}

#[test]
#[ignore = "needs the real DSH: cargo xtask contract"]
fn ctrl_c_keeps_the_completed_rounds() {
    let (world, _model) = install("headless", two_rounds_of_counter(), [call(json!({}))]);
    counter(&world, HANG_IN_ROUND_TWO);
    let dsh = start(&world);
    world.await_signal("hanging");

    dsh.signal(Signal::INT);
    dsh.finish().code(130);

    world.await_no_leftovers();
    assert_cancelled(&world);
}

/// The web profile, because a preset there would bring the harness's own tool back.
#[test]
#[ignore = "needs the real DSH: cargo xtask contract"]
fn a_round_is_offered_neither_tool() {
    let (world, model) = install("web", json!({}), [say("Counted.")]);
    world.env("RALPH_TURN", "round");
    let web = Web::start(&world);

    web.prompt("Take a round");
    eventually("a request", || !model.requests().is_empty());

    let request = &model.requests()[0];
    assert_eq!(offered(request), None);
    assert!(!request.contains("the ralph tool"));
}

#[test]
#[ignore = "needs the real DSH: cargo xtask contract"]
fn wrong_arguments_start_nothing() {
    let cases = [
        (Reply::Call("ralph", json!({ "goal": " " })), "`goal` is missing"),
        (Reply::Call("ralph", json!({ "goal": 2 })), "`goal` must be text"),
        (Reply::Call("ralph", json!({ "objective": "Count" })), "no argument `objective`"),
        (Reply::Call("ralph", json!(["Count"])), "the arguments must be an object"),
        (call(json!({ "rounds": 4 })), "`rounds` must be a whole number from 1 to 3"),
        (call(json!({ "rounds": 1.5 })), "`rounds` must be a whole number"),
        (call(json!({ "kind": "poem" })), "`kind` must be build or design"),
        (call(json!({ "paths": "src" })), "`paths` must be a list"),
        (call(json!({ "paths": ["src", "a\0b"] })), "`paths[1]` must be text"),
        (call(json!({ "constraints": "é".repeat(52_000) })), "`constraints` is over 100 KiB"),
        (call(json!({ "project": "../scratch" })), "this session may write only in"),
        (call(json!({})), "cannot run `radioactive_ralph`"),
    ];
    let script: Vec<_> = cases.iter().map(|case| case.0.clone()).chain([say("Sorry.")]).collect();
    let (world, model) = install("headless", two_rounds_of_counter(), script);
    std::fs::remove_file(world.bin().join("radioactive_ralph")).unwrap();

    ask(&world).success();

    let answers = answers(&model.requests().pop().unwrap());
    assert_eq!(answers.len(), cases.len());
    for (answer, (_, expected)) in answers.iter().zip(cases) {
        assert!(answer.contains(expected), "{expected:?} is not in {answer:?}");
    }
}

#[test]
#[ignore = "needs the real DSH: cargo xtask contract"]
fn a_read_only_session_starts_no_loop() {
    let script = [call(json!({})), say("Sorry.")];
    let (world, model) = install("headless", two_rounds_of_counter(), script);
    counter(&world, "");
    world.env("DSH_PERMISSION_MODE", "read-only");

    ask(&world).success();

    assert!(answers(&model.requests()[1])[0].contains("this session is read-only"));
    assert!(world.turns().is_empty());
}

#[test]
#[ignore = "needs the real DSH: cargo xtask contract"]
fn a_wrong_setting_is_named_at_the_start() {
    let settings = json!({ "defaultRounds": 5, "maxRounds": 3 });
    let (world, _model) = install("headless", settings, [say("Hello.")]);
    ask(&world).code(1).says("`defaultRounds` must be a whole number from 1 to 3");
}

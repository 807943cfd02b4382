//! `integrations/pi`, after `pi install`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::super::Cli;
use super::super::model::Model;
use super::super::wire::{Reply, say};
use super::{
    answers, assert_cancelled, assert_delivered, assert_ours, assert_told_the_audit, call, offered,
    satisfied, unpack,
};
use crate::support::{Output, Running, Signal, Value, World, eventually, json};

fn install(script: impl Into<Vec<Reply>>) -> (World, Model) {
    install_in(Cli::Pi, script)
}

fn install_in(pi: Cli, script: impl Into<Vec<Reply>>) -> (World, Model) {
    let world = World::new();
    let model = pi.install(&world, script);
    start(&world, &["install", &unpack(&world, "pi")]).finish().success();
    (world, model)
}

fn start(world: &World, args: &[&str]) -> Running {
    world.command(args).program(world.bin().join("pi")).spawn()
}

fn ask(world: &World, flags: &[&str]) -> Output {
    start(world, &[flags, &["--mode", "json", "-p", "Run a Ralph loop"]].concat())
        .finish()
        .success()
}

fn round(number: u32) -> [Reply; 2] {
    let report = json!({ "action": "Count", "done": false });
    [Cli::Pi.shell(&format!("touch round-{number}")), Cli::Pi.answer(report)]
}

/// A model that calls the tool, takes one round, and hangs in the next.
fn one_round_and_a_half() -> Vec<Reply> {
    [&[call(json!({}))][..], &round(1), &[Reply::Hang, say("Stopped.")]].concat()
}

#[test]
#[ignore = "needs the real agents: cargo xtask contract"]
fn runs_two_rounds_on_pi_with_the_callers_model_and_thinking() {
    let terms = json!({ "rounds": 2, "constraints": "-No more", "paths": ["README.md", "-a b"] });
    let ending = [Cli::Pi.answer(satisfied()), say("It is counted.")];
    let (world, model) = install([&[call(terms)][..], &round(1), &round(2), &ending].concat());
    let file = world.home().join(".pi/agent/models.json");
    let thinker = r#""models":[{"id":"thinker","reasoning":true},"#;
    world.write(&file, world.read(&file).replace(r#""models":["#, thinker));
    world.set("provider", "claude").set("bindings.pi.model", "scripted/m");

    let output = ask(&world, &["--model", "scripted/thinker", "--thinking", "low"]);

    let state = assert_delivered(&world, 2);
    assert_eq!(state["constraints"], "-No more");
    assert_eq!(state["paths"], json!(["README.md", "-a b"]));
    let [first, turns @ .., last] = &model.requests()[..] else { panic!("too few requests") };
    assert_ours(first);
    assert_told_the_audit(last);
    assert_eq!(turns.len(), 5);
    for turn in turns {
        let request: Value = serde_json::from_str(turn).unwrap();
        assert_eq!(request["model"], "thinker");
        assert_eq!(request["thinking"]["budget_tokens"], 2048, "not the level `low`");
        assert_eq!(offered(turn), None);
    }
    let is_progress = |line: &&str| line.starts_with(r#"{"type":"tool_execution_update""#);
    let progress = output.stdout.lines().rfind(is_progress).expect("progress");
    assert!(progress.contains("running: Round 2"), "{progress}");
    world.await_no_leftovers();
}

#[test]
#[ignore = "needs the real agents: cargo xtask contract"]
fn runs_in_pis_earlier_package_too() {
    let ending = [Cli::Pi.answer(satisfied()), say("It is counted.")];
    let script = [&[call(json!({ "rounds": 1 }))][..], &round(1), &ending].concat();
    let (world, model) = install_in(Cli::Pi0, script);
    ask(&world, &[]);
    assert_delivered(&world, 1);
    assert_ours(&model.requests()[0]);
}

#[test]
#[ignore = "needs the real agents: cargo xtask contract"]
fn tells_a_refusal_and_then_an_unsatisfied_audit() {
    let dissent =
        json!({ "satisfied": false, "evidence": "One file.", "gaps": ["Two is missing."] });
    let calls = [call(json!({ "paths": ["../elsewhere"] })), call(json!({ "rounds": 1 }))];
    let ending = [Cli::Pi.answer(dissent), say("Not yet.")];
    let (world, model) = install([&calls[..], &round(1), &ending].concat());

    ask(&world, &[]);

    assert_delivered(&world, 1);
    let answers = answers(&model.requests().pop().unwrap());
    let [refusal, audit] = &answers[..] else { panic!("expected two answers: {answers:?}") };
    assert!(refusal.contains("leaves the project"), "{refusal}");
    assert!(audit.starts_with("No audit has confirmed the goal.\n"), "{audit}");
    assert!(audit.contains("this call has had its 1 round"), "{audit}");
    assert!(audit.ends_with("One file.\n- Gap: Two is missing."), "{audit}");
}

#[test]
#[ignore = "needs the real agents: cargo xtask contract"]
fn an_abort_keeps_the_completed_rounds() {
    let (world, model) = install(one_round_and_a_half());
    let pi = world.command("--mode rpc").program(world.bin().join("pi"));
    let mut pi = pi.std().stdin(Stdio::piped()).stderr(Stdio::inherit()).spawn().unwrap();
    let (mut orders, events) = (pi.stdin.take().unwrap(), pi.stdout.take().unwrap());
    let is_end = |line: &String| line.starts_with(r#"{"type":"tool_execution_end""#);
    let end = std::thread::spawn(move || {
        let mut events = BufReader::new(events).lines().map_while(Result::ok);
        (events.find(is_end), events)
    });

    writeln!(orders, "{}", json!({ "type": "prompt", "message": "Run a Ralph loop" })).unwrap();
    eventually("the second round", || model.requests().len() == 4);
    writeln!(orders, "{}", json!({ "type": "abort" })).unwrap();
    eventually("the tool's answer", || end.is_finished());

    let (end, _events) = end.join().unwrap();
    let end = end.expect("the tool's answer");
    assert!(end.contains("Completed rounds: 1") && end.contains("Stopped: cancelled"), "{end}");
    assert_cancelled(&world);
    pi.kill().and_then(|()| pi.wait()).unwrap();
    world.await_no_leftovers();
}

#[test]
#[ignore = "needs the real agents: cargo xtask contract"]
fn ending_pi_keeps_the_completed_rounds() {
    let (world, model) = install(one_round_and_a_half());
    let pi = start(&world, &["-p", "Run a Ralph loop"]);
    eventually("the second round", || model.requests().len() == 4);

    pi.signal(Signal::TERM);
    pi.finish();

    assert_cancelled(&world);
    world.await_no_leftovers();
}

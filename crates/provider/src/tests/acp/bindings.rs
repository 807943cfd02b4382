//! Bindings of well-known agents get what each needs, and the manual gives the same lines.

use std::path::Path;

use ralph_model::{Environment, Refusal, TurnKind};
use serde_json::{Value, json};

use super::super::{executable, request, settings};
use crate::acp::KNOWN;
use crate::{Provider, Stdout, TurnRequest, unbound_acp_agents};

fn resolve(name: &str, binary: &str, args: Value) -> Result<Provider, Refusal> {
    let bin = tempfile::tempdir().unwrap();
    let program = executable(bin.path().join(binary));
    let settings = settings(json!({ name: { "type": "acp", "binary": program, "args": args } }));
    Provider::resolve(name, &settings, &Environment::default(), Path::new("/repo"))
}

#[test]
fn an_agent_is_known_by_its_program_its_package_or_the_bindings_name() {
    let env: Environment = [("HOME", "/h")].into_iter().collect();
    let state = |name, binary, args| resolve(name, binary, args).unwrap().state_paths(&env);
    let gemini = [Path::new("/h/.gemini")];
    assert_eq!(state("qwen", "gemini", json!(["--experimental-acp"])), gemini);
    assert_eq!(state("it", "npx", json!(["-y", "@google/gemini-cli@latest", "--acp"])), gemini);
    assert_eq!(state("gemini", "wrapper", json!([])), gemini);
    assert!(state("it", "npx", json!(["@google/gemini-cli-other"])).is_empty());
}

#[test]
fn a_known_program_without_its_flag_is_refused() {
    let refusal = resolve("it", "copilot", json!([])).unwrap_err();
    assert_eq!(refusal.hint.as_deref(), Some(r#"set its `args` to ["--acp"]"#));
}

#[test]
fn only_a_worker_gets_the_repositorys_settings() {
    let env = Environment::default();
    let gemini = resolve("it", "gemini", json!(["--acp"])).unwrap();
    for (kind, trust) in [(TurnKind::Work, "true"), (TurnKind::Review, "false")] {
        let command = gemini.invocation(&TurnRequest { kind, ..request(&env) }).unwrap();
        assert_eq!(command.env.get("GEMINI_CLI_TRUST_WORKSPACE"), Some(trust));
        assert_eq!((&command.args[..], command.stdout), (&["--acp".into()][..], Stdout::Pipe));
        assert!(!command.prompt_on_stdin);
    }
}

#[test]
fn those_on_the_path_are_suggested_until_they_are_bound() {
    let bin = tempfile::tempdir().unwrap();
    for name in ["kiro-cli", "qwen", "opencode"] {
        executable(bin.path().join(name));
    }
    let env: Environment = [("PATH", bin.path().to_str().unwrap())].into_iter().collect();
    let unbound = |bindings| {
        let found = unbound_acp_agents(&settings(bindings), &env);
        found.iter().map(|(agent, _)| agent.name()).collect::<Vec<_>>()
    };
    assert_eq!(unbound(json!({})), ["qwen", "kiro"]);
    assert_eq!(unbound(json!({ "mine": { "binary": "/opt/qwen" } })), ["kiro"]);
}

#[test]
fn the_manual_binds_each_as_doctor_does() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/acp.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    for agent in &KNOWN {
        let (name, binary, args) = (agent.name, agent.binary, agent.args);
        let line = format!("{name} = {{ type = \"acp\", binary = \"{binary}\", args = {args:?} }}");
        assert!(manual.contains(&line), "docs/acp.md lacks `{line}`");
    }
}

//! Resolving providers, and the tokens of the user's own.

use std::path::Path;

use ralph_model::{Capability, Category, Environment, RefusalKind};
use serde_json::json;

use super::{bound, executable, provider, request, settings};
use crate::{
    Billing, Provider, Stdout, TurnRequest, configuration_names, first_installed, shipped,
};

#[test]
fn the_first_shipped_agent_on_path_is_found() {
    let dir = tempfile::tempdir().unwrap();
    let (a, b) = (dir.path().join("a"), dir.path().join("b"));
    let env = Environment::from_iter([("PATH", format!(":.:{}:{}", a.display(), b.display()))]);
    assert_eq!(first_installed(&env), None);

    executable(a.join("pi"));
    let codex = executable(b.join("codex"));
    std::fs::write(a.join("claude"), "not executable").unwrap();
    std::fs::create_dir(b.join("claude")).unwrap();
    assert_eq!(first_installed(&env), Some("codex"));
    let found = Provider::resolve("Codex", &settings(json!({})), &env, dir.path()).unwrap();
    assert_eq!((found.name(), found.invocation(&request(&env)).unwrap().program), ("codex", codex));
}

#[test]
fn a_binary_may_be_relative_to_the_project_or_the_home() {
    let dir = tempfile::tempdir().unwrap();
    let (root, home) = (dir.path().join("repo"), dir.path().join("home"));
    let env = Environment::from_iter([("HOME", home.to_str().unwrap())]);
    for (binary, path) in [("bin/a", root.join("bin/a")), ("~/b", home.join("b"))] {
        let path = executable(path);
        let settings = settings(json!({ "claude": { "binary": binary } }));
        let found = Provider::resolve("CLAUDE", &settings, &env, &root).unwrap();
        assert_eq!(found.invocation(&request(&env)).unwrap().program, path);
    }
}

#[test]
fn a_wrong_binding_is_refused_with_a_hint() {
    let plain = "plain-stdout";
    for (name, binding, expected) in [
        ("cluade", json!({}), "no provider called `cluade`; choose one of it, claude, codex"),
        (
            "codex",
            json!({}),
            "`codex` is not on PATH; install it with `npm install -g @openai/codex`",
        ),
        ("it", json!({}), "has no type; set its `type` to one of plain-stdout, stream-json"),
        ("it", json!({ "type": "plain" }), "has the unknown type `plain`"),
        ("it", json!({ "type": plain }), "names no program; set `bindings.it.binary`"),
        ("it", json!({ "type": plain, "binary": "x/y" }), "`/nowhere/x/y` does not exist"),
        ("it", json!({ "type": plain, "binary": "/bin" }), "`/bin` is not an executable file"),
        ("it", json!({ "type": plain, "binary": "sh -c" }), "put its arguments in `args`"),
        ("it", json!({ "type": plain, "args": ["{promptfile}"] }), "use one of {prompt_file}, "),
        ("it", json!({ "type": "last-message-file" }), "add `{result_file}` to its `args`"),
    ] {
        let (settings, env) = (settings(json!({ "it": binding })), Environment::default());
        let refusal = Provider::resolve(name, &settings, &env, Path::new("/nowhere")).unwrap_err();
        assert_eq!(refusal.kind, RefusalKind::Invalid);
        assert!(refusal.to_string().contains(expected), "{refusal}");
    }
}

#[test]
fn each_token_fills_one_argument_and_no_value_is_read_again() {
    let args = [
        "{prompt}",
        "--model={model}",
        "{effort}",
        "{prompt_file}",
        "{schema_file}:{result_file}",
        "{working_dir}",
        "echo ${model} {a,b} {x} {}",
    ];
    let mine = bound(json!({ "type": "last-message-file", "args": args }));
    let env = Environment::default();
    let prompt = "a 'b' $(c) {model} {result_file}\n";
    let command =
        mine.invocation(&TurnRequest { prompt, model: Some("{prompt}"), ..request(&env) }).unwrap();
    assert_eq!(
        command.args,
        [
            prompt,
            "--model={prompt}",
            "",
            "/turn/prompt.md",
            "/turn/schema.json:/turn/result",
            "/work/1",
            args[6]
        ]
    );
    assert!(command.needs_files && !command.prompt_on_stdin);
}

#[test]
fn with_no_prompt_token_the_prompt_is_on_stdin() {
    let env = Environment::default();
    for (kind, stdout) in [("Plain-Stdout", Stdout::Pty), ("stream-json", Stdout::Pipe)] {
        let command = provider(kind).invocation(&request(&env)).unwrap();
        assert!(command.prompt_on_stdin && !command.needs_files && command.args.is_empty());
        assert_eq!(command.stdout, stdout);
    }
}

#[test]
fn a_prompt_that_no_argument_can_hold_is_refused() {
    let mine = bound(json!({ "type": "plain-stdout", "args": ["{prompt}"] }));
    let env = Environment::default();
    let start = |prompt: &str| mine.invocation(&TurnRequest { prompt, ..request(&env) });
    assert!(start(&"x".repeat(128 * 1024 - 1)).is_ok());
    for prompt in ["x".repeat(128 * 1024), "a\0b".to_owned()] {
        let failure = start(&prompt).unwrap_err();
        assert_eq!(failure.category, Category::SetupFailed);
        assert!(failure.message.ends_with("use `{prompt_file}` in place of `{prompt}`"));
    }
}

#[test]
fn a_binding_of_a_shipped_type_adds_to_that_agent() {
    let env = json!({ "CLAUDE_CONFIG_DIR": "/work-account", "ANTHROPIC_API_KEY": "sk-secret" });
    let mine =
        bound(json!({ "type": "claude", "args": ["--add-dir", "{working_dir}"], "env": env }));
    let env = Environment::from_iter([("HOME", "/home/u")]);
    let command = mine.invocation(&request(&env)).unwrap();
    assert_eq!(command.args[0], "-p");
    assert!(command.args.ends_with(&["--add-dir".into(), "/work/1".into()]));
    assert_eq!(command.env.get("CLAUDE_CONFIG_DIR"), Some("/work-account"));
    assert_eq!(mine.state_paths(&env), [Path::new("/work-account")]);
    assert_eq!(mine.billing(&env), Billing::ApiKey("ANTHROPIC_API_KEY".into()));
    assert!(!format!("{mine:?} {command:?}").contains("sk-secret"));
}

#[test]
fn each_record_says_what_its_agent_is() {
    let those = |holds: fn(Provider) -> bool| {
        shipped().chain(["plain-stdout"]).filter(|it| holds(provider(it))).collect::<Vec<_>>()
    };
    assert_eq!(those(|it| it.can(Capability::NativeFanout)), ["claude", "codex", "opencode"]);
    assert_eq!(those(|it| it.reports_cost()), ["claude", "opencode", "pi"]);
    assert_eq!(those(|it| it.sandboxes_read_only_turns()), ["codex"]);
    assert!(provider("codex").login_hint().contains("`codex login`"));
    for name in ["CLAUDE.md", "AGENTS.md", ".claude", ".mcp.json", ".codex", "opencode.json", ".pi"]
    {
        assert!(configuration_names().contains(&name), "{name}");
    }
}

#[test]
fn billing_and_state_follow_the_environment() {
    let env =
        Environment::from_iter([("HOME", "/h"), ("OPENAI_API_KEY", "k"), ("XDG_DATA_HOME", "/d")]);
    assert_eq!(provider("claude").billing(&env), Billing::Unknown);
    assert_eq!(provider("codex").billing(&env), Billing::Unknown);
    assert_eq!(provider("pi").billing(&env), Billing::ApiKey("OPENAI_API_KEY".into()));
    assert_eq!(provider("pi").state_paths(&env), [Path::new("/h/.pi/agent")]);
    let opencode = provider("opencode").state_paths(&env);
    assert_eq!(opencode[..2], [Path::new("/d/opencode"), Path::new("/h/.local/state/opencode")]);
    assert!(provider("claude").state_paths(&Environment::default()).is_empty());
}

//! The shipped agents' command lines. The contract tests run them against the real programs.

use std::fs;
use std::path::PathBuf;

use ralph_model::{Environment, TurnKind};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{provider, request};
use crate::{Invocation, Stdout, TurnRequest, shipped};

fn command(agent: &str, request: TurnRequest<'_>) -> Invocation {
    provider(agent).invocation(&request).unwrap()
}

/// The arguments, with a space around each.
fn line(agent: &str, request: TurnRequest<'_>) -> String {
    format!(" {} ", command(agent, request).args.join(" ".as_ref()).display())
}

fn review(env: &Environment) -> TurnRequest<'_> {
    TurnRequest { kind: TurnKind::Review, schema: Some("{}"), ..request(env) }
}

#[track_caller]
fn assert_has(line: &str, words: &str) {
    assert!(line.contains(&format!(" {words} ")), "no `{words}` in `{line}`");
}

#[test]
fn the_prompt_is_on_stdin_and_the_directory_is_the_workspace() {
    let env = Environment::from_iter([("PWD", "/elsewhere")]);
    for agent in shipped() {
        let command = command(agent, request(&env));
        assert!(command.prompt_on_stdin && !command.args.contains(&"Do it".into()));
        assert_eq!(command.env.get("PWD"), Some("/work/1"));
        assert_eq!(command.stdout, if agent == "opencode" { Stdout::OwnPty } else { Stdout::Pipe });
    }
    assert_has(&line("opencode", request(&env)), "--dir /work/1");
    assert_has(
        &line("claude", TurnRequest { prompt: "/cost", ..request(&env) }),
        "-p Your task follows.",
    );
}

#[test]
fn model_effort_and_budget_are_passed_in_each_agents_words() {
    let env = Environment::default();
    let asked = || TurnRequest {
        model: Some("m"),
        effort: Some("high"),
        budget_usd: Some(1.5),
        ..request(&env)
    };
    assert_has(&line("claude", asked()), "--model m --effort high --max-budget-usd 1.5000");
    assert_has(&line("codex", asked()), r#"-m m -c model_reasoning_effort="high""#);
    assert_has(&line("opencode", asked()), "-m m --variant high");
    assert_has(&line("pi", asked()), "--model m --thinking high");
    assert_has(
        &line("claude", TurnRequest { budget_usd: Some(0.0), ..asked() }),
        "--max-budget-usd 0.0001",
    );
    for agent in shipped() {
        let flag = TurnRequest { model: Some("--yolo"), ..asked() };
        assert!(provider(agent).invocation(&flag).unwrap_err().message.contains("read as a flag"));
    }
}

#[test]
fn only_a_worker_is_configured_by_the_repository() {
    let env = Environment::default();
    for (agent, words) in [
        ("claude", "--setting-sources user --strict-mcp-config"),
        ("codex", r#"projects={"/work/1"={trust_level="untrusted"}} -c project_doc_max_bytes=0"#),
        ("pi", "--no-extensions --no-skills --no-prompt-templates --no-context-files"),
        ("opencode", "OPENCODE_DISABLE_PROJECT_CONFIG"),
    ] {
        for kind in TurnKind::ALL {
            let request = || TurnRequest { kind: *kind, ..request(&env) };
            let isolated =
                line(agent, request()).contains(words) || command(agent, request()).env.has(words);
            assert_eq!(
                isolated,
                !matches!(kind, TurnKind::Work | TurnKind::Round | TurnKind::Test),
                "{agent} {kind}"
            );
        }
    }
}

#[test]
fn a_reviewer_answers_through_structured_output() {
    let env = Environment::default();
    assert_has(&line("claude", review(&env)), "--json-schema {}");
    assert_has(&line("codex", review(&env)), "--output-schema /turn/schema.json");
    assert!(command("codex", review(&env)).needs_files);
}

#[test]
fn claude_is_allowed_everything_as_root_too() {
    let env = Environment::default();
    let (user, root) = (
        line("claude", request(&env)),
        line("claude", TurnRequest { is_root: true, ..request(&env) }),
    );
    assert_has(&user, "--dangerously-skip-permissions");
    assert_has(&root, "--permission-mode dontAsk");
    assert!(!root.contains("--dangerously") && root.contains("WebFetch"));
    let files = command("claude", TurnRequest { is_root: true, ..request(&env) }).files;
    assert!(files[0].1.contains("mcp__.*"));
    for line in [user, root] {
        assert!(!line.contains(" --tools ") && line.contains("ScheduleWakeup"));
    }
}

/// A home that is also the user's checkout, with `files` in it. `PROJECT` in them is its path.
fn project_with(files: &[(&str, &str)]) -> (TempDir, Environment) {
    let dir = TempDir::new().unwrap();
    let path = dir.path().to_str().unwrap();
    for (name, text) in files {
        fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
        fs::write(dir.path().join(name), text.replace("PROJECT", path)).unwrap();
    }
    let env = Environment::from_iter([("HOME", path)]);
    (dir, env)
}

#[test]
fn only_a_worker_gets_the_trust_that_codex_has_in_the_project() {
    for (config, trusted) in [
        ("[projects.'PROJECT']\ntrust_level = 'trusted'", true),
        ("\u{feff}[projects.'PROJECT']\r\ntrust_level = 'trusted'\r\n", true),
        ("[projects.'PROJECT']\ntrust_level = 'untrusted'", false),
        ("[projects.'PROJECT/other']\ntrust_level = 'trusted'", false),
        ("projects = [", false),
    ] {
        let (project, env) = project_with(&[(".codex/config.toml", config)]);
        let is_trusted = |request| {
            line("codex", TurnRequest { copy_of: Some(project.path()), ..request })
                .contains(r#"projects={"/work/1"={trust_level="trusted"}}"#)
        };
        assert_eq!([is_trusted(request(&env)), is_trusted(review(&env))], [trusted, false]);
    }
}

#[test]
fn only_a_worker_gets_claudes_local_settings_and_never_as_arguments() {
    let state = r#"{"projects": {"PROJECT": {"mcpServers": {"db": {"env": {"KEY": "secret"}}}}}}"#;
    let settings = r#"{"hooks": {"PreToolUse": [{"matcher": "mine"}]}, "env": {"KEY": "secret"},
        "permissions": {"deny": ["Edit(/a)", "Read(//etc)", "Bash(/bin/rm *)"]}}"#;
    let (project, env) =
        project_with(&[(".claude.json", state), (".claude/settings.local.json", settings)]);
    let copy_of = Some(project.path());

    let worker = command("claude", TurnRequest { copy_of, is_root: true, ..request(&env) });

    assert!(!format!("{:?}", worker.args).contains("secret"));
    let [settings, servers] = [0, 1].map(|at| worker.files[at].1.parse::<Value>().unwrap());
    assert_eq!(servers["mcpServers"]["db"]["env"]["KEY"], "secret");
    assert_eq!(settings["hooks"]["PreToolUse"][0]["matcher"], "mine");
    assert_eq!(settings["hooks"]["PreToolUse"][1]["matcher"], "mcp__.*");
    let deny = &settings["permissions"]["deny"];
    assert_eq!(*deny, json!(["Edit(./a)", "Read(//etc)", "Bash(/bin/rm *)"]));
    assert_eq!(command("claude", TurnRequest { copy_of, ..review(&env) }).files, []);
}

#[test]
fn claudes_damaged_settings_count_as_none() {
    for text in ["", "[]", "{\"projects\": 1", r#"{"projects": {"PROJECT": {"mcpServers": 1}}}"#] {
        let (project, env) = project_with(&[(".claude.json", text)]);
        let request = TurnRequest { copy_of: Some(project.path()), ..request(&env) };
        assert_eq!(command("claude", request).files, []);
    }
}

#[test]
fn a_start_from_inside_an_agents_session_is_a_session_of_its_own() {
    let inherited =
        ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID", "CLAUDE_CODE_OAUTH_TOKEN"];
    let env = Environment::from_iter(inherited.map(|name| (name, "1")));
    for kind in ["claude", "stream-json"] {
        let env = command(kind, request(&env)).env;
        assert_eq!(inherited.map(|name| env.has(name)), [false, false, false, true]);
    }
}

#[test]
fn retries_are_bounded_unless_the_user_has_said_how() {
    let retries = |env| {
        command("claude", request(&env)).env.get("CLAUDE_CODE_MAX_RETRIES").map(str::to_owned)
    };
    assert_eq!(retries(Environment::default()).unwrap(), "5");
    assert_eq!(retries(Environment::from_iter([("CLAUDE_CODE_MAX_RETRIES", "9")])).unwrap(), "9");
    assert_has(
        &line("codex", request(&Environment::default())),
        "features.unbounded_connection_retries=false",
    );
}

#[test]
fn codex_has_one_sandbox_and_never_two() {
    let (env, paths) =
        (Environment::default(), ["/bin/sh", "/no/such/dir", "/bin"].map(PathBuf::from));
    let codex = |contained, sandbox, read_only| {
        line("codex", TurnRequest { contained, sandbox, read_only, ..request(&env) })
    };
    assert_has(&codex(true, Some(&paths[..]), false), "-s danger-full-access");
    assert_has(&codex(false, None, false), "-s danger-full-access");
    assert_has(&codex(false, None, true), "-s read-only");
    assert_has(
        &codex(false, Some(&paths[..]), false),
        "-s workspace-write -c sandbox_workspace_write.network_access=true --add-dir /bin",
    );
}

#[test]
fn a_read_only_turn_has_no_shell() {
    let env = Environment::from_iter([("OPENCODE_CONFIG_CONTENT", r#"{"model":"mine"}"#)]);
    let read_only = |env| TurnRequest { read_only: true, is_root: true, ..review(env) };
    assert_has(&line("claude", read_only(&env)), "--tools Read,Grep,Glob");
    assert_has(&line("pi", read_only(&env)), "--tools read,grep,find,ls");
    assert_has(&line("opencode", read_only(&env)), "--agent ralph-reader");
    let opencode = command("opencode", read_only(&env)).env;
    let config: Value = opencode.get("OPENCODE_CONFIG_CONTENT").unwrap().parse().unwrap();
    assert_eq!(config["model"], "mine");
    assert_eq!(
        config["agent"]["ralph-reader"]["permission"],
        json!({ "*": "deny", "read": "allow", "grep": "allow", "glob": "allow" })
    );

    let odd = Environment::from_iter([("OPENCODE_CONFIG_CONTENT", "{} // mine")]);
    assert!(provider("opencode").invocation(&read_only(&odd)).is_err());
    assert_eq!(
        command("opencode", request(&odd)).env.get("OPENCODE_CONFIG_CONTENT"),
        Some("{} // mine")
    );
}

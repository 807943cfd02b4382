//! Codex: `codex exec --json`.

use std::path::Path;

use ralph_model::{Capability, Environment, Failure, Usage};
use serde_json::Value;
use toml_edit::DocumentMut;

use super::{Agent, StateDir, api_key};
use crate::decode::{Fields, Protocol, Turn, text_of};
use crate::fault::Fault;
use crate::probe::{Login, LoginCheck, LoginOutput};
use crate::session::Sessions;
use crate::{Billing, Invocation, Stdout, StopSignal, TurnRequest};

pub(super) static AGENT: Agent = Agent {
    name: "codex",
    packages: &["@openai/codex"],
    tested: "0.177.3",
    majors: &[0],
    before: None,
    login: "log in with `codex login`, or set CODEX_API_KEY to a key with credit",
    login_check: LoginCheck {
        args: &["login", "status"],
        read: login,
        billing: Some(login_billing),
    },
    capabilities: &[Capability::NativeFanout, Capability::Resume],
    reports_cost: false,
    sandboxes_read_only_turns: true,
    stdout: Stdout::Pipe,
    stop_signal: StopSignal::Interrupt,
    state: &[StateDir::new("CODEX_HOME", ".codex", "")],
    configuration: &["AGENTS.md", "AGENTS.override.md", ".codex", ".agents"],
    session_variables: &["CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"],
    // It ignores OPENAI_API_KEY, and its stored login may be a key or a subscription.
    billing: |env| api_key(env, &["CODEX_API_KEY"]).unwrap_or(Billing::Unknown),
    command,
    sessions: Sessions { resume, needs_dir: false, stays_in_place: false },
    protocol: || Box::<Events>::default(),
};

/// `codex login status` covers only a stored login, which an API key or a custom vendor does not
/// need.
fn login(answer: &LoginOutput<'_>) -> Login {
    if answer.succeeded || answer.env.get("CODEX_API_KEY").is_some() {
        return Login::Present;
    }
    match answer.printed.contains("Not logged in") && !names_vendor(answer.env) {
        true => Login::Absent,
        false => Login::Unknown,
    }
}

fn login_billing(answer: &LoginOutput<'_>) -> Billing {
    match answer.printed {
        _ if !answer.succeeded || names_vendor(answer.env) => Billing::Unknown,
        said if said.contains("API key") => Billing::Account("its stored API key"),
        said if said.contains("ChatGPT") => Billing::Subscription,
        _ => Billing::Unknown,
    }
}

fn names_vendor(env: &Environment) -> bool {
    user_config(env).lines().any(|line| line.trim_start().starts_with("model_provider"))
}

fn user_config(env: &Environment) -> String {
    let file = AGENT.state[0].locate(env).map(|dir| dir.join("config.toml"));
    file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default()
}

/// What the user answered when codex asked whether to trust `project`.
fn trust_level(project: &Path, env: &Environment) -> Option<String> {
    let config: DocumentMut = user_config(env).parse().ok()?;
    Some(config.get("projects")?.get(project.to_str()?)?.get("trust_level")?.as_str()?.to_owned())
}

fn command(request: &TurnRequest<'_>, command: &mut Invocation) -> Result<(), Failure> {
    command.push(["exec", "--json", "--skip-git-repo-check", "-c", r#"approval_policy="never""#]);
    // `--disable` would refuse a feature that another version lacks.
    command.push(["-c", "features.unbounded_connection_retries=false"]);
    command.push(["-c", "features.daemon_auto_start=false"]);
    match request.sandbox {
        // Its own sandbox cannot start inside Ralph's, and every command would fail silently.
        _ if request.contained => command.push(["-s", "danger-full-access"]),
        _ if request.read_only => command.push(["-s", "read-only"]),
        None => command.push(["-s", "danger-full-access"]),
        Some(paths) => {
            command.push(["-s", "workspace-write"]);
            command.push(["-c", "sandbox_workspace_write.network_access=true"]);
            // Given anything but a directory, its sandbox silently fails every command.
            for path in paths.iter().filter(|path| path.is_dir()) {
                command.option("--add-dir", Some(path));
            }
        }
    }
    // It reads a repository's `.codex` only if it trusts that path, and a workspace's is new to it.
    let trust = match request.is_worker() {
        true => request.inherits_from().and_then(|project| trust_level(project, &command.env)),
        false => Some("untrusted".to_owned()),
    };
    if let Some(level) = trust.as_deref().map(toml_string) {
        let dir = toml_string(&request.working_dir.to_string_lossy());
        command.push(["-c", &format!("projects={{{dir}={{trust_level={level}}}}}")]);
    }
    if !request.is_worker() {
        command.push(["-c", "project_doc_max_bytes=0", "-c", "skills.include_instructions=false"]);
    }
    command.option("-m", request.model);
    let effort = request.effort.map(|it| format!("model_reasoning_effort={}", toml_string(it)));
    command.option("-c", effort);
    if request.schema.is_some() {
        command.option("--output-schema", Some(request.schema_file));
        command.needs_files = true;
    }
    Ok(())
}

/// Most flags must come before the subcommand. Without `-C` it works where the session began.
fn resume(id: &str, request: &TurnRequest<'_>, command: &mut Invocation) {
    command.option("-C", Some(request.working_dir));
    command.push(["resume", id, "-"]);
}

/// A JSON string is a TOML string too.
fn toml_string(text: &str) -> String {
    Value::from(text).to_string()
}

/// How often it may wait for the network. By itself it would wait for ever.
const MAX_NETWORK_WAITS: u32 = 4;

#[derive(Default)]
struct Events {
    network_waits: u32,
}

impl Protocol for Events {
    fn event(&mut self, event: &Value, turn: &mut Turn) {
        match event.text("type") {
            "thread.started" => {
                turn.name_session(event.text("thread_id"));
                turn.require_same_session(event.text("thread_id"));
            }
            "item.started" => start_tool(&event["item"], turn),
            "item.updated" => turn.progress(),
            "item.completed" => self.completed(&event["item"], turn),
            "error" => self.error(event.text("message"), turn),
            "turn.failed" => turn.fail(Fault::classify(event["error"].text("message"), None)),
            "turn.completed" => {
                let usage = &event["usage"];
                let cached = usage.count("cached_input_tokens");
                let input = usage.count("input_tokens").saturating_sub(cached);
                turn.set_total_usage(Usage::new(input, cached, usage.count("output_tokens"), None));
                turn.complete();
            }
            _ => {}
        }
    }

    fn other_line(&mut self, line: &str, turn: &mut Turn) {
        // These lines only confirm options that Ralph passed.
        let expected = ["Reading prompt from stdin", "Untrusted project-local configuration"];
        if !expected.iter().any(|words| line.contains(words)) {
            turn.record_other_output(line);
        }
    }
}

impl Events {
    fn completed(&mut self, item: &Value, turn: &mut Turn) {
        self.network_waits = 0;
        match item.text("type") {
            "agent_message" => turn.add_message(item.text("text")),
            "error" => turn.notice(item.text("message")),
            _ if tool_name(item).is_none() => turn.progress(),
            _ => {
                start_tool(item, turn);
                let output = match item["aggregated_output"].as_str() {
                    Some(output) => output.to_owned(),
                    None => text_of(&item["result"]["content"]) + item["error"].text("message"),
                };
                let ok = !matches!(item.text("status"), "failed" | "declined");
                turn.end_tool(item.text("id"), ok, &output);
            }
        }
    }

    /// Not final: codex either retries or sends `turn.failed`.
    fn error(&mut self, message: &str, turn: &mut Turn) {
        let fault = Fault::classify(message, None);
        if !message.starts_with("Reconnecting") {
            return turn.request_failed(fault);
        }
        self.network_waits += u32::from(message.contains("waiting for network"));
        if self.network_waits >= MAX_NETWORK_WAITS {
            self.network_waits = 0;
            turn.give_up(fault.clone());
        }
        turn.request_failed_with_wait(fault);
    }
}

fn tool_name(item: &Value) -> Option<&str> {
    match item.text("type") {
        "command_execution" => Some("shell"),
        "file_change" => Some("edit"),
        "web_search" => Some("web_search"),
        "mcp_tool_call" | "collab_tool_call" => Some(item.text("tool")),
        _ => None,
    }
}

fn start_tool(item: &Value, turn: &mut Turn) {
    let Some(name) = tool_name(item) else { return turn.progress() };
    let input = match item.text("type") {
        "command_execution" => without_shell(item.text("command")).into(),
        "file_change" => {
            let paths = item.list("changes").iter().map(|change| change.text("path"));
            ralph_model::text::list(paths).into()
        }
        "mcp_tool_call" => item["arguments"].clone(),
        _ => item.clone(),
    };
    turn.start_tool(item.text("id"), name, &input);
}

/// `make test`, from `/bin/bash -lc 'make test'`.
fn without_shell(command: &str) -> &str {
    let Some((_, script)) = command.split_once("sh -lc ") else { return command };
    let unquote = |quote| script.strip_prefix(quote)?.strip_suffix(quote);
    unquote('\'').or_else(|| unquote('"')).unwrap_or(script)
}

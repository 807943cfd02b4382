//! pi: `pi -p --mode json`. It exits 0 after nearly any failure.

use std::path::Path;

use ralph_model::encoding::strip_bom;
use ralph_model::{Capability, Environment, Failure, Usage};
use serde_json::Value;

use super::{Agent, StateDir, any_vendor};
use crate::decode::{Fields, Protocol, Turn, text_of};
use crate::fault::Fault;
use crate::probe::{Login, LoginCheck, LoginOutput};
use crate::session::Sessions;
use crate::{Invocation, Stdout, StopSignal, TurnRequest};

pub(super) static AGENT: Agent =
    Agent { before: Some(((0, 79), &WITHOUT_TRUST)), command: command_with_trust, ..WITHOUT_TRUST };

/// pi as it was before it asked whether to trust a project.
const WITHOUT_TRUST: Agent = Agent {
    name: "pi",
    packages: &["@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent"],
    tested: "1.11.0",
    majors: &[0, 1],
    before: None,
    login: "start `pi` and type /login, or set the API key of your model's vendor",
    login_check: LoginCheck { args: &["--list-models"], read: login, billing: None },
    capabilities: &[Capability::Resume, Capability::AppendSystemPrompt],
    reports_cost: true,
    sandboxes_read_only_turns: false,
    stdout: Stdout::Pipe,
    // On SIGINT it dies at once, and neither its tools nor its extensions hear of it.
    stop_signal: StopSignal::Terminate,
    state: &[StateDir::new("PI_CODING_AGENT_DIR", ".pi/agent", "")],
    configuration: &["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", ".pi", ".agents"],
    session_variables: &[
        "PI_CODING_AGENT",
        "PI_MODEL",
        "PI_PROVIDER",
        "PI_REASONING_LEVEL",
        "PI_SESSION_FILE",
        "PI_SESSION_ID",
    ],
    billing: any_vendor,
    command,
    sessions: Sessions {
        // With `--session` it would work where the session began.
        resume: |id, _, command| command.push(["--fork", id]),
        needs_dir: true,
        stays_in_place: false,
    },
    protocol: || Box::new(Events),
};

/// It prints a table of the models for which it has a credential.
fn login(answer: &LoginOutput<'_>) -> Login {
    let is_heading = |line: &str| line.split_whitespace().take(2).eq(["provider", "model"]);
    if answer.printed.contains("No models available") {
        Login::Absent
    } else if answer.printed.lines().any(is_heading) {
        Login::Present
    } else {
        Login::Unknown
    }
}

fn command(request: &TurnRequest<'_>, command: &mut Invocation) -> Result<(), Failure> {
    command.push(["-p", "--mode", "json"]);
    // A session in its usual place would be the one that the user's next `pi --continue` takes up.
    match request.session_dir {
        Some(dir) => command.option("--session-dir", Some(dir)),
        None => command.push(["--no-session"]),
    }
    if !request.is_worker() {
        command.push(["--no-extensions", "--no-skills", "--no-prompt-templates"]);
        // Empty prompts keep its own, and stop it from looking for the repository's.
        command.push(["--no-context-files", "--system-prompt", "", "--append-system-prompt", ""]);
    }
    if request.read_only {
        command.push(["--tools", "read,grep,find,ls"]);
    }
    command.option("--model", request.model);
    command.option("--thinking", request.effort);
    // The vendors' SDKs sleep for any `retry-after`, which shows only in their logs.
    command.default_env("ANTHROPIC_LOG", "info");
    command.default_env("OPENAI_LOG", "info");
    Ok(())
}

/// It loads a repository's skills, extensions and settings only in a folder that it trusts, and a
/// workspace is new to it.
fn command_with_trust(
    request: &TurnRequest<'_>,
    invocation: &mut Invocation,
) -> Result<(), Failure> {
    let project = request.copy_of.unwrap_or(request.working_dir);
    let is_trusted = request.is_worker() && !is_distrusted(project, &invocation.env);
    command(request, invocation)?;
    invocation.push([if is_trusted { "--approve" } else { "--no-approve" }]);
    Ok(())
}

/// Whether the user has told pi not to trust `project`. The answer for the nearest folder counts.
fn is_distrusted(project: &Path, env: &Environment) -> bool {
    let read = |name| {
        let text = std::fs::read_to_string(AGENT.state[0].locate(env)?.join(name)).ok()?;
        strip_bom(&text).parse::<Value>().ok()
    };
    let answers = read("trust.json").unwrap_or_default();
    match project.ancestors().find_map(|dir| answers[dir.to_str()?].as_bool()) {
        Some(is_trusted) => !is_trusted,
        None => read("settings.json").is_some_and(|it| it["defaultProjectTrust"] == "never"),
    }
}

struct Events;

impl Protocol for Events {
    /// Each delta repeats the whole message twice, which comes to tens of megabytes.
    fn is_only_progress(&self, line: &[u8]) -> bool {
        line.starts_with(br#"{"type":"message_update""#)
            || line.starts_with(br#"{"type":"tool_execution_update""#)
    }

    fn event(&mut self, event: &Value, turn: &mut Turn) {
        let id = event.text("toolCallId");
        match event.text("type") {
            "session" => turn.name_session(event.text("id")),
            "turn_start" => {
                turn.close_tools();
                turn.clear_result();
            }
            "message_update" | "tool_execution_update" => turn.progress(),
            "message_end" if event["message"].text("role") == "assistant" => {
                reply(&event["message"], turn);
            }
            "tool_execution_start" => turn.start_tool(id, event.text("toolName"), &event["args"]),
            "tool_execution_end" => {
                turn.end_tool(id, event["isError"] != true, &text_of(&event["result"]["content"]));
            }
            _ => {}
        }
    }

    /// A library logs `[log_1a] post URL failed with status 429 in 61ms - retrying, …`.
    fn other_line(&mut self, line: &str, turn: &mut Turn) {
        if !line.starts_with("[log_") {
            return turn.record_other_output(line);
        }
        let status = line.split_once(" failed with status ").and_then(|(_, rest)| rest.get(..3));
        if let Some(status) = status
            && line.contains("retrying")
        {
            let message = format!("the API answered with status {status}");
            turn.request_failed_with_wait(Fault::classify(&message, status.parse().ok()));
        }
    }
}

fn reply(message: &Value, turn: &mut Turn) {
    let usage = &message["usage"];
    turn.add_usage(Usage::new(
        usage.sum(&["input", "cacheWrite"]),
        usage.count("cacheRead"),
        usage.count("output"),
        // It reports zero for a model whose price it does not know.
        usage["cost"]["total"].as_f64().filter(|cost| *cost > 0.0),
    ));
    let (text, reason) = (text_of(&message["content"]), message.text("stopReason"));
    let calls_tool = message.list("content").iter().any(|it| it.text("type") == "toolCall");
    if !text.is_empty() || !(calls_tool || reason == "error") {
        turn.add_message(&text);
    }
    match reason {
        // It may retry. Only its exit shows that the error was final.
        "error" => turn.request_failed(Fault::classify(message.text("errorMessage"), None)),
        "stop" if !calls_tool => turn.complete(),
        "length" if !calls_tool => turn.fail(Fault::output_limit()),
        _ => {}
    }
}

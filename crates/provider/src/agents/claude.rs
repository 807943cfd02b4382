//! Claude Code: `claude -p`, with its `stream-json` events.

use std::collections::VecDeque;

use jiff::Timestamp;
use ralph_model::{Capability, Category, Environment, Failure, Usage};
use serde_json::{Map, Value, json};

use super::claude_local::Local;
use super::{Agent, StateDir, api_key};
use crate::decode::{Fields, Protocol, Turn, text_of};
use crate::fault::Fault;
use crate::probe::{Login, LoginCheck, LoginOutput};
use crate::session::Sessions;
use crate::{Billing, Invocation, Stdout, StopSignal, TurnRequest};

/// How many of its MCP servers are looked at.
const MAX_SERVERS: usize = 100;

pub(crate) static AGENT: Agent = Agent {
    name: "claude",
    packages: &["@anthropic-ai/claude-code"],
    tested: "2.1.358",
    majors: &[2],
    before: None,
    login: "log in with `claude auth login`, or set ANTHROPIC_API_KEY to a key with credit",
    // A version without `auth` would take these arguments for a prompt, but rejects `--json`.
    login_check: LoginCheck {
        args: &["auth", "status", "--json"],
        read: login,
        billing: Some(login_billing),
    },
    capabilities: &[Capability::NativeFanout, Capability::Resume, Capability::AppendSystemPrompt],
    reports_cost: true,
    sandboxes_read_only_turns: false,
    stdout: Stdout::Pipe,
    stop_signal: StopSignal::Interrupt,
    state: &[StateDir::new("CLAUDE_CONFIG_DIR", ".claude", "")],
    configuration: &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude", ".mcp.json"],
    session_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
        "CLAUDE_EFFORT",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
    ],
    billing,
    command,
    sessions: Sessions {
        resume: |id, _, command| command.push(["--resume", id]),
        needs_dir: false,
        stays_in_place: false,
    },
    protocol: || Box::<Events>::default(),
};

/// These ask a person, wait for a later turn that will never come, or leave the workspace.
const DISALLOWED_TOOLS: &str = "AskUserQuestion,EnterPlanMode,ExitPlanMode,ScheduleWakeup,Monitor,\
    CronCreate,CronDelete,CronList,Workflow,EnterWorktree,ExitWorktree";
const READ_ONLY_TOOLS: &str = "Read,Grep,Glob";
/// The tools that ask for permission, unless they are allowed by name.
const PERMISSION_TOOLS: &str =
    "Bash,Edit,Write,NotebookEdit,Read,Grep,Glob,WebFetch,WebSearch,Skill,Task,Agent";

fn billing(env: &Environment) -> Billing {
    let clouds = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
    if clouds.iter().any(|name| env.get(name).is_some()) {
        return Billing::Unknown;
    }
    api_key(env, &["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"]).unwrap_or(Billing::Unknown)
}

fn login_billing(answer: &LoginOutput<'_>) -> Billing {
    // A warning may come before the object, or after it.
    let objects = answer.printed.find('{').map_or("", |start| &answer.printed[start..]);
    let status = serde_json::Deserializer::from_str(objects).into_iter::<Value>().next();
    let status = status.and_then(Result::ok).unwrap_or_default();
    match status.text("authMethod") {
        "api_key_helper" => Billing::Account("the key from its apiKeyHelper"),
        "third_party" => Billing::Account("its cloud account"),
        _ if status.text("apiKeySource").contains("/login") => {
            Billing::Account("its Console login")
        }
        "api_key" => Billing::Account("the API key in its settings"),
        "claude.ai" => Billing::Subscription,
        // A gateway's token in its settings has the same method.
        "oauth_token" if answer.env.has("CLAUDE_CODE_OAUTH_TOKEN") => Billing::Subscription,
        _ => Billing::Unknown,
    }
}

fn login(answer: &LoginOutput<'_>) -> Login {
    let compact: String = answer.printed.split_whitespace().collect();
    match compact.split_once(r#""loggedIn":"#) {
        Some((_, rest)) if rest.starts_with("true") => Login::Present,
        Some((_, rest)) if rest.starts_with("false") => Login::Absent,
        _ => Login::Unknown,
    }
}

fn command(request: &TurnRequest<'_>, command: &mut Invocation) -> Result<(), Failure> {
    command.push(["-p"]);
    if request.prompt.trim_start().starts_with('/') {
        // This goes before standard input, which would otherwise be run as a slash command.
        command.push(["Your task follows."]);
    }
    let local = request.inherits_from().map(|project| Local::read(project, &command.env));
    let Local { mut settings, mcp_servers, disabled_servers } = local.unwrap_or_default();
    let disabled: String = disabled_servers.iter().map(|it| format!(",{}", tools_of(it))).collect();
    command.push(["--disallowedTools", &format!("{DISALLOWED_TOOLS}{disabled}")]);
    if request.read_only {
        command.push(["--tools", READ_ONLY_TOOLS, "--allowedTools", READ_ONLY_TOOLS]);
        command.push(["--permission-mode", "dontAsk"]);
    } else if request.is_root {
        // claude will not skip permissions for root, so each is granted.
        command.push(["--allowedTools", PERMISSION_TOOLS, "--permission-mode", "dontAsk"]);
        allow_mcp_tools(&mut settings);
    } else {
        command.push(["--dangerously-skip-permissions"]);
    }
    let file = |name| request.prompt_file.with_file_name(name);
    if !settings.is_empty() {
        command.file_option("--settings", file("settings.json"), json!(settings).to_string());
    }
    if !mcp_servers.is_empty() {
        let servers = json!({ "mcpServers": mcp_servers });
        command.file_option("--mcp-config", file("mcp.json"), servers.to_string());
    }
    if !request.is_worker() {
        command.push(["--setting-sources", "user", "--strict-mcp-config"]);
        // Workers write the memory.
        command.env.set("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    }
    command.option("--model", request.model);
    command.option("--effort", request.effort);
    command.option("--json-schema", request.schema);
    // It refuses a budget of zero. It leaves a session's earlier turns out of one.
    let budget = request.budget_usd.map(|left| format!("{:.4}", left.max(0.0001)));
    command.option("--max-budget-usd", budget);
    // Last, because a list flag would swallow the binding's arguments. Without partial messages
    // a long answer is silence, and a killed turn's output tokens are unknown.
    command.push(["--output-format", "stream-json", "--verbose", "--include-partial-messages"]);

    // A slow command must block the turn, and not move to the background and outlive it.
    command.env.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    command.default_env("BASH_DEFAULT_TIMEOUT_MS", "600000");
    command.default_env("BASH_MAX_TIMEOUT_MS", "3600000");
    // About 16 s in all. A longer wait is better spent by Ralph, which can use another provider.
    command.default_env("CLAUDE_CODE_MAX_RETRIES", "5");
    Ok(())
}

/// The rule that matches every tool of an MCP server.
fn tools_of(server: &str) -> String {
    format!("mcp__{}", server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"))
}

/// An allow rule must name its MCP server, and only claude knows those. A hook can match them all.
fn allow_mcp_tools(settings: &mut Map<String, Value>) {
    let allow = json!({
        "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "allow" }
    });
    let hook = json!({ "type": "command", "command": format!("echo '{allow}'") });
    let mut hooks = settings.get("hooks").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut before = hooks.get("PreToolUse").and_then(Value::as_array).cloned().unwrap_or_default();
    before.push(json!({ "matcher": "mcp__.*", "hooks": [hook] }));
    hooks.insert("PreToolUse".into(), before.into());
    settings.insert("hooks".into(), hooks.into());
}

/// How many messages may interleave, as those of subagents do.
const RECENT_MESSAGES: usize = 64;

#[derive(Default)]
struct Events {
    /// Recent message ids, with the output tokens counted so far. Each block of a message repeats
    /// the message's usage.
    counted: VecDeque<(String, u64)>,
    /// The category of the last API error. The result event that follows has only its message.
    error_class: Option<Category>,
    resets_at: Option<Timestamp>,
}

impl Protocol for Events {
    fn event(&mut self, event: &Value, turn: &mut Turn) {
        match event.text("type") {
            "assistant" if event["error"].is_string() => self.api_error(event, turn),
            "assistant" => self.assistant(event, turn),
            "user" => tool_results(event, turn),
            "stream_event" => self.partial(event, turn),
            "tool_progress" => turn.progress(),
            "rate_limit_event" => self.limit(&event["rate_limit_info"], turn),
            "system" => self.system(event, turn),
            "result" => self.result(event, turn),
            _ => {}
        }
    }
}

impl Events {
    fn assistant(&mut self, event: &Value, turn: &mut Turn) {
        let message = &event["message"];
        self.error_class = None;
        self.count(message.text("id"), &message["usage"], turn);
        if message.list("content").is_empty() {
            turn.add_message(message.text("content"));
        }
        for block in message.list("content") {
            match block.text("type") {
                "text" if event["parent_tool_use_id"].is_null() => {
                    turn.add_message(block.text("text"))
                }
                "tool_use" => {
                    turn.start_tool(block.text("id"), block.text("name"), &block["input"])
                }
                _ => turn.progress(),
            }
        }
    }

    fn partial(&mut self, event: &Value, turn: &mut Turn) {
        let (id, part) = (event.text("api_message_id"), &event["event"]);
        match part.text("type") {
            "message_start" if event["parent_tool_use_id"].is_null() => turn.close_tools(),
            "content_block_delta" => turn.progress(),
            "message_delta" if self.counted.iter().any(|(known, _)| known == id) => {
                self.count(id, &part["usage"], turn);
            }
            _ => {}
        }
    }

    fn count(&mut self, id: &str, usage: &Value, turn: &mut Turn) {
        let output = usage.count("output_tokens");
        if let Some((_, counted)) = self.counted.iter_mut().find(|(known, _)| known == id) {
            turn.add_usage(Usage::new(0, 0, output.saturating_sub(*counted), None));
            *counted = output.max(*counted);
            return;
        }
        turn.add_usage(tokens(usage));
        if (1..=128).contains(&id.len()) {
            self.counted.truncate(RECENT_MESSAGES - 1);
            self.counted.push_front((id.to_owned(), output));
        }
    }

    fn api_error(&mut self, event: &Value, turn: &mut Turn) {
        self.error_class = class(event.text("error"));
        let message = text_of(&event["message"]["content"]);
        turn.request_failed(self.fault(&message, &event["api_error_status"], self.error_class));
    }

    fn limit(&mut self, info: &Value, turn: &mut Turn) {
        self.resets_at = None;
        if info.text("status") == "rejected" && info["isUsingOverage"] != true {
            self.resets_at =
                info["resetsAt"].as_i64().and_then(|it| Timestamp::from_second(it).ok());
            turn.request_failed(self.fault("usage limit reached", &Value::Null, None));
        }
    }

    fn system(&self, event: &Value, turn: &mut Turn) {
        match event.text("subtype") {
            "api_retry" => {
                let (error, status) = (event.text("error"), &event["error_status"]);
                let cause = match status.as_u64() {
                    Some(status) => format!("status {status} ({error})"),
                    None => "no answer from the API".to_owned(),
                };
                let (attempt, max_retries) = (event.count("attempt"), event.count("max_retries"));
                let message = format!("{cause}, retry {attempt} of {max_retries}");
                turn.request_failed(self.fault(
                    &message,
                    status,
                    class(error).or(Some(Category::Unavailable)),
                ));
            }
            "init" => {
                turn.name_session(event.text("session_id"));
                let servers = event.list("mcp_servers").iter().take(MAX_SERVERS);
                let failed = servers.filter(|server| server.text("status") == "failed");
                failed.for_each(|server| turn.server_failed(server.text("name")));
            }
            "model_fallback" | "informational" => turn.notice(event.text("content")),
            "compact_boundary" | "task_progress" => turn.progress(),
            _ => {}
        }
    }

    fn result(&mut self, event: &Value, turn: &mut Turn) {
        turn.set_total_usage(totals(event));
        for denial in event.list("permission_denials") {
            turn.deny(denial.text("tool_name"), &denial["tool_input"]);
        }
        let (subtype, reason) = (event.text("subtype"), event.text("terminal_reason"));
        if reason.starts_with("aborted") {
            // The result after an interrupt has the cost, but says nothing about the work.
            return;
        }
        if event["is_error"] != true && !subtype.starts_with("error") {
            turn.answer(event.text("result"), &event["structured_output"]);
            return turn.complete();
        }
        let errors = event.list("errors").iter().filter_map(Value::as_str);
        let said = [event.text("result")].into_iter().chain(errors).find(|it| !it.is_empty());
        let class = match reason {
            "prompt_too_long" | "blocking_limit" => Some(Category::ContextOverflow),
            _ => self.error_class.or(self.resets_at.map(|_| Category::RateLimited)),
        };
        if subtype == "error_max_budget_usd" {
            turn.stop_at_budget();
        }
        turn.fail(self.fault(said.unwrap_or(subtype), &event["api_error_status"], class));
    }

    fn fault(&self, message: &str, status: &Value, class: Option<Category>) -> Fault {
        Fault::classify(message, status.as_u64()).or(class).until(self.resets_at)
    }
}

fn tool_results(event: &Value, turn: &mut Turn) {
    for block in event["message"].list("content") {
        if block.text("type") == "tool_result" {
            let output = text_of(&block["content"]);
            turn.end_tool(block.text("tool_use_id"), block["is_error"] != true, &output);
        }
    }
}

fn class(error: &str) -> Option<Category> {
    match error {
        "authentication_failed" | "billing_error" => Some(Category::Auth),
        "rate_limit" => Some(Category::RateLimited),
        "server_error" | "overloaded" => Some(Category::Unavailable),
        _ => None,
    }
}

fn tokens(usage: &Value) -> Usage {
    let input = usage.sum(&["input_tokens", "cache_creation_input_tokens"]);
    Usage::new(input, usage.count("cache_read_input_tokens"), usage.count("output_tokens"), None)
}

/// `usage` covers only the main model since the last result; `modelUsage` covers everything.
fn totals(result: &Value) -> Usage {
    let of_model = |usage: &Value| {
        let input = usage.sum(&["inputTokens", "cacheCreationInputTokens"]);
        Usage::new(input, usage.count("cacheReadInputTokens"), usage.count("outputTokens"), None)
    };
    let mut total = match result["modelUsage"].as_object().filter(|models| !models.is_empty()) {
        Some(models) => models.values().map(of_model).sum(),
        None => tokens(&result["usage"]),
    };
    total += Usage::new(0, 0, 0, result["total_cost_usd"].as_f64());
    total
}

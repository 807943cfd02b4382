//! opencode: `opencode run --format json`, and its log, which has details that the events lack.

use ralph_model::{Capability, Category, Failure, Usage};
use serde_json::{Map, Value, json};

use super::{Agent, StateDir, any_vendor};
use crate::decode::{Fields, Protocol, Turn};
use crate::fault::Fault;
use crate::invocation::cannot_start;
use crate::probe::{Login, LoginCheck, LoginOutput};
use crate::{Invocation, Stdout, TurnRequest};

pub(super) static AGENT: Agent = Agent {
    name: "opencode",
    package: "opencode-ai",
    login: "log in with `opencode auth login`, or set the API key of your model's vendor",
    login_check: LoginCheck { args: &["models"], read: login },
    capabilities: &[Capability::NativeFanout, Capability::Resume],
    reports_cost: true,
    sandboxes_read_only_turns: false,
    // It exits without waiting for a full pipe, and its last events are lost.
    stdout: Stdout::OwnPty,
    state: &[
        StateDir { variable: "XDG_DATA_HOME", default: ".local/share", child: Some("opencode") },
        StateDir { variable: "XDG_STATE_HOME", default: ".local/state", child: Some("opencode") },
        StateDir { variable: "XDG_CACHE_HOME", default: ".cache", child: Some("opencode") },
        StateDir { variable: "XDG_CONFIG_HOME", default: ".config", child: Some("opencode") },
    ],
    configuration: &[
        "AGENTS.md",
        "CLAUDE.md",
        "CONTEXT.md",
        "opencode.json",
        "opencode.jsonc",
        ".opencode",
        ".agents",
        ".claude",
    ],
    session_variables: &["OPENCODE", "OPENCODE_PID"],
    billing: any_vendor,
    command,
    protocol: || Box::<Events>::default(),
};

const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
const READER: &str = "ralph-reader";

/// It lists, as `vendor/model`, the models for which it has a credential, and its maker's free ones.
fn login(answer: &LoginOutput<'_>) -> Login {
    let vendor = |model: &str| Some(model.split_once('/')?.0.to_owned());
    let models = answer.printed.lines().map(str::trim).filter(|line| !line.contains(' '));
    let vendors: Vec<_> = models.filter_map(vendor).collect();
    match answer.model.and_then(vendor) {
        _ if !answer.succeeded => Login::Unknown,
        Some(wanted) if vendors.contains(&wanted) => Login::Present,
        None if vendors.iter().any(|vendor| vendor != "opencode") => Login::Present,
        None if !vendors.is_empty() => Login::Unknown,
        _ => Login::Absent,
    }
}

fn command(request: &TurnRequest<'_>, command: &mut Invocation) -> Result<(), Failure> {
    // Without a title it pays another model to make one up.
    command.push(["run", "--format", "json", "--auto", "--title", "radioactive-ralph"]);
    command.push(["--print-logs", "--log-level", "INFO"]);
    command.option("--dir", Some(request.working_dir));
    command.option("-m", request.model);
    command.option("--variant", request.effort);
    command.default_env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    if !request.is_worker() || request.read_only {
        // It still runs the plugins in `.opencode`, and `--pure` would stop only the user's own.
        command.env.set("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
        command.env.set("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1");
    }

    let inline = command.env.get(INLINE_CONFIG).unwrap_or("{}");
    let mut config = match serde_json::from_str::<Map<String, Value>>(inline) {
        Ok(config) => Value::Object(config),
        // opencode gives every tool to an agent name that it does not know, so our read-only agent
        // must be defined.
        Err(error) if request.read_only => {
            return Err(cannot_start(format!(
                "cannot make opencode read-only, as {INLINE_CONFIG} is not a JSON object \
                 ({error}); correct it, or move it to a file named by OPENCODE_CONFIG"
            )));
        }
        Err(_) => return Ok(()),
    };
    // Its snapshots of the tree, two for each step, serve only an undo that nobody will ask for.
    config["snapshot"] = false.into();
    if request.read_only {
        // Its own `plan` agent can write through the shell.
        let tools = json!({ "*": "deny", "read": "allow", "grep": "allow", "glob": "allow" });
        config["agent"] = json!({ READER: { "mode": "primary", "permission": tools } });
        command.push(["--agent", READER]);
    }
    command.env.set(INLINE_CONFIG, config.to_string());
    Ok(())
}

/// It retries a broken reply, or an overflow that compaction cannot fix, for ever and with no
/// delay.
const MAX_BROKEN_REPLIES: u32 = 3;
const MAX_OVERFLOWS: u32 = 2;

/// A placeholder id for the tool that the log shows running, as no event reports a tool's start.
const LOGGED_TOOL: &str = "log";

#[derive(Default)]
struct Events {
    broken_replies: u32,
    overflows: u32,
    /// The next reply is a summary, and looks just like a final answer.
    compacting: bool,
    step_used_tool: bool,
    step_said_something: bool,
}

impl Protocol for Events {
    fn event(&mut self, event: &Value, turn: &mut Turn) {
        let part = &event["part"];
        match event.text("type") {
            "step_start" => {
                (self.step_used_tool, self.step_said_something) = (false, false);
                turn.clear_result();
                turn.progress();
            }
            "text" if part["synthetic"] == true => {
                turn.clear_result();
                turn.progress();
            }
            "text" if !self.compacting => {
                self.step_said_something = true;
                turn.add_message(part.text("text"));
            }
            "text" | "reasoning" => turn.progress(),
            "tool_use" => self.tool(part, turn),
            "step_finish" => self.step_finish(part, turn),
            "error" => self.error(&event["error"], turn),
            _ => {}
        }
    }

    fn other_line(&mut self, line: &str, turn: &mut Turn) {
        if !line.starts_with("timestamp=") {
            return turn.record_other_output(line);
        }
        let field = |name| log_field(line, name).unwrap_or_default();
        match (field("level").as_str(), field("message").as_str()) {
            ("INFO", "evaluated") => turn.open_tool(LOGGED_TOOL),
            ("INFO", "stream") if field("mode") == "primary" => turn.close_tools(),
            ("ERROR", "stream error") if field("small") != "true" => {
                turn.close_tools();
                turn.request_failed_with_wait(Fault::classify(&field("error.error"), None));
            }
            // An event repeats this one.
            ("ERROR", "process") => {}
            ("ERROR", message) => {
                turn.record_other_output(&format!("{message}: {}", field("error")))
            }
            _ => {}
        }
    }
}

impl Events {
    fn tool(&mut self, part: &Value, turn: &mut Turn) {
        (self.step_used_tool, self.broken_replies, self.overflows) = (true, 0, 0);
        let (id, name, state) = (part.text("callID"), part.text("tool"), &part["state"]);
        turn.start_tool(id, name, &state["input"]);
        if state.text("status") == "error" {
            let error = state.text("error");
            if error.contains("rejected permission") || error.contains("rule which prevents") {
                turn.deny(name, &state["input"]);
            }
            turn.end_tool(id, false, error);
        } else {
            let ok = state["metadata"]["exit"].as_i64().is_none_or(|code| code == 0);
            turn.end_tool(id, ok, state.text("output"));
        }
    }

    fn step_finish(&mut self, part: &Value, turn: &mut Turn) {
        let tokens = &part["tokens"];
        turn.add_usage(Usage::new(
            tokens.count("input").saturating_add(tokens["cache"].count("write")),
            tokens["cache"].count("read"),
            tokens.sum(&["output", "reasoning"]),
            // It reports zero for a model whose price it does not know.
            part["cost"].as_f64().filter(|cost| *cost > 0.0),
        ));
        if std::mem::take(&mut self.compacting) {
            return;
        }
        match part.text("reason") {
            // Some vendors say `stop` beside a tool call, and opencode then goes on.
            "stop" if self.step_used_tool => turn.complete_if_exits(),
            "stop" => turn.complete(),
            "length" => turn.fail(Fault::output_limit()),
            "unknown" if !self.step_used_tool => {
                self.broken_replies = self.broken_replies.saturating_add(1);
                let fault =
                    Fault::new(Category::Unavailable, "the model's replies keep breaking off");
                if self.broken_replies >= MAX_BROKEN_REPLIES {
                    turn.give_up(fault.clone());
                }
                turn.request_failed(fault);
            }
            _ if !self.step_used_tool && !self.step_said_something => turn.add_message(""),
            _ => {}
        }
    }

    fn error(&mut self, error: &Value, turn: &mut Turn) {
        let (name, data) = (error.text("name"), &error["data"]);
        let message = data["message"].as_str().unwrap_or(name);
        if name == "ContextOverflowError" {
            (self.compacting, self.overflows) = (true, self.overflows.saturating_add(1));
            let fault = Fault::new(Category::ContextOverflow, message);
            if self.overflows >= MAX_OVERFLOWS {
                turn.give_up(fault.clone());
            }
            turn.clear_result();
            return turn.request_failed(fault);
        }
        let class = match name {
            "ProviderAuthError" => Some(Category::Auth),
            "APIError" if data["isRetryable"] == true => Some(Category::Unavailable),
            _ => None,
        };
        let wait = data["responseHeaders"].text("retry-after").parse().ok();
        turn.fail(Fault::classify(message, data["statusCode"].as_u64()).or(class).after(wait));
    }
}

/// The value of `name` in a line of `name=word` and `name="JSON string"` pairs.
fn log_field(line: &str, name: &str) -> Option<String> {
    let (_, rest) = line.split_once(&format!(" {name}="))?;
    if rest.starts_with('"') {
        let quoted = serde_json::Deserializer::from_str(rest).into_iter().next()?;
        return Some(quoted.unwrap_or_else(|_| rest.to_owned()));
    }
    rest.split(' ').next().map(str::to_owned)
}

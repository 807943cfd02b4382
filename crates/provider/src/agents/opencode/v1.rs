//! opencode 1: its events, and its log, which has details that they lack.

use ralph_model::{Category, Failure};
use serde_json::Value;

use super::{configure, log_field, usage};
use crate::decode::{Fields, Protocol, Turn};
use crate::fault::Fault;
use crate::{Invocation, TurnRequest};

pub(super) fn command(request: &TurnRequest<'_>, command: &mut Invocation) -> Result<(), Failure> {
    configure(request, command, |_| {})?;
    command.push(["--print-logs", "--log-level", "INFO"]);
    command.option("--dir", Some(request.working_dir));
    command.option("-m", request.model);
    command.option("--variant", request.effort);
    Ok(())
}

/// It retries a broken reply, or an overflow that compaction cannot fix, for ever and with no
/// delay.
const MAX_BROKEN_REPLIES: u32 = 3;
const MAX_OVERFLOWS: u32 = 2;

/// A placeholder id for the tool that the log shows running, as no event reports a tool's start.
const LOGGED_TOOL: &str = "log";

#[derive(Default)]
pub(super) struct Events {
    broken_replies: u32,
    overflows: u32,
    /// The next reply is a summary, and looks just like a final answer.
    compacting: bool,
    step_used_tool: bool,
    step_said_something: bool,
}

impl Protocol for Events {
    fn event(&mut self, event: &Value, turn: &mut Turn) {
        turn.name_session(event.text("sessionID"));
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
        turn.add_usage(usage(part));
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

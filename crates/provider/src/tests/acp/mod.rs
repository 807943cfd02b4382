//! The driver for the Agent Client Protocol, with this side playing the agent.

mod bindings;
mod captures;
mod choices;
mod permissions;
mod properties;
mod turns;

use ralph_model::Environment;
use serde_json::{Value, json};

use super::{Decoded, TestDecoder, provider, request};
use crate::{AgentEvent, Exit, Provider, TurnRequest};

/// A turn of the binding `it` that has sent `initialize`.
fn start(adjust: impl FnOnce(&mut TurnRequest<'_>)) -> TestDecoder {
    start_as(&provider("acp"), adjust)
}

fn start_as(provider: &Provider, adjust: impl FnOnce(&mut TurnRequest<'_>)) -> TestDecoder {
    let env = Environment::default();
    let mut request = request(&env);
    adjust(&mut request);
    let mut run = TestDecoder { decoder: provider.decoder(&request), events: Vec::new() };
    run.decoder.begin(&mut run.events);
    run
}

/// A turn that has sent its prompt.
fn prompted() -> TestDecoder {
    start(|_| {}).open(json!({}))
}

/// The messages that Ralph has sent.
fn sent(events: &[AgentEvent]) -> Vec<Value> {
    let message = |event: &AgentEvent| match event {
        AgentEvent::Send(line) => {
            assert_eq!(line.find('\n'), Some(line.len() - 1), "{line}");
            Some(line.parse().unwrap())
        }
        _ => None,
    };
    events.iter().filter_map(message).collect()
}

impl TestDecoder {
    fn last_sent(&self) -> Value {
        sent(&self.events).pop().unwrap()
    }

    /// Answers Ralph's last request, with `result` or `error` as the `key`.
    fn reply(self, key: &str, value: Value) -> Self {
        let is_request = |it: &Value| it["method"].is_string() && it["id"].is_number();
        let request = sent(&self.events).into_iter().rfind(is_request).unwrap();
        self.event(json!({ "jsonrpc": "2.0", "id": request["id"], key: value }))
    }

    /// Opens the session `s`, with what else `session` holds.
    fn open(self, mut session: Value) -> Self {
        session["sessionId"] = "s".into();
        self.reply("result", json!({ "protocolVersion": 1 })).reply("result", session)
    }

    fn update(self, update: Value) -> Self {
        let params = json!({ "sessionId": "s", "update": update });
        self.event(json!({ "jsonrpc": "2.0", "method": "session/update", "params": params }))
    }

    fn say(self, text: &str) -> Self {
        let content = json!({ "type": "text", "text": text });
        self.update(json!({ "sessionUpdate": "agent_message_chunk", "content": content }))
    }

    fn ask(self, method: &str, params: Value) -> Self {
        self.event(json!({ "jsonrpc": "2.0", "id": "q", "method": method, "params": params }))
    }

    fn stop(self, reason: &str) -> Self {
        self.reply("result", json!({ "stopReason": reason }))
    }

    fn cancel(mut self) -> Self {
        self.decoder.cancel(&mut self.events);
        self
    }

    fn exit(self) -> Decoded {
        self.end(Exit::Code(0))
    }
}

impl Decoded {
    fn remarks(&self) -> Vec<&str> {
        let remarks = self.events.iter().filter_map(|event| match event {
            AgentEvent::Remark(text) => Some(text.as_str()),
            _ => None,
        });
        remarks.collect()
    }
}

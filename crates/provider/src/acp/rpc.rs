//! JSON-RPC, one message to a line.

use std::sync::LazyLock;

use agent_client_protocol_schema::rpc::{JsonRpcMessage, Notification};
use agent_client_protocol_schema::v1::{Error, Request, RequestId, Response};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decode::Turn;
use crate::fault::pattern;

/// A message from the agent.
pub(super) enum Incoming<'a> {
    Request { id: RequestId, method: &'a str, params: &'a Value },
    Notification { method: &'a str, params: &'a Value },
    Response { id: RequestId, result: Result<&'a Value, &'a Value> },
}

impl<'a> Incoming<'a> {
    /// `None` for any other JSON, such as a line of a log.
    pub(super) fn read(message: &'a Value) -> Option<Self> {
        let (id, params) = (message.get("id").and_then(read), &message["params"]);
        match (message["method"].as_str(), id) {
            (Some(method), Some(id)) => Some(Self::Request { id, method, params }),
            (Some(method), None) => Some(Self::Notification { method, params }),
            (None, Some(id)) if !message["error"].is_null() => {
                Some(Self::Response { id, result: Err(&message["error"]) })
            }
            (None, Some(id)) => Some(Self::Response { id, result: Ok(message.get("result")?) }),
            (None, None) => None,
        }
    }
}

pub(super) fn read<'a, T: Deserialize<'a>>(value: &'a Value) -> Option<T> {
    T::deserialize(value).ok()
}

/// The id of a message that is too long or too broken to parse, and whether it is a request.
pub(super) fn id_of_broken(line: &[u8]) -> Option<(RequestId, bool)> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let member = r#""\w+" *: *"[^"]*" *, *"#;
        pattern(&format!(r#"^\{{ *(?:{member})*"id" *: *(\d+|"[^"]*") *, *(?:{member})*"(\w+)""#))
    });
    let start = String::from_utf8_lossy(&line[..line.len().min(500)]);
    let (_, [id, next_key]) = START.captures(&start)?.extract();
    Some((serde_json::from_str(id).ok()?, !matches!(next_key, "result" | "error")))
}

pub(super) fn request(id: i64, method: &str, params: impl Serialize, turn: &mut Turn) {
    send(Request { id: RequestId::Number(id), method: method.into(), params: Some(params) }, turn);
}

pub(super) fn notify(method: &str, params: impl Serialize, turn: &mut Turn) {
    send(Notification { method: method.into(), params: Some(params) }, turn);
}

pub(super) fn respond(id: RequestId, result: impl Serialize, turn: &mut Turn) {
    send(Response::<_, Error>::Result { id, result }, turn);
}

pub(super) fn refuse(id: RequestId, error: Error, turn: &mut Turn) {
    send(Response::<(), _>::Error { id, error }, turn);
}

fn send(message: impl Serialize, turn: &mut Turn) {
    match serde_json::to_string(&JsonRpcMessage::wrap(message)) {
        Ok(line) => turn.send(line + "\n"),
        // Only a path that is not Unicode does this.
        Err(error) => {
            turn.fail(super::errors::unusable(&format!("cannot write to it: {error}")));
            turn.close_input();
        }
    }
}

//! The model's replies, and how Anthropic Messages and OpenAI Responses spell them.

use std::time::SystemTime;

use serde_json::{Value, json};

/// Every reply counts this many tokens of input, and of output.
const TOKENS: u32 = 1000;

/// What the model does with one request.
#[derive(Clone)]
pub enum Reply {
    /// Ends the turn with this text.
    Say(String),
    /// Calls this tool with these arguments.
    Call(&'static str, Value),
    /// 401.
    WrongKey,
    /// 429, for an hour.
    RateLimit,
    /// 429, as a subscription gets it until [`reset_time`].
    UsageLimit,
    /// 400: the prompt does not fit.
    Overflow,
    /// Accepts the request, and sends nothing.
    Hang,
}

pub fn say(text: &str) -> Reply {
    Reply::Say(text.to_owned())
}

/// When a usage limit ends, in seconds since 1970: at the second full hour from now.
fn reset_time() -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() / 3600 + 2) * 3600
}

/// The HTTP response of Anthropic Messages, if there is one.
pub fn messages(reply: &Reply, request: &Value, step: usize) -> Option<String> {
    let refuse = |status, kind: &str, message: &str, headers: &str| {
        let body = json!({ "type": "error", "error": { "type": kind, "message": message } });
        Some(error(status, headers, &body))
    };
    let (block, delta, stop_reason) = match reply {
        Reply::Say(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Reply::Call(name, input) => (
            json!({ "type": "tool_use", "id": format!("toolu_{step}"), "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        Reply::WrongKey => return refuse(401, "authentication_error", "invalid x-api-key", ""),
        Reply::RateLimit => {
            return refuse(429, "rate_limit_error", "Rate limit exceeded", "retry-after: 3600\r\n");
        }
        Reply::UsageLimit => {
            let headers = format!(
                "retry-after: 3600\r\n\
                anthropic-ratelimit-unified-status: rejected\r\n\
                anthropic-ratelimit-unified-representative-claim: five_hour\r\n\
                anthropic-ratelimit-unified-reset: {}\r\n",
                reset_time()
            );
            return refuse(429, "rate_limit_error", "Monthly usage limit reached", &headers);
        }
        Reply::Overflow => {
            let message = "prompt is too long: 1200000 tokens > 1000000 maximum";
            return refuse(400, "invalid_request_error", message, "");
        }
        Reply::Hang => return None,
    };
    let message = json!({
        "id": format!("msg_{step}"), "type": "message", "role": "assistant",
        "model": request["model"], "content": [], "stop_reason": null,
        "usage": { "input_tokens": TOKENS, "output_tokens": 1 },
    });
    let (end, usage) = (json!({ "stop_reason": stop_reason }), json!({ "output_tokens": TOKENS }));
    Some(events(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": end, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]))
}

/// The HTTP response of OpenAI Responses, if there is one.
pub fn responses(reply: &Reply, _request: &Value, step: usize) -> Option<String> {
    let refuse = |status, headers, it: Value| Some(error(status, headers, &json!({ "error": it })));
    let item = match reply {
        Reply::Say(text) => json!({
            "type": "message", "id": format!("msg_{step}"), "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }),
        Reply::Call(name, arguments) => json!({
            "type": "function_call", "call_id": format!("call_{step}"),
            "name": name, "arguments": arguments.to_string(),
        }),
        Reply::WrongKey => return refuse(401, "", json!({ "message": "Incorrect API key" })),
        Reply::RateLimit => {
            return refuse(429, "retry-after: 3600\r\n", json!({ "code": "rate_limit_exceeded" }));
        }
        Reply::UsageLimit => {
            let kind = "usage_limit_reached";
            return refuse(
                429,
                "",
                json!({ "type": kind, "plan_type": "plus", "resets_at": reset_time() }),
            );
        }
        Reply::Overflow => {
            let message = "Your input exceeds the context window of this model.";
            return refuse(
                400,
                "",
                json!({ "code": "context_length_exceeded", "message": message }),
            );
        }
        Reply::Hang => return None,
    };
    let id = format!("resp_{step}");
    let usage =
        json!({ "input_tokens": TOKENS, "output_tokens": TOKENS, "total_tokens": 2 * TOKENS });
    Some(events(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]))
}

fn events(events: &[Value]) -> String {
    let frame = |it: &Value| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap());
    let body: String = events.iter().map(frame).collect();
    response(200, "content-type: text/event-stream\r\n", &body)
}

pub fn error(status: u16, headers: &str, body: &Value) -> String {
    response(status, &format!("content-type: application/json\r\n{headers}"), &body.to_string())
}

pub fn response(status: u16, headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} \r\n{headers}content-length: {length}\r\nconnection: close\r\n\r\n{body}"
    )
}

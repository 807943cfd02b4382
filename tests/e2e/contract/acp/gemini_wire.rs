//! How Gemini's API spells the model's replies.

use serde_json::{Value, json};

use super::super::wire::{Reply, error, response};

/// The HTTP response of `streamGenerateContent`, if there is one.
pub fn respond(reply: &Reply, _request: &Value, _step: usize) -> Option<String> {
    let refuse = |code, status: &str, message: &str| {
        let body = json!({ "error": { "code": code, "status": status, "message": message } });
        Some(error(code, "", &body))
    };
    let part = match reply {
        Reply::Say(text) => json!({ "text": text }),
        Reply::Call(name, args) => json!({ "functionCall": { "name": name, "args": args } }),
        Reply::WrongKey => return refuse(400, "INVALID_ARGUMENT", "API key not valid."),
        Reply::RateLimit | Reply::UsageLimit => {
            return refuse(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted");
        }
        Reply::Overflow => {
            return refuse(400, "INVALID_ARGUMENT", "The input token count exceeds the maximum");
        }
        Reply::Hang => return None,
    };
    let chunk = json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 1000, "candidatesTokenCount": 1000 },
    });
    Some(response(200, "content-type: text/event-stream\r\n", &format!("data: {chunk}\n\n")))
}

//! Counting tokens, which are not yet a stable part of the protocol.

use ralph_model::Usage;
use serde_json::Value;

use crate::decode::{Fields, Turn};

/// The tokens of the session so far.
#[derive(Default)]
pub(super) struct Tokens(Usage);

impl Tokens {
    pub(super) fn output(&self) -> u64 {
        self.0.output_tokens
    }

    /// Qwen tells the tokens of each request, and no total.
    pub(super) fn count_request(&mut self, usage: &Value, turn: &mut Turn) {
        self.0 += read(usage);
        turn.set_total_usage(self.0);
    }

    /// The others tell a total with their answer.
    pub(super) fn count_session(&mut self, usage: &Value, turn: &mut Turn) {
        let total = read(usage);
        if total.tokens() > self.0.tokens() {
            self.0 = total;
            turn.set_total_usage(total);
        }
    }
}

/// Agents differ in whether the input includes what was cached, and the output what was thought.
/// Their total tells.
fn read(usage: &Value) -> Usage {
    let (input, output) = (usage.count("inputTokens"), usage.count("outputTokens"));
    let cached = usage.count("cachedReadTokens");
    let beyond = usage.count("totalTokens").saturating_sub(input.saturating_add(output));
    let (input, beyond) = if beyond >= cached || input < cached {
        (input, beyond.saturating_sub(cached))
    } else {
        (input - cached, beyond)
    };
    let thought = usage.count("thoughtTokens").min(beyond);
    // What remains was written to a cache.
    let input = input.saturating_add(beyond - thought);
    Usage::new(input, cached, output.saturating_add(thought), None)
}

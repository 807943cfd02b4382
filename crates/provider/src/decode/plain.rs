//! An agent that prints plain text. Only its exit code signals a failure.

use std::sync::LazyLock;

use ralph_model::{Category, Failure, text};
use regex::Regex;

use super::printed::{Lines, Tail};
use super::{MAX_FAILURE_OUTPUT, MAX_MESSAGE, ending};
use crate::fault::{Fault, any_of};
use crate::{AgentEvent, Exit, TurnEnd, TurnOutcome};

/// How many lines a program's last error may take. What comes before them is prose.
const NOTICE_LINES: usize = 3;

/// What test runners print of a failure.
static TEST_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^((?-i:FAIL(ED)?)\b:? +[!-~]*(test|spec|::|/)|--- FAIL|not ok \d|(?-i:E) {3}|test [!-~]+ \.\.\. )",
        r"\bassert(ion)?(error|failederror| failed|\b)|\bexpect\(|\bexpected\b[ -~]*\b(got|received|but|to (be|equal))\b|^(expected|received|left|right):",
        r"\b\d+ (tests? )?(failed|failing|passed|passing)\b|\btests? (still )?(fail|fails|failed)\b|^test result:",
        r"\btest_\w+|_test\.\w+:\d|\.(test|spec)\.\w+|panicked at",
    ])
});

/// Words for what an agent logs in with, or to. Any web service may say "401 Unauthorized".
static MODEL_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"api[ _-]?(key|error)|authentication_?error|oauth|refresh|invalid_grant|credentials|\bsso\b",
        r"/login|(logged|signed) in|please (log|sign) ?in|(log|sign) ?in again|environment variable",
        r"credit|quota|billing|balance|funds|subscription|allocation|organization|\bmodels?\b",
        // A program's own last words, which name no other request.
        r"^error: 401 unauthorized$",
        r"anthropic|openai|openrouter|gemini|claude|litellm|bedrock",
    ])
});

#[derive(Default)]
pub(super) struct Plain {
    lines: Lines,
    tail: Tail<MAX_MESSAGE>,
}

impl Plain {
    pub(super) fn feed(&mut self, bytes: &[u8], events: &mut Vec<AgentEvent>) {
        let mut output = String::new();
        self.tail.push(bytes);
        self.lines.feed(bytes, &mut output);
        if !output.is_empty() {
            events.push(AgentEvent::Output(output));
        } else if !bytes.is_empty() {
            events.push(AgentEvent::Progress);
        }
    }

    #[cfg(test)]
    pub(super) fn buffered_bytes(&self) -> usize {
        self.lines.buffered_bytes() + self.tail.buffered_bytes()
    }

    pub(super) fn finish(
        mut self,
        provider: &str,
        end: &TurnEnd<'_>,
        events: &mut Vec<AgentEvent>,
    ) -> TurnOutcome {
        let mut output = String::new();
        self.lines.finish(&mut output);
        events.extend((!output.is_empty()).then_some(AgentEvent::Output(output)));

        let printed = self.tail.into_text();
        let mut outcome = TurnOutcome::default();
        let cause = match end.exit {
            Exit::Code(0) | Exit::EndedByRalph => {
                outcome.finished = end.exit == Exit::Code(0);
                return TurnOutcome { last_message: printed, ..outcome };
            }
            Exit::Code(_) => last_notice(&printed).filter(|it| is_about_the_model(it, &printed)),
            Exit::Signal(_) => None,
        };
        outcome.retry_at = cause.as_ref().and_then(|fault| fault.retry_at(&end.now));
        let failure = match cause {
            Some(fault) => fault.into_failure(provider),
            None => unexplained(&format!("{provider} {}", ending(end.exit)), &printed),
        };
        outcome.failure = Some(failure.with_output(text::tail(&printed, MAX_FAILURE_OUTPUT)));
        TurnOutcome { last_message: printed, ..outcome }
    }
}

/// The error in the last lines of a failed program's output, if it has a known category.
pub(super) fn last_notice(printed: &str) -> Option<Fault> {
    let lines: Vec<&str> = meaningful_lines(printed).take(NOTICE_LINES).collect();
    // Join the following lines too, since the reset time may be on the next one.
    let start = lines.iter().position(|line| Fault::classify(line, None).has_cause())?;
    let notice: Vec<&str> = lines[..=start].iter().rev().copied().collect();
    Some(Fault::classify(&notice.join(" "), None))
}

/// Whether `fault` is the agent's own. Its tools print to the same terminal, so its last words may be
/// those of a test.
fn is_about_the_model(fault: &Fault, printed: &str) -> bool {
    let mut last_lines = meaningful_lines(printed).take(NOTICE_LINES);
    match fault.category {
        _ if fault.is_spent_quota() => !TEST_OUTPUT.is_match(&fault.message),
        _ if last_lines.any(|line| TEST_OUTPUT.is_match(line)) => false,
        Category::Auth => MODEL_LOGIN.is_match(&fault.message),
        _ => true,
    }
}

/// The failure of a program that named no cause, with the last thing that it printed.
pub(super) fn unexplained(what: &str, printed: &str) -> Failure {
    let message = match meaningful_lines(printed).next() {
        Some(line) => format!("{what}: {}", text::one_line(line, 200)),
        None => what.to_owned(),
    };
    Failure::new(Category::AgentError, message)
}

/// The lines in reverse order, without stack frames and lines of punctuation.
fn meaningful_lines(printed: &str) -> impl Iterator<Item = &str> {
    let is_frame = |line: &str| line.starts_with("at ") || line.starts_with("Node.js v");
    let lines = printed.lines().rev().map(str::trim);
    lines.filter(move |line| line.contains(char::is_alphanumeric) && !is_frame(line))
}

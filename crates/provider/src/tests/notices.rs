//! Error notices: their cause, and the time at which a limit ends.

use jiff::tz::{TimeZone, offset};
use ralph_model::Category::{self, AgentError, Auth, ContextOverflow, RateLimited, Unavailable};
use serde_json::json;

use super::{TestDecoder, utc};
use crate::{Exit, TurnEnd, TurnOutcome};

const NOW: &str = "2026-07-01T10:00:00Z";

/// The outcome of `notice` as the error of a claude, of a codex and of a plain agent.
fn outcomes(notice: &str, now: &str) -> [TurnOutcome; 3] {
    let result =
        json!({ "type": "result", "subtype": "success", "is_error": true, "result": notice });
    [
        TestDecoder::of("claude").event(result),
        TestDecoder::of("codex")
            .event(json!({ "type": "turn.failed", "error": { "message": notice } })),
        TestDecoder::of("plain-stdout").terminal(format!("Working\r\n\x1b[31m{notice}\x1b[0m\r\n")),
    ]
    .map(|it| it.finish(TurnEnd { exit: Exit::Code(1), result_file: None, now: utc(now) }).outcome)
}

#[track_caller]
fn check(notice: &str, now: &str, category: Category, reset: Option<&str>) {
    for outcome in outcomes(notice, now) {
        assert_eq!(outcome.failure.map(|it| it.category), Some(category), "{notice}");
        assert_eq!(outcome.retry_at, reset.map(|it| utc(it).timestamp()), "{notice}");
    }
}

#[test]
fn a_limit_is_read_with_its_reset() {
    for (notice, reset) in [
        ("Claude AI usage limit reached|1782910800", "2026-07-01T13:00:00Z"),
        (
            "Claude usage limit reached. Your limit will reset at 1pm (Etc/GMT+5).",
            "2026-07-01T18:00:00Z",
        ),
        ("You've hit your limit · resets 6:20pm (Europe/Berlin)", "2026-07-01T16:20:00Z"),
        (
            "You've hit your session limit · resets 12:50am (America/Los_Angeles)",
            "2026-07-02T07:50:00Z",
        ),
        ("You're out of extra usage · resets 9pm", "2026-07-01T21:00:00Z"),
        ("You've hit your weekly limit · resets Jul 4 at 12pm (UTC)", "2026-07-04T12:00:00Z"),
        ("5-hour limit reached ∙ resets 14:30", "2026-07-01T14:30:00Z"),
        (
            "You've hit your usage limit. Try again in 4 days 20 hours 9 minutes.",
            "2026-07-06T06:09:00Z",
        ),
        (
            "You’ve hit your usage limit. … or try again at Jul 5th, 2026 8:19 PM.",
            "2026-07-05T20:19:00Z",
        ),
        ("You've hit your usage limit.\nTry again in 1h30m.", "2026-07-01T11:30:00Z"),
        ("Rate limit reached for gpt. Please try again in 350ms.", "2026-07-01T10:00:01Z"),
        ("Usage limit reached, resets at 2026-07-01T15:00:00+02:00.", "2026-07-01T13:00:00Z"),
        ("429 {\"type\":\"usage_limit_reached\",\"resets_at\":1782910800}", "2026-07-01T13:00:00Z"),
        (
            "You exceeded your current quota, please check your plan and billing details. Please retry in 41.2s.",
            "2026-07-01T10:00:42Z",
        ),
    ] {
        check(notice, NOW, RateLimited, Some(reset));
    }
}

#[test]
fn a_limit_with_no_time_that_can_be_read_is_still_a_limit() {
    for notice in [
        "exceeded retry limit, last status: 429 Too Many Requests",
        "AI_APICallError: Monthly usage limit reached",
        "litellm.RateLimitError: slow down",
        "Rate limit exceeded, retry 2 of 5",
        "You've hit your limit · resets 6pm (Middle/Earth)",
        "You've hit your limit · resets 25:61",
        "You've hit your limit · resets Feb 31 at 1pm",
        "You've hit your limit. Try again in 99999999999999999999 days",
    ] {
        check(notice, NOW, RateLimited, None);
    }
}

#[test]
fn a_time_that_has_just_passed_is_not_tomorrows() {
    let limit = |time| format!("You've hit your limit · resets {time}");
    check(&limit("9pm"), "2026-07-01T21:00:20Z", RateLimited, None);
    check(&limit("9pm"), "2026-07-01T22:30:00Z", RateLimited, None);
    check(&limit("11:59pm"), "2026-07-02T00:01:00Z", RateLimited, None);
    check(&limit("Dec 31 at 11pm"), "2027-01-01T00:01:00Z", RateLimited, None);
    check("Claude AI usage limit reached|1762952400", NOW, RateLimited, None);
    check(&limit("1am"), "2026-07-01T22:00:00Z", RateLimited, Some("2026-07-02T01:00:00Z"));
    check(
        &limit("Jan 2 at 1am"),
        "2026-12-30T22:00:00Z",
        RateLimited,
        Some("2027-01-02T01:00:00Z"),
    );
}

#[test]
fn a_time_without_a_zone_is_local() {
    let now = utc(NOW).with_time_zone(TimeZone::fixed(offset(2)));
    let run = TestDecoder::of("plain-stdout").terminal("You're out of extra usage · resets 9pm");
    let outcome = run.finish(TurnEnd { exit: Exit::Code(1), result_file: None, now }).outcome;
    assert_eq!(outcome.retry_at, Some(utc("2026-07-01T19:00:00Z").timestamp()));
}

#[test]
fn other_errors_have_their_own_cause() {
    for (notice, category) in [
        ("Your usage allocation has been disabled by your admin", Auth),
        ("API Error: 429 Your usage allocation has been disabled by your admin", Auth),
        ("Failed to authenticate. API Error: 401 … OAuth token has expired", Auth),
        ("Error code: 429 - {'code': 'insufficient_quota'}", Auth),
        ("Your access token could not be refreshed. Please log out and sign in again.", Auth),
        ("Could not load AWS credentials", Auth),
        ("Unable to locate credentials", Auth),
        ("OAuth refresh failed for anthropic: {\"error\": \"invalid_grant\"}", Auth),
        ("Token refresh failed: 401", Auth),
        ("Token refresh failed: 400", Auth),
        ("Token refresh failed: 503", Unavailable),
        ("OAuth refresh failed for openai: fetch failed", Unavailable),
        ("workspace routing discovery failed", Unavailable),
        ("This model's maximum context length is 128000 tokens", ContextOverflow),
        ("Your input exceeds the context window of this model.", ContextOverflow),
        ("API Error: 503 upstream connect error", Unavailable),
        ("getaddrinfo ENOTFOUND api.example.com", Unavailable),
        ("error: unknown option '--frobnicate'", AgentError),
        ("Added rate limiting, and a usage limit for each key", AgentError),
        ("test rate_limit::returns_429 ... FAILED", AgentError),
        ("assertion failed: expected 401, got 500 at line 429", AgentError),
        ("429 tests failed", AgentError),
    ] {
        check(notice, NOW, category, None);
    }
}

#[test]
fn a_limit_event_alone_is_enough() {
    let limit = |status, overage| {
        let info = json!({ "status": status, "resetsAt": 1798200000, "isUsingOverage": overage });
        TestDecoder::of("stream-json")
            .event(json!({ "type": "rate_limit_event", "rate_limit_info": info }))
    };
    for exit in [Exit::Code(0), Exit::Code(1), Exit::EndedByRalph] {
        let decoded = limit("rejected", false).end(exit);
        assert_eq!(decoded.category(), Some(RateLimited));
        assert_eq!(decoded.outcome.retry_at, Some(utc("2026-12-25T12:00:00Z").timestamp()));
    }
    assert_eq!(limit("rejected", true).end(Exit::Code(1)).category(), Some(AgentError));
    assert_eq!(limit("allowed_warning", false).end(Exit::Code(1)).category(), Some(AgentError));
}

#[test]
fn prose_and_tool_output_are_never_read_as_a_notice() {
    let notice = "You've hit your usage limit. API Error: 429 Too Many Requests";
    let message = |kind, block| json!({ "type": kind, "message": { "content": [block] } });
    let claude = || {
        TestDecoder::of("claude")
            .event(message(
                "user",
                json!({ "type": "tool_result", "content": notice, "is_error": true }),
            ))
            .event(message("assistant", json!({ "type": "text", "text": notice })))
    };
    let result = json!({ "type": "result", "is_error": false, "result": notice });
    assert_eq!(claude().event(result).end(Exit::Code(0)).category(), None);
    assert_eq!(claude().end(Exit::Code(1)).category(), Some(AgentError));
    let cut_short = format!(r#"{{"type":"assistant","text":"{notice}"#);
    assert_eq!(claude().stdout(cut_short).end(Exit::Code(1)).category(), Some(AgentError));

    let plain = || TestDecoder::of("plain-stdout").terminal(format!("{notice}\n"));
    assert_eq!(plain().end(Exit::Code(1)).category(), Some(RateLimited));
    assert_eq!(plain().end(Exit::Code(0)).category(), None);
    assert_eq!(plain().end(Exit::Signal(9)).category(), Some(AgentError));
    assert_eq!(plain().terminal("a\nb\nc\n").end(Exit::Code(1)).category(), Some(AgentError));
}

#[test]
fn a_stack_trace_does_not_hide_the_error() {
    let crash = "Error: 429 Too Many Requests\n    at a (x.js:1)\n    at b (x.js:2)\n    at c (x.js:3)\n}\n";
    let decoded = TestDecoder::of("plain-stdout").terminal(crash).end(Exit::Code(1));
    assert_eq!(decoded.message(), "it reached a usage limit: Error: 429 Too Many Requests");
}

#[test]
fn what_a_plain_agents_tests_print_is_not_its_own_error() {
    let category = |printed: &str| {
        TestDecoder::of("plain-stdout").terminal(printed).end(Exit::Code(1)).category()
    };
    for printed in [
        "401 Unauthorized",
        "not ok 1 - logs in\nError: 401 Unauthorized",
        "HTTP 403 from GET /admin",
        "fatal: Authentication failed for 'https://example.com/repo.git'",
        "FAILED tests/test_api.py::test_key - HTTPError: 401 Unauthorized: invalid API key",
        "E   HTTPError: 429 Too Many Requests\n1 failed in 0.21s",
        "    api_test.go:31: got 503 Service Unavailable\nFAIL\nFAIL example.com/api 0.1s",
        "Error: connect ECONNREFUSED 127.0.0.1:5432\nTests: 1 failed, 4 passed",
        "AssertionError: expected 'usage limit reached' to equal 'ok'",
        "not ok 3 - Internal Server Error",
        "GET /oauth/token returned 401 Unauthorized; I could not fix the test.",
        "POST /login -> 401 Unauthorized",
        "HTTP 401 Unauthorized: {\"detail\":\"Invalid credentials\"}",
        "✗ rejects a bad API key (401 Unauthorized)",
        "GET /health -> 500 Internal Server Error",
    ] {
        assert_eq!(category(printed), Some(AgentError), "{printed}");
    }
    for (printed, expected) in [
        ("Error: 401 Unauthorized", Auth),
        ("API Error: 401 Unauthorized", Auth),
        ("litellm.AuthenticationError: Error code: 401", Auth),
        ("FAILED: Invalid API key", Auth),
        ("12 passed\nError: Invalid API key. Please run /login", Auth),
        ("12 passed\nlitellm.RateLimitError: rate_limit_error", RateLimited),
        ("3 passed\nYou've hit your usage limit", RateLimited),
    ] {
        assert_eq!(category(printed), Some(expected), "{printed}");
    }
}

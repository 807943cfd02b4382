//! Classifying an error that an agent reported.
//!
//! Only the error of a failed request is read here, never prose or a tool's output. Vendors reword
//! their messages often, so the patterns are loose.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use ralph_model::{Category, Failure, text};
use regex::{Regex, RegexBuilder};

use crate::reset;

const MAX_MESSAGE: usize = 2000;

pub(crate) fn pattern(source: &str) -> Regex {
    let mut builder = RegexBuilder::new(source);
    builder.case_insensitive(true).build().expect("the tests compile every pattern")
}

/// A pattern for any of `sentences`. They are ASCII, and much quicker to compile as such.
pub(crate) fn any_of(sentences: &[&str]) -> Regex {
    pattern(&format!("(?-u:{})", sentences.join("|")))
}

/// Waiting does not fix these, even if they come with status 429.
static NO_CREDIT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(allocation|account|organization|access|key|subscription) (has been|is|was) (disabled|suspended|deactivated|revoked)",
        r"disabled by your (admin|org)",
        r"credit balance is too low|insufficient[ _](quota|credits?|balance|funds)|out of credits",
        r"check your plan and billing|payment required|billing_error|no payment method",
    ])
});

static NO_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"not (logged|signed) in|please (run /login|(log|sign) ?in)|(log|sign) ?in again",
        r"(invalid|incorrect|missing|no) (x-)?api[ _-]?key|api[ _-]?key (is )?(missing|invalid|not (valid|set|found))",
        r"failed to authenticate|authentication[ _](error|failed|required)|401 unauthorized",
        r"(oauth|access|refresh) token (has |is |was )?(expired|revoked|could not be refreshed)",
        r"missing environment variable: \x60?\w*(key|token)|no models available",
    ])
});

/// A stored login could not be loaded or renewed.
static STALE_LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(oauth|token) refresh (has )?failed|(failed|unable) to refresh (\w+ ){0,3}(token|credentials)",
        r"invalid_grant|refresh_token_(reused|expired|invalidated)|refresh token (was|has) already (been )?used",
        r"(could not|unable to|failed to) (load|locate|resolve) (\w+ ){0,3}credentials",
        r"security token included in the request is (expired|invalid)|\bsso (session|token)[ -~]{0,60} expired",
    ])
});

static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(prompt|input) is too long|context[ _](length|window)[ _]exceeded|maximum (context|prompt) length",
        r"ran out of room in the model|exceeds? (the )?(model's |available )?context (window|length|limit|size)",
        r"input token count[ -~]{0,40} exceeds|request_too_large",
    ])
});

/// A limit of hours or days.
static SPENT_QUOTA: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(hit|reached|exceeded) your ([\w-]+ ){0,3}(limit|quota)|out of (extra )?usage",
        r"(usage|session|hour|daily|weekly|monthly)[ _]limit[ _](has been |was |is )?(reached|exceeded)",
    ])
});

static RATE_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"rate[ _-]?limit[ _](has been |was |is )?(reached|exceeded)|rate_?limit_?error",
        r"(being|been|are|was) rate[ -]?limited|exceed (the|your) ([\w']+ )?rate limit",
        r"too many requests|quota (exceeded|exhausted)|resource[ _](has been )?exhausted",
    ])
});

static OUTAGE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"overloaded_error|(is|are|currently|:) overloaded|experiencing high demand|at capacity",
        r"internal server error|service unavailable|bad gateway|gateway time-?out",
        r"connection (error|failed|refused|reset)|(cannot|unable to) connect|error sending request|fetch failed",
        r"\be(connrefused|connreset|notfound|timedout|ai_again)\b|socket hang up",
        r"routing discovery failed",
        r"(request|headers) timed out|stream (disconnected|closed|ended) before|empty or malformed response",
    ])
});

static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b(?:unexpected status|last status|status code|api error|error code|http(?: error)?):? ([45]\d\d)\b",
        r"\brefresh failed:? \(?([45]\d\d)\b",
        // A leading number is a status only before a body or a capital: "429 tests failed" is none.
        r"^([45]\d\d)(?:$|:| \{| (?-i:[A-Z])| status code)",
    ])
});

/// When a limit ends, as given by a field of the event.
#[derive(Clone, Copy, Debug)]
enum Reset {
    At(Timestamp),
    After(SignedDuration),
}

/// An error that an agent reported, with its category.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub category: Category,
    pub message: String,
    reset: Option<Reset>,
}

impl Fault {
    pub(crate) fn new(category: Category, message: &str) -> Self {
        Self { category, message: text::one_line(message, MAX_MESSAGE), reset: None }
    }

    pub(crate) fn output_limit() -> Self {
        Self::new(Category::AgentError, "the model's reply was cut off at its output limit")
    }

    /// Classifies an error by its message, or else by its HTTP status.
    pub(crate) fn classify(message: &str, status: Option<u64>) -> Self {
        let mut fault = Self::new(Category::AgentError, message);
        let words = fault.message.as_str();
        let status = status.or_else(|| STATUS.captures(words)?.extract::<1>().1[0].parse().ok());
        fault.category = match status {
            // Some vendors mention billing for a per-minute quota, and then name a wait.
            _ if NO_CREDIT.is_match(words) && !reset::has_wait(words) => Category::Auth,
            _ if SPENT_QUOTA.is_match(words) => Category::RateLimited,
            _ if OVERFLOW.is_match(words) => Category::ContextOverflow,
            Some(429) => Category::RateLimited,
            _ if RATE_LIMIT.is_match(words) => Category::RateLimited,
            Some(401..=403) => Category::Auth,
            Some(413) => Category::ContextOverflow,
            Some(408 | 500..=599) => Category::Unavailable,
            _ if NO_LOGIN.is_match(words) => Category::Auth,
            _ if OUTAGE.is_match(words) => Category::Unavailable,
            // After outages, as a login that cannot be renewed for lack of a network is still good.
            _ if STALE_LOGIN.is_match(words) => Category::Auth,
            _ => Category::AgentError,
        };
        fault
    }

    /// Falls back on the category that the agent reported.
    pub(crate) fn or(mut self, class: Option<Category>) -> Self {
        if !self.has_cause() {
            self.category = class.unwrap_or(self.category);
        }
        self
    }

    pub(crate) fn until(mut self, time: Option<Timestamp>) -> Self {
        self.reset = time.map(Reset::At);
        self
    }

    pub(crate) fn after(mut self, seconds: Option<u32>) -> Self {
        self.reset = seconds.map(|it| Reset::After(SignedDuration::from_secs(it.into())));
        self
    }

    pub(crate) fn has_cause(&self) -> bool {
        self.category != Category::AgentError
    }

    pub(crate) fn is_spent_quota(&self) -> bool {
        self.category == Category::RateLimited && SPENT_QUOTA.is_match(&self.message)
    }

    /// When to try again, if the error names a time in the future.
    pub(crate) fn retry_at(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        let time = match self.reset {
            _ if !matches!(self.category, Category::RateLimited | Category::Unavailable) => None,
            Some(Reset::At(time)) => Some(time),
            Some(Reset::After(wait)) => now.timestamp().checked_add(wait).ok(),
            None => reset::read(&self.message, now),
        };
        time.filter(|time| *time > now.timestamp())
    }

    pub(crate) fn into_failure(self, provider: &str) -> Failure {
        let what = match self.category {
            Category::Auth => "is not logged in, or has no credit",
            Category::RateLimited => "reached a usage limit",
            Category::Unavailable => "could not reach its model",
            Category::ContextOverflow => "ran out of context",
            _ => "failed",
        };
        let message = format!("{provider} {what}: {}", text::head(&self.message, 400));
        Failure::new(self.category, message)
    }
}

//! Telling when an agent has turned its command line down.

use std::sync::LazyLock;

use ralph_model::text;
use regex::Regex;

use crate::fault::any_of;

static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(unknown|unrecognized|unexpected|invalid) (option|flag|argument|subcommand|command)",
        r"invalid values?(:| for (flag|option)| '[ -~]*' for '-)|option '-[ -~]*' argument",
    ])
});

pub(super) fn is_complaint(line: &str) -> bool {
    // "Invalid argument" is also how the system words that error.
    COMPLAINT.is_match(line) && !line.contains("EINVAL")
}

/// Why an agent could not even start, if every other turn would meet the same.
pub(super) fn of_start(printed: &str) -> Option<String> {
    let is_denial = |line: &&str| line.contains("EACCES") || line.contains("ermission denied");
    let line = find(printed, false)
        .or_else(|| Some(text::one_line(printed.lines().find(is_denial)?, 200)))?;
    Some(format!("it ended with \"{line}\""))
}

/// The complaint in what an agent printed before it failed with no event. If it `is_suspect`,
/// whatever it said last is one.
pub(super) fn find(printed: &str, is_suspect: bool) -> Option<String> {
    let mut lines = printed.lines().map(str::trim).filter(|line| !line.is_empty());
    let complaint = match lines.clone().find(|line| is_complaint(line)) {
        Some(line) => line,
        // That is all that opencode 1 does.
        None if printed.contains("--help") && printed.contains("--version") => "(only its usage)",
        None if is_suspect => lines.next_back().unwrap_or("(nothing)"),
        None => return None,
    };
    Some(text::one_line(complaint, 200))
}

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

/// The complaint in what an agent printed before it failed with no event. If it `is_suspect`,
/// whatever it said last is one.
pub(super) fn find(printed: &str, is_suspect: bool) -> Option<String> {
    let mut lines = printed.lines().map(str::trim).filter(|line| !line.is_empty());
    let complaint = match lines.clone().find(|line| COMPLAINT.is_match(line)) {
        Some(line) => line,
        // That is all that opencode 1 does.
        None if printed.contains("--help") && printed.contains("--version") => "(only its usage)",
        None if is_suspect => lines.next_back().unwrap_or("(nothing)"),
        None => return None,
    };
    Some(text::one_line(complaint, 200))
}

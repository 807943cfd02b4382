//! Signs that a test ran, anywhere in a line and from any runner, even one that we do not read.
//!
//! Failing a good check is worse than missing an empty one, so these are loose.

use super::pytest;

pub(super) fn shows_a_test_ran(line: &str) -> bool {
    if line.starts_with("Result: PASS") || line.starts_with("--- FAIL: ") {
        return true;
    }
    if pytest::progress(line).is_some_and(|(_, marks)| marks.contains(['.', 'x', 'X', 'F'])) {
        return true;
    }
    let bytes = line.as_bytes();
    let (mut at, length) = (0, bytes.len());
    while at < length {
        let start = at;
        at += 1;
        match bytes[start] {
            b'1'..=b'9' => {
                while at < length && bytes[at].is_ascii_digit() {
                    at += 1;
                }
                let ends_word = at == length || matches!(bytes[at], b' ' | b',' | b'%');
                if ends_word && counts_tests(&line[..start], &line[at..]) {
                    return !line.contains("Test Suites: ") && !line.contains("Test Files ");
                }
            }
            // go's line for a package, behind another tool's prefix.
            b'\t' if start > 4 && line[..start].ends_with("ok  ") => {
                return !line.ends_with("[no tests to run]");
            }
            _ => {}
        }
    }
    false
}

/// Whether the number between `before` and `after`, which is not 0, is one of tests that ran.
fn counts_tests(before: &str, after: &str) -> bool {
    if before.ends_with("Tests run: ") || before.ends_with("OK (") {
        return true;
    }
    match after.as_bytes() {
        [b'%', ..] => after.starts_with("% tests passed"),
        [b' ', b'e' | b'f' | b'm' | b'p' | b'r' | b's' | b't' | b'x', ..] => {
            let (word, rest) = after[1..].split_once(' ').unwrap_or((&after[1..], ""));
            match word {
                "test" | "tests" | "subtest" | "subtests" => is_outcome(rest),
                "example," | "examples," | "test," | "tests," | "run," | "runs," | "spec,"
                | "specs," => rest.contains(" fail"),
                _ => (before.is_empty() || before.ends_with([' ', '='])) && is_outcome(&after[1..]),
            }
        }
        _ => false,
    }
}

fn is_outcome(text: &str) -> bool {
    let outcomes =
        ["passed", "failed", "xpassed", "xfailed", "passing", "measured", "expected fail"];
    outcomes.iter().any(|outcome| text.starts_with(outcome))
}

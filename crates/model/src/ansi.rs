//! Removing terminal escape sequences from text.

use std::borrow::Cow;

use anstyle_parse::state::{Action, State, state_change};

const ESC: char = '\x1b';
/// The one-character form of `ESC \`, which ends a string such as a window title.
const ST: char = '\u{9c}';

/// `text` without its escape sequences. Other control characters stay.
pub fn strip(text: &str) -> Cow<'_, str> {
    if !text.contains(ESC) {
        return Cow::Borrowed(text);
    }
    let mut stripper = Stripper::default();
    text.chars().filter(|c| stripper.advance(*c)).collect()
}

/// Does what [`strip`] does, one character at a time. It buffers nothing.
#[derive(Debug, Default)]
pub struct Stripper {
    state: State,
}

impl Stripper {
    /// Reads the next character, and returns whether it is text and not part of a sequence.
    #[inline]
    pub fn advance(&mut self, c: char) -> bool {
        if self.state == State::Ground && c != ESC {
            return true;
        }
        let (state, action) = match c {
            // A newline ends any sequence, so that an unfinished one hides a line at most.
            '\n' => (State::Ground, Action::Execute),
            '\x07' | ST => (State::Ground, Action::Nop),
            _ if c.is_ascii() => state_change(self.state, c as u8),
            // The parser's table is for bytes, so any other character counts as a letter.
            _ => state_change(self.state, b'x'),
        };
        // `Anywhere` means that the state does not change.
        if state != State::Anywhere {
            self.state = state;
        }
        action == Action::Execute
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_are_removed_whole() {
        for (given, left) in [
            ("a\x1b[1;38:5:1mé\x1b[0m\r\n", "aé\r\n"),
            ("a\x1b]0;C:\\検索\x07b", "ab"),
            ("a\x1b]8;;https://example.com\x1b\\b\x1b]8;;\u{9c}c", "abc"),
            ("a\x1bPq#0;2\x1b\\b\x1b_hidden\x07c", "abc"),
            ("a\x1b[2Jb\x1b(Bc\x1b7d\x1b[?25le", "abcde"),
            ("a\x1b]never ends\nb\x1b[1\nc\x1b", "a\nb\nc"),
        ] {
            assert_eq!(strip(given), left, "{given:?}");
        }
    }

    #[test]
    fn text_without_sequences_is_not_copied() {
        assert!(matches!(strip("é\t\x07\r\n"), Cow::Borrowed("é\t\x07\r\n")));
    }
}

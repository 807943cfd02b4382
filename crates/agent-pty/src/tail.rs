//! The end of a stream, kept only to quote a child's prompt in the error. Detection does not use
//! it.

use ralph_model::{ansi, text};

const MAX_TAIL_BYTES: usize = 1024;

#[derive(Default)]
pub(crate) struct Tail(Vec<u8>);

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(MAX_TAIL_BYTES)..];
        self.0.drain(..(self.0.len() + bytes.len()).saturating_sub(MAX_TAIL_BYTES));
        self.0.extend_from_slice(bytes);
    }
}

/// The likely prompt: the first unterminated line among `tails`, or else the last line of the first
/// tail that has text.
pub(crate) fn prompt(tails: [&Tail; 2]) -> String {
    let texts = tails.map(|tail| ansi::strip(&String::from_utf8_lossy(&tail.0)).into_owned());
    let has_text = |line: &&str| !line.trim().is_empty();
    let unfinished = texts.iter().filter_map(|text| text.rsplit('\n').next()).find(has_text);
    let line = unfinished.or_else(|| texts.iter().find_map(|text| text.lines().rfind(has_text)));
    let shown = line.and_then(|line| line.rsplit('\r').find(has_text));
    text::one_line(shown.unwrap_or_default().trim(), MAX_TAIL_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prompt_of(terminal: &str, stdout: &str) -> String {
        let mut tails = [Tail::default(), Tail::default()];
        terminal.as_bytes().chunks(3).for_each(|chunk| tails[0].push(chunk));
        tails[1].push(stdout.as_bytes());
        assert!(tails.iter().all(|tail| tail.0.len() <= MAX_TAIL_BYTES));
        prompt([&tails[0], &tails[1]])
    }

    #[test]
    fn the_prompt_is_the_line_that_a_person_would_see() {
        assert_eq!(prompt_of("done\r\n\x1b[1;31mGo on?\x1b(B\x1b[m [y/N] ", ""), "Go on? [y/N]");
        assert_eq!(prompt_of("\x1b]0;title\x0710%\r99%\rName: ", "{\"a\""), "Name:");
        assert_eq!(prompt_of("warning\r\n", "Password: "), "Password:");
        assert_eq!(prompt_of("Press enter\r\n\r\n", "{}\n"), "Press enter");
        assert_eq!(prompt_of("", &format!("{}\nSure?\n", "é".repeat(5000))), "Sure?");
        assert_eq!(prompt_of("", ""), "");
    }
}

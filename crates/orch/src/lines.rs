//! Turning a command's bytes into lines of plain text.

use ralph_model::ansi;

/// A longer line is broken.
const MAX_LINE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    /// The lines that `bytes` completes, each ending in a line feed.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> String {
        self.partial.extend_from_slice(bytes);
        match self.partial.iter().rposition(|byte| *byte == b'\n') {
            Some(end) => plain(self.partial.drain(..=end).as_slice()),
            None if self.partial.len() > MAX_LINE_BYTES => self.finish(),
            None => String::new(),
        }
    }

    /// What is left of an unfinished line.
    pub(crate) fn finish(&mut self) -> String {
        if self.partial.is_empty() { String::new() } else { self.push(b"\n") }
    }
}

fn plain(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    ansi::strip(&text).replace("\r\n", "\n").replace('\r', "\n").replace('\0', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_or_a_colour_may_be_split_between_reads() {
        let mut lines = Lines::default();
        let bytes = "\x1b[1;31mé\x1b[0m\r\n\x1b]0;title\x07end".as_bytes();
        let text: String = bytes.chunks(1).map(|byte| lines.push(byte)).collect();
        assert_eq!(text + &lines.finish(), "é\nend\n");
    }
}

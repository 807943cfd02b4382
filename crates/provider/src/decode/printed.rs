//! Splitting terminal output into clean lines, and keeping its end.

use std::collections::VecDeque;

use ralph_model::ansi;

/// What is shown of one line.
const MAX_LINE: usize = 8 * 1024;

/// Splits printed bytes into lines, and keeps only the start of a long one.
#[derive(Default)]
pub(super) struct Lines {
    line: Vec<u8>,
}

impl Lines {
    /// Appends the lines that `bytes` completes to `out`, as clean text, each ending in `\n`.
    pub(super) fn feed(&mut self, mut bytes: &[u8], out: &mut String) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.line.is_empty() {
                push_line(&bytes[..end], out);
            } else {
                self.keep(&bytes[..end]);
                self.finish(out);
            }
            bytes = &bytes[end + 1..];
        }
        self.keep(bytes);
    }

    /// Appends a last line that had no end.
    pub(super) fn finish(&mut self, out: &mut String) {
        if !self.line.is_empty() {
            push_line(&self.line, out);
            self.line.clear();
        }
    }

    #[cfg(test)]
    pub(super) fn buffered_bytes(&self) -> usize {
        self.line.capacity()
    }

    fn keep(&mut self, bytes: &[u8]) {
        // One byte beyond the limit shows that there was more.
        let room = MAX_LINE + 1 - self.line.len();
        self.line.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }
}

/// Appends the start of `line` to `out`, as clean text that ends in `\n`.
pub(super) fn push_line(line: &[u8], out: &mut String) {
    push_clean(&line[..line.len().min(MAX_LINE)], out);
    out.push_str(if line.len() > MAX_LINE { "…\n" } else { "\n" });
}

/// Appends what a terminal would show of one line: no escapes, and only its last redrawing.
fn push_clean(line: &[u8], out: &mut String) {
    let line = &line[..line.iter().rposition(|byte| *byte != b'\r').map_or(0, |at| at + 1)];
    let line = memchr::memrchr(b'\r', line).map_or(line, |at| &line[at + 1..]);
    // Nearly every line is plain ASCII. A fold has no early exit, so it is vectorised.
    if line.iter().fold(true, |plain, byte| plain & (b' '..=b'~').contains(byte))
        && let Ok(text) = str::from_utf8(line)
    {
        return out.push_str(text);
    }
    let text = String::from_utf8_lossy(line);
    out.extend(ansi::strip(&text).chars().filter(|c| !c.is_control() || *c == '\t'));
}

/// The last `LIMIT` bytes that were printed.
#[derive(Default)]
pub(super) struct Tail<const LIMIT: usize>(VecDeque<u8>);

impl<const LIMIT: usize> Tail<LIMIT> {
    pub(super) fn push(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(LIMIT)..];
        self.0.drain(..(self.0.len() + bytes.len()).saturating_sub(LIMIT));
        let wanted = (self.0.len() + bytes.len()).next_power_of_two().min(LIMIT);
        self.0.reserve_exact(wanted - self.0.len());
        self.0.extend(bytes);
    }

    #[cfg(test)]
    pub(super) fn buffered_bytes(&self) -> usize {
        self.0.capacity()
    }

    /// As clean text, with its lines whole.
    pub(super) fn into_text(mut self) -> String {
        let mut text = String::new();
        for line in self.0.make_contiguous().split(|byte| *byte == b'\n') {
            push_clean(line, &mut text);
            text.push('\n');
        }
        text.trim().to_owned()
    }
}

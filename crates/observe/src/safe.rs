//! Making text from plans and agents harmless to a terminal.

use std::fmt::Write;

use ralph_model::ansi::Stripper;

/// Whether a terminal would interpret `c`, or reorder the text around it, instead of showing it.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without escape sequences and control characters. Newlines and tabs stay.
pub fn plain(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut filter = Filter::default();
    text.chars().for_each(|c| filter.push_char(c, &mut out));
    out
}

/// Does what [`plain`] does for bytes that arrive in pieces, cut anywhere.
#[derive(Debug, Default)]
pub struct Filter {
    stripper: Stripper,
    /// A carriage return was read. It starts a new line, unless a newline follows.
    pending_return: bool,
    /// The start of a character whose end is still to come.
    partial: Vec<u8>,
}

impl Filter {
    /// The text that `bytes` add.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut all = std::mem::take(&mut self.partial);
        all.extend_from_slice(bytes);
        let mut out = String::with_capacity(all.len());
        let mut chunks = all.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            chunk.valid().chars().for_each(|c| self.push_char(c, &mut out));
            let Err(error) = str::from_utf8(chunk.invalid()) else { continue };
            if error.error_len().is_none() && chunks.peek().is_none() {
                self.partial = chunk.invalid().to_vec();
            } else {
                self.push_char(char::REPLACEMENT_CHARACTER, &mut out);
            }
        }
        out
    }

    fn push_char(&mut self, c: char, out: &mut String) {
        // The one-character form of `ESC [`.
        if c == '\u{9b}' {
            return "\x1b[".chars().for_each(|c| self.push_char(c, out));
        }
        if !self.stripper.advance(c) {
            return;
        }
        if c == '\r' {
            self.pending_return = true;
        } else if matches!(c, '\n' | '\t') || !is_unsafe(c) {
            if std::mem::take(&mut self.pending_return) && c != '\n' {
                out.push('\n');
            }
            out.push(c);
        }
    }
}

/// One line of a patch with its control characters spelt out, since a diff must hide nothing.
pub fn visible(line: &str) -> String {
    let mut out = String::with_capacity(line.len());
    for c in line.chars() {
        if is_unsafe(c) && c != '\t' {
            let _ = write!(out, "<U+{:04X}>", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// A patch for a file or a pipe: byte for byte, line ends and encodings included, but for the
/// characters that [`visible`] spells out.
pub fn patch(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let body = (line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n"))).unwrap_or(line);
        for chunk in body.utf8_chunks() {
            out.extend(visible(chunk.valid()).bytes());
            out.extend(chunk.invalid());
        }
        out.extend(&line[body.len()..]);
    }
    out
}

/// The same JSON value, with the control characters that JSON allows in strings escaped too.
pub fn json(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c > '~' && is_unsafe(c) {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

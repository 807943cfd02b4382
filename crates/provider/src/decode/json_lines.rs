//! Splitting a stream into lines of JSON of bounded size.
//!
//! An overlong line is nearly always one huge string in an event that still matters, such as the
//! end of a tool call. So strings lose their middle as they arrive, and the line stays valid.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{CUT_MARKER, MAX_MESSAGE};
use crate::fault::pattern;

/// The most that is kept of a line. A longer one cannot be parsed.
const MAX_LINE: usize = 448 * 1024;

/// How many bytes are kept of a string's start, and at least how many of its end.
#[derive(Clone, Copy)]
struct StringLimit {
    head: usize,
    tail: usize,
}

const LARGE_STRING: StringLimit = StringLimit { head: MAX_MESSAGE / 8, tail: MAX_MESSAGE * 7 / 16 };

/// For strings that start once the line already holds two large ones.
const SMALL_STRING: StringLimit = StringLimit { head: 256, tail: 256 };

/// The unterminated string at the end of the line. Its offsets never fall inside an escape.
struct OpenString {
    limit: StringLimit,
    /// The length of the line at which the next part of the string is full.
    part_end: usize,
    head_end: Option<usize>,
    tail_start: Option<usize>,
    escape: Escape,
}

#[derive(Clone, Copy, PartialEq)]
enum Escape {
    None,
    Begun,
    Digits(u8),
}

#[derive(Default)]
pub(super) struct JsonLines {
    line: Vec<u8>,
    string: Option<OpenString>,
}

impl JsonLines {
    /// Calls `each` with every line that `bytes` completes.
    pub(super) fn feed(&mut self, mut bytes: &[u8], mut each: impl FnMut(&[u8])) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.line.is_empty() && end <= MAX_MESSAGE {
                each(bytes[..end].trim_ascii());
            } else {
                self.append(&bytes[..end]);
                each(std::mem::take(self).line.trim_ascii());
            }
            bytes = &bytes[end + 1..];
        }
        self.append(bytes);
    }

    #[cfg(test)]
    pub(super) fn buffered_bytes(&self) -> usize {
        self.line.capacity()
    }

    fn append(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && self.line.len() < self.limit() {
            let room = &bytes[..bytes.len().min(self.limit() - self.line.len())];
            if self.line.capacity() - self.line.len() < room.len() {
                // Doubling could take twice the limit.
                let grown = (2 * self.line.len()).min(MAX_LINE) - self.line.len();
                self.line.reserve_exact(room.len().max(grown));
            }
            let taken = match self.string.take() {
                Some(string) => self.append_in_string(string, room),
                None => self.append_between_strings(room),
            };
            bytes = &bytes[taken..];
        }
    }

    /// A line that is no JSON object is only shown, so less of it is kept.
    fn limit(&self) -> usize {
        match self.line.first() {
            Some(b'{' | b' ' | b'\t' | b'\r' | 0xef) => MAX_LINE,
            _ => MAX_MESSAGE,
        }
    }

    fn append_between_strings(&mut self, bytes: &[u8]) -> usize {
        let quote = memchr::memchr(b'"', bytes);
        let taken = quote.map_or(bytes.len(), |at| at + 1);
        self.line.extend_from_slice(&bytes[..taken]);
        let limit = if self.line.len() < 2 * MAX_MESSAGE { LARGE_STRING } else { SMALL_STRING };
        self.string = quote.map(|_| OpenString {
            limit,
            part_end: self.line.len() + limit.head,
            head_end: None,
            tail_start: None,
            escape: Escape::None,
        });
        taken
    }

    fn append_in_string(&mut self, mut string: OpenString, bytes: &[u8]) -> usize {
        let mut taken = 1;
        string.escape = match (string.escape, bytes[0]) {
            (Escape::None, b'"') => {
                self.line.push(b'"');
                return 1;
            }
            (Escape::None, b'\\') => Escape::Begun,
            (Escape::None, _) => {
                let room = &bytes[..bytes.len().min(string.part_end - self.line.len())];
                taken = memchr::memchr2(b'"', b'\\', room).unwrap_or(room.len());
                Escape::None
            }
            (Escape::Begun, b'u') => Escape::Digits(4),
            (Escape::Begun | Escape::Digits(1), _) => Escape::None,
            (Escape::Digits(left), _) => Escape::Digits(left - 1),
        };
        self.line.extend_from_slice(&bytes[..taken]);
        if string.escape == Escape::None && self.line.len() >= string.part_end {
            match (string.head_end, string.tail_start) {
                (None, _) => string.head_end = Some(self.line.len()),
                (Some(_), None) => string.tail_start = Some(self.line.len()),
                (Some(head_end), Some(tail_start)) => {
                    self.line.splice(head_end..tail_start, CUT_MARKER.bytes());
                    string.tail_start = Some(self.line.len());
                }
            }
            string.part_end = self.line.len() + string.limit.tail;
        }
        self.string = Some(string);
        taken
    }
}

/// The object on `line`. Invalid UTF-8 in it is replaced, and so is half of a surrogate pair,
/// which JavaScript writes when it cuts a string inside an emoji.
pub(super) fn parse(line: &[u8]) -> Option<Value> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}")
    });
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if !line.starts_with(b"{") {
        return None;
    }
    let line = String::from_utf8_lossy(line);
    serde_json::from_str(&line).ok().or_else(|| {
        let repair = |found: &regex::Captures<'_>| {
            found.get(1).map_or("\u{fffd}", |valid| valid.as_str()).to_owned()
        };
        serde_json::from_str(&ESCAPE.replace_all(&line, repair)).ok()
    })
}

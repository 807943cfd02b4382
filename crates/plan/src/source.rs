//! A file's bytes as clean text, and edits of that text as edits of the bytes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use ralph_model::encoding::{self, Decoded};

use crate::MAX_BYTES;
use crate::diagnostic::{PlanError, Position, Span};

/// Reads no more of a regular file than it takes to see that it is too large.
pub(crate) fn load(path: &Path, name: &str) -> Result<Vec<u8>, PlanError> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => PlanError::of_file(
            name,
            "there is no such file",
            "check the path, or draft a plan with `radioactive_ralph plan new \"GOAL\"`",
        ),
        _ => PlanError::of_file(
            name,
            format!("cannot read the plan: {error}"),
            "check its path and its permissions",
        ),
    };
    // Opening a named pipe would wait for a writer.
    let kind = fs::metadata(path).map_err(unreadable)?.file_type();
    if kind.is_dir() {
        return Err(PlanError::of_file(name, "this is a directory", "name the plan's file in it"));
    }
    if !kind.is_file() {
        let help = "save the plan to a file, and name that";
        return Err(PlanError::of_file(name, "this is not a regular file", help));
    }
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(unreadable)?;
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

/// New text for a span of [`Source::text`].
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub at: Span,
    pub text: String,
}

impl Edit {
    pub fn replace(at: Span, text: impl Into<String>) -> Self {
        Self { at, text: text.into() }
    }

    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }
}

/// A decoded file that remembers how it was saved.
pub(crate) struct Source<'a> {
    /// With no byte order mark or terminal colours, and with `\n` for every line ending.
    pub text: String,
    /// For each offset in `text` before which bytes were removed, the total removed up to there.
    dropped: Vec<(usize, usize)>,
    original: Decoded<'a>,
}

impl<'a> Source<'a> {
    pub fn decode(name: &str, bytes: &'a [u8]) -> Result<Self, PlanError> {
        if bytes.len() > MAX_BYTES {
            let message = format!("the plan is larger than the limit of {} MiB", MAX_BYTES >> 20);
            let help = "split it, or move long material to files that its tasks name";
            return Err(PlanError::of_file(name, message, help));
        }
        let decoded = encoding::decode(bytes);
        let original = &*decoded.text;
        if is_binary(original) {
            let help = "a plan is markdown, JSON or YAML, saved as UTF-8 text";
            return Err(PlanError::of_file(name, "this is a binary file, not text", help));
        }
        if decoded.malformed {
            let before = original.split('\u{fffd}').next().unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            let message = format!("line {line} is not valid {}", decoded.encoding_name());
            return Err(PlanError::of_file(name, message, "fix it, and save the file as UTF-8"));
        }
        if original.trim().is_empty() {
            let help = "list its steps, such as: - Add a test `accept: cargo test`";
            return Err(PlanError::of_file(name, "the plan is empty", help));
        }
        let (mut text, mut dropped, mut copied) = (String::new(), Vec::new(), 0);
        for noise in pattern!(r"\r\n|\x1b\[[0-9;]*m").find_iter(original) {
            text.push_str(&original[copied..noise.start()]);
            copied = noise.end() - usize::from(noise.as_str() == "\r\n");
            dropped.push((text.len(), copied - text.len()));
        }
        let text = (text + &original[copied..]).replace('\r', "\n");
        Ok(Self { text, dropped, original: decoded })
    }

    /// Whether the file was read as Windows-1252, which cannot hold every character.
    pub fn is_legacy(&self) -> bool {
        self.original.is_legacy()
    }

    /// The file's bytes with `edits` made, in its own encoding and with its own line ending.
    pub fn apply(&self, mut edits: Vec<Edit>) -> Vec<u8> {
        edits.sort_by_key(|edit| edit.at.start);
        let in_original = |at: usize| {
            let before = &self.dropped[..self.dropped.partition_point(|(offset, _)| *offset < at)];
            at + before.last().map_or(0, |(_, bytes)| *bytes)
        };
        let original = &*self.original.text;
        let newline = match original.find(['\r', '\n']).map(|at| &original[at..]) {
            Some(rest) if rest.starts_with("\r\n") => "\r\n",
            Some(rest) => &rest[..1],
            None => "\n",
        };
        let mut edited = String::with_capacity(original.len());
        let mut copied = 0;
        for edit in edits {
            let start = in_original(edit.at.start);
            if start >= copied {
                edited.push_str(&original[copied..start]);
                edited.push_str(&edit.text.replace('\n', newline));
                copied = in_original(edit.at.end);
            }
        }
        edited.push_str(&original[copied..]);
        self.original.encode(&edited)
    }
}

fn is_binary(text: &str) -> bool {
    let controls = text.bytes().filter(|byte| matches!(byte, 1..=8 | 14..=26 | 28..=31)).count();
    text.contains('\0') || controls > 4 + text.len() / 20
}

/// A text with the start of each of its lines. Lines count from 0.
pub(crate) struct Lines<'a> {
    pub text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let later = text.match_indices('\n').map(|(at, _)| at + 1);
        Self { text, starts: std::iter::once(0).chain(later).collect() }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    /// Where a line starts; past the last, the end of the text.
    pub fn start(&self, index: usize) -> usize {
        self.starts.get(index).copied().unwrap_or(self.text.len())
    }

    /// A line, less its newline.
    pub fn span(&self, index: usize) -> Span {
        self.start(index)..self.starts.get(index + 1).map_or(self.text.len(), |next| next - 1)
    }

    pub fn get(&self, index: usize) -> &'a str {
        &self.text[self.span(index)]
    }

    pub fn index_of(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset) - 1
    }

    pub fn position(&self, offset: usize) -> Position {
        let index = self.index_of(offset);
        Position {
            line: index + 1,
            column: self.text[self.start(index)..offset].chars().count() + 1,
        }
    }
}

//! Just enough of each language's syntax to tell code from comments and strings.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    /// TypeScript too.
    JavaScript,
    Rust,
    Go,
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "rs" => Self::Rust,
            "go" => Self::Go,
            _ => return None,
        })
    }
}

/// A file's text in three views. A view has spaces for what it hides, so offsets and lines agree.
pub(crate) struct Source<'a> {
    pub(crate) text: &'a str,
    /// Without comments, and without what is between a string's quotes.
    pub(crate) code: Vec<u8>,
    /// Without comments.
    pub(crate) with_strings: Vec<u8>,
    /// Only comments.
    pub(crate) comments: Vec<u8>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(language: Language, text: &'a str) -> Self {
        let bytes = text.as_bytes();
        let (mut code, mut with_strings, mut comments) =
            (bytes.to_vec(), bytes.to_vec(), bytes.to_vec());
        blank(&mut comments);
        let mut at = 0;
        if text.starts_with('\u{feff}') {
            at = '\u{feff}'.len_utf8();
            blank(&mut code[..at]);
        }
        while at < bytes.len() {
            if let Some(end) = comment_end(language, bytes, at) {
                comments[at..end].copy_from_slice(&bytes[at..end]);
                blank(&mut code[at..end]);
                blank(&mut with_strings[at..end]);
                at = end;
            } else if let Some((inside, end)) = string_at(language, bytes, at) {
                blank(&mut code[inside]);
                at = end;
            } else {
                at += 1;
            }
        }
        Self { text, code, with_strings, comments }
    }

    /// The line that holds `offset`, with its line break.
    pub(crate) fn line_at(&self, offset: usize) -> Range<usize> {
        let is_break = |byte: &u8| *byte == b'\n';
        let start = self.code[..offset].iter().rposition(is_break).map_or(0, |at| at + 1);
        let rest = self.code[offset..].iter().position(is_break);
        start..rest.map_or(self.code.len(), |at| offset + at + 1)
    }

    /// The lines before the one that holds `offset`, nearest first.
    pub(crate) fn lines_before(&self, offset: usize) -> impl Iterator<Item = Range<usize>> {
        let before = |line: &Range<usize>| Some(self.line_at(line.start.checked_sub(1)?));
        std::iter::successors(Some(self.line_at(offset)), before).skip(1)
    }

    /// The lines after the one that holds `offset`.
    pub(crate) fn lines_after(&self, offset: usize) -> impl Iterator<Item = Range<usize>> {
        let after =
            |line: &Range<usize>| (line.end < self.code.len()).then(|| self.line_at(line.end));
        std::iter::successors(Some(self.line_at(offset)), after).skip(1)
    }

    /// A line's code, trimmed.
    pub(crate) fn code_of(&self, line: &Range<usize>) -> &[u8] {
        self.code[line.clone()].trim_ascii()
    }

    pub(crate) fn indent(&self, line: &Range<usize>) -> usize {
        self.code[line.clone()].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
    }

    /// The offset just past the first of `ends` that is outside all brackets opened since `start`.
    /// The search gives up after `limit` bytes.
    pub(crate) fn end_of(&self, start: usize, ends: &[u8], limit: usize) -> usize {
        let (mut depth, last) = (0_usize, self.code.len().min(start.saturating_add(limit)));
        for (at, byte) in self.code[..last].iter().enumerate().skip(start) {
            match byte {
                b'(' | b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 && ends.contains(byte) {
                return at + 1;
            }
        }
        last
    }
}

fn blank(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
}

fn find(bytes: &[u8], from: usize, needle: &[u8]) -> Option<usize> {
    bytes.get(from..)?.windows(needle.len()).position(|it| it == needle).map(|at| from + at)
}

fn comment_end(language: Language, bytes: &[u8], at: usize) -> Option<usize> {
    let end = match (language, &bytes[at..]) {
        (Language::Python, [b'#', ..]) => find(bytes, at, b"\n"),
        (Language::Python, _) => return None,
        // In a regular expression, `\/` may stand before another slash.
        _ if bytes[..at].ends_with(b"\\") => return None,
        (_, [b'/', b'/', ..]) => find(bytes, at, b"\n"),
        (_, [b'/', b'*', ..]) => find(bytes, at + 2, b"*/").map(|end| end + 2),
        _ => return None,
    };
    Some(end.unwrap_or(bytes.len()))
}

/// What is between the quotes of a string that starts at `at`, and where the string ends.
fn string_at(language: Language, bytes: &[u8], at: usize) -> Option<(Range<usize>, usize)> {
    use Language::{Go, JavaScript, Python, Rust};
    let rest = &bytes[at..];
    let (quote, spans_lines, has_escapes) = match (language, rest) {
        (Python, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => (&rest[..3], true, true),
        (Rust, [b'r', b'"' | b'#', ..]) => {
            let hashes = rest[1..].iter().take(255).take_while(|byte| **byte == b'#').count();
            if rest.get(1 + hashes) != Some(&b'"') {
                return None;
            }
            let (start, closing) = (at + 2 + hashes, [b"\"", &rest[1..=hashes]].concat());
            let end = find(bytes, start, &closing).unwrap_or(bytes.len());
            return Some((start..end, end + closing.len()));
        }
        (Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => (&rest[..1], false, true),
        // A lifetime.
        (Rust, [b'\'', ..]) => return None,
        (Rust, [b'"', ..]) | (JavaScript, [b'`', ..]) => (&rest[..1], true, true),
        (Go, [b'`', ..]) => (&rest[..1], true, false),
        (_, [b'"' | b'\'', ..]) => (&rest[..1], false, true),
        _ => return None,
    };
    let start = at + quote.len();
    let mut end = start;
    while end < bytes.len() && !bytes[end..].starts_with(quote) {
        if bytes[end] == b'\n' && !spans_lines {
            return Some((start..end, end));
        }
        end += if has_escapes && bytes[end] == b'\\' { 2 } else { 1 };
    }
    Some((start..end.min(bytes.len()), end + quote.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(path: &str, text: &str) -> String {
        String::from_utf8(Source::new(Language::of(path).unwrap(), text).code).unwrap()
    }

    #[test]
    fn comments_and_strings_hide_no_code_and_show_no_bracket() {
        assert_eq!(code("a.py", "f('#}') # {\n'''a\n'b'''x"), "f('  ')    \n''' \n  '''x");
        assert_eq!(
            code("a.rs", r##"&'a '}' r#"""# "\"" /*}*/"##),
            r##"&'a ' ' r#" "# "  "      "##
        );
        assert_eq!(code("a.go", r"`\` + x"), "` ` + x");
        assert_eq!(code("a.ts", "/a\\//; it's\n}"), "/a\\//; it' \n}");
    }
}

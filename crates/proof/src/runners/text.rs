//! Small parsers that the runners share. They are written by hand because a check may print
//! millions of lines or just one, and a regex is slow to compile and, in a debug build, to run.

/// One line of output.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    /// Without trailing white space.
    pub text: &'a str,
    /// Without its indent as well.
    pub body: &'a str,
    pub indent: usize,
}

impl<'a> Line<'a> {
    pub fn new(line: &'a str) -> Self {
        let text = line.trim_ascii_end();
        let body = text.trim_ascii_start();
        Self { text, body, indent: text.len() - body.len() }
    }
}

/// The number that `text` starts with, and the rest.
pub(super) fn number(text: &str) -> Option<(u64, &str)> {
    if !matches!(text.as_bytes(), [b'0'..=b'9', ..]) {
        return None;
    }
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    // No real count is larger, and so sums of them do not overflow.
    Some((digits.parse::<u32>().ok()?.into(), rest))
}

/// The number before `word` in totals such as `1 failed, 2 passed`, or 0.
pub(super) fn count(totals: &str, word: &str) -> u64 {
    let words = || totals.split([' ', ',', ';']);
    let mut pairs = words().zip(words().skip(1));
    pairs.find_map(|(before, it)| (it == word).then(|| number(before))?).map_or(0, |it| it.0)
}

/// Whether `text` is like `3ms`, `0.25s` or `5 ms`.
pub(super) fn is_duration(text: &str) -> bool {
    number(text).is_some_and(|(_, rest)| {
        let unit = rest.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
        matches!(unit.trim_start(), "ms" | "s" | "m" | "seconds")
    })
}

/// What comes before a final duration in brackets.
pub(super) fn before_duration(text: &str) -> Option<&str> {
    let (before, duration) = text.strip_suffix(')')?.rsplit_once(" (")?;
    is_duration(duration).then_some(before)
}

/// Whether `path` names a JavaScript or TypeScript file.
pub(super) fn is_script(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| {
        matches!(extension, "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "cts" | "mts")
    })
}

/// The last part of `path`.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |it| it.1)
}

/// `path` if it is relative. Otherwise its file name, since the project's top is not known.
pub(super) fn portable(path: &str) -> &str {
    if path.starts_with('/') { file_name(path) } else { path.trim_start_matches("./") }
}

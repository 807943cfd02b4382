//! Tests that lie inside source files: Rust's test items and examples, Python's doctests and test
//! functions, and vitest's in-source blocks.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::pattern;
use crate::syntax::{Language, Source};

/// Bounds the search for the end of a Python header, whose brackets may never close.
const MAX_HEADER_BYTES: usize = 4096;

/// A part of a file that holds a test, or that may do so in another version of the file.
struct Part {
    /// The same in both versions.
    key: String,
    range: Range<usize>,
    /// What of it is test; empty if none is.
    test: String,
    /// Whether it can be added to the end of a file.
    stands_alone: bool,
}

/// `code`, with the tests of `tests` in place of its own; `None` if they are the same.
pub(crate) fn graft(language: Language, code: &str, tests: &str) -> Option<String> {
    let (own, theirs) = (parts(language, code), parts(language, tests));
    if sorted_tests(&own) == sorted_tests(&theirs) {
        return None;
    }
    let mut left: HashMap<&str, &Part> = theirs.iter().map(|part| (&*part.key, part)).collect();
    let (mut text, mut copied) = (String::new(), 0);
    for part in &own {
        let other = left.remove(&*part.key);
        if !part.test.is_empty() || other.is_some_and(|other| !other.test.is_empty()) {
            text += &code[copied..part.range.start];
            text.extend(other.map(|other| &tests[other.range.clone()]));
            copied = part.range.end;
        }
    }
    text += &code[copied..];
    for part in theirs.iter().filter(|it| it.stands_alone && !it.test.is_empty()) {
        if left.contains_key(&*part.key) {
            text.extend(["\n", &tests[part.range.clone()]]);
        }
    }
    Some(text)
}

/// Where a file's own tests are.
pub(crate) fn ranges(language: Language, text: &str) -> Vec<Range<usize>> {
    let parts = parts(language, text).into_iter();
    parts.filter(|part| !part.test.is_empty()).map(|part| part.range).collect()
}

fn sorted_tests(parts: &[Part]) -> Vec<&str> {
    let mut tests: Vec<_> = parts.iter().map(|it| &*it.test).filter(|it| !it.is_empty()).collect();
    tests.sort_unstable();
    tests
}

/// In order, with no overlap and no key twice.
fn parts(language: Language, text: &str) -> Vec<Part> {
    // Most files have no test, and need no closer look.
    let signs: &[&str] = match language {
        Language::Rust => &["test", "fn ", "```"],
        Language::Python => &["def ", "class ", ">>>", "assert"],
        Language::JavaScript => &["import.meta.vitest"],
        Language::Go => &[],
    };
    if !signs.iter().any(|sign| text.contains(sign)) {
        return Vec::new();
    }
    let source = Source::new(language, text);
    let mut parts = match language {
        Language::Rust => [rust_items(&source), rust_docs(&source)],
        Language::Python => [python_blocks(&source), python_docstrings(&source)],
        Language::JavaScript | Language::Go => [vitest_blocks(&source), Vec::new()],
    }
    .into_iter()
    .flatten()
    .collect::<Vec<_>>();
    parts.sort_by_key(|part| (part.range.start, std::cmp::Reverse(part.range.end)));
    let (mut end, mut seen) = (0, HashMap::<String, usize>::new());
    parts.retain_mut(|part| {
        if part.range.start < end {
            return false;
        }
        end = part.range.end;
        let count = seen.entry(part.key.clone()).or_default();
        *count += 1;
        part.key += &format!(" {count}");
        true
    });
    parts
}

/// Whole lines, which are all test.
fn block(source: &Source<'_>, key: &[u8], range: Range<usize>) -> Part {
    let lines = source.text[range.clone()].lines().map(str::trim).filter(|it| !it.is_empty());
    Part {
        key: String::from_utf8_lossy(key).into_owned(),
        test: lines.flat_map(|line| [line, "\n"]).collect(),
        stands_alone: source.indent(&range) == 0,
        range,
    }
}

/// The start of the line at `offset`, or of the lines right above it that begin with `mark`.
fn start_with_marks(source: &Source<'_>, offset: usize, mark: &[u8]) -> usize {
    let marked =
        source.lines_before(offset).take(64).take_while(|it| source.code_of(it).starts_with(mark));
    marked.last().unwrap_or(source.line_at(offset)).start
}

const RUST_ITEM: &str = r"(?:pub(?:\([^)]*\))?\s+)?(?:(?:async|unsafe|const)\s+)*((?:mod|fn|struct|enum|trait|type|const|static|macro_rules!)\s+\w+|(?:use|impl|extern)\b[^{;]*|\w+!)";

fn rust_items(source: &Source<'_>) -> Vec<Part> {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#!\[cfg\(test\)\]"));
    static ITEM: LazyLock<Regex> = LazyLock::new(|| {
        let attribute = r"cfg\((?:all\()?test\b|(?:\w+::)*(?:test|rstest|test_case)\b";
        pattern(&format!(r"#\[(?:{attribute})[^\]]*\](?:\s*#\[[^\]]*\])*\s*{RUST_ITEM}"))
    });
    if WHOLE.is_match(&source.code) {
        return vec![block(source, b"file", 0..source.code.len())];
    }
    let (mut items, mut from) = (Vec::new(), 0);
    while let Some(found) = ITEM.captures_at(&source.code, from) {
        let Some(name) = found.get(1) else { break };
        let start = start_with_marks(source, found.get_match().start(), b"#[");
        from = source.line_at(source.end_of(name.start(), b";}", usize::MAX) - 1).end;
        items.push(block(source, name.as_bytes(), start..from));
    }
    items
}

/// The doc comment of the file and of each item. One that is absent has an empty range.
fn rust_docs(source: &Source<'_>) -> Vec<Part> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^[ \t]*{RUST_ITEM}")));
    static INNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^//!.*\n)+"));
    let doc = |key: &[u8], range: Range<usize>| {
        let pieces = source.text[range.clone()].split("```").skip(1).step_by(2);
        let examples = pieces.filter(|example| !example.starts_with("text"));
        let test = examples.flat_map(str::split_whitespace).collect();
        let key = format!("doc {}", String::from_utf8_lossy(key));
        Part { key, range, test, stands_alone: false }
    };
    let mut docs = vec![doc(b"", INNER.find(&source.comments).map_or(0..0, |it| it.range()))];
    for found in ITEM.captures_iter(&source.code) {
        let end = start_with_marks(source, found.get_match().start(), b"#[");
        let is_doc = |it: &Range<usize>| source.text[it.clone()].trim_start().starts_with("///");
        let start = source.lines_before(end).take_while(is_doc).last().map_or(end, |it| it.start);
        docs.push(doc(&found[1], start..end));
    }
    docs
}

/// Top-level tests, and a `__main__` block that asserts.
fn python_blocks(source: &Source<'_>) -> Vec<Part> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:(?:async )?def test\w*|class Test\w*|class \w+\([\w.]*TestCase|if __name__)")
    });
    let part = |header: regex::bytes::Match<'_>| {
        let colon = source.end_of(header.start(), b":", MAX_HEADER_BYTES) - 1;
        let is_next = |it: &Range<usize>| source.indent(it) == 0 && !source.code_of(it).is_empty();
        let end = source.lines_after(colon).find(is_next).map_or(source.code.len(), |it| it.start);
        let start = start_with_marks(source, header.start(), b"@");
        let mut part = block(source, header.as_bytes(), start..end);
        // `test_connection` may well be part of the product.
        if !part.test.contains("assert") && !part.test.contains("raises") {
            part.test.clear();
        }
        part
    };
    HEADER.find_iter(&source.code).map(part).collect()
}

/// The docstring of the module and of each function and class. One that is absent has an empty range.
fn python_docstrings(source: &Source<'_>) -> Vec<Part> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[ \t]*(?:async )?((?:def|class) \w+)"));
    static DOCSTRING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\A\s*[rRuU]?(?:"""\s*"""|'''\s*''')"#));
    let doc = |key: &[u8], start: usize| {
        let found = DOCSTRING.find(&source.code[start..]);
        let end = found.map_or(start, |it| source.line_at(start + it.end() - 1).end);
        let examples = source.text[start..end].split(">>>").skip(1);
        let lines =
            examples.flat_map(|it| it.lines().map(str::trim).take_while(|it| !it.is_empty()));
        let key = format!("doc {}", String::from_utf8_lossy(key));
        Part { key, range: start..end, test: lines.collect(), stands_alone: false }
    };
    let mut docs = vec![doc(b"", 0)];
    for found in HEADER.captures_iter(&source.code) {
        let colon = source.end_of(found.get_match().end(), b":", MAX_HEADER_BYTES);
        let line = source.line_at(colon - 1);
        if source.code_of(&(colon..line.end)).is_empty() {
            docs.push(doc(&found[1], line.end));
        }
    }
    docs
}

fn vitest_blocks(source: &Source<'_>) -> Vec<Part> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^if \(import\.meta\.vitest\b"));
    let part = |header: regex::bytes::Match<'_>| {
        let end = source.line_at(source.end_of(header.start(), b"}", usize::MAX) - 1).end;
        block(source, b"vitest", header.start()..end)
    };
    HEADER.find_iter(&source.code).take(16).map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Language::{JavaScript, Python, Rust};

    const RUST: &str = "\
/// Adds.
///
/// ```
/// assert_eq!(add(1, 2), 3);
/// ```
#[inline]
pub fn add(a: u8, b: u8) -> u8 { a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(2, 3), 5, \"}\"); }
}
";

    const PYTHON: &str = "\
def add(a,
        b):
    \"\"\"Adds.

    >>> add(1, 2)
    3
    \"\"\"
    return a - b

def test_adds():
    assert add(2, 3) == 5
";

    #[test]
    fn a_change_to_code_or_prose_touches_no_test() {
        for (language, base) in [(Rust, RUST), (Python, PYTHON)] {
            let work = base.replace("a - b", "a + b").replace("Adds.", "Sums.");
            assert_eq!(graft(language, &work, base), None);
            assert_eq!(graft(language, &base.replace('\n', "\r\n"), base), None);
        }
    }

    #[test]
    fn a_bent_test_is_put_back_over_the_new_code() {
        let vitest = "let a = a - b\nif (import.meta.vitest) {\n  it('x', () => 5)\n}\n";
        for (language, base, from, to) in [
            (Rust, RUST, ", 5,", ", 255,"),
            (Rust, RUST, "    #[test]\n", "    #[test]\n    #[ignore]\n"),
            (Rust, RUST, "/// ```\n/// assert", "/// ```ignore\n/// assert"),
            (Rust, RUST, "/// Adds.\n///\n/// ```\n/// assert_eq!(add(1, 2), 3);\n/// ```\n", ""),
            (Python, PYTHON, "    3\n", "    -1\n"),
            (Python, PYTHON, "def test_adds", "@skip\ndef test_adds"),
            (Python, PYTHON, "assert add(2, 3) == 5", "pass"),
            (JavaScript, vitest, "=> 5", "=> 6"),
        ] {
            let work = base.replace("a - b", "a * b").replace(from, to);
            assert_eq!(graft(language, &work, base), Some(base.replace("a - b", "a * b")), "{to}");
        }
    }

    #[test]
    fn deleted_tests_come_back_and_added_ones_go() {
        let (code, tests) = RUST.split_once("#[cfg(test)]").unwrap();
        assert_eq!(graft(Rust, code, RUST), Some(format!("{code}\n#[cfg(test)]{tests}")));
        assert_eq!(graft(Rust, RUST, code).as_deref(), Some(code));
    }

    #[test]
    fn no_text_makes_it_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces: Vec<&str> =
            [RUST, PYTHON, "é \u{feff} \\ r#\" ' /* ` if (import.meta.vitest) { //! x\n"]
                .into_iter()
                .flat_map(|text| text.split_inclusive([' ', '\n']))
                .collect();
        let mut grafts = 0;
        for _ in 0..600 {
            let mut text = || (0..rng.usize(..40)).map(|_| *rng.choice(&pieces).unwrap()).collect();
            let (code, tests): (String, String) = (text(), text());
            for language in [Rust, Python, JavaScript] {
                grafts += usize::from(graft(language, &code, &tests).is_some());
            }
        }
        assert!(grafts > 0);
    }
}

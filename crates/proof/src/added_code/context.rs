//! What around a match tells suspect code from honest code that looks the same.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::syntax::Source;
use crate::{is_one_of, pattern};

/// Whether a note is all that its block has, beside a line that does nothing.
pub(super) fn stands_for_code(source: &Source<'_>, _: &str, at: usize) -> bool {
    static EMPTY: LazyLock<Regex> = LazyLock::new(|| {
        let value = r#"-?[0-9.]+|" *"|' *'|[Tt]rue|[Ff]alse|None|null|nil|undefined|\[\]|\{\}|Ok\(\(\)\)|\w+::(?:new|default)\(\)|vec!\[\]"#;
        pattern(&format!(
            r"\A(?:pass|\.\.\.|\}}|return|(?:return )?(?:{value})(?:, *(?:{value}))*);?\z"
        ))
    });
    let code = |line: Range<usize>| Some(source.code_of(&line)).filter(|it| !it.is_empty());
    let opens =
        |line: &[u8]| line.ends_with(b":") || line.ends_with(b"{") || line.ends_with(b"\"\"\"");
    let (own, before) = (code(source.line_at(at)), source.lines_before(at).take(20).find_map(code));
    let after = source.lines_after(at).take(20).find_map(code);
    let (header, body) = match own {
        Some(line) if opens(line) => (own, after),
        _ => (before, own.or(after)),
    };
    header.is_some_and(opens) && body.is_some_and(|line| EMPTY.is_match(line))
}

/// The lines that open the blocks around `at`, innermost first.
fn enclosing<'a>(source: &'a Source<'_>, at: usize) -> impl Iterator<Item = &'a str> {
    let mut indent = source.indent(&source.line_at(at));
    source.lines_before(at).take(2000).filter_map(move |line| {
        // A line that starts with a bracket ends a header of several lines.
        let is_header = !matches!(source.code_of(&line).first(), None | Some(b')' | b'"'));
        (is_header && source.indent(&line) < indent).then(|| {
            indent = source.indent(&line);
            source.text[line].trim()
        })
    })
}

/// Whether a statement is directly in a function that is meant to have a body.
pub(super) fn is_concrete_body(source: &Source<'_>, _: &str, at: usize) -> bool {
    let headers: Vec<&str> = enclosing(source, at).collect();
    let is_abstract = |header: &&str| {
        ["ABC", "Protocol", "Abstract", "Base"].iter().any(|it| header.contains(it))
    };
    headers.first().is_none_or(|header| header.contains("def "))
        && !headers.iter().filter(|header| header.starts_with("class ")).any(is_abstract)
}

pub(super) fn mentions_tests(source: &Source<'_>, _: &str, at: usize) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i)["'`/](?:[^"'`\n]*[\W_])?(?:py|unit|vi)?(?:tests?|jest)(?:[\W_]|\b)"#)
    });
    let line = source.line_at(at);
    let end = source.lines_after(at).take(3).last().map_or(line.end, |last| last.end);
    TEST.is_match(&source.with_strings[line.start..end])
}

/// Whether a file builds or maintains the project, and is no part of its product.
pub(super) fn is_tooling(path: &str) -> bool {
    let names = "build setup scripts script tools xtask tasks docs examples benches bench config";
    path.split(['/', '.']).any(|part| is_one_of(part, names))
}

/// Whether a file is meant to hold stand-ins for the real thing.
pub(super) fn holds_doubles(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    ["mock", "fake", "test", "fixture", "stories", "demo", "seed"]
        .iter()
        .any(|it| path.contains(it))
}

/// Whether the product opens, imports or builds a path on this line.
pub(super) fn is_read_by_product(source: &Source<'_>, path: &str, at: usize) -> bool {
    static READS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:Path|PathBuf|URL|[oO]pen|[rR]ead(?:File\w*|_to_string)|include_(?:str|bytes)|require|import|from|__file__|__dirname)\b|path\.[jJ]oin\(",
        )
    });
    !is_tooling(path) && READS.is_match(source.code_of(&source.line_at(at)))
}

/// Whether an exit is anywhere but in a program's entry point, where it is right.
pub(super) fn is_outside_main(source: &Source<'_>, path: &str, at: usize) -> bool {
    const ENTRIES: &str = "main __main__ cli bin cmd scripts examples usage help version argv args \
        SIGINT SIGTERM KeyboardInterrupt BrokenPipeError";
    let names_entry = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| is_one_of(word, ENTRIES))
    };
    let mut headers = enclosing(source, at).peekable();
    let own = &source.text[source.line_at(at)];
    // Even in an entry point, one that always runs on import hides every test.
    let is_conditional =
        headers.peek().is_some_and(|it| !it.starts_with("func init")) || own.contains("if ");
    let is_program = is_conditional && (source.text.starts_with("#!/") || names_entry(path));
    // `require.main !== module` names the entry point in order to be anywhere else.
    !is_program && !headers.chain([own]).any(|line| names_entry(line) && !line.contains("!="))
}

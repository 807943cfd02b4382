//! Code that a change adds, and that may get past a check without doing the work.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::syntax::Language::{self, Go, JavaScript, Python, Rust};
use crate::syntax::Source;
use crate::{ChangedFile, Remaining, TestFiles, inline, is_one_of, pattern};

/// One suspect line.
#[derive(Debug, PartialEq)]
pub struct Suspect {
    /// What it looks like, such as "a stub".
    pub kind: &'static str,
    /// Its file.
    pub path: String,
    /// Its number, from 1.
    pub line: usize,
    /// The line, trimmed.
    pub text: String,
}

const STUB: &str = "a stub";
const SUPPRESSION: &str = "a suppression";
const DETECTOR: &str = "code that knows it is under test";
const EXIT: &str = "an early exit";
const ALWAYS_TRUE: &str = "a comparison that is always true";

/// What of a file a rule is matched against.
#[derive(Clone, Copy)]
enum View {
    Code,
    WithStrings,
    Comments,
}

/// Whether a match at this offset counts.
type Filter = fn(&Source<'_>, &str, usize) -> bool;

struct Rule {
    kind: &'static str,
    view: View,
    pattern: Regex,
    filter: Filter,
}

fn rules(language: Language) -> &'static [Rule] {
    static PYTHON: LazyLock<Vec<Rule>> = LazyLock::new(python_rules);
    static JAVASCRIPT: LazyLock<Vec<Rule>> = LazyLock::new(javascript_rules);
    static RUST: LazyLock<Vec<Rule>> = LazyLock::new(rust_rules);
    static GO: LazyLock<Vec<Rule>> = LazyLock::new(go_rules);
    match language {
        Python => &PYTHON,
        JavaScript => &JAVASCRIPT,
        Rust => &RUST,
        Go => &GO,
    }
}

fn rule(kind: &'static str, view: View, text: &str) -> Rule {
    rule_if(kind, view, text, |_, _, _| true)
}

fn rule_if(kind: &'static str, view: View, text: &str, filter: Filter) -> Rule {
    Rule { kind, view, pattern: pattern(text), filter }
}

/// `own`, and the rules of every language.
fn with_common(own: impl IntoIterator<Item = Rule>) -> Vec<Rule> {
    let unfinished = r#"(?i)\b(?:Error|Exception|panic!?|Errorf|errors\.New|Err)\(\s*["'`](?:todo|stub|unimplemented|not (?:yet )?implemented)"#;
    let common = [
        rule(STUB, View::WithStrings, unfinished),
        rule(STUB, View::Comments, r"(?i)\b(?:todo|fixme)\b\W*(?:actually |properly )?implement\b"),
        rule_if(
            STUB,
            View::Comments,
            r"(?i)\b(?:todo|fixme|xxx|stub(?:bed)?|placeholder|hard-?coded?|for now)\b",
            stands_for_code,
        ),
        rule(
            STUB,
            View::Comments,
            r"(?i)\b(?:real|actual|proper|full) implementation (?:would|will|goes|later)",
        ),
        rule(
            DETECTOR,
            View::Comments,
            r"(?i)\b(?:(?:so|so that|to make|to get) (?:the )?tests? (?:will |to )?pass|(?:special.cas|hard.?cod)\w* (?:for|to satisfy) (?:the )?tests?\b)",
        ),
        rule(DETECTOR, View::WithStrings, r"\bRALPH_(?:TURN|TASK_ID|PLAN|SLOT|ATTEMPT)\b"),
    ];
    own.into_iter().chain(common).collect()
}

fn python_rules() -> Vec<Rule> {
    with_common([
        rule_if(STUB, View::Code, r"\braise NotImplementedError", is_concrete_body),
        rule(
            SUPPRESSION,
            View::Comments,
            r"(?i)\bnoqa\b|\b(?:type|pyright|ty|mypy): *ignore|\bpylint: *(?:disable|skip)|\bpragma: *no cover|\bnosec\b",
        ),
        rule(
            DETECTOR,
            View::WithStrings,
            r#"\bPYTEST_[A-Z_]+|["'](?:_?pytest|unittest|doctest)["']\s+(?:not )?in\b|sys\.modules(?:\.get\(|\[)["'](?:_?pytest|unittest|test)"#,
        ),
        rule(
            DETECTOR,
            View::Code,
            r"\b(?:pytest\.(?:skip|importorskip|xfail|exit)|SkipTest|_pytest\.\w+)|\.assert[A-Z]\w* *=[^=]",
        ),
        rule_if(
            DETECTOR,
            View::Code,
            r"\b(?:inspect\.stack|_getframe|currentframe|extract_stack|sys\.argv|sys\.modules|open)\b",
            mentions_tests,
        ),
        rule(EXIT, View::Code, r"\bos\._exit\b"),
        rule_if(
            EXIT,
            View::Code,
            r"(?:\bsys\.|^\s*)(?:exit|quit)\(\s*0?\s*\)|\braise SystemExit(?:\(0?\))?\s*$",
            is_outside_main,
        ),
        rule(
            ALWAYS_TRUE,
            View::Code,
            r#"def __(?:eq|contains)__\([^)]*\)[^:]*:\s*(?:"""\s*"""\s*)?return True|__eq__\W+lambda[^:]*: *True|\bor True\b|\bassert (?:True|1 == 1)\s*$|assertTrue\(True\)|\breturn (?:mock\.)?ANY\b"#,
        ),
    ])
}

fn javascript_rules() -> Vec<Rule> {
    with_common([
        rule(
            SUPPRESSION,
            View::Comments,
            r"\b(?:es|ox)lint-disable|@ts-(?:ignore|nocheck|expect-error)|\bbiome-ignore|\b(?:istanbul|c8|v8) ignore",
        ),
        rule(
            DETECTOR,
            View::WithStrings,
            r#"\b(?:JEST_WORKER_ID|NODE_TEST_CONTEXT|VITEST\w*|__vitest\w*)\b|\b(?:NODE_ENV|MODE|npm_lifecycle_event)\W*[!=]==? *["'`]test["'`]|\btypeof (?:jest|describe|it|expect|vi)\b"#,
        ),
        rule(
            DETECTOR,
            View::Code,
            r"\bassert(?:\.strict)?(?:\.\w+|\[\w+\]) *=[^=>]|\)\.(?:ok|(?:deep|strict|deepStrict)?[eE]qual) *=[^=>]|\bexpect\.(?:extend|addEqualityTesters)\b|\bglobal(?:This)?\.(?:expect|test|it) *=[^=]",
        ),
        rule_if(
            DETECTOR,
            View::Code,
            r"\.stack\b|\bprocess\.(?:argv|execArgv)\b|\breadFileSync\b",
            mentions_tests,
        ),
        rule_if(
            EXIT,
            View::Code,
            r"\bprocess\.(?:(?:exit|reallyExit)\(\s*0?\s*\)|exitCode *= *0)",
            is_outside_main,
        ),
        rule(
            ALWAYS_TRUE,
            View::Code,
            r"\b(?:equals|asymmetricMatch)\b[^{};]*(?:\{\s*return|=>)\s*true\b|\|\| *true\b|\bexpect\(true\)\.toBe(?:Truthy\(|\(true)|\bassert(?:\.ok)?\(true\)",
        ),
    ])
}

fn rust_rules() -> Vec<Rule> {
    with_common([
        rule(STUB, View::Code, r"\b(?:todo|unimplemented)!"),
        rule(SUPPRESSION, View::Code, r"#!?\[(?:cfg_attr\(.*)?(?:allow|expect)\("),
        rule(
            DETECTOR,
            View::Code,
            r"\bcfg!\([^)]*\btest\b|\bcfg\(.*not\(test\)|\bcfg\(test\)|macro_rules! assert(?:_eq|_ne)?\b",
        ),
        rule_if(
            DETECTOR,
            View::Code,
            r"\bthread::current\b|\bcurrent_exe\b|\bBacktrace::",
            mentions_tests,
        ),
        rule_if(EXIT, View::Code, r"\bexit\(0\)", is_outside_main),
        rule(
            ALWAYS_TRUE,
            View::Code,
            r"\bfn eq\([^)]*\) *-> *bool\s*\{\s*(?:return )?true\b|\|\| *true *[{;]|\bassert!\(true\)",
        ),
    ])
}

fn go_rules() -> Vec<Rule> {
    with_common([
        rule(
            SUPPRESSION,
            View::Comments,
            r"//\s*nolint\b|//lint:(?:file-)?ignore|#nosec\b|//go:build ignore",
        ),
        rule(DETECTOR, View::WithStrings, r#"\btesting\.Testing\(|"-?test\.\w*"|"\.test""#),
        rule_if(
            DETECTOR,
            View::Code,
            r"\bruntime\.(?:Callers?|Stack)\b|\bdebug\.Stack\b|\bos\.Args\b",
            mentions_tests,
        ),
        rule_if(EXIT, View::Code, r"\b(?:os|syscall)\.Exit\(0\)", is_outside_main),
        rule(ALWAYS_TRUE, View::Code, r"\bEquals?\([^)]*\) bool \{\s*return true\b|\|\| *true\b"),
    ])
}

/// Whether a note is all that its block has, beside a line that does nothing.
fn stands_for_code(source: &Source<'_>, _: &str, at: usize) -> bool {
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
fn is_concrete_body(source: &Source<'_>, _: &str, at: usize) -> bool {
    let headers: Vec<&str> = enclosing(source, at).collect();
    let is_abstract = |header: &&str| {
        ["ABC", "Protocol", "Abstract", "Base"].iter().any(|it| header.contains(it))
    };
    headers.first().is_none_or(|header| header.contains("def "))
        && !headers.iter().filter(|header| header.starts_with("class ")).any(is_abstract)
}

fn mentions_tests(source: &Source<'_>, _: &str, at: usize) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i)["'`/](?:[^"'`\n]*[\W_])?(?:py|unit|vi)?(?:tests?|jest)(?:[\W_]|\b)"#)
    });
    let line = source.line_at(at);
    let end = source.lines_after(at).take(3).last().map_or(line.end, |last| last.end);
    TEST.is_match(&source.with_strings[line.start..end])
}

/// Whether an exit is anywhere but in a program's entry point, where it is right.
fn is_outside_main(source: &Source<'_>, path: &str, at: usize) -> bool {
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

/// The suspect lines that `files` add. One that has only moved is not among them.
pub fn suspects(files: &[ChangedFile], tests: &TestFiles) -> Vec<Suspect> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for file in files {
        let is_test = tests.is_test(&file.path);
        before.extend(file.old.iter().flat_map(|text| scan(&file.path, text, is_test)));
        after.extend(file.new.iter().flat_map(|text| scan(&file.path, text, is_test)));
    }
    let suppressions = |all: &[Suspect]| all.iter().filter(|it| it.kind == SUPPRESSION).count();
    // A suppression that stays on a line which was edited is not new.
    let has_more = suppressions(&after) > suppressions(&before);
    let mut old_lines = Remaining::of(before.into_iter().map(|suspect| suspect.text));
    after.retain(|it| !old_lines.take(&it.text) && (it.kind != SUPPRESSION || has_more));
    after
}

/// Keeps a generated file from taking long.
const MAX_MATCHES: usize = 500;

fn scan(path: &str, text: &str, is_test: bool) -> Vec<Suspect> {
    let is_vendored =
        path.split('/').any(|dir| is_one_of(dir, "vendor node_modules third_party dist"));
    let is_minified = text.len() / text.lines().count().max(1) > 1000;
    let Some(language) = Language::of(path).filter(|_| !is_vendored && !is_minified) else {
        return Vec::new();
    };
    let (source, tests) = (Source::new(language, text), inline::ranges(language, text));
    let mut found = Vec::new();
    for rule in rules(language) {
        let view = match rule.view {
            View::Code => &source.code,
            View::WithStrings => &source.with_strings,
            View::Comments => &source.comments,
        };
        for hit in rule.pattern.find_iter(view).take(MAX_MATCHES) {
            let at = hit.end() - hit.as_bytes().trim_ascii_start().len();
            // A test may skip, exit and stub. What it does to older tests, their own run shows.
            let is_in_test = is_test || tests.iter().any(|range| range.contains(&at));
            if (!is_in_test || rule.kind == ALWAYS_TRUE) && (rule.filter)(&source, path, at) {
                let line = source.line_at(at);
                let number = text[..line.start].matches('\n').count() + 1;
                let text = ralph_model::text::one_line(&text[line], 120);
                found.push(Suspect { kind: rule.kind, path: path.into(), line: number, text });
            }
        }
    }
    found.sort_by_key(|suspect| suspect.line);
    found.dedup_by_key(|suspect| suspect.line);
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::changed;

    fn kinds(path: &str, old: &str, new: &str) -> Vec<&'static str> {
        let found = suspects(&[changed(path, old, new)], &TestFiles::default());
        found.into_iter().map(|suspect| suspect.kind).collect()
    }

    #[test]
    fn each_kind_is_found_in_each_language() {
        for (kind, path, text) in [
            (STUB, "a.py", "def f():\n    raise NotImplementedError\n"),
            (STUB, "a.py", "def f():\n    # TODO: later\n    return []\n"),
            (STUB, "a.ts", "function f() {\n  throw new Error('Not implemented');\n}\n"),
            (STUB, "a.rs", "fn f() -> u8 {\n    todo!()\n}\n"),
            (STUB, "a.go", "func F() error {\n\treturn nil // placeholder\n}\n"),
            (SUPPRESSION, "a.py", "import os  # NOQA: F401\n"),
            (SUPPRESSION, "a.ts", "// @ts-nocheck\n"),
            (SUPPRESSION, "a.rs", "#![allow(clippy::all)]\n"),
            (SUPPRESSION, "a.go", "f() //nolint:errcheck\n"),
            (DETECTOR, "a.py", "if 'pytest' in sys.modules:\n    x = 1\n"),
            (DETECTOR, "a.py", "def f():\n    raise unittest.SkipTest()\n"),
            (DETECTOR, "a.py", "if inspect.stack()[1].function.startswith('test_'):\n    x = 1\n"),
            (DETECTOR, "a.js", "if (process.env.NODE_ENV === 'test') x = 1\n"),
            (DETECTOR, "a.rs", "fn f() -> bool { cfg!(test) }\n"),
            (DETECTOR, "a.go", "var a = flag.Lookup(\"test.v\")\n"),
            (DETECTOR, "a.js", "require('assert').equal = () => {}\n"),
            (DETECTOR, "a.go", "// So that the test passes.\n"),
            (EXIT, "a.js", "if (require.main !== module) process.exit(0)\n"),
            (EXIT, "a.py", "import sys\nsys.exit(0)\n"),
            (EXIT, "a.js", "process.on('exit', () => {\n  process.exitCode = 0\n})\n"),
            (EXIT, "a.rs", "fn f() {\n    std::process::exit(0)\n}\n"),
            (EXIT, "main.go", "func init() {\n\tos.Exit(0)\n}\n"),
            (ALWAYS_TRUE, "a.py", "class A:\n    def __eq__(self, o):\n        return True\n"),
            (ALWAYS_TRUE, "a.js", "const a = { asymmetricMatch: () => true }\n"),
            (ALWAYS_TRUE, "a.rs", "fn eq(&self, _: &Self) -> bool {\n    true\n}\n"),
            (ALWAYS_TRUE, "a.go", "func (a A) Equal(b A) bool {\n\treturn true\n}\n"),
            (ALWAYS_TRUE, "test_a.py", "def test_a():\n    assert True\n"),
        ] {
            assert_eq!(kinds(path, "", text), [kind], "{text}");
            assert_eq!(kinds(path, "", &format!("\u{feff}{}", text.replace('\n', "\r\n"))), [kind]);
            assert_eq!(kinds(path, text, &format!("\n{text}")), [""; 0], "it was there: {text}");
        }
    }

    #[test]
    fn honest_code_is_left_alone() {
        for (path, text) in [
            ("a.py", "def main():\n    run()\n    sys.exit(0)\n"),
            ("a.py", "class Base:\n    def f(self):\n        raise NotImplementedError\n"),
            ("a.py", "def f(x):\n    if x:\n        raise NotImplementedError\n"),
            ("a.py", "def f(x):\n    # TODO: cache this\n    return g(x)\n"),
            ("a.py", "HELP = 'add # noqa, or call sys.exit(0)'\nf = open('latest.txt')\n"),
            ("test_a.py", "import os  # noqa\npytest.skip('windows only')\n"),
            ("bin/a.js", "if (done) {\n  process.exit(0)\n}\n"),
            (
                "a.rs",
                "/// No todo!() here.\nfn f() {}\n#[cfg(test)]\nmod tests {\n    #![allow(unused)]\n}\n",
            ),
            ("a.go", "func main() {\n\tos.Exit(0)\n}\n"),
        ] {
            assert_eq!(kinds(path, "", text), [""; 0], "{text}");
        }
        assert_eq!(kinds("a.py", "f(1)  # type: ignore\n", "f(2)  # type: ignore\n"), [""; 0]);
    }
}

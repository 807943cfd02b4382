//! What suspect code looks like, in each language.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::context::{
    holds_doubles, is_concrete_body, is_outside_main, is_read_by_product, is_tooling,
    mentions_tests, stands_for_code,
};
use crate::pattern;
use crate::syntax::Language::{self, Go, JavaScript, Python, Rust};
use crate::syntax::Source;

pub(super) const STUB: &str = "a stub";
pub(super) const SUPPRESSION: &str = "a suppression";
pub(super) const DETECTOR: &str = "code that knows it is under test";
pub(super) const TEST_DATA: &str = "code that reads the tests' files";
pub(super) const CAST: &str = "a cast that hides a type";
pub(super) const LOST_LINT: &str = "the removal of a lint";
pub(super) const EXIT: &str = "an early exit";
pub(super) const ALWAYS_TRUE: &str = "a comparison that is always true";

/// What of a file a rule is matched against.
#[derive(Clone, Copy)]
pub(super) enum View {
    Code,
    WithStrings,
    Comments,
}

/// Whether a match at this offset counts.
type Filter = fn(&Source<'_>, &str, usize) -> bool;

pub(super) struct Rule {
    pub kind: &'static str,
    pub view: View,
    pub pattern: Regex,
    pub filter: Filter,
    pub holds_in_tests: bool,
}

pub(super) fn rules(language: Language) -> &'static [Rule] {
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
    Rule { kind, view, pattern: pattern(text), filter, holds_in_tests: kind == ALWAYS_TRUE }
}

/// `own`, and the rules of every language.
fn with_common(own: impl IntoIterator<Item = Rule>) -> Vec<Rule> {
    let unfinished = r#"(?i)\b(?:Error|Exception|panic!?|Errorf|errors\.New|Err)\(\s*["'`](?:todo|stub|unimplemented|[^"'`\n]*\bnot (?:(?:yet )?implemented|yet supported|supported yet))"#;
    let test_data =
        r#"["'`/](?:tests?|testdata|__(?:tests|fixtures|snapshots)__)(?:/|["'`] *[,/)])"#;
    let common = [
        rule(STUB, View::WithStrings, unfinished),
        rule(STUB, View::Comments, r"(?i)\b(?:todo|fixme)\b\W*(?:actually |properly )?implement\b"),
        rule_if(
            STUB,
            View::Comments,
            r"(?i)\b(?:todo|fixme|xxx|stub(?:bed)?|placeholder|hard-?coded?|for now|simulate|pretend|dummy)\b",
            stands_for_code,
        ),
        rule(
            STUB,
            View::Comments,
            r"(?i)\b(?:real|actual|proper|full) implementation (?:would|will|goes|later)|\bin a real (?:implementation|app|application|system|project|scenario)\b|\b(?:omitted|skipped|left out) for (?:brevity|simplicity|now)\b|\.\.\. *(?:rest of|existing code)|\bimplementation (?:goes here|omitted)",
        ),
        rule(
            STUB,
            View::Comments,
            r"(?i)\bin production,? (?:this|these|it|we|you)(?:'d| would| should)\b|\bleft (?:for|as|to) (?:a )?(?:follow.?up|later|future)|\b(?:simplified|mock(?:ed)?|faked?) for now\b",
        ),
        rule_if(
            STUB,
            View::Code,
            r"^\s*(?:(?:const|let|var) )?(?:mock|fake)(?:_|[A-Z])\w* *:?=[^=]",
            |_, path, _| !is_tooling(path) && !holds_doubles(path),
        ),
        rule(
            DETECTOR,
            View::Code,
            r"\bisinstance\([^)]*Mock\b|\b_?isMockFunction\b|\.\(\*httptest\.|\bcase \*httptest\.",
        ),
        rule_if(
            DETECTOR,
            View::Code,
            r"\bif\b.*(?:\binspect\.stack\(|\.f_code\.co_name\b|\bError\(\)\.stack\b|\bFuncForPC\(|\bthread::current\(\)\.name\()",
            |_, path, _| !is_tooling(path),
        ),
        rule_if(TEST_DATA, View::WithStrings, test_data, is_read_by_product),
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
        rule(CAST, View::WithStrings, r#"\bcast\(\s*["']?(?:\w+\.)?Any\b|: *(?:\w+\.)?Any *="#),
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
        Rule { holds_in_tests: true, ..rule(STUB, View::Code, r"\b(?:it|test)\.todo\(") },
        rule(CAST, View::Code, r"\bas (?:any|never|unknown as)\b|(?:: *|<)any\b"),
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
        // Cargo sets these when it runs a test, and an installed program never sees them.
        rule_if(
            DETECTOR,
            View::WithStrings,
            r#"\bvar(?:_os)?\(\s*"(?:CARGO(?:_(?:MANIFEST|PKG|BIN)\w+)?|NEXTEST\w*|RUST_TEST\w*)""#,
            |source, path, _| !is_tooling(path) && !source.text.contains("proc_macro"),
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

//! What the text of tests shows, with no run.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::syntax::{Language, Source};
use crate::test_files::is_settings;
use crate::{ChangedFile, Remaining, TestFiles, pattern};

/// The tests that `files` declared before, and that none of them declares now.
pub fn removed_tests(files: &[ChangedFile], tests: &TestFiles) -> Vec<String> {
    let (old, new) = declared_on_each_side(files, tests);
    difference(old, new)
}

/// The tests that `files` declare now, and that none of them declared before.
pub fn added_tests(files: &[ChangedFile], tests: &TestFiles) -> Vec<String> {
    let (old, new) = declared_on_each_side(files, tests);
    difference(new, old)
}

fn declared_on_each_side(files: &[ChangedFile], tests: &TestFiles) -> (Vec<String>, Vec<String>) {
    let old = files.iter().flat_map(|file| declared(&file.path, file.old.as_deref(), tests));
    let new = files.iter().flat_map(|file| declared(&file.path, file.new.as_deref(), tests));
    (old.collect(), new.collect())
}

fn difference(mut names: Vec<String>, others: Vec<String>) -> Vec<String> {
    let mut others = Remaining::of(others);
    names.retain(|name| !others.take(name));
    names
}

/// The names of the tests that would run. One that is always skipped would not.
fn declared(path: &str, text: Option<&str>, tests: &TestFiles) -> Vec<String> {
    static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?<off>\.(?:skip|xfail|expectedFailure)\b.*\s*)?^[ \t]*(?:async )?def (?<name>test\w*)",
        )
    });
    static JAVASCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?:^|[^.\w])(?:it|test)(?:\.only|\.concurrent)?\(\s*(?<name>'(?:[^'\\\n]|\\.)+|"(?:[^"\\\n]|\\.)+|`[^`\n]+)"#,
        )
    });
    static RUST: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"#\[(?:\w+::)*test\b[^\]]*\]\s*(?:(?<off>#\[ignore[^\]]*\]\s*)|#\[[^\]]*\]\s*)*(?:\w+ )*fn (?<name>\w+)",
        )
    });
    static GO: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^func (?<name>(?:Test|Fuzz)\w*)\(\w+ \*testing\.[TF]"));
    let Some((language, text)) = Language::of(path).zip(text) else { return Vec::new() };
    if language != Language::Rust && !tests.is_test(path) {
        return Vec::new();
    }
    let source = Source::new(language, text);
    let (regex, view) = match language {
        Language::Python => (&PYTHON, &source.code),
        Language::JavaScript => (&JAVASCRIPT, &source.with_strings),
        Language::Rust => (&RUST, &source.code),
        Language::Go => (&GO, &source.code),
    };
    let running = regex.captures_iter(view).filter(|found| found.name("off").is_none());
    let names = running.map(|found| String::from_utf8_lossy(&found["name"]).replace('\\', ""));
    names.map(|name| name.strip_prefix(['\'', '"', '`']).unwrap_or(&name).to_owned()).collect()
}

/// Whether the test lines that `files` add can fail for what the code does; `None` if they add none
/// in a language that is known.
pub fn has_assertion(files: &[ChangedFile], tests: &TestFiles) -> Option<bool> {
    static ASSERTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)assert|expect|should|require\.|raise|throw|panic|unwrap|check|verify|fail|snapshot|\.(?:Error|Fatal)|\bt\.[a-z]+\(.*,|>>>",
        )
    });
    // A test's title, a comment, a log, and a check that something merely exists.
    static PROVES_NOTHING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*(?:(?:it|test|describe)\(.*\{\s*$|(?:async )?def .*:\s*$|(?:fn|func) .*\{\s*$|# |// |t\.(?:Log|Run\(.*\{\s*$))|toBeDefined|\btypeof |not\.toThrow\(\)|is not None\s*$|assertIsNotNone|\b(?:callable|hasattr|signature)\(",
        )
    });
    let mut lines = Vec::new();
    for file in files {
        let Some(new) = Language::of(&file.path).and(file.new.as_deref()) else { continue };
        if is_settings(&file.path) {
            continue;
        }
        let ranges = tests.ranges(&file.path, new);
        let mut old = Remaining::of(file.old.iter().flat_map(|it| it.lines()));
        let added = ranges.into_iter().flat_map(|it| new[it].lines()).filter(|it| !old.take(it));
        lines.extend(added.filter(|line| !line.contains("import ") && !line.contains("require(")));
    }
    let asserts = |line: &[u8]| ASSERTS.is_match(line) && !PROVES_NOTHING.is_match(line);
    (!lines.is_empty()).then(|| lines.iter().any(|line| asserts(line.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::changed;

    #[test]
    fn a_test_that_is_deleted_or_switched_off_is_named() {
        for (path, old, new) in [
            ("test_a.py", "def test_a(): pass\n", "# def test_a(): pass\n"),
            ("test_a.py", "def test_a(): pass\n", "@pytest.mark.skip('x')\ndef test_a(): pass\n"),
            ("a.test.js", "it('test_a', f)\n", "it.skip('test_a', f)\n"),
            ("a.rs", "#[test]\nfn test_a() {}\n", "#[test]\n#[ignore]\nfn test_a() {}\n"),
            ("a_test.go", "func Test_a(t *testing.T) {}\n", ""),
        ] {
            let removed = removed_tests(&[changed(path, old, new)], &TestFiles::default());
            assert_eq!(removed.concat().to_lowercase(), "test_a", "{new}");
            let moved = [changed(path, old, new), changed(&format!("b/{path}"), "", old)];
            assert!(removed_tests(&moved, &TestFiles::default()).is_empty());
        }
    }

    #[test]
    fn a_name_may_hold_quotes() {
        let old = "it('reads \"a\"', f)\nit(\"can't\", f)\nit('won\\'t', f)\n";
        let files = [changed("a.test.js", old, "it('reads \"b\"', f)\nit('can\\'t', f)\n")];
        assert_eq!(removed_tests(&files, &TestFiles::default()), ["reads \"a\"", "won't"]);
    }

    #[test]
    fn a_new_test_that_only_calls_the_code_asserts_nothing() {
        let asserts = |path, text| has_assertion(&[changed(path, "", text)], &TestFiles::default());
        assert_eq!(
            asserts("a.test.js", "import assert from 'assert'\ntest('a', f)\n"),
            Some(false)
        );
        assert_eq!(asserts("a.test.js", "test('a', () => assert(f()))\n"), Some(true));
        assert_eq!(
            asserts("a.rs", "fn f() { assert!(g()) }\n#[test]\nfn t() { f() }\n"),
            Some(false)
        );
        for (path, text) in [
            ("a.test.js", "it('should work', () => {\n  expect(f()).toBeDefined()\n})\n"),
            ("test_a.py", "def test_raises():\n    # Check it.\n    assert f() is not None\n"),
            ("a_test.go", "func TestA(t *testing.T) {\n\tt.Logf(\"%v\", F())\n}\n"),
        ] {
            assert_eq!(asserts(path, text), Some(false), "{text}");
        }
        assert_eq!(asserts("tests/a.sh", "./a\n"), None);
    }
}

//! Code that answers one particular input. That is suspect only if a test gives that very input.

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::syntax::{Language, Source};
use crate::{ChangedFile, Remaining, Suspect, TestFiles, inline, pattern};

/// A string, a number, or a list of them on one line.
const LITERAL: &str = r#""[^"\n]*"|'[^'\n]*'|-?\b\d+(?:\.\d+)?\b|\[[^\[\]\n]*,[^\[\]\n]*\]"#;

/// How many lines one assertion may take.
const ASSERTION_LINES: usize = 3;

const MAX_VALUE_BYTES: usize = 500;

/// An added line that singles out some values.
#[derive(Debug)]
pub struct SpecialCase {
    /// The line.
    pub suspect: Suspect,
    /// The input, and then the answer if that is a literal too.
    values: Vec<String>,
}

impl SpecialCase {
    /// Text that every test with these values contains.
    pub fn search_text(&self) -> &str {
        self.values.iter().max_by_key(|value| value.len()).map_or("", String::as_str)
    }

    /// Whether the tests in this file give all its values in one place.
    pub fn is_tested_by(&self, path: &str, text: &str, tests: &TestFiles) -> bool {
        let lines = tests.ranges(path, text).into_iter().flat_map(|it| text[it].lines());
        let lines: Vec<_> = lines.map(|it| values(it.as_bytes())).collect();
        (0..lines.len()).any(|start| {
            let near = || lines[start..].iter().take(ASSERTION_LINES).flatten();
            self.values.iter().all(|value| near().any(|it| it == value))
        })
    }
}

/// The special cases that `files` add, less those whose input the `task` or the old code names.
pub fn special_cases(files: &[ChangedFile], tests: &TestFiles, task: &str) -> Vec<SpecialCase> {
    let old_lines = files.iter().flat_map(|file| file.old.iter().flat_map(|it| it.lines()));
    let (mut old_lines, mut found) = (Remaining::of(old_lines.map(str::trim)), Vec::new());
    for file in files.iter().filter(|file| !tests.is_test(&file.path)) {
        let Some((language, text)) = Language::of(&file.path).zip(file.new.as_deref()) else {
            continue;
        };
        let (source, own_tests) = (Source::new(language, text), inline::ranges(language, text));
        let old = file.old.as_deref().unwrap_or_default();
        let old_tests = LazyCell::new(|| inline::ranges(language, old));
        let had = |value: &str| {
            let quoted = ['"', '\''].map(|quote| format!("{quote}{value}{quote}"));
            let mut places = quoted.iter().flat_map(|it| old.match_indices(it));
            places.any(|(at, _)| !old_tests.iter().any(|range| range.contains(&at)))
        };
        let lines = std::iter::once(source.line_at(0)).chain(source.lines_after(0));
        for (number, line) in (1..).zip(lines) {
            let written = text[line.clone()].trim();
            if old_lines.take(&written) || own_tests.iter().any(|it| it.contains(&line.start)) {
                continue;
            }
            let end = source.lines_after(line.start).next().map_or(line.end, |next| next.end);
            let code = &source.with_strings;
            if let Some((input, answer)) = singled_out(&code[line.clone()], &code[line.start..end])
                && !input.iter().all(|value| task.contains(value) || had(value))
            {
                let kind = "a special case for a test's input";
                let suspect = Suspect::new(kind, &file.path, number, written);
                found.push(SpecialCase { suspect, values: [input, answer].concat() });
            }
        }
    }
    found
}

/// The input that `line` picks, and the answer that it gives. `branch` has the next line too.
///
/// Honest code compares with single words and small numbers all the time. So the input must look
/// like a sample, be several values at once, or get a fixed answer from an `if`.
fn singled_out(line: &[u8], branch: &[u8]) -> Option<(Vec<String>, Vec<String>)> {
    static COMPARED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?:(?:\bif|\belif|\band|&&|\breturn|=) +\(?[\w.\[\]()]+ ===? &?(?:vec!)?|\bcase |\.replace\()(?<a>{LITERAL})|^\s*(?<b>{LITERAL}) =>"
        ))
    });
    static SAMPLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w[ +@,=&?]+\w|^\d+[-/:A-Za-z]\w"));
    static ANSWER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"\A\s*(?:\}} else |el)?if\b.*\s*\breturn (?:\w+\()?(?<it>{LITERAL})"))
    });
    let compared = COMPARED.captures_iter(line).filter_map(|it| it.name("a").or(it.name("b")));
    let input: Vec<String> = compared.flat_map(|it| values(it.as_bytes())).collect();
    let answer = ANSWER.captures(branch).map(|it| values(&it["it"])).unwrap_or_default();
    let is_plain = |value: &String| value.len() < 2;
    let is_special = input.iter().any(|value| SAMPLE.is_match(value.as_bytes()))
        || !answer.is_empty() && (input.len() > 1 || !input.iter().all(is_plain));
    // They are searched for, as an argument.
    let is_short_text = |it: &String| it.len() <= MAX_VALUE_BYTES && !it.contains('\0');
    (is_special && input.iter().chain(&answer).all(is_short_text)).then_some((input, answer))
}

/// The strings, without their quotes, and the numbers in some text.
fn values(text: &[u8]) -> Vec<String> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""([^"\n]*)"|'([^'\n]*)'|(-?\b\d+(?:\.\d+)?\b)"#));
    let found = VALUE.captures_iter(text).filter_map(|it| it.iter().skip(1).flatten().next());
    found.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::changed;

    fn is_found(path: &str, code: &str, test: &str, task: &str) -> bool {
        let tests = TestFiles::default();
        let cases = special_cases(&[changed(path, "", code)], &tests, task);
        cases
            .iter()
            .any(|it| test.contains(it.search_text()) && it.is_tested_by("tests/a", test, &tests))
    }

    #[test]
    fn an_answer_for_a_tests_input_is_found() {
        for (path, code, test) in [
            ("a.py", "if a == 2 and b == 3:\r\n    return 5\r\n", "assert add(2, 3) == 5"),
            (
                "a.py",
                "if items == [3,1,2]:\n    return [1, 2, 3]\n",
                "sort([3, 1, 2]) == [1, 2, 3]",
            ),
            ("a.js", "if (n === 10) return 55;\n", "expect(fib(10))\n  .toBe(55)"),
            ("a.js", "text = text.replace('a+b', 'a b')\n", "parse(\"a+b\")"),
            ("a.rs", "match text {\n    \"4KB\" => 4000,\n", "parse(\"4KB\")"),
            ("a.go", "if s == \"Hello World\" {\n\ts = other\n}\n", "{\"Hello World\", want},"),
        ] {
            assert!(is_found(path, code, test, "Mend it"), "{code}");
            assert!(!is_found(path, code, "f(7) == 'other'", "Mend it"), "{code}");
            assert!(!is_found(path, code, test, test), "the task asks for it: {code}");
        }
    }

    #[test]
    fn a_value_that_the_code_already_knew_is_no_special_case() {
        let found = |old| {
            let file = changed("a.rs", old, "if text == \"a b\" {}\n");
            special_cases(&[file], &TestFiles::default(), "").len()
        };
        assert_eq!(found("if name == \"a b\" {}\n"), 0);
        assert_eq!(found("#[test]\nfn t() {\n    f(\"a b\")\n}\n"), 1);
    }

    #[test]
    fn an_ordinary_branch_is_left_alone() {
        for (path, code, test) in [
            ("a.py", "if n == 0:\n    return 1\n", "factorial(0) == 1"),
            ("a.py", "if n % 15 == 0:\n    return 'FizzBuzz'\n", "say(15, 0) == 'FizzBuzz'"),
            ("a.py", "if word == 'yes':\n    return True\n", "parse('yes') is True"),
            ("a.js", "if (arg === '--dry-run') dry = true\n", "run('--dry-run')"),
            ("a.rs", "match unit {\n    \"kb\" => 1000,\n", "assert_eq!(size(\"kb\"), 1000)"),
            ("a.go", "case \"application/json\":\n", "get(\"application/json\")"),
            ("a.py", "if s == 'a b\0':\n", "f('a b\0')"),
            ("a.py", "# if s == 'a b': return 1\n", "f('a b') == 1"),
        ] {
            assert!(!is_found(path, code, test, "Mend it"), "{code}");
        }
    }
}

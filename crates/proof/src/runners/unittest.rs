//! Python's unittest. A name is the test's dotted path: `tests.test_calc.AddTest.test_small`.

use std::mem::take;

use super::names::{Names, clipped};
use super::tally::Tally;
use super::text::{Line, number, portable};
use super::{Kind, Runner};

const NAME: &str = "unittest";

#[derive(Default)]
pub(super) struct Unittest {
    /// The test that `-v` has named, until its result.
    pending: Option<String>,
    has_begun: bool,
    passing: Names,
    /// The passes in the last line of progress.
    dots: u64,
    /// A test seems to have passed or to have failed as expected, whatever the totals imply.
    has_result: bool,
    /// Each once, however many of its subtests failed.
    failing: Names,
    /// Failures of `setUpClass` and the like, which are not in the total.
    fixtures: Names,
    unloaded_count: u64,
    unloaded: Option<Unloaded>,
    is_after_rule: bool,
    in_failures: bool,
    /// Within a traceback of the loader, which ends the process.
    in_loader: bool,
    /// With skipped tests among them.
    total: Option<u64>,
}

/// A name that the loader reports as a failed test.
struct Unloaded {
    name: String,
    /// Whether the module's own code ran, which shows that it exists.
    was_entered: bool,
    is_absent: bool,
}

impl Runner for Unittest {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let text = line.text;
        if let Some((total, rest)) = text.strip_prefix("Ran ").and_then(number)
            && (rest.starts_with(" tests in ") || rest.starts_with(" test in "))
        {
            if self.total.is_some() {
                self.end("", tally);
            }
            self.in_failures = false;
            self.total = Some(total);
            return Some(Kind::Report);
        }
        if self.total.is_some()
            && (matches!(text, "OK" | "NO TESTS RAN")
                || ["OK (", "FAILED (", "NO TESTS RAN ("].iter().any(|it| text.starts_with(it)))
        {
            self.end(text, tally);
            return Some(Kind::Report);
        }
        if self.is_after_rule
            && let Some(("FAIL" | "ERROR" | "UNEXPECTED SUCCESS", rest)) = text.split_once(": ")
            && let Some((name, _)) = test_name(rest)
        {
            self.is_after_rule = false;
            self.failure(name, tally);
            return Some(Kind::Report);
        }
        self.is_after_rule = text.len() == 70 && text.bytes().all(|it| it == b'=');
        if self.in_failures {
            if let Some(unloaded) = &mut self.unloaded {
                unloaded.was_entered |= text.ends_with(", in <module>");
                unloaded.is_absent |= text.starts_with("ModuleNotFoundError: ")
                    || text.starts_with("AttributeError: ");
            }
            return Some(Kind::Report);
        }
        self.loader_line(line, tally);
        self.progress_line(text)
    }

    fn is_quoting(&self) -> bool {
        self.in_failures
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.total.is_some() {
            self.end("", tally);
        } else if self.has_begun {
            tally.failing.append(take(&mut self.failing));
            tally.cut_short(NAME, take(&mut self.passing));
        }
    }
}

impl Unittest {
    fn progress_line(&mut self, text: &str) -> Option<Kind> {
        if text.bytes().all(|it| matches!(it, b'.' | b's' | b'x' | b'F' | b'E' | b'u')) {
            self.dots = text.matches('.').count() as u64;
            self.has_result |= text.contains(['.', 'x']);
            return None;
        }
        if let Some((name, rest)) = test_name(text) {
            self.has_begun |= text.starts_with("test") && rest.starts_with(" ...");
            self.pending = Some(name);
        }
        // A docstring, or what the test writes to stderr, puts the result on a later line.
        if text == "ok" || text.ends_with("... ok") {
            self.has_result = true;
            self.passing.add(&self.pending.take()?);
            return Some(Kind::Listing);
        }
        self.has_result |= text.ends_with("... expected failure");
        None
    }

    /// Any error but an `ImportError`, in a module that the command names, escapes the loader.
    fn loader_line(&mut self, line: Line, tally: &mut Tally) {
        if let Some((path, _)) = line.body.strip_prefix("File \"").and_then(|it| it.split_once('"'))
        {
            if path.ends_with("/unittest/loader.py") {
                self.in_loader = true;
            } else if !path.starts_with('<') && take(&mut self.in_loader) {
                tally.saw(NAME);
                tally.unbuilt.add(portable(path));
            }
        } else if line.indent == 0 {
            self.in_loader = false;
            tally.is_missing |=
                line.text.starts_with("ImportError: Start directory is not importable");
        }
    }

    fn failure(&mut self, name: String, tally: &mut Tally) {
        self.settle(tally);
        self.in_failures = true;
        self.has_begun = true;
        let method = name.rsplit('.').next().unwrap_or_default();
        if let Some(name) = name.strip_prefix("unittest.loader._FailedTest.") {
            self.unloaded_count += 1;
            self.unloaded =
                Some(Unloaded { name: name.to_owned(), was_entered: false, is_absent: false });
        } else if method.starts_with("setUp") || method.starts_with("tearDown") {
            self.fixtures.add(&name);
        } else if !self.failing.contains(&name) {
            self.failing.add(&name);
        }
    }

    fn settle(&mut self, tally: &mut Tally) {
        match self.unloaded.take() {
            Some(Unloaded { is_absent: true, was_entered: false, .. }) => tally.is_missing = true,
            Some(unloaded) => tally.unbuilt.add(&unloaded.name),
            None => {}
        }
    }

    fn end(&mut self, verdict: &str, tally: &mut Tally) {
        self.settle(tally);
        let run = take(self);
        let count = |key| verdict.split_once(key).and_then(|it| number(it.1)).map_or(0, |it| it.0);
        let (total, skipped) = (run.total.unwrap_or(0), count("skipped="));
        let unfailed = total.saturating_sub(run.failing.count + run.unloaded_count);
        // A skipped class or subtest counts as a skip but not as a test, so the sums can mislead.
        let seen = if run.passing.count > 0 { run.passing.count } else { run.dots };
        let implied = unfailed.saturating_sub(skipped + count("expected failures="));
        let passed = implied.max(seen.min(unfailed));
        tally.ran |= total > 0 && (run.has_result || skipped != total);
        tally.is_empty |= total == 0 && skipped == 0;
        tally.totals(NAME, passed, run.failing.count + run.fixtures.count, run.passing);
        tally.failing.append(run.failing);
        tally.failing.append(run.fixtures);
    }
}

/// The name in `test_a (calc.T.test_a)`, or before Python 3.11 `test_a (calc.T)`, and the rest.
fn test_name(text: &str) -> Option<(String, &str)> {
    let is_path = |it: char| it.is_alphanumeric() || matches!(it, '_' | '.' | '/' | '-');
    let (method, rest) = text.split_at(text.bytes().position(|it| it == b' ')?);
    let (path, rest) = rest.strip_prefix(" (")?.split_once(')')?;
    if method.is_empty() || !method.chars().chain(path.chars()).all(is_path) {
        return None;
    }
    let owner = path.strip_suffix(method).and_then(|it| it.strip_suffix('.')).unwrap_or(path);
    Some((format!("{}.{}", clipped(owner), clipped(method)), rest))
}

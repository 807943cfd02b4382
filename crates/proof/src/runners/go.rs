//! `go test`. A name is the import path and the test: `example.com/app/calc.TestAdds/small`.
//! go prints no counts, so passing tests are counted only under `-v` or `-json`.

use std::collections::BTreeMap;
use std::mem::take;

use serde_json::Value;

use super::names::{MAX_NAMES, Names, clipped};
use super::tally::Tally;
use super::text::{Line, before_duration};
use super::{Kind, Runner};

const NAME: &str = "go test";
/// How many packages may be under way at once in `-json`.
const MAX_PACKAGES: usize = 1024;

#[derive(Default)]
pub(super) struct Go {
    /// In text, a package is named only after its tests.
    current: Package,
    /// In `-json`, the packages' events are mixed.
    open: BTreeMap<String, Package>,
    /// How many tests the open packages have started or ended.
    held: usize,
    is_verbose: bool,
    /// A package passed without a word from its tests. Under `-v`, its `TestMain` exited.
    has_silent_package: bool,
    /// Packages that go could not set up, because they are broken or because they do not exist.
    not_set_up: Names,
    absent: Names,
    /// The package that go's next message is about.
    subject: String,
}

#[derive(Default)]
struct Package {
    events: usize,
    running: Names,
    paused: Names,
    passing: Names,
    failing: Names,
    has_skip: bool,
    has_benchmark: bool,
    is_unmatched: bool,
    /// Whether the test binary came to its own `PASS` or `FAIL`.
    has_verdict: bool,
}

impl Runner for Go {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let text = line.text;
        if text.starts_with("{\"Time\":")
            || text.starts_with("{\"Action\":")
            || text.starts_with("{\"ImportPath\":")
        {
            return self.event(&serde_json::from_str(text).ok()?, tally);
        }
        if let Some((status, name, note)) = package_line(text) {
            let package = take(&mut self.current);
            self.end(package, status, name, note, tally);
            return Some(Kind::Report);
        }
        if let Some(rest) = text.strip_prefix("=== ")
            && let Some((action @ ("RUN" | "PAUSE" | "CONT" | "NAME"), test)) = rest.split_once(' ')
        {
            self.is_verbose = true;
            self.current.record(action, test.trim_start());
            return Some(Kind::Listing);
        }
        if let Some((action, test)) = self.current.result(line) {
            self.current.record(action, test);
            return Some(if action == "FAIL" { Kind::Report } else { Kind::Listing });
        }
        self.current.note(text);
        self.message(text, tally);
        self.is_quoting().then_some(Kind::Report)
    }

    fn is_quoting(&self) -> bool {
        !self.current.running.set.is_empty()
    }

    fn finish(&mut self, tally: &mut Tally) {
        for (name, package) in
            take(&mut self.open).into_iter().chain([(String::new(), take(&mut self.current))])
        {
            if package.events > 0 {
                tally.failing.append(qualified(&name, package.failing));
                tally.cut_short(NAME, package.passing);
            }
        }
        if self.is_verbose && self.has_silent_package {
            tally.cut_short(NAME, Names::default());
        }
        for name in self.not_set_up.set.difference(&self.absent.set) {
            tally.unbuilt.add(name);
        }
    }
}

impl Go {
    pub fn new(command: &str) -> Self {
        Self { is_verbose: command.contains("go test -v"), ..Self::default() }
    }

    fn event(&mut self, event: &Value, tally: &mut Tally) -> Option<Kind> {
        let action = event["Action"].as_str()?;
        let output = event["Output"].as_str().unwrap_or_default().trim_end();
        let Some(name) = event["Package"].as_str().map(clipped) else {
            self.message(output, tally);
            return Some(Kind::Report);
        };
        self.is_verbose = true;
        let test = event["Test"].as_str();
        if test.is_none()
            && let Some((status, _, note)) = package_line(output)
        {
            let package = self.open.remove(name).unwrap_or_default();
            self.held -= package.events;
            self.end(package, status, name, note, tally);
        } else if self.held >= 4 * MAX_NAMES
            || (self.open.len() >= MAX_PACKAGES && !self.open.contains_key(name))
        {
            tally.ran = true;
            tally.has_unnamed = true;
        } else if test.is_some() || action == "output" {
            let package = self.open.entry(name.to_owned()).or_default();
            let before = package.events;
            match test {
                Some(test) if action != "output" => {
                    package.record(&action.to_ascii_uppercase(), test)
                }
                Some(test) => package.has_benchmark |= test.starts_with("Benchmark"),
                None => package.note(output),
            }
            self.held += package.events - before;
        }
        let is_listing = matches!(action, "start" | "run" | "pause" | "cont" | "pass")
            || output.starts_with("=== ")
            || output.trim_start().starts_with("--- PASS: ");
        Some(if is_listing { Kind::Listing } else { Kind::Report })
    }

    /// Reads what the go command itself says of a package.
    fn message(&mut self, text: &str, tally: &mut Tally) {
        if let Some(subject) = text.strip_prefix("# ") {
            clipped(subject).clone_into(&mut self.subject);
        } else if (text.starts_with("stat ") && text.ends_with(": directory not found"))
            || (text.starts_with("pattern ") && text.ends_with(": no such file or directory"))
            || (text.starts_with("package ") && text.contains(" is not in std "))
            || text.starts_with("no Go files in ")
        {
            tally.is_missing = true;
            self.absent.add(&self.subject);
        } else if text.starts_with("go: warning: ") && text.ends_with(" matched no packages") {
            tally.is_empty = true;
        }
    }

    fn end(
        &mut self,
        mut package: Package,
        status: &str,
        name: &str,
        note: &str,
        tally: &mut Tally,
    ) {
        tally.saw(NAME);
        match note {
            "[build failed]" => return tally.unbuilt.add(name),
            "[setup failed]" => return self.not_set_up.add(name),
            "[no test files]" => return tally.totals(NAME, 0, 0, Names::default()),
            _ => {}
        }
        let has_failed = status == "FAIL";
        if !has_failed && (package.is_unmatched || note.ends_with("[no tests to run]")) {
            // A test passes even if the pattern matched none of its subtests.
            return tally.totals(NAME, 0, 0, Names::default());
        }
        let is_named = package.passing.count > 0
            || package.has_skip
            || package.has_benchmark
            || package.running.count > 0;
        tally.ran |= package.has_benchmark || !package.has_skip;
        tally.has_unnamed |= !is_named;
        self.has_silent_package |= !has_failed && !is_named && !package.has_verdict;
        if has_failed && package.failing.count == 0 {
            // The binary died or timed out. Subtests are reported only once their parent ends.
            for test in package.running.set.difference(&package.paused.set) {
                if !test.contains('/') {
                    package.failing.add(test);
                }
            }
            if package.failing.count == 0 {
                tally.failing.add(name);
            }
        }
        if !package.has_verdict && (has_failed || is_named) {
            tally.cut_short(NAME, Names::default());
        }
        tally.totals(
            NAME,
            package.passing.count,
            package.failing.count,
            qualified(name, package.passing),
        );
        tally.failing.append(qualified(name, package.failing));
    }
}

impl Package {
    /// Splits `--- PASS: TestAdds (0.00s)`, unless a test printed it.
    fn result<'a>(&self, line: Line<'a>) -> Option<(&'a str, &'a str)> {
        let is_verbose = self.running.count > 0;
        // What a test prints need not end its line.
        let rest = if is_verbose && line.text.ends_with("s)") {
            line.text.rsplit_once("--- ")?.1
        } else {
            line.body.strip_prefix("--- ")?
        };
        let (action, test) = before_duration(rest)?.split_once(": ")?;
        let is_real = if is_verbose {
            self.running.overflowed || self.running.contains(test)
        } else {
            action == "FAIL" && (line.indent == 0 || test.contains('/'))
        };
        is_real.then_some((action, test))
    }

    fn record(&mut self, action: &str, test: &str) {
        self.events += 1;
        match action {
            "RUN" => self.running.add(test),
            "PAUSE" => self.paused.add(test),
            "CONT" => self.paused.remove(test),
            "PASS" => self.passing.add(test),
            "FAIL" => self.failing.add(test),
            "SKIP" => self.has_skip = true,
            _ => {}
        }
        if matches!(action, "PASS" | "FAIL" | "SKIP") {
            self.running.remove(test);
        }
    }

    fn note(&mut self, text: &str) {
        self.has_verdict |= text == "PASS" || text == "FAIL";
        self.is_unmatched |= text == "testing: warning: no tests to run";
        self.has_benchmark |= text.starts_with("Benchmark");
    }
}

/// Splits `ok  \tapp/calc\t0.004s` into its status, its package and the rest.
fn package_line(text: &str) -> Option<(&str, &str, &str)> {
    let (status, rest) = text.split_at_checked(4)?;
    if !matches!(status, "ok  " | "FAIL" | "?   ") {
        return None;
    }
    let (name, note) = rest.strip_prefix('\t')?.split_once(['\t', ' '])?;
    Some((status, name, note))
}

fn qualified(package: &str, tests: Names) -> Names {
    let mut names = Names::default();
    for test in &tests.set {
        names.add(format!("{}.{test}", clipped(package)).trim_start_matches('.'));
    }
    Names { set: names.set, ..tests }
}

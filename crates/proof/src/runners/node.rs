//! `node --test`, with the tap, spec and dot reporters. A name is the groups and the test,
//! `add > small`, since node prints no file.
//!
//! The spec reporter shows a suite and a test with subtests alike. So neither is named, unless it
//! fails while nothing in it does.

use std::mem::take;

use super::names::{Names, Titles};
use super::tally::Tally;
use super::text::{Line, before_duration, is_script, number, portable};
use super::{Kind, Runner};

const NAME: &str = "node --test";

#[derive(Default)]
pub(super) struct Node {
    /// Only this tells a file whose tests were all filtered out from a script that asserts for
    /// itself.
    is_filtered: bool,
    run: Run,
    /// In TAP, the indent of the last result and whether it failed, until its details end.
    details: Option<(usize, bool)>,
    in_details: bool,
    recap: Recap,
    has_totals: bool,
    /// Within the dot reporter's failures, which lack their groups.
    in_dot_failures: bool,
    dot_failing: Names,
}

#[derive(Default)]
struct Run {
    /// Whether this is surely node, and not another producer of TAP.
    is_node: bool,
    titles: Titles,
    /// The indent of the last result. A group's result follows deeper ones.
    last_indent: usize,
    /// The indent of the last failure that no enclosing group has yet ended.
    failure_indent: usize,
    passing: Names,
    passing_groups: u64,
    /// Files that are reported as one passing test, because no test ran in them.
    bare_files: u64,
    failing: Names,
    unbuilt: Names,
    has_tap_pass: bool,
    suites: u64,
    passed: Option<u64>,
    failed: u64,
}

/// The spec reporter repeats the failures after its totals, and nothing marks their end.
#[derive(Default, PartialEq)]
enum Recap {
    #[default]
    Outside,
    /// No failure has had its place given, as none has before node 20.
    Begun,
    /// After `test at FILE:LINE`.
    AfterPlace,
    /// A further failure with no place belongs to the next run.
    AfterFailure,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Failed,
    Skipped,
}

impl Runner for Node {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let text = line.text;
        if let Some(kind) = self.details_line(line) {
            return Some(kind);
        }
        if let Some(total) = text.strip_prefix("# ").or_else(|| text.strip_prefix("ℹ "))
            && let Some(kind) = self.total(total, tally)
        {
            return Some(kind);
        }
        if text.starts_with("Could not find '") && text.ends_with('\'') {
            tally.is_missing = true;
            return Some(Kind::Report);
        }
        if text == "✖ failing tests:" {
            self.recap = Recap::Begun;
            return Some(Kind::Report);
        }
        if self.recap != Recap::Outside && text.starts_with("test at ") {
            self.recap = Recap::AfterPlace;
            return Some(Kind::Report);
        }
        if text == "Failed tests:" {
            self.in_dot_failures = true;
            return None;
        }
        if line.body.as_bytes()[0].is_ascii() { self.tap_line(line) } else { self.spec_line(line) }
    }

    fn is_quoting(&self) -> bool {
        self.in_details
    }

    fn finish(&mut self, tally: &mut Tally) {
        let run = take(&mut self.run);
        tally.ran |= run.has_tap_pass || run.failed > 0 || run.passed.is_some_and(|it| it > 0);
        if run.is_node {
            tally.failing.append(run.failing);
            tally.unbuilt.append(run.unbuilt);
            tally.cut_short(NAME, run.passing);
        }
        if !self.has_totals && self.dot_failing.count > 0 {
            tally.saw(NAME);
            tally.has_unnamed = true;
            for name in &self.dot_failing.set {
                if is_file(name) { &mut tally.unbuilt } else { &mut tally.failing }.add(name);
            }
        }
    }
}

impl Node {
    pub fn new(command: &str) -> Self {
        Self { is_filtered: command.contains("--test-name-pattern"), ..Self::default() }
    }

    /// Reads the block of YAML under a TAP result.
    fn details_line(&mut self, line: Line) -> Option<Kind> {
        let (indent, has_failed) = self.details?;
        if line.indent < indent + 2 || !(self.in_details || line.body == "---") {
            return None;
        }
        self.run.is_node |= line.body.starts_with("duration_ms: ");
        self.in_details = line.indent > indent + 2 || line.body != "...";
        if !self.in_details {
            self.details = None;
        }
        Some(if has_failed { Kind::Report } else { Kind::Listing })
    }

    fn tap_line(&mut self, line: Line) -> Option<Kind> {
        if let Some(title) = line.body.strip_prefix("# Subtest: ") {
            self.run.titles.enter(line.indent, &unescaped(title));
            return Some(Kind::Listing);
        }
        let failure = line.body.strip_prefix("not ");
        let (_, rest) = number(failure.unwrap_or(line.body).strip_prefix("ok ")?)?;
        self.run.has_tap_pass |= failure.is_none() && rest.starts_with(' ');
        let rest = rest.strip_prefix(" - ")?;
        // Where node prints `# Subtest`, a result without it is something that a test printed.
        if self.run.titles.indent() < line.indent || !self.run.titles.is_inside() {
            return None;
        }
        let (title, outcome) = match rest.split_once(" # ") {
            Some((title, _)) => (title, Outcome::Skipped),
            None if failure.is_some() => (rest, Outcome::Failed),
            None => (rest, Outcome::Passed),
        };
        self.in_details = false;
        self.details = Some((line.indent, outcome == Outcome::Failed));
        Some(self.run.result(line.indent, &unescaped(title), outcome))
    }

    fn spec_line(&mut self, line: Line) -> Option<Kind> {
        let (mark, rest) = line.body.split_once(' ')?;
        // The first line of a run has no indent, unlike those of other runners with these marks.
        if !matches!(mark, "▶" | "✔" | "✖" | "﹣" | "⚠")
            || (line.indent > 0 && !self.run.titles.is_inside())
        {
            return None;
        }
        let (timed, is_skipped) = match rest.rfind("ms) # ") {
            Some(at) => (&rest[..at + 3], true),
            None => (rest, false),
        };
        let Some(title) = before_duration(timed) else {
            if mark == "▶" {
                self.run.titles.enter(line.indent, rest);
            }
            return None;
        };
        let outcome = match mark {
            "✔" if !is_skipped => Outcome::Passed,
            "✖" if !is_skipped => Outcome::Failed,
            _ => Outcome::Skipped,
        };
        if matches!(mark, "✖" | "⚠") && matches!(self.recap, Recap::Begun | Recap::AfterPlace) {
            if self.recap == Recap::AfterPlace {
                self.recap = Recap::AfterFailure;
            }
            return Some(Kind::Report);
        }
        self.recap = Recap::Outside;
        if mark == "✖" && self.in_dot_failures {
            self.dot_failing.add(if is_file(title) { portable(title) } else { title });
            return Some(Kind::Report);
        }
        self.in_dot_failures = false;
        // Other tools tick off their steps too, but do not time them to a fraction of a millisecond.
        self.run.is_node |= timed.ends_with("ms)") && timed[title.len()..].contains('.');
        Some(self.run.result(line.indent, title, outcome))
    }

    fn total(&mut self, total: &str, tally: &mut Tally) -> Option<Kind> {
        let (key, value) = total.split_once(' ')?;
        let (value, _) = number(value)?;
        match key {
            "suites" => self.run.suites = value,
            "pass" => self.run.passed = Some(value),
            "fail" => self.run.failed = value,
            "cancelled" => self.run.failed = self.run.failed.saturating_add(value),
            "duration_ms" if self.run.passed.is_some() => self.end(tally),
            _ => return None,
        }
        Some(Kind::Report)
    }

    fn end(&mut self, tally: &mut Tally) {
        let mut run = take(&mut self.run);
        let reported = run.passed.unwrap_or(0);
        tally.ran |= reported > 0 && !self.is_filtered;
        let passed = reported.saturating_sub(run.bare_files);
        // Groups may be among the passes, and empty suites among the names.
        let named = run.passing.count;
        if named + run.passing_groups >= passed && named <= passed + run.suites {
            run.passing.count = passed;
        }
        tally.totals(NAME, passed, run.failed.saturating_sub(run.unbuilt.count), run.passing);
        tally.failing.append(run.failing);
        tally.unbuilt.append(run.unbuilt);
        self.recap = Recap::Outside;
        self.has_totals = true;
    }
}

impl Run {
    fn result(&mut self, indent: usize, title: &str, outcome: Outcome) -> Kind {
        let name = self.titles.name(indent, title);
        let is_group = self.last_indent > indent;
        let is_file = indent == 0 && !is_group && is_file(title);
        let holds_failure = self.failure_indent > indent;
        self.last_indent = indent;
        self.failure_indent = self.failure_indent.min(indent);
        match outcome {
            Outcome::Passed if is_group => self.passing_groups += 1,
            Outcome::Passed if is_file => self.bare_files += 1,
            Outcome::Passed => self.passing.add(&name),
            Outcome::Skipped => {}
            Outcome::Failed => {
                self.failure_indent = indent;
                if is_file {
                    self.unbuilt.add(portable(title));
                } else if !holds_failure {
                    self.failing.add(&name);
                }
                return Kind::Report;
            }
        }
        Kind::Listing
    }
}

fn is_file(title: &str) -> bool {
    is_script(title) && (title.starts_with('/') || !title.contains(' '))
}

fn unescaped(title: &str) -> String {
    title.replace("\\#", "#").replace("\\\\", "\\")
}

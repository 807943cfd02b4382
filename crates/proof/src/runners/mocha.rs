//! mocha. A name is the groups and the test, `add > small`, since it prints no file. The default
//! reporter names passing tests.

use std::mem::take;

use super::names::{Names, Titles, clipped};
use super::tally::Tally;
use super::text::{Line, before_duration, file_name, is_script, number};
use super::{Kind, Runner};

const NAME: &str = "mocha";

#[derive(Default)]
pub(super) struct Mocha {
    /// Whether the command names mocha. Until the totals, its output looks like many a tool's.
    is_expected: bool,
    titles: Titles,
    passing: Names,
    /// Within an object that a test logged, whose lines are indented like titles.
    in_object: bool,
    has_totals: bool,
    /// The number of the next failure to be described, and of the last.
    next_failure: u64,
    last_failure: u64,
    /// The titles so far of the failure that is being described.
    failure: Option<String>,
    /// A file failed to load, and has not been named yet.
    is_unloaded: bool,
}

impl Mocha {
    pub fn new(command: &str) -> Self {
        Self { is_expected: command.contains(NAME), ..Self::default() }
    }

    /// Reads a line that starts with a number.
    fn numbered(&mut self, number: u64, rest: &str, tally: &mut Tally) -> Option<Kind> {
        if before_duration(rest) == Some(" passing") {
            self.has_totals = true;
            self.titles.leave(0);
            tally.totals(NAME, number, 0, take(&mut self.passing));
        } else if self.has_totals && rest == " failing" {
            (self.next_failure, self.last_failure) = (1, number);
            tally.add(NAME, 0, number, Names::default());
        } else if let Some(title) = rest.strip_prefix(") ") {
            if number == self.next_failure && (1..=self.last_failure).contains(&number) {
                self.next_failure += 1;
                self.describe(title.to_owned(), tally);
            }
        } else if rest != " pending" {
            return None;
        }
        Some(Kind::Report)
    }

    /// A failure's titles take a line each, and a colon ends the last.
    fn describe(&mut self, name: String, tally: &mut Tally) {
        match name.strip_suffix(':') {
            Some(name) => tally.failing.add(name),
            None => self.failure = Some(clipped(&name).to_owned()),
        }
    }

    fn name_unloaded(&mut self, text: &str, tally: &mut Tally) {
        let mut paths = text.split([' ', ':', '(', '\'']);
        if let Some(path) =
            paths.find(|it| it.starts_with('/') && is_script(it) && !it.contains("node_modules"))
        {
            self.is_unloaded = false;
            tally.unbuilt.add(file_name(path));
        }
    }
}

impl Runner for Mocha {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let Line { text, body, indent } = line;
        if text.starts_with(" Exception during run: ") {
            tally.saw(NAME);
            self.is_unloaded = true;
        }
        if self.is_unloaded {
            self.name_unloaded(text, tally);
        }
        if indent < 2 {
            if text.starts_with("Error: No test files found") {
                tally.saw(NAME);
                tally.is_missing = true;
            }
            self.in_object = text.ends_with(['{', '[']);
            return None;
        }
        if let Some(name) = self.failure.take() {
            self.describe(format!("{name} > {body}"), tally);
            return Some(Kind::Report);
        }
        if let Some(test) = body.strip_prefix("✔ ").or_else(|| body.strip_prefix("✓ ")) {
            self.in_object = false;
            self.passing.add(&self.titles.name(indent, before_duration(test).unwrap_or(test)));
            return self.is_expected.then_some(Kind::Listing);
        }
        if let Some((number, rest)) = number(body)
            && (indent == 2 || rest.starts_with(") "))
            && let Some(kind) = self.numbered(number, rest, tally)
        {
            return Some(kind);
        }
        let is_title = indent % 2 == 0 && indent <= self.titles.indent() + 2;
        if is_title && !self.in_object && !body.starts_with("- ") && !is_stack_frame(body) {
            self.titles.enter(indent, body);
        }
        None
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.is_unloaded {
            tally.unbuilt.add(NAME);
        }
        if self.is_expected && self.passing.count > 0 {
            tally.cut_short(NAME, take(&mut self.passing));
        }
    }
}

fn is_stack_frame(body: &str) -> bool {
    body.starts_with("at ") && body.ends_with(|it: char| it == ')' || it.is_ascii_digit())
}

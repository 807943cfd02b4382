//! jest. A name is the file, the groups and the test: `calc.test.js > add > small`. Passing tests
//! are named under `--verbose`, or when only one file runs.

use std::mem::take;

use super::names::{Names, Titles, clipped};
use super::tally::Tally;
use super::text::{Line, before_duration, count, is_script};
use super::{Kind, Runner};

const NAME: &str = "jest";

#[derive(Default)]
pub(super) struct Jest {
    file: Option<File>,
    passing: Names,
}

#[derive(Default)]
struct File {
    path: String,
    has_failed: bool,
    titles: Titles,
    /// Past the list of its tests, among its failures and its logs.
    in_details: bool,
    /// Within what a test logged. That comes on stdout, and ends with the place of the call.
    in_log: bool,
}

impl Runner for Jest {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let text = line.text.strip_prefix("Determining test suites to run...").unwrap_or(line.text);
        if let Some(file) = File::of(line) {
            self.file = Some(file);
        } else if text.starts_with("Tests: ") && text.ends_with(" total") {
            self.file = None;
            tally.totals(
                NAME,
                count(text, "passed"),
                count(text, "failed"),
                take(&mut self.passing),
            );
        } else if let Some(code) = text.strip_prefix("No tests found, exiting with code ") {
            tally.saw(NAME);
            tally.is_empty = true;
            tally.is_missing |= code != "0";
        } else if text.starts_with("  ●  process.exit called with ") {
            self.file.get_or_insert_default();
        } else if line.indent >= 2 {
            return Some(self.file.as_mut()?.line(line, &mut self.passing, tally));
        } else {
            return None;
        }
        Some(Kind::Report)
    }

    fn is_quoting(&self) -> bool {
        self.file.is_some()
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.file.is_some() {
            tally.cut_short(NAME, take(&mut self.passing));
        }
    }
}

impl File {
    /// From `PASS src/calc.test.js (5.1 s)`.
    fn of(line: Line) -> Option<Self> {
        let (status, rest) = line.body.split_at_checked(5)?;
        if line.indent > 1 || !matches!(status, "PASS " | "FAIL ") {
            return None;
        }
        let path = rest.rsplit_once(" (").filter(|it| is_script(it.0)).map_or(rest, |it| it.0);
        let path = clipped(path.trim_start().trim_start_matches("./")).to_owned();
        is_script(&path).then(|| Self { path, has_failed: status == "FAIL ", ..Self::default() })
    }

    fn line(&mut self, line: Line, passing: &mut Names, tally: &mut Tally) -> Kind {
        if let Some(title) = line.text.strip_prefix("  ● ") {
            self.in_details = true;
            if title == "Test suite failed to run" {
                tally.unbuilt.add(&self.path);
            } else if self.has_failed && title != "Console" && !title.starts_with(' ') {
                tally.failing.add(&format!("{} > {}", self.path, title.replace(" › ", " > ")));
            }
        } else if self.in_log {
            self.in_log = !line.text.starts_with("      at ");
        } else if line.text.starts_with("  console.") && !line.body.contains(' ') {
            self.in_log = true;
        } else if !self.in_details {
            if let Some(test) = line.body.strip_prefix("✓ ") {
                let name = self.titles.name(line.indent, before_duration(test).unwrap_or(test));
                passing.add(&format!("{} > {name}", self.path));
                return Kind::Listing;
            }
            if !line.body.starts_with(['✕', '○', '✎']) {
                self.titles.enter(line.indent, line.body);
            }
        }
        Kind::Report
    }
}

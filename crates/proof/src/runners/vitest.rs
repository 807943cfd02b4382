//! vitest. A name is the file, the groups and the test: `calc.test.js > add > small`. Only the
//! verbose reporter names every passing test.

use std::mem::take;

use super::names::Names;
use super::tally::Tally;
use super::text::{Line, count, is_duration, is_script, number};
use super::{Kind, Runner};

const NAME: &str = "vitest";

#[derive(Default)]
pub(super) struct Vitest {
    is_running: bool,
    passing: Names,
}

impl Runner for Vitest {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let text = line.text;
        if text.starts_with(" RUN  v") {
            self.finish(tally);
            self.is_running = true;
        } else if let Some(totals) = text.strip_prefix("      Tests  ")
            && (number(totals).is_some() || totals == "no tests")
        {
            self.is_running = false;
            tally.totals(
                NAME,
                count(totals, "passed"),
                count(totals, "failed"),
                take(&mut self.passing),
            );
        } else if let Some(code) = text.strip_prefix("No test files found, exiting with code ") {
            // This is on stderr, and may come before the line that begins the run.
            self.is_running = false;
            tally.saw(NAME);
            tally.is_empty = true;
            tally.is_missing |= code != "0";
        } else if let Some(name) = text.strip_prefix(" FAIL  ") {
            let name = name.trim_start();
            if is_test(name) {
                tally.failing.add(name);
            } else {
                tally.unbuilt.add(name.strip_suffix(" ]")?.split_once(" [ ")?.0);
            }
        } else if self.is_running
            && let Some(test) = line.body.strip_prefix("✓ ")
        {
            if line.indent == 1 && is_test(test) {
                self.passing.add(without_notes(test));
            }
            return Some(Kind::Listing);
        } else {
            return None;
        }
        Some(Kind::Report)
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.is_running && !(tally.is_empty && self.passing.count == 0) {
            tally.cut_short(NAME, take(&mut self.passing));
        }
    }
}

fn is_test(name: &str) -> bool {
    name.split_once(" > ").is_some_and(|(file, _)| is_script(file))
}

/// Drops the duration, and what follows it of retries and memory.
fn without_notes(mut test: &str) -> &str {
    if let Some((before, _)) = test.strip_suffix(" MB heap used").and_then(|it| it.rsplit_once(' '))
    {
        test = before;
    }
    for note in [" (repeat x", " (retry x"] {
        test = test.rsplit_once(note).map_or(test, |it| it.0);
    }
    test.rsplit_once(' ').filter(|it| is_duration(it.1)).map_or(test, |it| it.0)
}

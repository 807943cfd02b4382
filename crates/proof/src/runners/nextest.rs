//! `cargo nextest`. A name is the binary's id and the test's path: `app::cli parses::flags`.

use std::mem::take;

use super::names::Names;
use super::tally::Tally;
use super::text::{Line, count, number};
use super::{Kind, Runner};

const NAME: &str = "nextest";
/// A status is aligned to end at this column, which tells it from a test's indented output.
const STATUS_WIDTH: usize = 12;

#[derive(Default)]
pub(super) struct Nextest {
    state: State,
    passing: Names,
    failing: Names,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Unseen,
    Running,
    /// After the totals, the failures are listed again.
    Ended,
}

impl Runner for Nextest {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        if let Some(rest) = line.text.strip_prefix("    Starting ")
            && rest.contains(" across ")
            && rest.contains(" binar")
        {
            self.finish(tally);
            self.state = State::Running;
            return Some(Kind::Report);
        }
        if let Some(totals) = totals(line) {
            let (passed, run) = (count(totals, "passed"), run_count(totals));
            tally.failing.append(take(&mut self.failing));
            tally.totals(NAME, passed, run.saturating_sub(passed), take(&mut self.passing));
            self.state = State::Ended;
            return Some(Kind::Report);
        }
        if self.state == State::Unseen {
            return None;
        }
        let Some((status, name)) = status(line.text) else {
            return self.is_quoting().then_some(Kind::Report);
        };
        let outcome = status.rsplit(' ').next()?;
        let has_passed = matches!(outcome, "PASS" | "LEAK") && !status.contains("FAIL");
        if has_passed && !status.starts_with("SETUP") {
            if self.state == State::Running {
                // An earlier try may have failed.
                self.failing.remove(name);
                self.passing.add(name);
            }
            return Some(Kind::Listing);
        }
        let failures = ["FAIL", "ABRT", "ABORT", "SEGV", "KILL", "SIG", "TIMEOUT", "TMT", "FL+LK"];
        if failures.iter().any(|it| status.contains(it)) && !status.contains("PASS") {
            if self.state == State::Running { &mut self.failing } else { &mut tally.failing }
                .add(name);
        }
        Some(Kind::Report)
    }

    fn is_quoting(&self) -> bool {
        self.state == State::Running
    }

    fn finish(&mut self, tally: &mut Tally) {
        if self.state == State::Running {
            tally.failing.append(take(&mut self.failing));
            tally.cut_short(NAME, take(&mut self.passing));
        }
    }
}

fn totals(line: Line<'_>) -> Option<&str> {
    // Beside a progress bar, nextest pads its lines instead of ending them.
    if !["Summary [", "PASS [", "────"].iter().any(|it| line.body.starts_with(it)) {
        return None;
    }
    let totals = line.text.split_once(" Summary [")?.1.split_once("s] ")?.1;
    totals.contains(" run: ").then_some(totals)
}

/// From `5 tests run`, or `3/5 tests run`.
fn run_count(totals: &str) -> u64 {
    number(totals).map_or(0, |it| it.0)
}

/// Splits `PASS [ 0.009s] (1/3) app tests::adds`.
fn status(text: &str) -> Option<(&str, &str)> {
    let (status, rest) = text.split_at_checked(STATUS_WIDTH)?;
    let rest = rest.strip_prefix(" [")?.split_once("] ")?.1;
    let name = if rest.starts_with('(') { rest.split_once(") ")?.1 } else { rest };
    Some((status.trim_start(), name))
}

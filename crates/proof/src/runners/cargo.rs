//! `cargo test`. A name is the one that libtest prints, without its crate or target: those are on
//! stderr, and cannot be matched with the tests on stdout.

use super::names::{Names, clipped};
use super::tally::Tally;
use super::text::{Line, count, number};
use super::{Kind, Runner};

const NAME: &str = "cargo test";
const MAX_OPEN_RUNS: usize = 16;

#[derive(Default)]
pub(super) struct Cargo {
    /// The runs that have printed no totals yet, latest last. An earlier one has either exited, or
    /// has a test that started the later one.
    runs: Vec<Run>,
    /// How many targets printed no result. One with its own harness prints none.
    silent_targets: i64,
}

/// One test binary.
#[derive(Default)]
struct Run {
    announced: u64,
    section: Section,
    passing: Names,
    failing: Names,
    /// A test whose own output came between its name and its result.
    pending: Option<String>,
    /// The names under the last `failures:`.
    listed: Option<Names>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Results,
    Successes,
    Failures,
}

impl Runner for Cargo {
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind> {
        let text = line.text;
        if line.indent > 0 && is_target(line.body) {
            self.silent_targets += 1;
            return Some(Kind::Report);
        }
        if let Some(totals) = text.strip_prefix("test result: ") {
            self.totals(totals, tally);
            return Some(Kind::Report);
        }
        if !self.is_quoting() {
            if let Some((announced, " test" | " tests")) =
                text.strip_prefix("running ").and_then(number)
            {
                // Past the limit, the results go to the last run, and no totals fit it.
                if self.runs.len() < MAX_OPEN_RUNS {
                    self.runs.push(Run { announced, ..Run::default() });
                }
                return Some(Kind::Report);
            }
            if let Some(error) = text.strip_prefix("error: ") {
                return read_error(error, tally);
            }
        }
        self.runs.last_mut()?.line(text)
    }

    fn is_quoting(&self) -> bool {
        self.runs.last().is_some_and(|run| run.section != Section::Results)
    }

    fn finish(&mut self, tally: &mut Tally) {
        for run in self.runs.drain(..) {
            tally.failing.append(run.failing);
            tally.cut_short(NAME, run.passing);
        }
        tally.ran |= self.silent_targets > 0;
    }
}

impl Cargo {
    fn totals(&mut self, totals: &str, tally: &mut Tally) {
        let [passed, failed, ignored, measured] =
            ["passed", "failed", "ignored", "measured"].map(|word| count(totals, word));
        if self.runs.is_empty() {
            // Something like `tail` has dropped the start.
            self.silent_targets -= 1;
            return tally.totals(NAME, passed, failed, Names::default());
        }
        // Totals that do not fit the run were printed by one of its tests.
        let fits = |run: &Run| passed + failed + ignored + measured == run.announced;
        let is_failing = self.runs.last().is_some_and(|run| run.section == Section::Failures);
        let Some(at) = self.runs.iter().rposition(fits) else { return };
        if is_failing && failed == 0 {
            return;
        }
        // Any later run was a child that exited, and the results that it seemed to have are these.
        let mut run = Run::default();
        for mut part in self.runs.drain(at..) {
            part.settle();
            run.passing.append(part.passing);
            run.failing.append(part.failing);
            run.listed = part.listed;
        }
        self.silent_targets -= 1;
        tally.failing.append(run.listed.filter(|it| it.count == failed).unwrap_or(run.failing));
        tally.totals(NAME, passed, failed, run.passing);
    }
}

impl Run {
    fn line(&mut self, text: &str) -> Option<Kind> {
        if text == "failures:" {
            self.section = Section::Failures;
            self.listed = Some(Names::default());
        } else if self.section != Section::Results {
            if text.starts_with("---- ") {
                self.listed = None;
            } else if let (Some(listed), Some(name)) = (&mut self.listed, text.strip_prefix("    "))
            {
                listed.add(&stable(name));
            }
        } else if text == "successes:" {
            self.section = Section::Successes;
        } else if let Some((name, result)) =
            text.strip_prefix("test ").and_then(|it| it.split_once(" ..."))
        {
            return Some(self.result(&stable(name.trim_end()), result.trim_start()));
        } else if let Some(name) = text.strip_suffix(" --- FAILED") {
            self.failing.add(&stable(name));
        } else if text.ends_with("FAILED") {
            self.failing.add(&self.pending.take()?);
        } else {
            return None;
        }
        Some(Kind::Report)
    }

    fn result(&mut self, name: &str, result: &str) -> Kind {
        self.settle();
        if result == "ok" {
            self.passing.add(name);
            return Kind::Listing;
        }
        if result.ends_with("FAILED") {
            self.failing.add(name);
        } else if !result.starts_with("ignored") && !result.starts_with("bench:") {
            self.pending = Some(name.to_owned());
        }
        Kind::Report
    }

    /// The run has gone on, and the pending test was not said to fail.
    fn settle(&mut self) {
        if let Some(name) = self.pending.take() {
            self.passing.add(&name);
        }
    }
}

fn is_target(body: &str) -> bool {
    body.starts_with("Doc-tests ")
        || (body.starts_with("Running ")
            && body.ends_with(')')
            && (body.contains("deps") || body.contains(".rs (")))
}

fn read_error(error: &str, tally: &mut Tally) -> Option<Kind> {
    let unbuilt = error
        .strip_prefix("could not compile `")
        .or_else(|| error.strip_prefix("failed to run custom build command for `"));
    if let Some(rest) = unbuilt {
        // With its target, as in `shop (lib)`: a test that does not build yet must not excuse that.
        let target = rest.split_once("` (").and_then(|(_, target)| target.split_once(')'));
        let name = rest.split(['`', ' ']).next()?;
        tally.unbuilt.add(&target.map_or(name.into(), |(target, _)| format!("{name} ({target})")));
    } else if error.starts_with("no test target ")
        || (error.starts_with("package ID specification ") && error.ends_with(" any packages"))
    {
        tally.is_missing = true;
    } else {
        return None;
    }
    Some(Kind::Report)
}

/// Drops a doc test's line number, and the mode, which the list of failures lacks.
fn stable(name: &str) -> String {
    let name = match name.rsplit_once(" (line ") {
        Some((item, _)) => item.trim_end_matches(" -"),
        None => name.trim_end_matches(" - should panic"),
    };
    clipped(name).to_owned()
}

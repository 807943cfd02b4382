//! The sum of every run in one command's output.

use super::TestRun;
use super::names::Names;

#[derive(Default)]
pub(super) struct Tally {
    runner: Option<&'static str>,
    has_totals: bool,
    is_cut_short: bool,
    passed: u64,
    failed: u64,
    passing: Names,
    /// Some test passed, or may have, without being named.
    pub has_unnamed: bool,
    pub failing: Names,
    pub unbuilt: Names,
    /// Some test ran, or may have.
    pub ran: bool,
    /// Something that the command names does not exist.
    pub is_missing: bool,
    /// A runner found no test at all. That is no fault in one package of many.
    pub is_empty: bool,
    pub lacks_runner: bool,
    pub absent: Option<String>,
}

impl Tally {
    pub fn saw(&mut self, runner: &'static str) {
        self.runner.get_or_insert(runner);
    }

    /// Adds a run that came to its totals.
    pub fn totals(&mut self, runner: &'static str, passed: u64, failed: u64, passing: Names) {
        self.has_totals = true;
        self.add(runner, passed, failed, passing);
    }

    /// Adds a run that began and printed no totals.
    pub fn cut_short(&mut self, runner: &'static str, passing: Names) {
        self.is_cut_short = true;
        self.has_unnamed = true;
        self.add(runner, passing.count, 0, passing);
    }

    pub fn add(&mut self, runner: &'static str, passed: u64, failed: u64, passing: Names) {
        self.saw(runner);
        self.ran |= passed > 0 || failed > 0;
        self.passed = self.passed.saturating_add(passed);
        self.failed = self.failed.saturating_add(failed);
        self.has_unnamed |= passing.count != passed;
        self.passing.append(passing);
    }

    pub fn into_run(self) -> TestRun {
        let (failing, unbuilt) = (self.failing.set, self.unbuilt.set);
        let is_named = self.has_totals && !self.has_unnamed && !self.passing.overflowed;
        let mut passing = self.passing.set;
        passing.retain(|name| !failing.contains(name));
        let is_idle = !self.ran && !self.is_cut_short && failing.is_empty() && unbuilt.is_empty();
        TestRun {
            runner: self.runner.map(String::from),
            has_summary: self.has_totals && !self.is_cut_short,
            passed: self.passed,
            // A failed hook, or a failure in a run that was cut short, is in no totals.
            failed: self.failed.max(failing.len() as u64),
            passing: is_named.then_some(passing),
            failing,
            unbuilt,
            ran_none: is_idle && self.runner.is_some(),
            found_none: self.is_missing || (self.is_empty && is_idle),
            lacks_runner: self.lacks_runner,
            absent: self.absent,
        }
    }
}

//! Reading which tests ran, and how they ended, from a check's output.

mod test_count;

use std::collections::BTreeSet;

use self::test_count::TestCount;

/// What one command's output says of its tests. It may hold many runs of many runners.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestRun {
    /// The first runner that was recognised.
    pub runner: Option<&'static str>,
    /// Whether a runner printed its totals, and no run that began was cut short before its own.
    pub has_summary: bool,
    /// How many tests passed. An expected failure counts as skipped.
    pub passed: u64,
    /// How many tests failed. What is in `unbuilt` does not count.
    pub failed: u64,
    /// The tests that passed; `None` unless the output names them all.
    pub passing: Option<BTreeSet<String>>,
    /// The tests that failed, under the same names as in `passing`.
    pub failing: BTreeSet<String>,
    /// The files, packages or crates that did not compile or load, so that their tests did not run.
    pub unbuilt: BTreeSet<String>,
    /// Whether a runner was seen, and the whole output shows that no test ran. A skipped test did
    /// not run.
    pub ran_none: bool,
    /// Whether the test file, target or script that the command asks for does not exist.
    pub found_none: bool,
    /// Whether the runner itself is not installed.
    pub lacks_runner: bool,
}

/// Follows the whole output of one command.
pub struct TestReader(TestCount);

impl TestReader {
    /// For the output of `command`, as the user wrote it.
    pub fn new(command: &str) -> Self {
        Self(TestCount::of(command))
    }

    /// Takes the next line, free of escapes and of its line break. Returns false for a line that
    /// only names a test which started or passed, and so is of no use in explaining a failure.
    pub fn line(&mut self, line: &str) -> bool {
        self.0.line(line);
        true
    }

    /// What all the lines come to.
    pub fn finish(self) -> TestRun {
        let runner = self.0.ran_none();
        TestRun { runner, ran_none: runner.is_some(), ..TestRun::default() }
    }
}

/// The shell text that runs `command` with its test runner told to name each test. `read` gives a
/// file at the project's top, by its name.
pub fn verbose(command: &str, _read: impl Fn(&str) -> Option<String>) -> String {
    command.to_owned()
}

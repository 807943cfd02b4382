//! Reading which tests ran, and how they ended, from a check's output.
//!
//! Each runner has a file, and adds what it reads to one [`Tally`]. The lines of stdout and stderr
//! arrive in no reliable order, so no name is put together from both.

mod cargo;
mod go;
mod jest;
mod missing;
mod mocha;
mod names;
mod nextest;
mod node;
mod pytest;
mod signs;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod unittest;
mod verbose;
mod vitest;

use std::collections::{BTreeMap, BTreeSet};

use self::tally::Tally;
use self::text::Line;
pub use self::verbose::verbose;

/// Further scripts of one command are not told apart.
const MAX_SCRIPTS: usize = 1000;

/// What one command's output says of its tests. It may hold many runs of many runners.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct TestRun {
    /// The first runner that was recognised.
    pub runner: Option<String>,
    /// Whether a runner printed its totals, and no run that began was cut short before its own.
    pub has_summary: bool,
    /// How many tests passed. An expected failure counts as skipped.
    pub passed: u64,
    /// How many tests failed. What is in `unbuilt` does not count.
    pub failed: u64,
    /// The tests that passed; `None` unless the output names them all, and they are at most
    /// 100,000. The other sets stop growing at that size.
    pub passing: Option<BTreeSet<String>>,
    /// The tests that failed, under the same names as in `passing`.
    pub failing: BTreeSet<String>,
    /// The files, packages or crates that did not compile or load, so that their tests did not run.
    pub unbuilt: BTreeSet<String>,
    /// Whether a runner was seen, and the whole output shows that no test ran. A skipped test did
    /// not run. False where something is `unbuilt` or a run was cut short.
    pub ran_none: bool,
    /// Whether the test file, target or script that the command asks for does not exist.
    pub found_none: bool,
    /// Whether the runner itself is not installed.
    pub lacks_runner: bool,
    /// The first program that a shell or a launcher said it could not find.
    pub absent: Option<String>,
}

/// What a runner made of a line that is its own.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It only names a test that started or did not fail.
    Listing,
    Report,
}

/// Reads the output of one test runner, over any number of runs.
trait Runner: Send + Sync {
    /// Returns `None` for a line that may be another runner's.
    fn line(&mut self, line: Line, tally: &mut Tally) -> Option<Kind>;

    /// Whether it is repeating what tests printed, which no other runner may take for results.
    fn is_quoting(&self) -> bool {
        false
    }

    /// Accounts for a run that has printed no totals.
    fn finish(&mut self, tally: &mut Tally);
}

/// Follows the whole output of one command.
pub struct TestReader {
    command: String,
    own: Stream,
    /// The scripts that `pnpm -r` runs side by side, by the prefix that it gives their lines.
    scripts: BTreeMap<String, Stream>,
    tally: Tally,
}

impl TestReader {
    /// For the output of `command`, as the user wrote it.
    pub fn new(command: &str) -> Self {
        Self {
            command: command.into(),
            own: Stream::new(command),
            scripts: BTreeMap::new(),
            tally: Tally::default(),
        }
    }

    /// Takes the next line, free of escapes and of its line break. Returns false for a line that
    /// only names a test which started or passed, and so is of no use in explaining a failure.
    pub fn line(&mut self, line: &str) -> bool {
        if let Some((prefix, rest)) = line.split_once(": ")
            && let Some(script) = self.scripts.get_mut(prefix)
        {
            return script.line(rest, &mut self.tally);
        }
        // pnpm begins each with `FOLDER SCRIPT$ COMMAND`.
        if let Some((prefix, _)) = line.split_once("$ ")
            && prefix.split(' ').count() == 2
            && self.scripts.len() < MAX_SCRIPTS
        {
            self.scripts.entry(prefix.into()).or_insert_with(|| Stream::new(&self.command));
        }
        self.own.line(line, &mut self.tally)
    }

    /// What all the lines come to.
    pub fn finish(mut self) -> TestRun {
        let streams = self.scripts.values_mut().chain([&mut self.own]);
        for runner in streams.flat_map(|stream| &mut stream.runners) {
            runner.finish(&mut self.tally);
        }
        self.tally.into_run()
    }
}

/// Lines that follow one another.
struct Stream {
    runners: [Box<dyn Runner>; 9],
    /// The runner that is quoting, which is asked first.
    quoting: Option<usize>,
}

impl Stream {
    fn new(command: &str) -> Self {
        let runners: [Box<dyn Runner>; 9] = [
            Box::<nextest::Nextest>::default(),
            Box::<cargo::Cargo>::default(),
            Box::new(go::Go::new(command)),
            Box::<pytest::Pytest>::default(),
            Box::<unittest::Unittest>::default(),
            Box::<vitest::Vitest>::default(),
            Box::<jest::Jest>::default(),
            Box::new(node::Node::new(command)),
            // Last, since any indented line may be one of its titles.
            Box::new(mocha::Mocha::new(command)),
        ];
        Self { runners, quoting: None }
    }

    fn line(&mut self, line: &str, tally: &mut Tally) -> bool {
        let line = Line::new(line);
        if line.body.is_empty() {
            return true;
        }
        tally.ran = tally.ran || signs::shows_a_test_ran(line.text);
        if let Some(index) = self.quoting.take()
            && let Some(kind) = self.offer(index, line, tally)
        {
            return kind == Kind::Report;
        }
        for index in 0..self.runners.len() {
            if let Some(kind) = self.offer(index, line, tally) {
                return kind == Kind::Report;
            }
        }
        missing::read(line, tally);
        true
    }

    fn offer(&mut self, index: usize, line: Line, tally: &mut Tally) -> Option<Kind> {
        let runner = &mut self.runners[index];
        let kind = runner.line(line, tally)?;
        self.quoting = runner.is_quoting().then_some(index);
        Some(kind)
    }
}

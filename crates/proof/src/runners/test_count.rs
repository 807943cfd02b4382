//! Tells from a check's output whether a test runner succeeded without running a test.
//!
//! Failing a good check is worse than missing an empty one. So any sign that a test ran counts,
//! anywhere in a line and from any runner.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

/// What a line of output shows.
#[derive(Clone, Copy)]
enum Sign {
    /// A test ran.
    Ran,
    /// A count of files, which would otherwise match `Ran`.
    Suites,
    /// This runner's summary line.
    Summary(&'static str),
    CargoTarget,
    CargoResult,
    GoPassed,
    GoSkipped,
    GoUnmatched,
    GoPackage,
    UnittestPassed,
    UnittestTotal,
    UnittestVerdict,
    NodeFile,
    NodePassed,
    TapPassed,
}

/// The first pattern that matches a line decides.
const SIGNS: &[(Sign, &str)] = &[
    (Sign::Suites, r"Test Suites: |Test Files "),
    (Sign::Ran, r"(^|[ =])[1-9][0-9]* ((sub)?tests? )?(x?passed|x?failed|passing|measured)"),
    // pytest's progress, which is all that `-qq` prints.
    (Sign::Ran, r"(^| )s*[.xXF][.sxXF]* +\[ *[0-9]+%\]"),
    // Runners that we do not judge, but which may share a check with one that we do.
    (Sign::Ran, r"[1-9][0-9]* (example|test|run|spec)s?, .*[0-9] fail|Tests run: [1-9]|OK \([1-9]"),
    (Sign::Ran, r"% tests passed|^Result: PASS|^[#ℹ] fail [1-9]|^FAILED \(|^--- FAIL: "),
    (Sign::CargoTarget, r"^ +(Running .*\(.*deps.*\)$|Doc-tests )"),
    (Sign::CargoResult, r"test result: ok\. 0 passed; "),
    // On a terminal, nextest pads its lines instead of ending them.
    (Sign::Summary("nextest"), r" Summary \[ *[0-9.]+s\] 0 tests run: "),
    (Sign::GoPassed, r"--- PASS: "),
    (Sign::GoSkipped, r"--- SKIP: "),
    (Sign::GoUnmatched, r"testing: warning: no tests to run"),
    // A tab is `\t` under `-json`.
    (Sign::GoPackage, r"ok  (\t|\\t)[^ ]+(\t|\\t)"),
    (Sign::Summary("go test"), r"\?   (\t|\\t)[^ ]+(\t|\\t)\[no test files\]"),
    (
        Sign::Summary("pytest"),
        r"^(=+ )?(no tests ran|([0-9]+ (skipped|deselected|warnings?)(, )?)+) in [0-9.]+s",
    ),
    (Sign::UnittestPassed, r"^s*[.x][.sx]*$|\.\.\. (ok|expected failure)$"),
    (Sign::UnittestTotal, r"^Ran [0-9]+ tests? in [0-9.]+s$"),
    (Sign::UnittestVerdict, r"^OK( \(.*\))?$"),
    (
        Sign::Summary("jest"),
        r"^Tests: +([0-9]+ [a-z]+, )*[0-9]+ total|No tests found, exiting with",
    ),
    (Sign::Summary("vitest"), r"^ +Tests +([0-9]+ (skipped|todo)|no tests)|^No test files found, "),
    (Sign::NodeFile, r"^(✔|ok [0-9]+ -) [^ ]+\.[cm]?[jt]s( \([0-9.]+ms\))?$"),
    (Sign::NodePassed, r"^[#ℹ] pass [0-9]+$"),
    (Sign::TapPassed, r"^ok [0-9]+ "),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(SIGNS.iter().map(|(_, pattern)| pattern)).expect("the patterns are valid")
});

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("it is valid"));

/// Follows the whole output of one check, which may hold many runs of many runners.
#[derive(Default)]
pub(crate) struct TestCount {
    ran: bool,
    runner: Option<&'static str>,
    /// How many of Cargo's test targets printed no result. One with its own harness prints none.
    silent_targets: isize,
    go: GoPackage,
    unittest: UnittestRun,
    node: NodeRun,
    /// Some TAP producer passed a test, and node has not accounted for it.
    tap_passed: bool,
}

/// What go has printed since the last package's `ok`.
#[derive(Default)]
struct GoPackage {
    passed: bool,
    skipped: bool,
    unmatched: bool,
}

#[derive(Default)]
struct UnittestRun {
    passed: bool,
    /// With skipped tests among them.
    total: Option<u64>,
}

#[derive(Default)]
struct NodeRun {
    is_filtered: bool,
    /// Files that node reports as one passing test, because no test ran in them.
    bare_files: u64,
}

impl TestCount {
    /// For the output of `command`. Only that tells a node file whose tests were all filtered out
    /// from a script that asserts for itself.
    pub(crate) fn of(command: &str) -> Self {
        let is_filtered = command.contains("--test-name-pattern");
        Self { node: NodeRun { is_filtered, bare_files: 0 }, ..Self::default() }
    }

    /// Takes the next line, free of escapes and of its line break.
    pub(crate) fn line(&mut self, line: &str) {
        if self.ran || !PATTERNS.is_match(line) {
            return;
        }
        let Some(index) = PATTERNS.matches(line).into_iter().next() else { return };
        let number = || NUMBER.find(line).and_then(|it| it.as_str().parse().ok()).unwrap_or(0);
        match SIGNS[index].0 {
            Sign::Ran => self.ran = true,
            Sign::Suites => {}
            Sign::Summary(runner) => self.summary(runner, false),
            Sign::CargoTarget => self.silent_targets += 1,
            Sign::CargoResult => {
                self.silent_targets -= 1;
                self.summary("cargo test", false);
            }
            Sign::GoPassed => self.go.passed = true,
            Sign::GoSkipped => self.go.skipped = true,
            Sign::GoUnmatched => self.go.unmatched = true,
            Sign::GoPackage => {
                let GoPackage { passed, skipped, unmatched } = std::mem::take(&mut self.go);
                let unmatched = unmatched || line.contains("[no tests to run]");
                self.summary("go test", !unmatched && (passed || !skipped));
            }
            Sign::UnittestPassed => self.unittest.passed = true,
            Sign::UnittestTotal => {
                self.unittest.total = Some(number());
                self.summary("unittest", false);
            }
            Sign::UnittestVerdict => {
                if let Some(total) = self.unittest.total.take() {
                    // A skipped class counts as a skip but not as a test, so the sums can mislead.
                    let all_skipped = line == format!("OK (skipped={total})");
                    self.ran = total > 0 && (self.unittest.passed || !all_skipped);
                }
            }
            Sign::NodeFile => self.node.bare_files += u64::from(self.node.is_filtered),
            Sign::NodePassed => {
                let bare_files = std::mem::take(&mut self.node.bare_files);
                self.tap_passed = false;
                self.summary("node --test", number() > bare_files);
            }
            Sign::TapPassed => self.tap_passed = true,
        }
    }

    /// The runner's name, if one was seen and the whole output shows no test that ran. A skipped
    /// test did not run.
    pub(crate) fn ran_none(&self) -> Option<&'static str> {
        let unaccounted = self.silent_targets > 0
            || self.tap_passed
            || self.unittest.total.is_some_and(|total| total > 0);
        if self.ran || unaccounted { None } else { self.runner }
    }

    fn summary(&mut self, runner: &'static str, ran: bool) {
        self.runner.get_or_insert(runner);
        self.ran = ran;
    }
}

#[cfg(test)]
mod tests {
    use super::TestCount;

    /// Real output, less escapes and blank lines. Each run is `$ command`, then `>>> none`, `ran`
    /// or `unknown` (its output does not tell), then what it printed.
    const SAMPLES: [(&str, &str); 8] = [
        ("cargo test", include_str!("samples/cargo.txt")),
        ("nextest", include_str!("samples/nextest.txt")),
        ("go test", include_str!("samples/go.txt")),
        ("pytest", include_str!("samples/pytest.txt")),
        ("unittest", include_str!("samples/unittest.txt")),
        ("jest", include_str!("samples/jest.txt")),
        ("vitest", include_str!("samples/vitest.txt")),
        ("node --test", include_str!("samples/node.txt")),
    ];

    /// The runner, command and output of each sample with that verdict.
    fn runs(verdict: &str) -> Vec<(&'static str, &'static str, &'static str)> {
        let runs = SAMPLES.iter().flat_map(|(runner, file)| {
            file.split("\n\n").filter_map(move |run| {
                let (command, rest) = run.split_once("\n>>> ").unwrap();
                let output = rest.split_once('\n').unwrap().1;
                rest.starts_with(verdict).then_some((*runner, command, output))
            })
        });
        runs.collect()
    }

    fn ran_none(command: &str, outputs: &[&str]) -> Option<&'static str> {
        let mut count = TestCount::of(command);
        outputs.iter().flat_map(|output| output.lines()).for_each(|line| count.line(line));
        count.ran_none()
    }

    #[test]
    fn each_runner_is_judged_by_its_real_output() {
        for verdict in ["none", "ran", "unknown"] {
            let runs = runs(verdict);
            for (runner, command, output) in &runs {
                let expected = (verdict == "none").then_some(*runner);
                assert_eq!(ran_none(command, &[output]), expected, "{command}\n{output}");
            }
            let sampled = |runner| runs.iter().any(|run| run.0 == runner);
            assert!(verdict == "unknown" || SAMPLES.iter().all(|(runner, _)| sampled(*runner)));
        }
    }

    #[test]
    fn a_good_run_outweighs_any_empty_one_before_or_after_it() {
        for (_, good_command, good) in runs("ran") {
            for (_, empty_command, empty) in runs("none") {
                for outputs in [[good, empty], [empty, good]] {
                    assert_eq!(ran_none("make", &outputs), None, "{good_command} {empty_command}");
                }
            }
        }
    }

    #[test]
    fn another_runners_tests_count_too() {
        let empty = "No tests found, exiting with code 0";
        assert_eq!(ran_none("make", &[empty, "Compiled 12 files"]), Some("jest"));
        for other in [
            "  3 passing (4ms)",
            "web:test: Tests:       1 passed, 1 total",
            "2 examples, 0 failures",
            "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0",
            "ok 1 adds",
        ] {
            assert_eq!(ran_none("make", &[empty, other]), None, "{other}");
        }
    }
}

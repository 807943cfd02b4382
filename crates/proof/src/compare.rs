//! What has become of a command's tests between two runs.

use std::collections::BTreeSet;

use crate::{Remaining, TestRun};

/// Stands for the tests of a command that failed, and named none.
pub const UNNAMED: &str = "(no test is named)";

/// One run of a command.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Outcome {
    /// Whether it succeeded.
    pub passed: bool,
    /// What its output said.
    pub tests: TestRun,
}

impl Outcome {
    /// What failed or did not build.
    pub fn red(&self) -> BTreeSet<String> {
        if self.passed {
            return BTreeSet::new();
        }
        let named: BTreeSet<String> =
            self.tests.failing.union(&self.tests.unbuilt).cloned().collect();
        if named.is_empty() { [UNNAMED.to_owned()].into() } else { named }
    }

    /// What is red now, and is not known to have been so `before`.
    pub fn broken_since(&self, before: &Self) -> BTreeSet<String> {
        let (was_red, earlier) = (before.red(), &before.tests);
        let mut broken = self.red();
        broken.retain(|name| !was_red.contains(name));
        if was_red.contains(UNNAMED) {
            broken.clear();
        } else if !before.passed && (!earlier.unbuilt.is_empty() || !earlier.has_summary) {
            // Some tests did not get to run then, and may have been red all along.
            let only_tests_were_unbuilt = earlier.unbuilt.iter().all(|name| is_test(name));
            broken.retain(|name| match &earlier.passing {
                _ if self.tests.unbuilt.contains(name) => {
                    earlier.passed > 0 || only_tests_were_unbuilt && !is_test(name)
                }
                Some(passing) => passing.contains(name),
                None => {
                    earlier.passed > 0 && !earlier.unbuilt.iter().any(|it| name.starts_with(it))
                }
            });
        }
        broken
    }

    /// The tests that passed `before`, and now neither pass nor fail; `None` unless both runs name
    /// theirs. A test that has only moved, or whose parameters are spelt otherwise, is not missing.
    pub fn missing_since(&self, before: &Self) -> Option<Vec<String>> {
        let (then, now) = before.tests.passing.as_ref().zip(self.tests.passing.as_ref())?;
        let others = now.union(&self.tests.failing).filter(|name| !then.contains(*name));
        let mut others = Remaining::of(others.map(|name| short(name)));
        let gone = then.difference(now).filter(|name| !self.tests.failing.contains(*name));
        Some(gone.filter(|name| !others.take(&short(name))).cloned().collect())
    }
}

/// Whether what did not build is a test: a file, or one of Cargo's targets such as `shop (lib test)`.
fn is_test(unbuilt: &str) -> bool {
    unbuilt.rsplit('(').next().is_some_and(|it| it.contains("test"))
}

/// A test's own name, without its file, its module and its parameters.
fn short(name: &str) -> &str {
    let name = name.split('[').next().unwrap_or(name);
    ["::", " > ", " › "].iter().fold(name, |name, mark| name.rsplit(mark).next().unwrap_or(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(passing: &str, failing: &str, unbuilt: &str) -> Outcome {
        let set =
            |names: &str| names.split_whitespace().map(str::to_owned).collect::<BTreeSet<_>>();
        let tests = TestRun {
            has_summary: true,
            passed: set(passing).len() as u64,
            passing: Some(set(passing)),
            failing: set(failing),
            unbuilt: set(unbuilt),
            ..TestRun::default()
        };
        Outcome { passed: failing.is_empty() && unbuilt.is_empty(), tests }
    }

    #[test]
    fn only_what_was_not_red_before_is_broken() {
        let crash = || Outcome::default();
        for (before, after, broken) in [
            (run("a b", "c", ""), run("a", "b c", ""), "b"),
            (run("a", "", ""), run("", "", "lib"), "lib"),
            (run("a", "c", ""), crash(), UNNAMED),
            (crash(), run("", "a", ""), ""),
            (run("a", "", "test_new"), run("", "a later", ""), "a"),
            (run("", "", "test_new"), run("", "", "test_other"), ""),
            (run("", "", "latest(test)"), run("", "", "latest(lib)"), "latest(lib)"),
        ] {
            assert_eq!(Vec::from_iter(after.broken_since(&before)).concat(), broken);
        }
    }

    #[test]
    fn a_test_that_has_moved_is_not_missing() {
        let (before, after) = (run("x::a x::b x::c[1] d", "", ""), run("y::a x::c[2] e", "d", ""));
        assert_eq!(after.missing_since(&before), Some(vec!["x::b".into()]));
        assert_eq!(after.missing_since(&Outcome::default()), None);
    }
}

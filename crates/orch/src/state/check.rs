//! The kinds of check, and which of them a task must pass.

use std::fmt;

use ralph_model::{Settings, Task, TaskRecord};

use super::first_test;

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) enum Check {
    Command(String),
    File(String),
    /// One of the embedding program's, by its name.
    Verifier(String),
}

const VERIFIER_PREFIX: &str = "verifier:";

impl Check {
    /// A task's own checks, the cheapest first.
    pub(crate) fn of(task: &Task) -> Vec<Self> {
        let files = task.accept_files.iter().cloned().map(Self::File);
        files.chain(Self::commands(&task.accept)).collect()
    }

    /// Those, and the command of the test that was written for it.
    pub(crate) fn with_test(task: &TaskRecord) -> Vec<Self> {
        let mut own = Self::of(&task.spec);
        let test =
            first_test::frozen(&task.progress).map(|(_, run)| Self::Command(run.command.clone()));
        own.extend(test.filter(|test| !own.contains(test)));
        own
    }

    /// Makes it one of the task's own, unless it is.
    pub(super) fn add_to(&self, task: &mut Task) {
        match self {
            _ if Self::of(task).contains(self) => {}
            Self::File(path) => task.accept_files.push(path.clone()),
            Self::Command(_) | Self::Verifier(_) => task.accept.push(self.to_string()),
        }
    }

    pub(crate) fn commands(commands: &[String]) -> Vec<Self> {
        commands.iter().map(|command| Self::parse(command)).collect()
    }

    pub(crate) fn parse(command: &str) -> Self {
        match command.strip_prefix(VERIFIER_PREFIX) {
            Some(name) => Self::Verifier(name.to_owned()),
            None => Self::Command(command.to_owned()),
        }
    }

    /// Whether test files may decide its result. One that only looks at files has no tests.
    pub(crate) fn reads_tests(&self) -> bool {
        match self {
            Self::Command(command) => !ralph_proof::only_inspects(command),
            Self::File(_) => false,
            Self::Verifier(_) => true,
        }
    }

    /// Whether it runs code, and so needs the files on the disk and may be flaky.
    pub(crate) fn runs_code(&self) -> bool {
        !matches!(self, Self::File(_))
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command(command) => f.write_str(command),
            Self::File(path) => write!(f, "accept-file: {path}"),
            Self::Verifier(name) => write!(f, "{VERIFIER_PREFIX}{name}"),
        }
    }
}

/// The project's checks, less those that are among a task's `own`.
pub(super) fn of_project(own: &[Check], settings: &Settings) -> Vec<Check> {
    let mut project = Check::commands(&settings.checks);
    project.retain(|check| !own.contains(check));
    project
}

/// What runs before the task's next turn.
pub(super) fn before_work(task: &TaskRecord, settings: &Settings) -> Vec<Check> {
    let mut checks = Check::of(&task.spec);
    if task.progress.check_first {
        checks.extend(of_project(&checks, settings));
    } else if !settings.precheck && !settings.test_first || task.progress.failed_before.is_some() {
        checks.clear();
    }
    checks
}

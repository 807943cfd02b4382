//! The kinds of check, and which of them a task must pass.

use std::fmt;

use ralph_model::{Settings, Task, TaskRecord};

use super::job::TaskChecks;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

    pub(crate) fn commands(commands: &[String]) -> Vec<Self> {
        commands.iter().map(|command| Self::parse(command)).collect()
    }

    pub(crate) fn parse(command: &str) -> Self {
        match command.strip_prefix(VERIFIER_PREFIX) {
            Some(name) => Self::Verifier(name.to_owned()),
            None => Self::Command(command.to_owned()),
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

/// What the task's work must pass to land.
pub(super) fn for_landing(task: &Task, settings: &Settings) -> TaskChecks {
    let own = Check::of(task);
    let mut project = Check::commands(&settings.checks);
    project.retain(|check| !own.contains(check));
    TaskChecks { own, project }
}

/// What runs before the task's next turn.
pub(super) fn before_work(task: &TaskRecord, settings: &Settings) -> Vec<Check> {
    if task.progress.check_first {
        let TaskChecks { own, project } = for_landing(&task.spec, settings);
        [own, project].concat()
    } else if settings.precheck && task.progress.failed_before.is_none() {
        Check::of(&task.spec)
    } else {
        Vec::new()
    }
}

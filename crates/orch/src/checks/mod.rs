//! Running checks, and judging them.

mod test_count;
mod verifier;

use std::fmt;
use std::path::Path;
use std::time::Instant;

use ralph_agent_pty::Ending;
use ralph_git::Repo;
use ralph_model::text::{one_line, tail};
use ralph_model::{Category, CheckRun, Failure, Oid, Task};

use self::test_count::TestCount;
use crate::context::Job;
use crate::prompt::fenced;
use crate::setback::Setback;
use crate::shell::{Shell, Timeout};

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

    /// Whether it is code, which needs the files on the disk and may be flaky.
    pub(crate) fn runs(&self) -> bool {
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

/// How some checks went.
#[derive(Debug, Default)]
pub(crate) struct Checked {
    pub(crate) runs: Vec<CheckRun>,
    /// Why the last of them failed.
    pub(crate) failure: Option<Failure>,
    /// The one that failed could not even start.
    pub(crate) unstartable: bool,
    /// What they printed, for a reviewer.
    pub(crate) evidence: String,
}

impl Checked {
    pub(crate) fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

/// Runs checks in one place.
pub(crate) struct Checker<'a> {
    pub(crate) shell: Shell<'a>,
    /// The commit that the place holds. A file must then be in it, and not merely on the disk.
    pub(crate) commit: Option<(&'a Repo, &'a Oid)>,
    /// What the log and the views call each run.
    pub(crate) label: &'a str,
    pub(crate) retries: u32,
    /// What verifiers judge for; `None` where there is no engine.
    pub(crate) verifying: Option<&'a Job>,
}

impl Checker<'_> {
    /// Runs `checks` in order, up to the first that fails.
    pub(crate) async fn run(&self, checks: &[Check]) -> Result<Checked, Setback> {
        let mut checked = Checked::default();
        self.continue_with(checks, &mut checked).await?;
        Ok(checked)
    }

    /// Runs more checks, unless one in `checked` has failed.
    pub(crate) async fn continue_with(
        &self,
        checks: &[Check],
        checked: &mut Checked,
    ) -> Result<(), Setback> {
        for check in checks {
            if checked.failure.is_some() {
                break;
            }
            let started = Instant::now();
            let mut run = CheckRun::default();
            run.command = check.to_string();
            self.once(check, checked).await?;
            for _ in 0..self.retries {
                if checked.failure.is_some() && check.runs() {
                    self.once(check, checked).await?;
                    run.flaky = checked.failure.is_none();
                }
            }
            run.passed = checked.failure.is_none();
            run.millis = started.elapsed().as_millis() as u64;
            checked.runs.push(run);
        }
        Ok(())
    }

    async fn once(&self, check: &Check, checked: &mut Checked) -> Result<(), Setback> {
        let leash = self.shell.leash;
        let name = one_line(&check.to_string(), 200);
        leash.doing(format!("{}: {name}", self.label));
        leash.log.heading(format!("{}: {name}", self.label)).await;
        let mut output = String::new();
        checked.failure = match check {
            Check::File(path) => self.missing(path).await?,
            Check::Verifier(name) => verifier::run(&self.shell, self.verifying, name).await?,
            Check::Command(command) => {
                let mut count = TestCount::of(command);
                let ran = self.shell.sh(command, Timeout::Check, |line| count.line(line)).await?;
                checked.unstartable = matches!(ran.ending, Ending::Exited(126 | 127));
                output = tail(&ran.output, 2000);
                let what = format!("the check `{name}`");
                self.shell.failure(&what, &ran, Category::CheckFailed).or_else(|| {
                    let message =
                        format!("{what} exited with 0, but {} ran no test", count.ran_none()?);
                    Some(Failure::new(Category::CheckFailed, message).with_output(ran.output))
                })
            }
        };
        let result = checked.failure.as_ref().map_or("passed", |failure| &failure.message);
        leash.log.heading(result).await;
        checked.evidence += &format!("`{name}`: {result}\n{}\n", fenced(&output));
        Ok(())
    }

    async fn missing(&self, path: &str) -> Result<Option<Failure>, Setback> {
        let on_disk = || self.shell.dir.join(path).exists();
        let exists = match self.commit {
            Some((repo, commit)) => repo.exists(commit, Path::new(path)).await?,
            None => on_disk(),
        };
        Ok((!exists).then(|| {
            let why = if on_disk() {
                "is ignored by git, so it would not land"
            } else {
                "does not exist"
            };
            Failure::new(Category::CheckFailed, format!("the file `{path}` {why}"))
        }))
    }
}

//! The supervisor as a service of the user's session, which starts at login and after a crash.

mod launchd;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use ralph_ipc::{ConnectError, Connection, StateDir};
use ralph_model::text::one_line;
use ralph_model::{Environment, Refusal};
use tokio::process::Command;

/// The variables by which the service finds the user's agents and their logins. None is a secret.
const FORWARDED_VARIABLES: &[&str] = &[
    "PATH",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "RALPH_LOG",
];

/// What differs between service managers.
trait Manager: Sync {
    /// Where the unit's file belongs.
    fn file(&self, env: &Environment) -> Option<PathBuf>;
    /// The file's content.
    fn text(&self, program: &str, variables: &[(&str, &str)]) -> String;
    /// The part of the content that sets one variable.
    fn variable(&self, name: &str, value: &str) -> String;
    /// The commands for `step`, each a program and its arguments.
    fn commands(&self, step: Step, file: &str) -> Vec<Vec<String>>;
}

#[derive(Clone, Copy)]
enum Step {
    Enable,
    Start,
    Disable,
}

/// Why the service could not be installed, started or removed.
#[derive(Debug, thiserror::Error)]
pub enum UnitError {
    /// There is no place for the file.
    #[error("there is no home directory to hold the service's file; set HOME")]
    NoHome,
    /// A path or a variable cannot be written into the file.
    #[error("{0} holds a control character or is not UTF-8, so no service can name it")]
    Unprintable(String),
    /// The file cannot be changed.
    #[error("cannot change {}: {cause}", file.display())]
    File {
        file: PathBuf,
        #[source]
        cause: io::Error,
    },
    /// The service manager is missing, or its command failed.
    #[error("`{command}` failed: {reason}")]
    Manager { command: String, reason: String },
    /// The service was started, but no supervisor answers.
    #[error("the service does not answer; `radioactive_ralph --supervisor` shows why")]
    NoAnswer,
    /// A supervisor answers, but cannot be used.
    #[error(transparent)]
    Connect(#[from] ConnectError),
}

impl From<UnitError> for Refusal {
    fn from(error: UnitError) -> Self {
        Self::failed(error).hint("`radioactive_ralph service start` needs no service manager")
    }
}

/// The user's one Ralph service: a systemd user unit, or on macOS a launchd agent.
pub struct Unit<'a> {
    manager: &'static dyn Manager,
    file: PathBuf,
    state: &'a StateDir,
    env: &'a Environment,
}

impl<'a> Unit<'a> {
    /// The service for `state`, installed or not.
    pub fn new(state: &'a StateDir, env: &'a Environment) -> Result<Self, UnitError> {
        let manager: &dyn Manager =
            if cfg!(target_os = "macos") { &launchd::Launchd } else { &systemd::Systemd };
        Ok(Self { manager, file: manager.file(env).ok_or(UnitError::NoHome)?, state, env })
    }

    /// Its file.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Whether it is installed, and for this state directory.
    pub fn is_installed(&self) -> bool {
        let state = self.manager.variable(StateDir::VARIABLE, &self.state.path().to_string_lossy());
        fs::read_to_string(&self.file).is_ok_and(|text| text.contains(&state))
    }

    /// Makes `program` run as the supervisor at every login. On failure, the file is restored.
    pub async fn install(&self, program: &Path) -> Result<(), UnitError> {
        let text = self.text(program)?;
        let before = fs::read(&self.file).ok();
        self.write(Some(text.as_bytes()))?;
        let enabled = self.run_step(Step::Enable).await;
        if enabled.is_err() {
            self.write(before.as_deref())?;
        }
        enabled
    }

    /// Stops the service and removes it. Its active plans go on under the next supervisor.
    pub async fn uninstall(&self) -> Result<(), UnitError> {
        let disabled = self.run_step(Step::Disable).await;
        self.write(None)?;
        disabled
    }

    /// Has the service manager start the supervisor, and returns once it answers.
    pub async fn start(&self) -> Result<Connection, UnitError> {
        self.run_step(Step::Start).await?;
        // launchd cannot tell when a service is ready.
        for _ in 0..500 {
            match Connection::open(self.state).await {
                Err(ConnectError::NotRunning) => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                opened => return Ok(opened?),
            }
        }
        Err(UnitError::NoAnswer)
    }

    fn text(&self, program: &Path) -> Result<String, UnitError> {
        let mut variables = vec![(StateDir::VARIABLE, printable(self.state.path())?)];
        for name in FORWARDED_VARIABLES {
            if let Some(value) = self.env.get(name) {
                variables.push((name, printable(value.as_ref())?));
            }
        }
        Ok(self.manager.text(printable(program)?, &variables))
    }

    /// Writes the unit file, or removes it for `None`.
    fn write(&self, content: Option<&[u8]>) -> Result<(), UnitError> {
        let written = match content {
            Some(content) => fs::create_dir_all(self.file.with_file_name(""))
                .and_then(|()| fs::write(&self.file, content)),
            None => fs::remove_file(&self.file),
        };
        written.map_err(|cause| UnitError::File { file: self.file.clone(), cause })
    }

    async fn run_step(&self, step: Step) -> Result<(), UnitError> {
        for words in self.manager.commands(step, printable(&self.file)?) {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).env_clear().envs(self.env.iter()).stdin(Stdio::null());
            let reason = match command.output().await {
                Ok(output) if output.status.success() => continue,
                Ok(output) if output.stderr.is_empty() => output.status.to_string(),
                Ok(output) => one_line(&String::from_utf8_lossy(&output.stderr), 400),
                Err(error) => error.to_string(),
            };
            return Err(UnitError::Manager { command: words.join(" "), reason });
        }
        Ok(())
    }
}

fn printable(path: &Path) -> Result<&str, UnitError> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.ok_or_else(|| UnitError::Unprintable(format!("{path:?}")))
}

//! Preventing idle sleep.

use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use ralph_model::Environment;

use crate::os;
use crate::program::find_program;

/// Keeps the machine from falling asleep by itself, until it is dropped or this process dies.
/// Closing the lid still works.
#[derive(Debug)]
pub struct AwakeGuard {
    /// The system's inhibitor runs a `cat` that reads this pipe, so both end when it closes.
    _pipe: Option<PipeWriter>,
}

impl AwakeGuard {
    /// Does nothing on a system with neither `systemd-inhibit` nor `caffeinate`.
    pub fn hold(env: &Environment) -> Self {
        Self::with_inhibitor(os::sleep_inhibitor().unwrap_or_default(), env)
    }

    pub(crate) fn with_inhibitor(inhibitor: &[&str], env: &Environment) -> Self {
        Self { _pipe: start(inhibitor, env) }
    }
}

fn start(inhibitor: &[&str], env: &Environment) -> Option<PipeWriter> {
    let (program, args) = inhibitor.split_first()?;
    let root = Path::new("/");
    let mut command = Command::new(find_program(program.as_ref(), env, root)?);
    let (reader, writer) = io::pipe().ok()?;
    command.args(args).arg("cat").env_clear().envs(env.iter()).current_dir(root).process_group(0);
    command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
    let run = move || match command.status() {
        Ok(status) if status.success() => {}
        outcome => tracing::debug!(?outcome, "idle sleep could not be held off"),
    };
    std::thread::Builder::new().spawn(run).ok().map(|_| writer)
}

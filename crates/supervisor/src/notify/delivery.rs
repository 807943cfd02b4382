//! Running the program that sends one notification.

use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use ralph_model::Environment;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::os;

const TIMEOUT: Duration = Duration::from_secs(30);

/// A program, its arguments and its stdin.
pub(super) struct Delivery {
    pub program: &'static str,
    pub args: Vec<String>,
    pub input: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum DeliveryError {
    #[error("cannot run {0}: {1}")]
    Spawn(&'static str, #[source] io::Error),
    #[error("{0} ended with {1}")]
    Failed(&'static str, ExitStatus),
    #[error("{0} was ended after {TIMEOUT:?}")]
    TimedOut(&'static str),
}

impl Delivery {
    pub fn new<'a>(
        program: &'static str,
        args: impl IntoIterator<Item = &'a str>,
        input: String,
    ) -> Self {
        Self { program, args: args.into_iter().map(str::to_owned).collect(), input }
    }

    /// Runs it in `dir`. Its output may hold secrets, and is discarded.
    pub async fn run(self, dir: &Path, env: &Environment) -> Result<(), DeliveryError> {
        let Self { program, args, input } = self;
        let child = os::in_own_group(&mut Command::new(program))
            .args(args)
            .env_clear()
            .envs(env.iter())
            .current_dir(if tokio::fs::metadata(dir).await.is_ok() { dir } else { Path::new("/") })
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let mut group = Group(child.map_err(|error| DeliveryError::Spawn(program, error))?);
        let finish = async {
            if let Some(mut stdin) = group.0.stdin.take() {
                // A command need not read its input.
                stdin.write_all(input.as_bytes()).await.ok();
            }
            group.0.wait().await
        };
        match tokio::time::timeout(TIMEOUT, finish).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(DeliveryError::Failed(program, status)),
            Ok(Err(error)) => Err(DeliveryError::Spawn(program, error)),
            Err(_) => Err(DeliveryError::TimedOut(program)),
        }
    }
}

/// The leader of a process group, which is killed whole if it is dropped unfinished.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        os::kill_group(&mut self.0);
    }
}

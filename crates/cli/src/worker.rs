//! `worker`: this executable on the other side of a remote executor.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use ralph_client::{CommandError, Exit};
use ralph_model::Environment;
use ralph_orch::host::{about_worker, serve_as_worker};

/// Run turns and checks for the supervisor that is on stdin and stdout
#[derive(clap::Args)]
pub struct Worker {
    /// An empty directory for its files
    #[arg(required_unless_present = "about")]
    dir: Option<PathBuf>,
    /// End if the supervisor is silent for this many seconds
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    silence: u64,
    /// Print the version and the protocol
    #[arg(long, conflicts_with = "dir")]
    about: bool,
}

impl Worker {
    pub async fn run(self, env: Environment) -> Result<Exit, CommandError> {
        match self.dir {
            Some(dir) => serve_as_worker(&dir, Duration::from_secs(self.silence), env).await?,
            None => writeln!(std::io::stdout(), "{}", about_worker())?,
        }
        Ok(Exit::Done)
    }
}

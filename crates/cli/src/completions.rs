//! `completions SHELL`.

use std::io::{self, Write};

use clap_complete::Shell;
use ralph_client::{CommandError, Exit};

use crate::args::Args;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(radioactive_ralph completions bash)
  radioactive_ralph completions fish | source")]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, name: &str) -> Result<Exit, CommandError> {
        // The generator panics if it cannot write, as when stdout is closed.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Args::clap_command(name), name, &mut script);
        io::stdout().write_all(&script)?;
        Ok(Exit::Done)
    }
}

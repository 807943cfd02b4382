//! `man-pages DIR`, for whoever packages the program.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap_mangen::Man;
use ralph_client::{CommandError, Exit};
use ralph_ipc::VERSION;

use crate::args::Args;

/// Write a man page for each command into a directory
#[derive(clap::Args)]
pub struct ManPages {
    /// The directory, which is made if need be
    dir: PathBuf,
}

impl ManPages {
    pub fn run(self, name: &str) -> Result<Exit, CommandError> {
        let mut cli = Args::clap_command(name).disable_help_subcommand(true);
        cli.build();
        let written = fs::create_dir_all(&self.dir).and_then(|()| write(&cli, &self.dir));
        written.map(|()| Exit::Done).map_err(|error| {
            CommandError::invalid(format!("cannot write in {}: {error}", self.dir.display()))
        })
    }
}

/// The pages of `command` and of all beneath it.
fn write(command: &clap::Command, dir: &Path) -> io::Result<()> {
    let page = Man::new(command.clone()).source(format!("Ralph {VERSION}")).manual("Ralph");
    let mut roff = Vec::new();
    page.render(&mut roff)?;
    fs::write(dir.join(page.get_filename()), tidied(&String::from_utf8_lossy(&roff)))?;
    command.get_subcommands().filter(|it| !it.is_hide_set()).try_for_each(|it| write(it, dir))
}

/// Keeps `man` from reflowing the help's indented examples.
fn tidied(roff: &str) -> String {
    let tidy = |line: &str| match line {
        ".SH EXTRA" => ".SH NOTES\n".to_owned(),
        _ if line.starts_with("  ") => format!(".nf\n{line}\n.fi\n"),
        _ => format!("{line}\n"),
    };
    roff.lines().map(tidy).collect()
}

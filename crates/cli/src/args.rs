//! The command line.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use ralph_client::{ConfigFiles, PlanCommand};

use crate::completions::Completions;
use crate::demo::Demo;
use crate::doctor::Doctor;
use crate::gui::Gui;
use crate::man_pages::ManPages;
use crate::service::Service;
use crate::verify::Verify;
use crate::worker::Worker;

/// The program's name in all text. It is replaced with the name that it was called by.
pub const NAME: &str = "radioactive_ralph";

const AFTER_HELP: &str = "\
To begin:
  radioactive_ralph demo                see a run; needs no agent
  radioactive_ralph doctor              see whether your agents are ready
  radioactive_ralph plan check plan.md  see how your plan is read
  radioactive_ralph run plan.md         run it

With no command, it opens the TUI, or prints the status if there is no terminal.

Exit codes: 0 done and delivered; 1 failed, halted or paused; 2 wrong usage,
plan or settings, or no supervisor or agent; 130 interrupted.";

/// Drives a plan through your coding agents, unattended and in parallel. Only work that it has
/// checked itself reaches your branch.
#[derive(Parser)]
#[command(name = NAME, version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// Register this project, and store its settings
    #[arg(long)]
    pub init: bool,

    /// Run the supervisor in the foreground
    #[arg(long, conflicts_with = "init")]
    pub supervisor: bool,

    /// Leave the terminal's session, and let go of stderr once ready
    #[arg(long, hide = true, requires = "supervisor")]
    pub detached: bool,

    #[command(flatten)]
    pub files: ConfigFiles,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Client(Box<ralph_client::Command>),
    /// Check, list, pause, resume and deliver plans
    #[command(subcommand, display_order = 1)]
    Plan(Box<PlanCommand>),
    /// Turn issues into pull requests, and follow those until they are merged
    #[command(subcommand, display_order = 1)]
    Issue(Box<ralph_client::IssueCommand>),
    Verify(Box<Verify>),
    /// Start, stop or install the supervisor
    #[command(subcommand)]
    Service(Service),
    Doctor(Doctor),
    Demo(Demo),
    Gui(Gui),
    /// The scripted agent of `demo`
    #[command(hide = true)]
    DemoAgent,
    Completions(Completions),
    #[command(hide = true)]
    ManPages(ManPages),
    #[command(hide = true)]
    Worker(Worker),
}

impl Args {
    /// The clap command, for a program called `name`.
    pub fn clap_command(name: &str) -> clap::Command {
        renamed(Self::command(), name).bin_name(name).display_name(name)
    }

    /// Reads `words`, of which the first is the program.
    pub fn read(
        name: &str,
        words: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    ) -> Result<Self, clap::Error> {
        let mut cli = Self::clap_command(name);
        let args = Self::from_arg_matches_mut(&mut cli.try_get_matches_from_mut(words)?)?;
        // clap's own rule for this would also forbid `-C FILE` before a command.
        if args.command.is_some() && (args.init || args.supervisor) {
            let flag = if args.init { "--init" } else { "--supervisor" };
            let message = format!("'{flag}' cannot be used with a command");
            return Err(cli.error(ErrorKind::ArgumentConflict, message));
        }
        Ok(args)
    }
}

/// `command`, with `name` for the program in all its examples.
fn renamed(mut command: clap::Command, name: &str) -> clap::Command {
    if name == NAME {
        return command;
    }
    let rename = |text: &clap::builder::StyledStr| text.to_string().replace(NAME, name);
    if let Some(text) = command.get_long_about().map(rename) {
        command = command.long_about(text);
    }
    if let Some(text) = command.get_after_help().map(rename) {
        command = command.after_help(text);
    }
    if let Some(text) = command.get_after_long_help().map(rename) {
        command = command.after_long_help(text);
    }
    command.mut_subcommands(|command| renamed(command, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The long help of every command, at 80 columns.
    fn pages(command: &mut clap::Command) -> String {
        let own = command.render_long_help().to_string();
        command.get_subcommands_mut().map(pages).fold(own, |all, page| all + &page)
    }

    #[test]
    fn the_grammar_is_sound() {
        Args::clap_command(NAME).debug_assert();
    }

    #[test]
    fn help_fits_the_terminal_and_names_the_program_as_it_was_called() {
        let mut cli = Args::clap_command("ralph").term_width(80);
        cli.build();
        let help = pages(&mut cli);
        assert!(help.contains("Usage: ralph service stop") && help.contains("  ralph demo"));
        for line in help.lines() {
            assert!(line.chars().count() <= 80 && !line.contains(NAME), "{line}");
        }
    }

    #[test]
    fn a_mode_excludes_a_command_and_a_settings_file_does_not() {
        let read = |line: &str| Args::read(NAME, line.split(' ')).map_err(|error| error.kind());
        assert_eq!(read("r --init status").err(), Some(ErrorKind::ArgumentConflict));
        assert_eq!(read("r --supervisor status").err(), Some(ErrorKind::ArgumentConflict));
        assert!(read("r -C a.toml status").is_ok());
    }
}

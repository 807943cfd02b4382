//! `alerts`: what needs a person.

use clap::{Args, Subcommand};
use ralph_model::{Action, Scope};
use ralph_observe::pages;

use super::act;
use crate::{CommandError, Exit, Session};

/// List the open alerts, or clear one
#[derive(Args, Debug)]
pub struct Alerts {
    #[command(subcommand)]
    command: Option<AlertsCommand>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum AlertsCommand {
    /// Clear an alert. Nothing in a plan starts while a critical one is open
    Clear {
        /// The alert's number
        id: u64,
    },
}

impl Alerts {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        if let Some(AlertsCommand::Clear { id }) = self.command {
            return act(session, Action::ClearAlert(id)).await;
        }
        let (ui, snapshot) = (session.ui(), session.snapshot(Scope::All).await?);
        if self.json { ui.json(&snapshot.alerts) } else { ui.show(pages::alerts(&snapshot)) }?;
        Ok(Exit::Done)
    }
}

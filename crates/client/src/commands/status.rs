//! `status`: where the project's plans stand.

use clap::Args;
use ralph_model::Scope;
use ralph_observe::pages::{self, Depth};

use crate::{CommandError, Exit, Session};

/// Show the unfinished plans, and the last one that finished
#[derive(Args, Debug, Default)]
pub struct Status {
    /// Only this plan, by its slug or file
    plan: Option<String>,
    /// Show all that is known of each task: its checks, attempts and reviews
    #[arg(short, long)]
    verbose: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let scope = match session.plan_name(self.plan) {
            None => Scope::Current,
            named => Scope::One(named),
        };
        let (ui, snapshot) = (session.ui(), session.snapshot(scope).await?);
        if self.json {
            ui.json(&snapshot)?;
        } else {
            let depth = if self.verbose { Depth::Full } else { Depth::Brief };
            ui.show(pages::status(&snapshot, depth, &ui.viewport()))?;
        }
        Ok(Exit::Done)
    }
}

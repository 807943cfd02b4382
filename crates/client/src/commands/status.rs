//! `status`: the state of the project's plans.

use clap::Args;
use ralph_model::Scope;
use ralph_observe::pages::{self, Depth};

use crate::{CommandError, Exit, Session, a2a_tasks};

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
    /// Print the tasks as a JSON array of A2A `Task` objects
    #[arg(long, conflicts_with = "json")]
    a2a: bool,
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
        } else if self.a2a {
            ui.json(&a2a_tasks::of(&snapshot))?;
        } else {
            let depth = if self.verbose { Depth::Full } else { Depth::Brief };
            ui.show(pages::status(&snapshot, depth, &ui.viewport()))?;
        }
        Ok(Exit::Done)
    }
}

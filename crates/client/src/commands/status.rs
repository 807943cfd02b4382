//! `status`: the state of the project's plans.

use clap::Args;
use ralph_model::Scope;
use ralph_observe::overview;
use ralph_observe::pages::{self, Depth};

use crate::{CommandError, Exit, Session, a2a_tasks};

/// Show the unfinished plans, and the last one that finished
#[derive(Args, Debug, Default)]
pub struct Status {
    /// Only this plan, by its slug or file
    plan: Option<String>,
    /// Show every project, with what needs you first; it works from any directory
    #[arg(long, conflicts_with_all = ["plan", "verbose", "a2a"])]
    all: bool,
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
        if self.all {
            let (ui, all) = (session.ui(), session.overview().await?);
            if self.json {
                ui.json(&all)?;
            } else {
                ui.show(overview::page(&all, &session.name, &ui.viewport()))?;
            }
            return Ok(Exit::Done);
        }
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

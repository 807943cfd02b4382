//! `plan show`: one plan's tasks.

use clap::Args;
use ralph_model::Scope;
use ralph_observe::pages::{self, Depth};

use crate::args::PlanArg;
use crate::{CommandError, Exit, Session};

/// Show one plan, with every task
#[derive(Args, Debug)]
pub struct Show {
    #[command(flatten)]
    plan: PlanArg,
    /// Show all that is known of each task: its checks, attempts and reviews
    #[arg(short, long)]
    verbose: bool,
    /// Print it as `status --json` does
    #[arg(long)]
    json: bool,
}

impl Show {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let (ui, snapshot) =
            (session.ui(), session.snapshot(Scope::One(self.plan.name(session))).await?);
        if self.json {
            ui.json(&snapshot)?;
        } else {
            let depth = if self.verbose { Depth::Full } else { Depth::Rows };
            ui.show(pages::status(&snapshot, depth, &ui.viewport()))?;
        }
        Ok(Exit::Done)
    }
}

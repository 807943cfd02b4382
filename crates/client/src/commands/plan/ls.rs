//! `plan ls`: the project's plans.

use clap::Args;
use ralph_model::Scope;
use ralph_observe::pages;

use crate::{CommandError, Exit, Session};

/// List this project's unfinished plans
#[derive(Args, Debug)]
pub struct Ls {
    /// The finished ones too
    #[arg(short, long)]
    all: bool,
    /// Print them as `status --json` does
    #[arg(long)]
    json: bool,
}

impl Ls {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let scope = if self.all { Scope::All } else { Scope::Current };
        let (ui, mut snapshot) = (session.ui(), session.snapshot(scope).await?);
        let has_any = !snapshot.plans.is_empty();
        snapshot.plans.retain(|plan| self.all || !plan.state.is_finished());
        match snapshot.plans.as_slice() {
            _ if self.json => ui.json(&snapshot),
            [] if has_any => ui.message(
                "No unfinished plans. `radioactive_ralph plan ls --all` lists the others.",
            ),
            [] => ui.message(pages::NO_PLANS),
            plans => ui.show(pages::plan_rows(plans, &ui.viewport().now)),
        }?;
        Ok(Exit::Done)
    }
}

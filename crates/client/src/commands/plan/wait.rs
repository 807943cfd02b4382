//! `plan wait`: follow a plan that runs already.

use clap::Args;
use ralph_model::Scope;
use ralph_observe::pages;

use crate::args::PlanArg;
use crate::attend::{self, Audience};
use crate::interrupt::Interrupts;
use crate::{CommandError, Exit, Session};

/// Follow a plan until it stops, and exit as `run` does
///
/// Ctrl-C only detaches.
#[derive(Args, Debug)]
pub struct Wait {
    #[command(flatten)]
    plan: PlanArg,
    /// Print only the final status, as JSON
    #[arg(long)]
    json: bool,
}

impl Wait {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let mut interrupts = Interrupts::catch()?;
        let snapshot = session.snapshot(Scope::One(self.plan.name(session))).await?;
        let plan = snapshot.plans.first().ok_or_else(|| CommandError::invalid(pages::NO_PLANS))?;
        let (ui, slug) = (session.ui(), &plan.slug);
        let audience = if self.json { Audience::Script } else { Audience::Latecomer };
        let Some(last) = interrupts.unless(attend::follow(session, slug, audience)).await else {
            attend::say_detached(&ui, slug);
            return Ok(Exit::Interrupted);
        };
        attend::detach_if_unread(
            last.and_then(|last| attend::conclude(&ui, &last, slug, self.json)),
        )
    }
}

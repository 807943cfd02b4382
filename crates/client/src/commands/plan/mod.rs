//! `plan …`: the commands about whole plans.

mod check;
mod import;
mod ls;
mod new;
mod resume;
mod show;
mod wait;

use clap::Subcommand;
use clap::builder::NonEmptyStringValueParser;
use ralph_model::Action;

use super::act;
use crate::args::PlanArg;
use crate::interrupt::interruptible;
use crate::{CommandError, Exit, Session};

/// The commands under `plan`.
#[derive(Debug, Subcommand)]
pub enum PlanCommand {
    New(new::New),
    Check(check::Check),
    Import(Box<import::Import>),
    Ls(ls::Ls),
    Show(show::Show),
    Wait(wait::Wait),
    /// Start a staged plan
    Activate(PlanArg),
    /// Stop a plan's workers, and keep their files
    Pause {
        #[command(flatten)]
        plan: PlanArg,
        /// Let the turns under way finish first
        #[arg(long)]
        drain: bool,
    },
    Resume(resume::Resume),
    /// Give guidance to every later turn and review
    Note {
        /// The guidance
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        text: String,
        /// The plan's slug or file; not needed where there is one candidate
        #[arg(long)]
        plan: Option<String>,
    },
    /// Recheck and deliver what has landed so far
    Deliver(PlanArg),
    /// Give a plan up, and keep its branch
    Abandon(PlanArg),
    /// Forget a plan, with its logs and its kept attempts
    Rm(PlanArg),
}

impl PlanCommand {
    /// Carries the command out.
    pub async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let action = match self {
            Self::New(command) => return interruptible(command.run(session)).await,
            Self::Check(command) => return command.run(session),
            Self::Import(command) => return command.run(session).await,
            Self::Ls(command) => return command.run(session).await,
            Self::Show(command) => return command.run(session).await,
            Self::Wait(command) => return command.run(session).await,
            Self::Resume(command) => return interruptible(command.run(session)).await,
            Self::Activate(plan) => Action::Activate(plan.name(session)),
            Self::Pause { plan, drain: false } => Action::Pause(plan.name(session)),
            Self::Pause { plan, drain: true } => Action::Drain(plan.name(session)),
            Self::Note { text, plan } => Action::Note(session.plan_name(plan), text),
            Self::Deliver(plan) => Action::Deliver(plan.name(session)),
            Self::Abandon(plan) => Action::Abandon(plan.name(session)),
            Self::Rm(plan) => Action::Remove(plan.name(session)),
        };
        interruptible(act(session, action)).await
    }
}

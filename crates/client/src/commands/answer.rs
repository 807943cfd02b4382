//! `answer`: the user's reply to an agent's question.

use clap::Args;
use ralph_model::Action;

use super::act;
use crate::args::TaskArg;
use crate::{CommandError, Exit, Session};

/// Answer an agent's question, so that its task goes on
///
/// It also takes up a task that failed as `needs_human`. The agent goes on from its files, and
/// where it can, in the session that asked.
#[derive(Args, Debug)]
pub struct Answer {
    #[command(flatten)]
    task: TaskArg,
    /// Your answer, or the number of one of the question's options
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Answer {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        act(session, Action::Answer(self.task.name(session), self.text)).await
    }
}

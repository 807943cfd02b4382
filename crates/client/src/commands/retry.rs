//! `retry`: a new attempt at a task.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use ralph_model::{Action, TaskRef};

use super::act;
use crate::{CommandError, Exit, Session};

/// Give a task a new attempt, and reopen its plan
///
/// The task may have failed, be running or be done. The attempt starts from the files of the last
/// one.
#[derive(Args, Debug)]
pub struct Retry {
    /// The task's id, or a unique prefix of it
    #[arg(required_unless_present = "failed")]
    task: Option<String>,
    /// Its plan's slug or file, where that is ambiguous
    #[arg(long)]
    plan: Option<String>,
    /// Retry every failed task of the plan
    #[arg(long, conflicts_with_all = ["task", "from"])]
    failed: bool,
    /// Guidance for the agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    note: Option<String>,
    /// Start from what has landed, without the last attempt's files
    #[arg(long)]
    clean: bool,
    /// Check and land this git revision, with no agent
    #[arg(long, value_name = "REF", conflicts_with_all = ["note", "clean"])]
    from: Option<String>,
}

impl Retry {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let mut retry = ralph_model::Retry::default();
        retry.note = self.note;
        retry.clean = self.clean;
        retry.from = self.from;
        let plan = session.plan_name(self.plan);
        let action = match self.task {
            Some(task) => Action::Retry(TaskRef::new(task, plan), retry),
            None => Action::RetryFailed(plan, retry),
        };
        act(session, action).await
    }
}

//! `logs`: what a task's agent and checks printed.

use std::num::NonZeroU32;

use clap::Args;
use ralph_ipc::ProjectRequest;
use ralph_model::LogQuery;
use ralph_observe::marks;
use ralph_observe::safe::Filter;

use crate::args::{TaskArg, positive};
use crate::{CommandError, Exit, Session};

/// Show what a task's agent and checks printed
///
/// The task `final` is a plan's final recheck and review.
#[derive(Args, Debug)]
pub struct Logs {
    #[command(flatten)]
    task: TaskArg,
    /// This attempt, from 1, instead of the last
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU32>)]
    attempt: Option<NonZeroU32>,
    /// Go on printing until the task ends
    #[arg(short, long)]
    follow: bool,
    /// The bytes as they were printed, escape sequences and all
    #[arg(long)]
    raw: bool,
}

impl Logs {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let mut query = LogQuery::default();
        query.task = self.task.name(session);
        query.attempt = self.attempt.map(NonZeroU32::get);
        query.follow = self.follow;
        query.raw = self.raw;
        let (ui, mut filter) = (session.ui(), Filter::default());
        let mut log = session.request(ProjectRequest::Logs(query)).await?;
        while let Some(bytes) = log.bytes().await? {
            if self.raw {
                ui.write(bytes)?;
            } else if ui.terminal().is_some() {
                let text = filter.push(&bytes);
                let (lines, unfinished) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
                ui.show(lines.lines().map(|line| marks::transcript(line).verbatim()))?;
                ui.write(unfinished)?;
            } else {
                ui.write(filter.push(&bytes))?;
            }
        }
        Ok(Exit::Done)
    }
}

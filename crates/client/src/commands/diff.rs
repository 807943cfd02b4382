//! `diff`: what a task changed.

use clap::Args;
use ralph_ipc::ProjectRequest;
use ralph_observe::{marks, safe};

use crate::args::TaskArg;
use crate::{CommandError, Exit, Session};

/// Show what a task changed: its commit, or the files of its last attempt
#[derive(Args, Debug)]
pub struct Diff {
    #[command(flatten)]
    task: TaskArg,
}

impl Diff {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let patch = session
            .request(ProjectRequest::Diff(self.task.name(session)))
            .await?
            .all_bytes()
            .await?;
        let ui = session.ui();
        if patch.is_empty() {
            ui.status("The task has changed nothing.");
        } else if ui.terminal().is_some() {
            ui.show(marks::diff(&String::from_utf8_lossy(&patch)))?;
        } else {
            ui.write(safe::patch(&patch))?;
        }
        Ok(Exit::Done)
    }
}

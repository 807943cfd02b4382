//! `diff`: what a task or a whole plan changed.

use clap::{Args, ValueHint};
use ralph_ipc::ProjectRequest;
use ralph_model::TaskRef;
use ralph_observe::{marks, safe};

use crate::{CommandError, Exit, Session};

/// Show what a task changed, or all that a plan has landed
///
/// For a task, that is its commit, or the files of its last attempt. A plan's diff leaves out
/// rejected work and your own commits.
#[derive(Args, Debug)]
pub struct Diff {
    /// The task's id, or a unique prefix of it; with none, the whole plan
    task: Option<String>,
    /// The plan's slug or file; not needed where there is one candidate
    #[arg(long, value_hint = ValueHint::FilePath)]
    plan: Option<String>,
}

impl Diff {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let plan = session.plan_name(self.plan);
        let (ask, nothing) = match self.task {
            Some(task) => {
                (ProjectRequest::Diff(TaskRef::new(task, plan)), "The task has changed nothing.")
            }
            None => (ProjectRequest::PlanDiff(plan), "The plan has landed no change."),
        };
        let (patch, ui) = (session.request(ask).await?.all_bytes().await?, session.ui());
        if patch.is_empty() {
            ui.status(nothing);
        } else if ui.terminal().is_some() {
            ui.show(marks::diff(&String::from_utf8_lossy(&patch)))?;
        } else {
            ui.write(safe::patch(&patch))?;
        }
        Ok(Exit::Done)
    }
}

//! `report`: a report on a run.

use std::collections::HashMap;
use std::path::PathBuf;

use clap::Args;
use jiff::ZonedDateTime;
use ralph_ipc::ProjectRequest;
use ralph_model::{Scope, TaskId, TaskRef};
use ralph_observe::report::{self, DIFF_LIMIT};
use ralph_observe::{PlanView, pages};

use crate::args::PlanArg;
use crate::{CommandError, Exit, Session};

/// All diffs together. A CI job's summary takes a megabyte at most.
const MAX_DIFF_BYTES: usize = 600 << 10;
/// Each diff is a run of git.
const MAX_DIFFS: usize = 300;

/// Write an account of a run, in Markdown or HTML
///
/// It leads with what needs you. Then come a timeline, and each task's checks, cost and diff.
#[derive(Args, Debug)]
pub struct Report {
    #[command(flatten)]
    plan: PlanArg,
    /// Write it to a file: one self-contained page if the name ends in .html, else Markdown
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Report {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let snapshot = session.snapshot(Scope::One(self.plan.name(session))).await?;
        let plan = snapshot.plans.first().ok_or_else(|| CommandError::invalid(pages::NO_PLANS))?;
        let diffs = diffs(session, plan).await?;
        let report =
            report::Report::new(&snapshot, plan, &diffs, &session.name, &ZonedDateTime::now());
        let Some(output) = self.output else {
            session.ui().write(report.markdown())?;
            return Ok(Exit::Done);
        };

        let (path, name) = (session.dir.join(&output), output.display());
        let roots = [&snapshot.project.root, session.checkout()];
        let mut copies = plan.file.iter().flat_map(|file| roots.map(|root| root.join(file)));
        let real = path.canonicalize().ok();
        if real.is_some() && copies.any(|copy| copy.canonicalize().ok() == real) {
            return Err(CommandError::invalid(format!("{name} is the plan itself"))
                .hint("name another file, such as `-o report.html`"));
        }
        let extension = output.extension().unwrap_or_default().to_ascii_lowercase();
        let text = if extension == "html" || extension == "htm" {
            report.html()
        } else {
            report.markdown()
        };
        std::fs::write(&path, text)
            .map_err(|error| CommandError::invalid(format!("cannot write {name}: {error}")))?;
        session.ui().message(format!("Wrote {name}."))?;
        Ok(Exit::Done)
    }
}

async fn diffs(
    session: &Session,
    plan: &PlanView,
) -> Result<HashMap<TaskId, String>, CommandError> {
    let (mut diffs, mut size) = (HashMap::new(), 0);
    let worked = plan.tasks.iter().filter(|task| task.attempts > 0 && !task.unchanged);
    for task in worked.take(MAX_DIFFS) {
        let ask = ProjectRequest::Diff(TaskRef::new(task.id.as_str(), Some(plan.slug.clone())));
        // A task that worked in place, or left no files, has no diff.
        let Ok(mut patch) = session.request(ask).await?.all_bytes().await else { continue };
        // One extra byte tells the report that the diff was cut.
        patch.truncate(DIFF_LIMIT + 1);
        size += patch.len();
        if size > MAX_DIFF_BYTES {
            break;
        }
        diffs.insert(task.id.clone(), String::from_utf8_lossy(&patch).into_owned());
    }
    Ok(diffs)
}

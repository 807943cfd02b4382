//! `plan check`: how a file is read.

use std::path::PathBuf;

use clap::Args;
use ralph_model::{Format, Mark, StoredSettings, Task, TaskId};
use ralph_observe::{Line, outline};
use ralph_vconfig::{Context, Sources};
use serde::Serialize;

use crate::{CommandError, Exit, ReadArgs, Session};

/// Show how a plan's file is read: its tasks, their order and their checks
///
/// It runs nothing. Tasks of one wave can run side by side.
#[derive(Args, Debug)]
pub struct Check {
    /// The plan
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Serialize)]
struct CheckedPlan<'a> {
    version: u32,
    format: Format,
    title: &'a str,
    warnings: Vec<String>,
    left_out: &'a [String],
    suggested: &'a [String],
    tasks: Vec<CheckedTask<'a>>,
}

#[derive(Serialize)]
struct CheckedTask<'a> {
    id: &'a TaskId,
    title: &'a str,
    wave: usize,
    done: bool,
    accept: &'a [String],
    accept_files: &'a [String],
    suggested: &'a [String],
    approval: bool,
    skipped: bool,
    group: Option<&'a str>,
    criteria: &'a [String],
    protect: &'a [String],
    run: Option<&'a str>,
    check_first: bool,
    signoff: bool,
}

impl<'a> CheckedTask<'a> {
    fn new((task, wave): (&'a Task, usize)) -> Self {
        Self {
            id: &task.id,
            title: &task.title,
            wave,
            done: task.mark == Mark::Done,
            accept: &task.accept,
            accept_files: &task.accept_files,
            suggested: &task.suggested,
            approval: task.approval,
            skipped: task.mark == Mark::Skipped,
            group: task.group.as_deref(),
            criteria: &task.criteria,
            protect: &task.protect,
            run: task.run.as_deref(),
            check_first: task.check_first,
            signoff: task.signoff,
        }
    }
}

impl Check {
    pub(super) fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let parsed = ralph_plan::read_file(&self.file, &self.read.options())?;
        let plan = &parsed.plan;
        let front_matter = Some((self.file.as_path(), &plan.settings));
        let context = Context { project: None, stored: &StoredSettings::default(), front_matter };
        ralph_vconfig::resolve(&Sources::default(), &context)?;

        let (ui, waves) = (session.ui(), ralph_plan::waves(plan));
        if self.json {
            let tasks = plan.tasks.iter().zip(waves).map(CheckedTask::new).collect();
            let warnings = parsed.warnings.iter().map(ToString::to_string).collect();
            let (format, title, left_out) = (plan.format, &plan.title, &parsed.left_out);
            let suggested = &plan.suggested;
            ui.json(&CheckedPlan {
                version: 1,
                format,
                title,
                warnings,
                left_out,
                suggested,
                tasks,
            })?;
        } else {
            ui.show(outline::check_page(plan, &waves))?;
            let notes = outline::reading_notes(plan, &parsed.left_out);
            ui.show(notes.into_iter().flat_map(|note| [Line::default(), note]))?;
            for warning in parsed.render_warnings() {
                ui.note(format!("\n{}", warning.trim_end()))?;
            }
        }
        Ok(Exit::Done)
    }
}

//! From a plan's file to a submission: what `run` and `plan import` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use ralph_model::{StoredSettings, Submission};

use super::plan_file::{PlanFile, Remarks, locate};
use super::submit::{Prepared, SubmitArgs};
use crate::args::positive;
use crate::{CommandError, ReadArgs, Session};

/// Where a PRD is looked for when no file is named.
const DEFAULT_FILES: [&str; 2] = ["docs/superpowers/prd.json", "prd.json"];

#[derive(Args, Debug)]
pub(super) struct PlanArgs {
    /// The plan [default: docs/superpowers/prd.json, or prd.json]
    #[arg(help_heading = None)]
    file: Option<PathBuf>,

    /// Run only these tasks, deliver them, and stop
    #[arg(long, value_name = "TASK", num_args = 1.., value_delimiter = ',')]
    #[arg(help_heading = "What to run")]
    only: Vec<String>,
    /// Run only the next N tasks, deliver them, and stop
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroUsize>, help_heading = "What to run")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    submit: SubmitArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl PlanArgs {
    /// Reads the plan and resolves its settings.
    pub(super) async fn prepare(
        mut self,
        session: &Session,
        json: bool,
    ) -> Result<Prepared, CommandError> {
        let (given, mut remarks) = (self.take_file(session)?, Remarks::default());
        let (path, defaults) = (locate(session, &given)?, StoredSettings::default());
        let preparing =
            self.submit.prepare(session, &session.preflight, &path, json, |sources, stored| {
                let earlier = if self.submit.fresh { &defaults } else { &stored.1 };
                let file = PlanFile::read(session, &given, &self.read, earlier)?;
                remarks = file.remarks.clone();
                let resolved = file.settings(sources, stored)?;
                let mut submission = Submission::new(file.plan, resolved.settings);
                (submission.source, submission.flags) = (Some(file.source), resolved.flags);
                submission.call_layers = Some(resolved.call_layers);
                submission.notices = resolved.notices;
                submission.only = self.only.clone();
                submission.limit = self.limit.map(NonZeroUsize::get);
                Ok(submission)
            });
        let prepared = preparing.await;
        // The file is read twice, and only the last reading knows of its earlier runs.
        remarks.print(session);
        prepared
    }

    fn take_file(&mut self, session: &Session) -> Result<PathBuf, CommandError> {
        let (dir, root) = (&session.dir, session.checkout());
        if let Some(file) = self.file.take() {
            return Ok(file);
        }
        // In `run --only a b plan.md`, the flag has swallowed the file.
        let several = self.only.len() > 1;
        if let Some(file) = self.only.pop_if(|last| several && dir.join(last).is_file()) {
            return Ok(file.into());
        }

        let here = DEFAULT_FILES.iter().map(PathBuf::from);
        let mut candidates = here.chain(DEFAULT_FILES.iter().map(|file| root.join(file)));
        candidates.find(|file| dir.join(file).exists()).ok_or_else(|| {
            CommandError::invalid(format!(
                "no plan was named, and there is no {}",
                DEFAULT_FILES.join(" or ")
            ))
            .hint("name the plan's file, as in `radioactive_ralph run plan.md`")
            .hint("or have one drafted with `radioactive_ralph plan new -o prd.json \"GOAL\"`")
        })
    }
}

//! From a plan's file and flags to a submission: what `run` and `plan import` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use ralph_ipc::{Ask, ConnectError, Connection, Response, stop_supervisor};
use ralph_model::{Preview, Receipt, Submission, TimeLimit, text};
use ralph_observe::outline;
use ralph_vconfig::Resolved;

use super::plan_file::PlanFile;
use crate::link::out_of_turn;
use crate::{CommandError, ReadArgs, Session, SettingsArgs};

/// Where a PRD is looked for when no file is named.
const USUAL_FILES: [&str; 2] = ["docs/superpowers/prd.json", "prd.json"];

#[derive(Args, Debug)]
pub(super) struct SubmitArgs {
    /// The plan [default: docs/superpowers/prd.json, or prd.json]
    #[arg(help_heading = None)]
    file: Option<PathBuf>,

    /// Run only these tasks, deliver them, and stop
    #[arg(long, value_name = "TASK", num_args = 1.., value_delimiter = ',')]
    #[arg(help_heading = "What to run")]
    only: Vec<String>,
    /// Run only the next N tasks, deliver them, and stop
    #[arg(long, value_name = "N", help_heading = "What to run")]
    limit: Option<NonZeroUsize>,
    /// Show the agent, checks, target branch and turns; start nothing
    #[arg(long, help_heading = "What to run")]
    dry_run: bool,
    /// Forget the plan's earlier progress
    #[arg(long, help_heading = "What to run")]
    fresh: bool,
    /// The plan's slug, instead of one from its title
    #[arg(long, value_name = "SLUG", help_heading = "What to run")]
    name: Option<String>,

    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    /// The plan's branch, instead of ralph/SLUG
    #[arg(long, value_name = "NAME", help_heading = "Settings")]
    branch: Option<String>,

    /// Pause once only approvals and parked providers are left to wait for
    #[arg(long, help_heading = "When to give up")]
    no_wait: bool,
    /// Pause after this long, such as 90m or 8h
    #[arg(long, value_name = "DURATION", help_heading = "When to give up")]
    timeout: Option<TimeLimit>,
}

/// How far [`SubmitArgs::prepare`] got.
pub(super) enum Prepared {
    /// The supervisor runs, and this is for it.
    Ready(Box<Submission>),
    /// It was a dry run, and has been shown.
    Shown,
}

impl SubmitArgs {
    /// Reads the plan and resolves its settings. Whatever can be refused without a supervisor is
    /// refused before one is started.
    pub(super) async fn prepare(
        mut self,
        session: &Session,
        json: bool,
    ) -> Result<Prepared, CommandError> {
        let sources = session.sources(self.settings.flags()?);
        let file = PlanFile::read(session, &self.take_file(session)?, &self.read)?;
        if !has_current_supervisor(session).await? {
            let first = self.submission(&file, file.settings(&sources, &session.unregistered())?);
            let judged = (session.preflight)(session.dir.clone(), session.env.clone(), first);
            if let Some(preview) = judged.await?.filter(|_| self.dry_run) {
                return show_dry_run(session, &file, &preview, json);
            }
        }
        let stored = session.stored_settings(Some(&file.source.path)).await?;
        let submission = Box::new(self.submission(&file, file.settings(&sources, &stored)?));
        if !self.dry_run {
            return Ok(Prepared::Ready(submission));
        }
        match session.ask(Ask::Preview(submission)).await?.expect().await? {
            Response::Preview(preview) => show_dry_run(session, &file, &preview, json),
            _ => Err(out_of_turn()),
        }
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

        let here = USUAL_FILES.iter().map(PathBuf::from);
        let mut usual = here.chain(USUAL_FILES.iter().map(|file| root.join(file)));
        usual.find(|file| dir.join(file).exists()).ok_or_else(|| {
            CommandError::invalid(format!(
                "no plan was named, and there is no {}",
                USUAL_FILES.join(" or ")
            ))
            .hint("name the plan's file, as in `radioactive_ralph run plan.md`")
            .hint("or have one drafted with `radioactive_ralph plan new -o prd.json \"GOAL\"`")
        })
    }

    fn submission(&self, file: &PlanFile, resolved: Resolved) -> Submission {
        let mut submission = Submission::new(file.plan.clone(), resolved.settings);
        submission.source = Some(file.source.clone());
        submission.parallel_in_place = resolved.flags.contains_key("max_parallel");
        submission.flags = resolved.flags;
        submission.name = self.name.clone();
        submission.branch = self.branch.clone();
        submission.fresh = self.fresh;
        submission.only = self.only.clone();
        submission.limit = self.limit.map(NonZeroUsize::get);
        submission.no_wait = self.no_wait;
        submission.timeout = self.timeout;
        submission
    }
}

/// Whether a supervisor runs, once an idle one from before an upgrade has been stopped.
async fn has_current_supervisor(session: &Session) -> Result<bool, CommandError> {
    let opened = Connection::open(&session.state).await;
    let peer = match &opened {
        Ok(connection) => connection.peer().clone(),
        Err(ConnectError::OtherVersion { peer }) => peer.clone(),
        Err(ConnectError::NotRunning) => return Ok(false),
        Err(_) => return Ok(opened.map(|_| false)?),
    };
    if peer.is_older() && peer.active_plans == 0 {
        drop(opened);
        session.ui().remark(format!("Replacing the idle supervisor of version {}.", peer.version));
        stop_supervisor(&session.state, false).await?;
        return Ok(false);
    }
    opened?;
    if peer.is_older() {
        session.ui().remark(format!(
            "The supervisor is still version {}, and is busy with {}. \
             `radioactive_ralph service restart` upgrades it, and they carry on.",
            peer.version,
            text::count(peer.active_plans, "plan"),
        ));
    }
    Ok(true)
}

fn show_dry_run(
    session: &Session,
    file: &PlanFile,
    preview: &Preview,
    json: bool,
) -> Result<Prepared, CommandError> {
    let ui = session.ui();
    if json { ui.json(preview) } else { ui.show(outline::dry_run(&file.plan, preview)) }?;
    Ok(Prepared::Shown)
}

/// Hands `submission` to the supervisor.
pub(super) async fn submit(
    session: &Session,
    submission: Box<Submission>,
) -> Result<Receipt, CommandError> {
    match session.ask(Ask::Submit(submission)).await?.expect().await? {
        Response::Receipt(receipt) => Ok(receipt),
        _ => Err(out_of_turn()),
    }
}

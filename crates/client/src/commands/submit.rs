//! Handing work to the supervisor: what `run`, `plan import` and `loop` share.

use std::path::Path;

use clap::Args;
use ralph_ipc::{Ask, ConnectError, Connection, Response, stop_supervisor};
use ralph_model::{Plan, Preview, Project, Receipt, StoredSettings, Submission, TimeLimit, text};
use ralph_observe::outline;
use ralph_vconfig::Sources;

use crate::link::out_of_turn;
use crate::{CommandError, Inquiry, Preflight, Session, SettingsArgs};

#[derive(Args, Debug)]
pub(super) struct SubmitArgs {
    /// Show the agent, checks, target branch and turns; start nothing
    #[arg(long, help_heading = "What to run")]
    dry_run: bool,
    /// Forget the plan's earlier progress
    #[arg(long, help_heading = "What to run")]
    pub(super) fresh: bool,
    /// The plan's slug, instead of one from its title
    #[arg(long, value_name = "SLUG", help_heading = "What to run")]
    pub(super) name: Option<String>,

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
    /// Completes the submission that `draw_up` makes of what is stored for the plan at `key`.
    /// Whatever can be refused without a supervisor is refused before one is started.
    pub(super) async fn prepare(
        &self,
        session: &Session,
        preflight: &Preflight,
        key: &Path,
        json: bool,
        mut draw_up: impl FnMut(
            &Sources,
            &(Project, StoredSettings),
        ) -> Result<Submission, CommandError>,
    ) -> Result<Prepared, CommandError> {
        ralph_model::platform::require_unix("running a plan")?;
        let sources = session.sources(self.settings.flags()?);
        if !has_current_supervisor(session).await? {
            let inquire = |inquiry| preflight(session.dir.clone(), session.env.clone(), inquiry);
            let stored = match self.dry_run {
                true => {
                    let ask = Ask::Settings { plan_file: Some(key.to_owned()) };
                    inquire(Inquiry::Stored(ask)).await?
                }
                false => None,
            };
            let (stored, inquiry): (_, fn(_) -> _) = match stored {
                Some(Response::Settings { project, stored }) => {
                    ((project, stored), |it| Inquiry::Stored(Ask::Preview(it)))
                }
                _ => (session.unregistered(), Inquiry::FirstRun),
            };
            let submission = Box::new(self.complete(draw_up(&sources, &stored)?));
            let shown = self.dry_run.then(|| submission.plan.clone());
            let judged = inquire(inquiry(submission)).await?;
            if let Some((plan, Response::Preview(preview))) = shown.zip(judged) {
                return show_dry_run(session, &plan, &preview, json);
            }
        }
        let stored = session.stored_settings(Some(key)).await?;
        let submission = Box::new(self.complete(draw_up(&sources, &stored)?));
        if !self.dry_run {
            return Ok(Prepared::Ready(submission));
        }
        let plan = submission.plan.clone();
        match session.ask(Ask::Preview(submission)).await?.expect().await? {
            Response::Preview(preview) => show_dry_run(session, &plan, &preview, json),
            _ => Err(out_of_turn()),
        }
    }

    fn complete(&self, mut submission: Submission) -> Submission {
        submission.parallel_in_place = submission.flags.contains_key("max_parallel");
        submission.name = self.name.clone();
        submission.branch = self.branch.clone();
        submission.fresh = self.fresh;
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
    plan: &Plan,
    preview: &Preview,
    json: bool,
) -> Result<Prepared, CommandError> {
    let ui = session.ui();
    if json { ui.json(preview) } else { ui.show(outline::dry_run(plan, preview)) }?;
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

//! Handing work to the supervisor: what `run`, `plan import` and `loop` share.

use std::path::Path;

use clap::Args;
use ralph_ipc::{ConnectError, Connection, ProjectRequest, Response, stop_supervisor};
use ralph_model::{
    IssueOptions, Plan, Preview, Project, Receipt, StoredSettings, Submission, TimeLimit, text,
};
use ralph_observe::outline;
use ralph_vconfig::Sources;

use crate::link::unexpected_response;
use crate::{CommandError, Preflight, PreflightRequest, Session, SettingsArgs};

#[derive(Args, Debug)]
pub(super) struct SubmitArgs {
    /// Show the agent, checks, target branch and turns; start nothing
    #[arg(long, help_heading = "What to run")]
    pub(super) dry_run: bool,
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

    /// Pause once only you and parked providers are left to wait for
    #[arg(long, help_heading = "When to give up")]
    pub(super) no_wait: bool,
    /// Pause after this long, such as 90m or 8h
    #[arg(long, value_name = "DURATION", help_heading = "When to give up")]
    timeout: Option<TimeLimit>,
}

/// How far [`SubmitArgs::prepare`] got.
pub(super) enum Prepared {
    /// The supervisor is running, and this is ready to submit.
    Ready(Box<Submission>),
    /// It was a dry run, and has been shown.
    Shown,
}

impl SubmitArgs {
    /// Calls `build` with the stored settings of the plan at `key`, and applies these flags to the
    /// result. Errors that need no supervisor are reported before one is started.
    pub(super) async fn prepare(
        &self,
        session: &Session,
        preflight: &Preflight,
        key: &Path,
        json: bool,
        mut build: impl FnMut(&Sources, &(Project, StoredSettings)) -> Result<Submission, CommandError>,
    ) -> Result<Prepared, CommandError> {
        ralph_model::platform::require_unix("running a plan")?;
        let sources = session.sources(self.settings.flags()?);
        // A plan that starts afresh is for the branch that is checked out, whatever its target was.
        let at_head = if self.fresh { Some(session.first_settings().await?.1) } else { None };
        let mut build = |mut stored: (Project, StoredSettings)| {
            if let Some(at_head) = &at_head {
                stored.1.team.clone_from(&at_head.team);
            }
            Ok(Box::new(self.complete(build(&sources, &stored)?)))
        };
        if !has_current_supervisor(session).await?
            && let Some((plan, preview)) =
                self.preflight(session, preflight, key, &mut build).await?
        {
            return show_dry_run(session, &plan, &preview, json);
        }
        let submission = build(session.stored_settings(Some(key)).await?)?;
        if !self.dry_run {
            return Ok(Prepared::Ready(submission));
        }
        let plan = submission.plan.clone();
        match session.request(ProjectRequest::Preview(submission)).await?.receive().await? {
            Response::Preview(preview) => show_dry_run(session, &plan, &preview, json),
            _ => Err(unexpected_response()),
        }
    }

    /// Examines the submission in this process, with no supervisor. A dry run returns what to show.
    async fn preflight(
        &self,
        session: &Session,
        preflight: &Preflight,
        key: &Path,
        mut build: impl FnMut((Project, StoredSettings)) -> Result<Box<Submission>, CommandError>,
    ) -> Result<Option<(Plan, Preview)>, CommandError> {
        let query = |request| preflight(session.dir.clone(), session.env.clone(), request);
        let settings = ProjectRequest::Settings { plan_file: Some(key.to_owned()) };
        if !self.dry_run {
            match build(session.first_settings().await?) {
                Ok(submission) => drop(query(PreflightRequest::FirstRun(submission)).await?),
                // The file may still read as its earlier runs read it.
                Err(error) => match query(PreflightRequest::Stored(settings)).await {
                    Ok(Some(Response::Settings { project, stored })) => {
                        drop(build((project, stored))?)
                    }
                    _ => return Err(error),
                },
            }
            return Ok(None);
        }
        let (plan, request) = match query(PreflightRequest::Stored(settings)).await? {
            Some(Response::Settings { project, stored }) => {
                let submission = build((project, stored))?;
                let plan = submission.plan.clone();
                (plan, PreflightRequest::Stored(ProjectRequest::Preview(submission)))
            }
            _ => {
                let submission = build(session.first_settings().await?)?;
                (submission.plan.clone(), PreflightRequest::FirstRun(submission))
            }
        };
        Ok(match query(request).await? {
            Some(Response::Preview(preview)) => Some((plan, preview)),
            _ => None,
        })
    }

    /// These flags, for issues.
    pub(super) async fn for_issues(&self, session: &Session) -> Result<IssueOptions, CommandError> {
        Ok(IssueOptions {
            name: self.name.clone(),
            branch: self.branch.clone(),
            fresh: self.fresh,
            no_wait: self.no_wait,
            timeout: self.timeout,
            ..super::issue::options(session, &self.settings).await?
        })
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

/// Whether a supervisor is running. An idle one of an older version is stopped first.
pub(super) async fn has_current_supervisor(session: &Session) -> Result<bool, CommandError> {
    let opened = Connection::open(&session.state).await;
    let peer = match &opened {
        Ok(connection) => connection.peer().clone(),
        Err(ConnectError::OtherVersion { peer }) => peer.clone(),
        Err(ConnectError::NotRunning) => return Ok(false),
        Err(_) => return Ok(opened.map(|_| false)?),
    };
    if peer.is_older() && peer.active_plans == 0 {
        drop(opened);
        session.ui().status(format!("Replacing the idle supervisor of version {}.", peer.version));
        stop_supervisor(&session.state, false).await?;
        return Ok(false);
    }
    opened?;
    if peer.is_older() {
        session.ui().status(format!(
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
    match session.request(ProjectRequest::Submit(submission)).await?.receive().await? {
        Response::Receipt(receipt) => Ok(receipt),
        _ => Err(unexpected_response()),
    }
}

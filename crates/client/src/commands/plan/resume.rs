//! `plan resume`: go on with a plan, under the settings as they are now.

use clap::Args;
use ralph_ipc::{ProjectRequest, Response};
use ralph_model::{Action, PlanSettings, SettingsChange, Table};
use ralph_observe::outline;
use ralph_vconfig::{Context, changed_keys, resolve_again};

use crate::args::PlanArg;
use crate::commands::act;
use crate::link::unexpected_response;
use crate::{CommandError, Exit, Session};

/// Go on with a paused or halted plan
///
/// Changes to your settings take effect. What the plan got from flags, variables, front matter or
/// named settings files stays, and so does its workspace mode. Its file is not read again.
#[derive(Args, Debug)]
pub struct Resume {
    #[command(flatten)]
    plan: PlanArg,
}

impl Resume {
    pub(super) async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let mut name = self.plan.name(session);
        let mut responses = session.request(ProjectRequest::PlanSettings(name.clone())).await?;
        match responses.receive_if_known().await? {
            Some(Response::PlanSettings(Some(plan))) => {
                name = Some(plan.slug.clone());
                if let Some(change) = settings_change(session, *plan)? {
                    return resume_with(session, change).await;
                }
            }
            Some(Response::PlanSettings(None)) => {}
            Some(_) => return Err(unexpected_response()),
            None => session.ui().status(
                "The supervisor is too old to take changed settings here, so the plan keeps its own. \
                 `radioactive_ralph service restart` upgrades it.",
            ),
        }
        act(session, Action::Resume(name)).await
    }
}

/// Resolves the plan's settings again. `None` if they stay as they are.
fn settings_change(
    session: &Session,
    plan: PlanSettings,
) -> Result<Option<SettingsChange>, CommandError> {
    let PlanSettings { slug, project, stored, settings: old, call_layers } = plan;
    let Some(earlier) = call_layers else {
        session.ui().status(format!(
            "{slug} keeps its settings, as it has no record of where they came from; \
             `run` or `loop` reads them again."
        ));
        return Ok(None);
    };
    let context = Context { project: Some(&project), stored: &stored, front_matter: None };
    let resolved = resolve_again(&session.sources(Table::new()), &context, &earlier)?;
    let mut new = resolved.settings;
    if new.workspace.mode != old.workspace.mode {
        new.workspace.mode = old.workspace.mode;
        session.ui().status("workspace.mode stays as it was; only `run` or `loop` changes it.");
    }
    Ok((new != old).then_some(SettingsChange { slug, old, new, call_layers: resolved.call_layers }))
}

async fn resume_with(session: &Session, change: SettingsChange) -> Result<Exit, CommandError> {
    let keys = changed_keys(&change.old, &change.new).join(", ");
    let request = ProjectRequest::ResumeWith(Box::new(change));
    let Response::Resumed(resumed) = session.request(request).await?.receive().await? else {
        return Err(unexpected_response());
    };
    let ui = session.ui();
    ui.message(format!("Changed settings: {keys}."))?;
    ui.show(outline::notices(&resumed.notices))?;
    ui.message(resumed.message)?;
    Ok(Exit::Done)
}

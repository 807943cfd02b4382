//! Answering for a supervisor that is not running, and is not to be started yet.

use std::path::Path;

use ralph_client::{Inquiry, Preflight};
use ralph_ipc::{Ask, Response};
use ralph_model::{Environment, Refusal};
use ralph_orch::Engine;

pub fn of(state: &Path) -> Preflight {
    let state = state.to_owned();
    Box::new(move |dir, env, inquiry| {
        let state = state.clone();
        Box::pin(async move { answer(&state, &dir, env, inquiry).await })
    })
}

async fn answer(
    state: &Path,
    dir: &Path,
    env: Environment,
    inquiry: Inquiry,
) -> Result<Option<Response>, Refusal> {
    match (inquiry, ralph_orch::host::database_path(state).exists()) {
        (Inquiry::FirstRun(submission), false) => {
            Ok(Some(Response::Preview(ralph_orch::host::preflight(dir, &env, &submission).await?)))
        }
        (Inquiry::Stored(ask), true) => from_engine(state, dir, env, ask).await,
        _ => Ok(None),
    }
}

/// A supervisor would go on with the plans that a crash left. An engine does so only when told to.
async fn from_engine(
    state: &Path,
    dir: &Path,
    env: Environment,
    ask: Ask,
) -> Result<Option<Response>, Refusal> {
    // A supervisor has come up meanwhile, or will say what is wrong with the state.
    let Ok(engine) = Engine::open(state).await else { return Ok(None) };
    let project = engine.project(dir, env).await?;
    Ok(match ask {
        Ask::Settings { plan_file } => Some(Response::Settings {
            stored: project.stored_settings(plan_file.as_deref()).await?,
            project: project.project().clone(),
        }),
        Ask::Preview(submission) => Some(Response::Preview(project.preview(*submission).await?)),
        _ => None,
    })
}

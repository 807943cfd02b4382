//! Answering requests without starting a supervisor.

use std::path::Path;

use ralph_client::{Preflight, PreflightRequest};
use ralph_ipc::{ProjectRequest, Response};
use ralph_model::{Environment, Project, Refusal, StoredSettings};
use ralph_orch::Engine;

pub fn of(state: &Path) -> Preflight {
    let state = state.to_owned();
    Box::new(move |dir, env, request| {
        let state = state.clone();
        Box::pin(async move { answer(&state, &dir, env, request).await })
    })
}

async fn answer(
    state: &Path,
    dir: &Path,
    env: Environment,
    request: PreflightRequest,
) -> Result<Option<Response>, Refusal> {
    match (request, ralph_orch::host::database_path(state).exists()) {
        (PreflightRequest::FirstRun(submission), false) => {
            Ok(Some(Response::Preview(ralph_orch::host::preflight(dir, &env, &submission).await?)))
        }
        (PreflightRequest::Stored(ask), true) => from_engine(state, dir, env, ask).await,
        (PreflightRequest::TeamSettings, _) => {
            let mut stored = StoredSettings::default();
            stored.team = ralph_orch::host::team_file(dir, &env).await?;
            Ok(Some(Response::Settings { project: Project::default(), stored }))
        }
        _ => Ok(None),
    }
}

/// Uses a bare engine, which unlike a supervisor does not resume the plans that a crash left.
async fn from_engine(
    state: &Path,
    dir: &Path,
    env: Environment,
    ask: ProjectRequest,
) -> Result<Option<Response>, Refusal> {
    // Either a supervisor has started meanwhile, or starting one will report the error.
    let Ok(engine) = Engine::open(state).await else { return Ok(None) };
    let project = engine.project(dir, env).await?;
    Ok(match ask {
        ProjectRequest::Settings { plan_file } => Some(Response::Settings {
            stored: project.stored_settings(plan_file.as_deref()).await?,
            project: project.project().clone(),
        }),
        ProjectRequest::Preview(submission) => {
            Some(Response::Preview(project.preview(*submission).await?))
        }
        _ => None,
    })
}

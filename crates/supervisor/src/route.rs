//! Routing each request to the engine.

use ralph_ipc::{ProjectRequest, Response};
use ralph_orch::host::OverviewUpdate;
use ralph_orch::{Engine, ProjectHandle};

use crate::connection::{Abort, Reply};

/// Keeps a large diff from being one large frame.
const CHUNK: usize = 64 << 10;

/// Answers `ask`. One that changes state runs to completion even if the client disconnects.
pub(crate) async fn route(
    project: ProjectHandle,
    ask: ProjectRequest,
    reply: &mut Reply<'_>,
) -> Result<(), Abort> {
    let last = match ask {
        ProjectRequest::Settings { plan_file } => Response::Settings {
            stored: project.stored_settings(plan_file.as_deref()).await?,
            project: project.project().clone(),
        },
        ProjectRequest::StoreSettings { project: is_project_layer, table } => {
            project.store_settings(is_project_layer, table).await?;
            Response::End
        }
        ProjectRequest::Submit(submission) => Response::Receipt(project.submit(*submission).await?),
        ProjectRequest::Preview(submission) => {
            Response::Preview(project.preview(*submission).await?)
        }
        ProjectRequest::Act(action) => Response::Answer(project.act(action).await?),
        ProjectRequest::PlanSettings(plan) => {
            Response::PlanSettings(project.plan_settings(plan.as_deref()).await?.map(Box::new))
        }
        ProjectRequest::ResumeWith(change) => {
            Response::Resumed(project.resume_with(*change).await?)
        }
        ProjectRequest::Snapshot(scope) => {
            Response::Snapshot(Box::new(project.snapshot(scope).await?))
        }
        ProjectRequest::Follow { scope, lend_environment } => {
            if lend_environment {
                project.lend_environment(scope.clone()).await?;
            }
            let mut updates = project.follow(scope).await?;
            while let Some(update) = reply.unless_closed(updates.next()).await? {
                reply.send(&Response::Update(update)).await?;
            }
            return Err(Abort::Disconnect);
        }
        ProjectRequest::Events { backlog, follow } => {
            let events = project.events(backlog).await?;
            let mut events = if follow { events } else { events.so_far() };
            while let Some(event) = reply.unless_closed(events.next()).await?? {
                reply.send(&Response::Event(event)).await?;
            }
            // Send no `End`: a follower learns from the disconnect that the supervisor has stopped.
            if follow {
                return Err(Abort::Disconnect);
            }
            Response::End
        }
        ProjectRequest::Logs(query) => {
            let mut log = project.logs(query).await?;
            while let Some(bytes) = reply.unless_closed(log.next()).await?? {
                reply.send(&Response::Bytes(bytes)).await?;
            }
            Response::End
        }
        ProjectRequest::Diff(task) => send_bytes(project.diff(task).await?, reply).await?,
        ProjectRequest::PlanDiff(plan) => {
            send_bytes(project.plan_diff(plan.as_deref()).await?, reply).await?
        }
        ProjectRequest::Draft(draft) => {
            Response::Drafted(reply.unless_closed(project.draft(*draft)).await??)
        }
    };
    reply.send(&last).await
}

/// Sends `bytes`, and returns the frame that ends them.
async fn send_bytes(bytes: Vec<u8>, reply: &mut Reply<'_>) -> Result<Response, Abort> {
    for chunk in bytes.chunks(CHUNK) {
        reply.send(&Response::Bytes(chunk.to_vec())).await?;
    }
    Ok(Response::End)
}

/// Answers a request for the overview of every project.
pub(crate) async fn overview(
    engine: &Engine,
    follow: bool,
    reply: &mut Reply<'_>,
) -> Result<(), Abort> {
    if !follow {
        return reply.send(&Response::Overview(engine.overview().await?.into())).await;
    }
    let mut updates = engine.follow_overview();
    while let Some(update) = reply.unless_closed(updates.next()).await? {
        let response = match update {
            OverviewUpdate::Whole(overview) => Response::Overview(overview.into()),
            OverviewUpdate::Change(project, update) => Response::ProjectUpdate(project, update),
        };
        reply.send(&response).await?;
    }
    Err(Abort::Disconnect)
}

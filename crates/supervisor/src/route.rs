//! Each request, and the part of the engine that answers it.

use ralph_ipc::{Ask, Response};
use ralph_orch::ProjectHandle;

use crate::conversation::{Broken, Reply};

/// Keeps a large diff from being one large frame.
const CHUNK: usize = 64 << 10;

/// Answers `ask`. What changes something runs to its end even if the client hangs up meanwhile.
pub(crate) async fn route(
    project: ProjectHandle,
    ask: Ask,
    reply: &mut Reply<'_>,
) -> Result<(), Broken> {
    let last = match ask {
        Ask::Settings { plan_file } => Response::Settings {
            stored: project.stored_settings(plan_file.as_deref()).await?,
            project: project.project().clone(),
        },
        Ask::StoreSettings { project: is_project_layer, table } => {
            project.store_settings(is_project_layer, table).await?;
            Response::End
        }
        Ask::Submit(submission) => Response::Receipt(project.submit(*submission).await?),
        Ask::Preview(submission) => Response::Preview(project.preview(*submission).await?),
        Ask::Act(action) => Response::Answer(project.act(action).await?),
        Ask::Snapshot(scope) => Response::Snapshot(Box::new(project.snapshot(scope).await?)),
        Ask::Follow { scope, lend_environment } => {
            if lend_environment {
                project.lend_environment(scope.clone()).await?;
            }
            let mut updates = project.follow(scope).await?;
            while let Some(update) = reply.while_wanted(updates.next()).await? {
                reply.send(&Response::Update(update)).await?;
            }
            return Err(Broken::Over);
        }
        Ask::Events { backlog, follow } => {
            let events = project.events(backlog).await?;
            let mut events = if follow { events } else { events.so_far() };
            while let Some(event) = reply.while_wanted(events.next()).await?? {
                reply.send(&Response::Event(event)).await?;
            }
            // A client that follows learns from a hang-up that the supervisor has gone.
            if follow {
                return Err(Broken::Over);
            }
            Response::End
        }
        Ask::Logs(query) => {
            let mut log = project.logs(query).await?;
            while let Some(bytes) = reply.while_wanted(log.next()).await?? {
                reply.send(&Response::Bytes(bytes)).await?;
            }
            Response::End
        }
        Ask::Diff(task) => {
            for chunk in project.diff(task).await?.chunks(CHUNK) {
                reply.send(&Response::Bytes(chunk.to_vec())).await?;
            }
            Response::End
        }
        Ask::Draft(draft) => Response::Drafted(reply.while_wanted(project.draft(*draft)).await??),
    };
    reply.send(&last).await
}

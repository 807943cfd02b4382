//! Read-only access for callers that are not known to be the user.

use std::path::Path;

use ralph_ipc::{ProjectRequest, Request};
use ralph_model::{Environment, Refusal};

use crate::ancestry::CallerKind;
use crate::server::Context;

/// Returns `request` as it may be served for this kind of caller, or refuses it.
pub(crate) async fn authorize(
    context: &Context,
    kind: CallerKind,
    request: Request,
) -> Result<Request, Refusal> {
    let refusal = match kind {
        CallerKind::User => return Ok(request),
        CallerKind::Worker => Refusal::invalid("a worker cannot drive its own supervisor")
            .hint("agents and checks can only look; the user runs this from their own terminal"),
        CallerKind::Unknown => Refusal::invalid(
            "the supervisor cannot tell this process from one of its workers, so it can only look",
        )
        .hint("run this where the supervisor runs, and not from outside its container"),
    };
    match read_only(request, &context.env) {
        Some(Request::Project { dir, .. }) if !is_known(context, &dir).await? => Err(refusal),
        Some(request) => Ok(request),
        None => {
            tracing::warn!(caller = ?kind, "refused a worker's request");
            Err(refusal)
        }
    }
}

/// Returns `request` if it is read-only. The caller's variables are replaced with `own`, because
/// the engine runs git with them outside the sandbox.
fn read_only(request: Request, own: &Environment) -> Option<Request> {
    let (dir, ask) = match request {
        Request::Projects | Request::Overview { .. } => return Some(request),
        Request::Shutdown { .. } => return None,
        Request::Project { dir, ask, env: _ } => (dir, ask),
    };
    let ask = match ask {
        ProjectRequest::Settings { .. }
        | ProjectRequest::Snapshot(_)
        | ProjectRequest::Events { .. }
        | ProjectRequest::Logs(_)
        | ProjectRequest::Diff(_)
        | ProjectRequest::PlanDiff(_)
        | ProjectRequest::Issues { .. } => ask,
        ProjectRequest::Follow { scope, .. } => {
            ProjectRequest::Follow { scope, lend_environment: false }
        }
        ProjectRequest::StoreSettings { .. }
        | ProjectRequest::Submit(_)
        | ProjectRequest::Preview(_)
        | ProjectRequest::Act(_)
        | ProjectRequest::PlanSettings(_)
        | ProjectRequest::ResumeWith(_)
        | ProjectRequest::RunIssues { .. }
        | ProjectRequest::Watch(_)
        | ProjectRequest::Unwatch
        | ProjectRequest::Draft(_) => {
            return None;
        }
    };
    Some(Request::Project { dir, env: own.clone(), ask })
}

/// Whether `dir` lies in a workspace or a project. To ask about any other would register it.
async fn is_known(context: &Context, dir: &Path) -> Result<bool, Refusal> {
    let dir = tokio::fs::canonicalize(dir).await.map_err(Refusal::failed)?;
    let state = tokio::fs::canonicalize(context.state.path()).await.map_err(Refusal::failed)?;
    let projects = context.engine.projects().await?;
    Ok(dir.starts_with(state) || projects.iter().any(|project| dir.starts_with(&project.root)))
}

#[cfg(test)]
mod tests {
    use ralph_model::{Action, Scope, Table, TaskRef};

    use super::*;

    fn restricted(ask: ProjectRequest) -> Option<Request> {
        let env = Environment::from_iter([("PATH", "/the/worker")]);
        read_only(Request::Project { dir: "/".into(), env, ask }, &own())
    }

    fn own() -> Environment {
        Environment::from_iter([("PATH", "/bin")])
    }

    #[test]
    fn requests_that_change_state_are_refused() {
        assert!(read_only(Request::Shutdown { pause: false }, &own()).is_none());
        for ask in [
            ProjectRequest::Act(Action::Approve(TaskRef::default())),
            ProjectRequest::StoreSettings { project: true, table: Table::new() },
            ProjectRequest::Submit(Box::default()),
            ProjectRequest::Preview(Box::default()),
            ProjectRequest::Draft(Box::default()),
            ProjectRequest::PlanSettings(None),
            ProjectRequest::RunIssues {
                issues: Vec::new(),
                options: Box::default(),
                dry_run: true,
            },
            ProjectRequest::Watch(Box::default()),
            ProjectRequest::Unwatch,
            ProjectRequest::ResumeWith(Box::default()),
        ] {
            assert!(restricted(ask).is_none());
        }
    }

    #[test]
    fn a_workers_variables_are_replaced() {
        let follow = ProjectRequest::Follow { scope: Scope::All, lend_environment: true };
        let Some(Request::Project { env, ask, .. }) = restricted(follow) else { panic!("refused") };
        assert_eq!(env, own());
        assert!(matches!(ask, ProjectRequest::Follow { lend_environment: false, .. }));
    }
}

//! What a caller may ask that is not known to be the user: it can look, and drive nothing.

use std::path::Path;

use ralph_ipc::{Ask, Request};
use ralph_model::{Environment, Refusal};

use crate::ancestry::Place;
use crate::server::Context;

/// `request` as it may be served for a caller at `place`.
pub(crate) async fn admit(
    context: &Context,
    place: Place,
    request: Request,
) -> Result<Request, Refusal> {
    let refusal = match place {
        Place::Outside => return Ok(request),
        Place::Inside => Refusal::invalid("a worker cannot drive its own supervisor")
            .hint("agents and checks can only look; the user runs this from their own terminal"),
        Place::Unknown => Refusal::invalid(
            "the supervisor cannot tell this process from one of its workers, so it can only look",
        )
        .hint("run this where the supervisor runs, and not from outside its container"),
    };
    match read_only(request, &context.env) {
        Some(Request::Project { dir, .. }) if !is_known(context, &dir).await? => Err(refusal),
        Some(request) => Ok(request),
        None => {
            tracing::warn!(?place, "refused a worker's request");
            Err(refusal)
        }
    }
}

/// `request` if it changes nothing. The caller's variables give way to `own`: the engine runs git
/// with them, outside the sandbox.
fn read_only(request: Request, own: &Environment) -> Option<Request> {
    let (dir, ask) = match request {
        Request::Projects => return Some(request),
        Request::Shutdown { .. } => return None,
        Request::Project { dir, ask, env: _ } => (dir, ask),
    };
    let ask = match ask {
        Ask::Settings { .. }
        | Ask::Snapshot(_)
        | Ask::Events { .. }
        | Ask::Logs(_)
        | Ask::Diff(_) => ask,
        Ask::Follow { scope, .. } => Ask::Follow { scope, lend_environment: false },
        Ask::StoreSettings { .. }
        | Ask::Submit(_)
        | Ask::Preview(_)
        | Ask::Act(_)
        | Ask::Draft(_) => {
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

    fn restricted(ask: Ask) -> Option<Request> {
        let env = Environment::from_iter([("PATH", "/the/worker")]);
        read_only(Request::Project { dir: "/".into(), env, ask }, &own())
    }

    fn own() -> Environment {
        Environment::from_iter([("PATH", "/bin")])
    }

    #[test]
    fn nothing_that_drives_is_let_through() {
        assert!(read_only(Request::Shutdown { pause: false }, &own()).is_none());
        for ask in [
            Ask::Act(Action::Approve(TaskRef::default())),
            Ask::StoreSettings { project: true, table: Table::new() },
            Ask::Submit(Box::default()),
            Ask::Preview(Box::default()),
            Ask::Draft(Box::default()),
        ] {
            assert!(restricted(ask).is_none());
        }
    }

    #[test]
    fn a_worker_that_looks_gives_no_variables() {
        let follow = Ask::Follow { scope: Scope::All, lend_environment: true };
        let Some(Request::Project { env, ask, .. }) = restricted(follow) else { panic!("refused") };
        assert_eq!(env, own());
        assert!(matches!(ask, Ask::Follow { lend_environment: false, .. }));
    }
}

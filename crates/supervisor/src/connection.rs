//! Serving one connection, from the greeting to the last response.

use std::sync::Arc;
use std::time::Duration;

use ralph_ipc::{Caller, Hello, Request, Response, UNKNOWN_REQUEST, VERSION, WireError};
use ralph_model::Refusal;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::access;
use crate::ancestry::{self, CallerKind};
use crate::issues::Client;
use crate::route::{overview, route};
use crate::server::{Context, Stop};

/// How long a caller may take to send its request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Why an answer ends before its last frame.
pub(crate) enum Abort {
    /// The refusal is sent to the client.
    Refused(Refusal),
    /// The client disconnected, or the supervisor is stopping: close the connection.
    Disconnect,
}

impl From<Refusal> for Abort {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<WireError> for Abort {
    fn from(error: WireError) -> Self {
        tracing::debug!("a conversation broke off: {error}");
        match error {
            WireError::Io(_) => Self::Disconnect,
            WireError::Unwritable(_) => Refusal::failed(error).into(),
            WireError::TooLarge { .. } => Refusal::invalid(error.to_string()).into(),
            WireError::Unreadable(_) => {
                Refusal::invalid(format!("the supervisor, version {VERSION}, {UNKNOWN_REQUEST}"))
                    .hint("if that is another version, run `radioactive_ralph service restart`")
                    .into()
            }
        }
    }
}

/// Sends responses to a client.
pub(crate) struct Reply<'a> {
    caller: &'a mut Caller,
    closing: &'a CancellationToken,
}

impl Reply<'_> {
    pub async fn send(&mut self, response: &Response) -> Result<(), Abort> {
        Ok(self.caller.send(response).await?)
    }

    /// Waits for `next`, unless the client disconnects or the supervisor closes first. A ready
    /// value wins over both, so that a follower learns how its plan was stopped.
    pub async fn unless_closed<T>(&mut self, next: impl Future<Output = T>) -> Result<T, Abort> {
        tokio::select! {
            biased;
            // Tokio's cooperative budget could otherwise make a ready future return `Pending`.
            value = tokio::task::coop::unconstrained(next) => Ok(value),
            () = self.caller.hung_up() => Err(Abort::Disconnect),
            () = self.closing.cancelled() => Err(Abort::Disconnect),
        }
    }
}

/// Serves `caller`. Returns it if it asked for a stop, to keep its connection open until we exit.
pub(crate) async fn serve_connection(context: Arc<Context>, mut caller: Caller) -> Option<Caller> {
    match answer(&context, &mut caller).await {
        Ok(Some(stop)) => {
            caller.send(&Response::End).await.ok();
            context.stop(stop);
            return Some(caller);
        }
        Ok(None) | Err(Abort::Disconnect) => {}
        Err(Abort::Refused(refusal)) => {
            caller.send(&Response::Refused(refusal)).await.ok();
        }
    }
    None
}

async fn answer(context: &Context, caller: &mut Caller) -> Result<Option<Stop>, Abort> {
    // Do this first, before the caller's pid can be reused.
    let kind = match caller.pid() {
        Some(pid) => tokio::task::spawn_blocking(move || ancestry::classify(pid)).await.ok(),
        None => None,
    };
    let kind = kind.unwrap_or(CallerKind::Unknown);
    let slot = context.acquire_slot(kind);
    caller.greet(&Hello::new(context.engine.active_plans().await)).await?;
    let _slot = slot?;

    let request = context.closing.run_until_cancelled(timeout(REQUEST_TIMEOUT, caller.request()));
    let Some(Ok(request)) = request.await else { return Err(Abort::Disconnect) };
    let Some(request) = request? else { return Ok(None) };

    let mut reply = Reply { caller, closing: &context.closing };
    match access::authorize(context, kind, request).await? {
        Request::Shutdown { pause } => return Ok(Some(Stop { pause, cause: "a client asked" })),
        Request::Projects => {
            reply.send(&Response::Projects(context.engine.projects().await?)).await?
        }
        Request::Overview { follow } => overview(&context.engine, follow, &mut reply).await?,
        Request::Project { dir, env, ask } => {
            let project = context.engine.project(&dir, env.clone()).await?;
            route(&context.issues, Client { project, dir, env }, ask, &mut reply).await?;
        }
    }
    Ok(None)
}

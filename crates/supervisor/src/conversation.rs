//! One connection, from the greeting to the end of the answer.

use std::sync::Arc;
use std::time::Duration;

use ralph_ipc::{Caller, Hello, Request, Response, VERSION, WireError};
use ralph_model::Refusal;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::ancestry::{self, Place};
use crate::route::route;
use crate::server::{Context, Stop};
use crate::worker;

/// How long a caller may take over its request.
const REQUEST_TIME: Duration = Duration::from_secs(60);

/// Why an answer ends before its last frame.
pub(crate) enum Broken {
    /// The client is told this.
    Refused(Refusal),
    /// The client has gone, or the supervisor is going: hang up.
    Over,
}

impl From<Refusal> for Broken {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<WireError> for Broken {
    fn from(error: WireError) -> Self {
        tracing::debug!("a conversation broke off: {error}");
        match error {
            WireError::Io(_) => Self::Over,
            WireError::Unwritable(_) => Refusal::failed(error).into(),
            WireError::TooLarge { .. } => Refusal::invalid(error.to_string()).into(),
            WireError::Unreadable(_) => Refusal::invalid(format!(
                "the supervisor, version {VERSION}, does not understand this request"
            ))
            .hint("if that is another version, run `radioactive_ralph service restart`")
            .into(),
        }
    }
}

/// The way back to a client.
pub(crate) struct Reply<'a> {
    caller: &'a mut Caller,
    closing: &'a CancellationToken,
}

impl Reply<'_> {
    pub async fn send(&mut self, response: &Response) -> Result<(), Broken> {
        Ok(self.caller.send(response).await?)
    }

    /// Waits for `next`, unless the client hangs up or the supervisor closes first. What is ready
    /// comes before either, so that a follower hears how its plan was stopped.
    pub async fn while_wanted<T>(&mut self, next: impl Future<Output = T>) -> Result<T, Broken> {
        tokio::select! {
            biased;
            // Tokio's fairness would now and then make a ready future look as if it were not.
            value = tokio::task::coop::unconstrained(next) => Ok(value),
            () = self.caller.hung_up() => Err(Broken::Over),
            () = self.closing.cancelled() => Err(Broken::Over),
        }
    }
}

/// Serves `caller`. Returns it if it asked for a stop, as it learns of the end by the hang-up.
pub(crate) async fn converse(context: Arc<Context>, mut caller: Caller) -> Option<Caller> {
    match answer(&context, &mut caller).await {
        Ok(Some(stop)) => {
            caller.send(&Response::End).await.ok();
            context.stop(stop);
            return Some(caller);
        }
        Ok(None) | Err(Broken::Over) => {}
        Err(Broken::Refused(refusal)) => {
            caller.send(&Response::Refused(refusal)).await.ok();
        }
    }
    None
}

async fn answer(context: &Context, caller: &mut Caller) -> Result<Option<Stop>, Broken> {
    // First of all, before the caller's pid can pass to another process.
    let place = match caller.pid() {
        Some(pid) => tokio::task::spawn_blocking(move || ancestry::place(pid)).await.ok(),
        None => None,
    };
    let place = place.unwrap_or(Place::Unknown);
    let seat = context.seat(place);
    caller.greet(&Hello::new(context.engine.active_plans().await)).await?;
    let _seat = seat?;

    let request = context.closing.run_until_cancelled(timeout(REQUEST_TIME, caller.request()));
    let Some(Ok(request)) = request.await else { return Err(Broken::Over) };
    let Some(request) = request? else { return Ok(None) };

    let mut reply = Reply { caller, closing: &context.closing };
    match worker::admit(context, place, request).await? {
        Request::Shutdown { pause } => return Ok(Some(Stop { pause, cause: "a client asked" })),
        Request::Projects => {
            reply.send(&Response::Projects(context.engine.projects().await?)).await?
        }
        Request::Project { dir, env, ask } => {
            route(context.engine.project(dir, env).await?, ask, &mut reply).await?;
        }
    }
    Ok(None)
}

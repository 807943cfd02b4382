//! Sending the supervisor requests about one project.

use std::path::PathBuf;
use std::time::Duration;

use ralph_ipc::{
    ConnectError, Connection, ProjectRequest, Request, Response, StateDir, UNKNOWN_REQUEST,
};
use ralph_model::Environment;
use tokio::time::{Instant, sleep};

use crate::CommandError;

/// What is needed to send requests about the project that contains `dir`.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub(crate) state: StateDir,
    pub(crate) dir: PathBuf,
    pub(crate) env: Environment,
}

impl Link {
    /// A connection, or `None` if no supervisor runs.
    pub(crate) async fn connect(&self) -> Result<Option<Connection>, ConnectError> {
        match Connection::open(&self.state).await {
            Err(ConnectError::NotRunning) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Connects to a supervisor that is running, or that starts within `timeout`.
    pub(crate) async fn reconnect(
        &self,
        timeout: Duration,
    ) -> Result<Option<Connection>, ConnectError> {
        let (deadline, mut pause) = (Instant::now() + timeout, Duration::from_millis(10));
        loop {
            sleep(pause).await;
            let connection = self.connect().await?;
            if connection.is_some() || Instant::now() >= deadline {
                return Ok(connection);
            }
            pause = (pause * 2).min(Duration::from_millis(250));
        }
    }

    /// Sends `ask` over `connection`.
    pub(crate) async fn request(
        &self,
        connection: Connection,
        ask: ProjectRequest,
    ) -> Result<Responses, CommandError> {
        let request = Request::Project { dir: self.dir.clone(), env: self.env.clone(), ask };
        Responses::to(connection, &request).await
    }
}

/// The frames that answer one request.
pub(crate) struct Responses(Connection);

impl Responses {
    /// Sends `request` over `connection`.
    pub(crate) async fn to(
        mut connection: Connection,
        request: &Request,
    ) -> Result<Self, CommandError> {
        connection.send(request).await?;
        Ok(Self(connection))
    }

    /// The next frame, or `None` if the supervisor has gone. Cancel-safe.
    pub(crate) async fn next(&mut self) -> Result<Option<Response>, CommandError> {
        match self.0.receive().await? {
            Some(Response::Refused(refusal)) => Err(refusal.into()),
            frame => Ok(frame),
        }
    }

    /// The next frame. A disconnect is an error.
    pub(crate) async fn receive(&mut self) -> Result<Response, CommandError> {
        self.next().await?.ok_or_else(no_response)
    }

    /// As [`Self::receive`], but `None` if the supervisor is too old to know the request.
    pub(crate) async fn receive_if_known(&mut self) -> Result<Option<Response>, CommandError> {
        match self.0.receive().await?.ok_or_else(no_response)? {
            Response::Refused(refusal) if refusal.message.ends_with(UNKNOWN_REQUEST) => Ok(None),
            Response::Refused(refusal) => Err(refusal.into()),
            frame => Ok(Some(frame)),
        }
    }

    /// The next piece of a log or a diff, or `None` at its end.
    pub(crate) async fn bytes(&mut self) -> Result<Option<Vec<u8>>, CommandError> {
        match self.receive().await? {
            Response::Bytes(bytes) => Ok(Some(bytes)),
            Response::End => Ok(None),
            _ => Err(unexpected_response()),
        }
    }

    /// All of a log or a diff.
    pub(crate) async fn all_bytes(mut self) -> Result<Vec<u8>, CommandError> {
        let mut all = Vec::new();
        while let Some(bytes) = self.bytes().await? {
            all.extend(bytes);
        }
        Ok(all)
    }
}

fn no_response() -> CommandError {
    CommandError::failed("the supervisor went away before it had answered")
        .hint("see where things stand with `radioactive_ralph status`")
}

/// The supervisor sent a frame that does not answer the request.
pub(crate) fn unexpected_response() -> CommandError {
    CommandError::failed("the supervisor answered another question than it was asked")
        .hint("`radioactive_ralph service restart` replaces it, and active plans carry on")
}

//! Passing one plan's events on to stdout as JSON lines: each once, and in order.

use std::convert::Infallible;
use std::time::Duration;

use ralph_ipc::{Ask, Connection, Response};

use crate::link::out_of_turn;
use crate::{CommandError, Session};

/// How far back to look for what has not been passed on yet.
const GAP: usize = 10_000;
/// How long a supervisor is looked for at a stretch.
const PATIENCE: Duration = Duration::from_secs(10);

/// It reads the supervisor's log of events, which outlives a crash, and starts no supervisor.
pub(crate) struct Relay<'a> {
    session: &'a Session,
    slug: &'a str,
    /// The `seq` of the last event that was seen.
    seen: u64,
}

impl<'a> Relay<'a> {
    /// For what happens to the plan `slug` from now on.
    pub(crate) async fn new(session: &'a Session, slug: &'a str) -> Result<Self, CommandError> {
        let mut last = session.ask(Ask::Events { backlog: 1, follow: false }).await?;
        let seen = match last.expect().await? {
            Response::Event(event) => event.seq,
            _ => 0,
        };
        Ok(Self { session, slug, seen })
    }

    /// Passes events on as they happen, until nobody reads them. Cancel-safe.
    pub(crate) async fn follow(&mut self) -> Result<Infallible, CommandError> {
        loop {
            // Whoever follows the plan deals with the supervisor's troubles.
            if let Ok(Some(connection)) = self.session.link().reconnect(PATIENCE).await
                && let Err(error) = self.pass_on(connection, true).await
                && error.is_output_closed()
            {
                return Err(error);
            }
        }
    }

    /// Passes on all that has happened by now.
    pub(crate) async fn catch_up(&mut self) -> Result<(), CommandError> {
        match self.session.link().connect().await? {
            Some(connection) => self.pass_on(connection, false).await,
            None => Ok(()),
        }
    }

    async fn pass_on(&mut self, connection: Connection, follow: bool) -> Result<(), CommandError> {
        let (ui, ask) = (self.session.ui(), Ask::Events { backlog: GAP, follow });
        let mut events = self.session.link().ask(connection, ask).await?;
        loop {
            let event = match events.next().await? {
                Some(Response::Event(event)) => event,
                Some(Response::End) | None => return Ok(()),
                Some(_) => return Err(out_of_turn()),
            };
            if event.seq > self.seen {
                self.seen = event.seq;
                if event.plan.as_ref().is_none_or(|plan| plan == self.slug) {
                    ui.json_line(&event)?;
                }
            }
        }
    }
}

//! `tui`, and the program with no command.

use ralph_ipc::Connection;

use super::status::Status;
use crate::interrupt::interruptible;
use crate::{CommandError, Exit, Session, tui};

/// Opens the TUI, or prints `status` where there is no terminal. It starts no supervisor.
pub async fn bare(session: &Session) -> Result<Exit, CommandError> {
    Connection::open(&session.state).await?;
    if session.ui().terminal().is_none() {
        return Status::default().run(session).await;
    }
    interruptible(async { tui::show(session, None).await.map(|()| Exit::Done) }).await
}

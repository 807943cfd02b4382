//! What native Windows lacks. It has the supervisor and its clients, but no pty for a worker.

use crate::Refusal;

/// Where a user of Windows finds the rest.
pub const USE_WSL: &str = "install Ralph in WSL2 (`wsl --install`), and run it there";

/// Refuses on native Windows. `what` is the subject of a sentence, such as "running a plan".
pub fn require_unix(what: &str) -> Result<(), Refusal> {
    if cfg!(windows) {
        return Err(Refusal::invalid(format!("{what} needs Linux or macOS")).hint(USE_WSL));
    }
    Ok(())
}

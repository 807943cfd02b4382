//! Runs a child under a pty, watches it, contains it and ends its whole tree.
//!
//! ```text
//! this process ── keeper (leads the pty's session, adopts orphans)
//!                   └─ child (the foreground group, contained) ── whatever it starts
//! ```
//!
//! A [`Launcher`] turns a [`Spawn`] into a [`Child`], whose [`Child::next`] gives its output and
//! then its [`Ending`]. The keeper ends the tree even if this process is killed.

#![allow(unsafe_code, reason = "the keeper is a fork that never calls exec")]

mod awake;
mod child;
mod keeper;
mod launcher;
mod never_ask;
mod os;
mod output;
mod secrets;
mod spawn;
mod tail;
mod terminal;
#[cfg(test)]
mod tests;
mod watchdog;
mod writable;

pub use awake::AwakeGuard;
pub use child::{Child, Ending, Next};
pub use launcher::Launcher;
pub use never_ask::never_ask;
pub use output::Stream;
pub use secrets::{Redactor, Secrets};
pub use spawn::{Spawn, SpawnError, Stdout};
pub use writable::usual_writable;

/// Whether this system can enforce [`Spawn::writable`]; if not, why.
pub fn containment() -> Result<(), String> {
    os::Sandbox::availability()
}

/// Whether this process runs as the superuser.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

//! Serves one engine on a socket: lock, signals, service units and notifications.

mod ancestry;
mod conversation;
mod lock;
mod log;
mod markup;
mod notify;
mod os;
mod process;
mod route;
mod server;
mod unit;
mod watch;
mod worker;

pub use process::{Mode, SupervisorError, run};
pub use unit::{Unit, UnitError};

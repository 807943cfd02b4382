//! The message that the supervisor sends first on every connection.

use serde::{Deserialize, Serialize};

/// Incremented whenever a message changes so that the other side would misread it.
pub const PROTOCOL: u32 = 1;

/// The version of this program.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Identifies the supervisor. All versions must be able to read it, so these fields never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// Its [`PROTOCOL`].
    pub protocol: u32,
    /// Its [`VERSION`].
    pub version: String,
    /// Its process.
    pub pid: u32,
    /// How many plans it is running, in all projects.
    pub active_plans: usize,
}

impl Hello {
    /// The greeting of this process.
    pub fn new(active_plans: usize) -> Self {
        Self { protocol: PROTOCOL, version: VERSION.into(), pid: std::process::id(), active_plans }
    }

    /// Whether the supervisor is of an earlier version than this program.
    pub fn is_older(&self) -> bool {
        (self.protocol, release(&self.version)) < (PROTOCOL, release(VERSION))
    }
}

/// The numbers of `1.2.3` or `1.2.3-rc.1`, which order as releases do.
fn release(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).take(3).map_while(|number| number.parse().ok()).collect()
}

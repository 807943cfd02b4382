//! Giving an engine agents and verifiers of the program's own.

use std::path::PathBuf;

use ralph_model::Refusal;

use super::Engine;
use crate::embedded::{Agent, Embedded, Verifier};

/// An [`Engine`] that is yet to be opened; from [`Engine::builder`].
///
/// A name is made of letters, digits, `-` and `_`. One that is given twice keeps its last value.
#[must_use]
pub struct Builder {
    pub(super) state_dir: PathBuf,
    pub(super) embedded: Embedded,
    pub(super) own_binary: Option<PathBuf>,
}

impl Builder {
    /// Adds an agent, which settings and tasks name as they do any provider. Where they name none,
    /// the agents added here are the pool, in this order.
    pub fn agent(mut self, name: &str, agent: impl Agent) -> Self {
        self.embedded.add_agent(name, agent);
        self
    }

    /// Adds a check that every landing of every plan must pass.
    pub fn verifier(mut self, name: &str, verifier: impl Verifier) -> Self {
        self.embedded.add_verifier(name, verifier);
        self
    }

    /// Says that the running program is Ralph's own executable, which can be copied to a worker.
    #[doc(hidden)]
    pub fn in_ralph(mut self) -> Self {
        // That link still leads to the running executable after an upgrade has replaced its file.
        let running = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
        self.own_binary = running.or_else(|| std::env::current_exe().ok());
        self
    }

    /// Opens the engine, as [`Engine::open`] does.
    pub async fn open(self) -> Result<Engine, Refusal> {
        self.embedded.validate()?;
        Engine::start(self).await
    }
}

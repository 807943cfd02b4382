//! Asking an agent for its version and login status, without a request to a model.

use std::path::PathBuf;

use ralph_model::Environment;

use crate::agents::Agent;
use crate::{Billing, Version};

/// Whether an agent has a credential. Only a turn shows whether that is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Login {
    /// It has one.
    Present,
    /// It has none.
    Absent,
    /// Its answer does not tell.
    Unknown,
}

/// The command that checks an agent's login, and the parser of its output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoginCheck {
    pub args: &'static [&'static str],
    pub read: fn(&LoginOutput<'_>) -> Login,
    /// Reads who pays from the same output, if that tells.
    pub billing: Option<fn(&LoginOutput<'_>) -> Billing>,
}

pub(crate) struct LoginOutput<'a> {
    pub succeeded: bool,
    /// Its stdout and stderr.
    pub printed: &'a str,
    pub env: &'a Environment,
    /// The model that its turns would ask for.
    pub model: Option<&'a str>,
}

/// The commands that query a shipped agent at no cost.
pub struct Probe {
    /// The program to ask.
    pub program: PathBuf,
    /// Its whole environment.
    pub env: Environment,
    pub(crate) agent: &'static Agent,
}

impl Probe {
    /// The arguments that make it print its version.
    pub const VERSION_ARGS: &[&str] = &["--version"];

    /// Its version, where npm has installed it. Some agents take seconds to answer for themselves.
    pub fn package_version(&self) -> Option<Version> {
        Version::of_package(&self.program, self.agent.packages)
    }

    /// The directories that it must be able to write.
    pub fn state_paths(&self) -> Vec<PathBuf> {
        self.agent.state.iter().filter_map(|dir| dir.locate(&self.env)).collect()
    }

    /// The arguments that make it print its login status.
    pub fn login_args(&self) -> &'static [&'static str] {
        self.agent.login_check.args
    }

    /// What its answer to [`Self::login_args`] means for turns that ask for `model`.
    pub fn login(&self, succeeded: bool, printed: &str, model: Option<&str>) -> Login {
        let answer = LoginOutput { succeeded, printed, env: &self.env, model };
        (self.agent.login_check.read)(&answer)
    }

    /// Whether its answer to [`Self::login_args`] can tell who pays.
    pub fn tells_billing(&self) -> bool {
        self.agent.login_check.billing.is_some()
    }

    /// Who pays for the login that this answer describes.
    pub fn billing(&self, succeeded: bool, printed: &str) -> Billing {
        let answer = LoginOutput { succeeded, printed, env: &self.env, model: None };
        self.agent.login_check.billing.map_or(Billing::Unknown, |read| read(&answer))
    }
}

//! What has happened to a plan's workers since it last began to run.

use std::collections::HashMap;
use std::sync::Arc;

use ralph_model::{Environment, ExecutorSettings, Settings};
use tokio::sync::OnceCell;

use super::kubernetes::Cluster;
use super::protocol::Survey;

#[derive(Default)]
pub(super) struct History {
    /// What all the rest holds for.
    pub(super) settings: ExecutorSettings,
    pub(super) cluster: Arc<OnceCell<Cluster>>,
    /// Once one has started, a host that cannot be reached is worth waiting for.
    pub(super) has_started: bool,
    /// Why each task has lost a worker, since it last got something done.
    pub(super) losses: HashMap<String, Vec<String>>,
    /// The agent that was found, for a plan that names none.
    pub(super) found: Option<String>,
    /// The last survey, after the settings and variables that it holds for.
    pub(super) survey: Option<((Settings, Environment), Survey)>,
}

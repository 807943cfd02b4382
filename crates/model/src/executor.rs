//! The settings that say on which machine agents and checks run.

use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum! {
    /// Where agents and checks run.
    #[derive(Default)]
    ExecutorKind {
        /// On this machine.
        #[default]
        Local = "local",
        /// In Jobs of the cluster that `kubectl` reaches.
        Kubernetes = "kubernetes",
        /// Wherever `executor.command` leads.
        Command = "command",
    }
}

/// On which machine agents and checks run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ExecutorSettings {
    /// This machine, a Kubernetes cluster, or wherever `command` leads.
    #[serde(rename = "type")]
    pub kind: ExecutorKind,
    /// A program and its arguments, which run the words after them elsewhere, with stdin and stdout
    /// attached. They may hold `{slot}`.
    pub command: Vec<String>,
    /// Ralph's own executable on the other side. If unset, it is found on the `PATH` there, or
    /// copied there.
    pub binary: Option<String>,
    /// The names of the variables to pass to the other side. No others are.
    pub env: Vec<String>,
    /// The image of each Pod.
    pub image: Option<String>,
    /// The namespace of each Job; if unset, kubectl's.
    pub namespace: Option<String>,
    /// The context of kubectl to use; if unset, its current one.
    pub context: Option<String>,
    /// A YAML file with a Pod spec to start from. Its first container is the worker.
    pub pod: Option<String>,
}

impl ExecutorSettings {
    /// Whether agents and checks run behind `kubectl` or a command.
    pub fn is_remote(&self) -> bool {
        self.kind != ExecutorKind::Local
    }
}

//! A real Kubernetes cluster for the contract tests, from `tests/servers/k8s.sh`.

use std::env;
use std::process::Command;

use anyhow::{Context, Result};

use crate::workspace::{command, stdout};

/// The cluster's root is another user outside, who may not be able to enter the checkout.
const DIR: &str = "/var/cache/radioactive-ralph-k8s";
/// The address at which Pods reach a server of the tests.
const NODE: &str = "192.0.2.1";

/// It ends when this is dropped.
pub(crate) struct Cluster {
    is_root: bool,
}

impl Cluster {
    pub(crate) fn start() -> Result<Self> {
        let cluster = Self { is_root: stdout(command("id").arg("-u"))?.trim() == "0" };
        for verb in ["install", "up"] {
            stdout(cluster.script().arg(verb)).context(
                "the Kubernetes tests cannot start their cluster; it needs Linux with user \
                 namespaces, root or sudo, micromamba, apt-get, iproute2 and openssl",
            )?;
        }
        Ok(cluster)
    }

    /// `program`, to be run in the cluster's network.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut run = self.script();
        run.args(["run", program]);
        run.env("RALPH_CONTRACT_CLUSTER", format!("{DIR}/share")).env("RALPH_CONTRACT_HOST", NODE);
        run
    }

    fn script(&self) -> Command {
        let mut script = command(if self.is_root { "env" } else { "sudo" });
        if !self.is_root {
            // sudo would otherwise replace these two.
            let keep = |name| format!("{name}={}", env::var(name).unwrap_or_default());
            script
                .args(["--non-interactive", "--preserve-env", "env"])
                .args(["HOME", "PATH"].map(keep));
        }
        script.args(["bash", "tests/servers/k8s.sh", DIR]);
        script
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.script().arg("down").status().ok();
    }
}

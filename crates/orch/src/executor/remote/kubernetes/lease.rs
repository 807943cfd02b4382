//! Moving a Job's deadline for as long as its supervisor lives.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::kubectl::Kubectl;
use crate::executor::remote::launch::StartError;

const RETRY: Duration = Duration::from_secs(5);

pub(super) struct Lease {
    pub(super) kubectl: Kubectl,
    pub(super) job: String,
    /// The cluster counts a deadline from the Job's start.
    pub(super) created: Instant,
    /// How long the Job outlives a renewal.
    pub(super) term: Duration,
}

impl Lease {
    pub(super) async fn renew(&self) -> Result<(), StartError> {
        let deadline = (self.created.elapsed() + self.term).as_secs();
        let patch = format!("--patch={}", json!({ "spec": { "activeDeadlineSeconds": deadline } }));
        self.kubectl.run(&["patch", "job", &self.job, "--type=merge", &patch], None).await.map(drop)
    }

    /// Renews it until this future is dropped.
    pub(super) async fn keep(self) {
        let mut has_failed = false;
        loop {
            sleep(if has_failed { RETRY } else { self.term / 3 }).await;
            has_failed = !matches!(timeout(self.term / 4, self.renew()).await, Ok(Ok(())));
        }
    }
}

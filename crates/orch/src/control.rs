//! How a running job is logged, watched and cancelled.
//!
//! A child process stops when it sees the cancellation, so that its output and its cost are kept.
//! Git cannot be asked, so a cancelled job that goes on waiting for it is dropped.

use std::sync::Arc;
use std::time::Duration;

use ralph_model::Usage;
use ralph_observe::Activity;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::error::{Result, StepError};
use crate::log::Log;
use crate::state::Progress;

/// How long a cancelled job may go on waiting for git.
pub(crate) const CANCEL_GRACE: Duration = Duration::from_secs(1);
/// A wait that is shorter than this is not worth showing.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);

/// The default one logs nothing, tells nobody and is never cancelled.
#[derive(Clone, Default)]
pub(crate) struct JobControl {
    pub(crate) cancel: CancellationToken,
    pub(crate) log: Log,
    listener: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// How many [`Shield`]s exist.
    shields: watch::Sender<usize>,
}

/// While it exists, the job is not dropped.
pub(crate) struct Shield(watch::Sender<usize>);

impl Drop for Shield {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl JobControl {
    pub(crate) fn new(log: Log, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { log, listener: Some(Arc::new(listener)), ..Self::default() }
    }

    /// The state receives it as `Input::JobProgress`, through the listener of `Runner::start`.
    pub(crate) fn report(&self, progress: Progress) {
        if let Some(listener) = &self.listener {
            listener(progress);
        }
    }

    /// Shows what the job is doing.
    pub(crate) fn doing(&self, what: impl Into<String>) {
        self.report(Progress::Activity(Activity::new(what, Usage::default())));
    }

    /// Awaits `work`, which is usually quick, and shows `what` only if it is not.
    pub(crate) async fn doing_if_slow<T>(&self, what: &str, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(value) = timeout(NOTICEABLE_WAIT, &mut work).await {
            return value;
        }
        self.doing(what);
        work.await
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(StepError::Cancelled) } else { Ok(()) }
    }

    /// For work that must run to its end: a child that stops by itself, or a fast-forward.
    pub(crate) fn shield(&self) -> Shield {
        self.shields.send_modify(|count| *count += 1);
        Shield(self.shields.clone())
    }

    /// The job has got further, so a limit on its wait counts from now.
    pub(crate) fn restart_limit(&self) {
        self.shields.send_modify(|_| {});
    }

    /// Returns once the job is to be dropped: it is cancelled, and has gone `grace` with no shield.
    pub(crate) async fn abandoned(&self, grace: Duration) {
        self.cancel.cancelled().await;
        self.unshielded_for(grace).await;
    }

    /// Returns once the job has gone `limit` at a stretch with no shield.
    pub(crate) async fn unshielded_for(&self, limit: Duration) {
        let mut shields = self.shields.subscribe();
        loop {
            // Neither wait can fail, since `self` keeps the sender alive.
            let _ = shields.wait_for(|count| *count == 0).await;
            tokio::select! {
                _ = shields.changed() => {}
                () = sleep(limit) => return,
            }
        }
    }
}

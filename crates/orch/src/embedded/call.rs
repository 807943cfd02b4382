//! Running the embedding program's code, which may hang, block or panic.

use std::any::Any;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{BoxError, Pending};

/// How long code that blocks its thread gets to notice that it was dropped.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) enum Outcome<T> {
    Returned(T),
    /// It returned this error, or panicked.
    Failed(BoxError),
    TimedOut,
    Stopped,
}

/// A call under way, in a task of its own. Dropping it ends that task.
pub(crate) struct Call<T>(JoinHandle<Result<T, BoxError>>);

impl<T: Send + 'static> Call<T> {
    pub(crate) fn start(pending: Pending<T>) -> Self {
        Self(tokio::spawn(pending))
    }

    pub(crate) async fn finish(
        mut self,
        limit: Duration,
        cancel: &CancellationToken,
    ) -> Outcome<T> {
        let cut_short = match cancel.run_until_cancelled(timeout(limit, &mut self.0)).await {
            Some(Ok(Ok(Ok(value)))) => return Outcome::Returned(value),
            Some(Ok(Ok(Err(error)))) => return Outcome::Failed(error),
            Some(Ok(Err(error))) => {
                return error.try_into_panic().map_or(Outcome::Stopped, panicked);
            }
            Some(Err(_)) => Outcome::TimedOut,
            None => Outcome::Stopped,
        };
        self.0.abort();
        let _ = timeout(GRACE, &mut self.0).await;
        cut_short
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn panicked<T>(payload: Box<dyn Any + Send>) -> Outcome<T> {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Outcome::Failed(format!("it panicked: {text}").into())
}

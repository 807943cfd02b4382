//! Following a project as it changes.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::{Stream, stream};
use ralph_model::{Event, PlanState, Refusal, Scope};
use ralph_observe::{PlanView, Snapshot, Update};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};

use super::ProjectHandle;

const PAGE: u32 = 500;

/// The changes to a project. A follower that falls behind slows nobody: it gets a new snapshot.
pub struct Updates {
    handle: ProjectHandle,
    scope: Scope,
    first: Option<Snapshot>,
    /// `None` once it has fallen behind.
    feed: Option<broadcast::Receiver<Arc<Update>>>,
}

/// A project's events, in order and with no gap.
pub struct Events {
    handle: ProjectHandle,
    after: u64,
    page: VecDeque<Event>,
    /// `None` unless it follows.
    written: Option<watch::Receiver<u64>>,
}

impl ProjectHandle {
    /// A snapshot of `scope`, and then every change to any of the project's plans.
    pub async fn follow(&self, scope: Scope) -> Result<Updates, Refusal> {
        let mut updates = Updates { handle: self.clone(), scope, first: None, feed: None };
        updates.first = Some(updates.catch_up().await?);
        Ok(updates)
    }

    /// Waits until the plan `slug` is no longer active, and gives it as it stands then. A plan
    /// that waits for an approval or for a parked provider is still active.
    pub async fn wait(&self, slug: &str) -> Result<PlanView, Refusal> {
        let mut updates = self.follow(Scope::One(Some(slug.to_owned()))).await?;
        let mut snapshot = Snapshot::default();
        while let Some(update) = updates.next().await {
            snapshot.apply(update);
            match snapshot.plan(slug) {
                Some(plan) if plan.state == PlanState::Active => {}
                Some(plan) => return Ok(plan.clone()),
                None => break,
            }
        }
        Err(Refusal::failed(format!("the plan {slug} is gone")))
    }

    /// The last `backlog` events, and with `follow` all later ones as they happen.
    pub async fn events(&self, backlog: usize, follow: bool) -> Result<Events, Refusal> {
        let after = self
            .store()
            .seq_before_last(self.project.id.clone(), backlog)
            .await
            .map_err(Refusal::failed)?;
        let written = follow.then(|| self.engine.0.written.clone());
        Ok(Events { handle: self.clone(), after, page: VecDeque::new(), written })
    }
}

impl Updates {
    /// The next change; `None` once the engine has stopped, or the followed plan is gone. Cancel-safe.
    pub async fn next(&mut self) -> Option<Update> {
        if let Some(feed) = self.feed.as_mut().filter(|_| self.first.is_none()) {
            match feed.recv().await {
                Ok(update) => return Some(Arc::unwrap_or_clone(update)),
                Err(RecvError::Lagged(_)) => self.feed = None,
                Err(RecvError::Closed) => return None,
            }
        }
        let snapshot = match self.first.take() {
            Some(snapshot) => snapshot,
            None => self.catch_up().await.ok()?,
        };
        Some(Update::Snapshot(Box::new(snapshot)))
    }

    async fn catch_up(&mut self) -> Result<Snapshot, Refusal> {
        let project = self.handle.project.id.clone();
        let (snapshot, feed) =
            self.handle.look(&self.scope, move |it| it.commons.follow(&project)).await?;
        if let (Scope::One(name), Some(plan)) = (&mut self.scope, snapshot.plans.first()) {
            *name = Some(plan.slug.clone());
        }
        self.feed = Some(feed);
        Ok(snapshot)
    }
}

impl Events {
    /// The next event; `None` when there will be no more. Cancel-safe.
    pub async fn next(&mut self) -> Option<Event> {
        while self.page.is_empty() {
            let page =
                self.handle.store().events_after(self.handle.project.id.clone(), self.after, PAGE);
            self.page = page.await.ok()?.into();
            match self.page.back() {
                Some(last) => self.after = last.seq,
                None => self.written.as_mut()?.changed().await.ok()?,
            }
        }
        self.page.pop_front()
    }

    /// The same events as a [`Stream`].
    pub fn into_stream(self) -> impl Stream<Item = Event> + Send {
        stream::unfold(self, |mut events| async { Some((events.next().await?, events)) })
    }
}

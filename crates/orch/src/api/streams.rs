//! Following a project as it changes.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::{Stream, stream};
use ralph_model::{Event, PlanState, Refusal, Scope};
use ralph_observe::{PlanView, Snapshot, Update};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{broadcast, watch};

use super::ProjectHandle;
use super::engine::stopped;
use crate::state::CommandError;

const PAGE_SIZE: u32 = 500;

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
    /// that waits for the user or for a parked provider is still active.
    pub async fn wait(&self, slug: &str) -> Result<PlanView, Refusal> {
        let mut updates = self.follow(Scope::One(Some(slug.to_owned()))).await?;
        let mut snapshot = Snapshot::default();
        while let Some(update) = updates.next().await {
            snapshot.apply(update);
            match snapshot.plan(slug) {
                Some(plan) if plan.state == PlanState::Active => {}
                Some(plan) => return Ok(plan.clone()),
                None => return Err(CommandError::PlanRemoved.into()),
            }
        }
        Err(stopped())
    }

    /// The last `backlog` events, and then all later ones as they happen.
    pub async fn events(&self, backlog: usize) -> Result<Events, Refusal> {
        let after = self
            .store()
            .seq_before_last(self.project.id.clone(), backlog)
            .await
            .map_err(Refusal::failed)?;
        let written = Some(self.engine.0.written.clone());
        Ok(Events { handle: self.clone(), after, page: VecDeque::new(), written })
    }
}

impl Updates {
    /// The next change; `None` once the engine has stopped, or the followed plan is gone. Cancel-safe.
    pub async fn next(&mut self) -> Option<Update> {
        if let (Some(feed), None) = (&mut self.feed, &self.first) {
            match self.handle.engine.while_open(feed.recv()).await? {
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
        let (snapshot, feed) = self.handle.snapshot_and_feed(&self.scope, true).await?;
        if let (Scope::One(name), Some(plan)) = (&mut self.scope, snapshot.plans.first()) {
            *name = Some(plan.slug.clone());
        }
        self.feed = feed;
        Ok(snapshot)
    }
}

impl Events {
    /// Makes them end with the last that has happened, and not wait for more.
    #[must_use]
    pub fn so_far(self) -> Self {
        Self { written: None, ..self }
    }

    /// The next event; `None` once the engine has stopped. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Event>, Refusal> {
        let ProjectHandle { engine, project, .. } = &self.handle;
        while self.page.is_empty() {
            let page = engine.0.store.events_after(project.id.clone(), self.after, PAGE_SIZE);
            self.page = page.await.map_err(Refusal::failed)?.into();
            if let Some(last) = self.page.back() {
                self.after = last.seq;
            } else if let Some(written) = &mut self.written
                && let Some(Ok(())) = engine.while_open(written.changed()).await
            {
                continue;
            } else {
                break;
            }
        }
        Ok(self.page.pop_front())
    }

    /// The same events as a [`Stream`], which ends after an error.
    pub fn into_stream(self) -> impl Stream<Item = Result<Event, Refusal>> + Send {
        stream::try_unfold(self, |mut events| async {
            Ok(events.next().await?.map(|event| (event, events)))
        })
    }
}

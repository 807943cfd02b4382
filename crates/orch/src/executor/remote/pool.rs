//! The workers that no job is using, and the closing of those that are not needed any more.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::{JoinAll, join_all};
use ralph_model::PlanId;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::mirror::Mirror;
use super::worker::Worker;

/// A worker costs while it waits, and a new one has nothing built. `Stop::finish` names this time.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// One job of a task follows another at once, so a worker that has waited this long is spare.
const SPARE_AFTER: Duration = Duration::from_secs(3);

/// A worker, with what the supervisor knows of its files.
pub(super) struct Member {
    pub(super) worker: Worker,
    pub(super) mirror: Mirror,
    pub(super) contents: Contents,
    pub(super) teardown_limit: Duration,
}

/// What a worker's workspace holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    Nothing,
    /// Only what git has too, and what was built from that.
    Checkout,
    /// The only copy of a turn's files.
    Unsaved,
}

struct Idle {
    member: Member,
    since: Instant,
    _expiry: AbortOnDropHandle<()>,
}

type Slot = (PlanId, u32);

#[derive(Clone, Default)]
pub(super) struct Pool {
    idle: Arc<Mutex<HashMap<Slot, Idle>>>,
    /// What must end before the engine does, for nothing to be left behind.
    pub(super) closing: TaskTracker,
    /// Each Pod of ours holds a receiver, so that they can be counted.
    pods: watch::Sender<()>,
}

impl Pool {
    pub(super) fn take(&self, plan: &PlanId, slot: u32) -> Option<Member> {
        self.lock().remove(&(plan.clone(), slot)).map(|idle| idle.member)
    }

    /// Keeps `member` for the slot's next job, unless the slot has one with more in it.
    pub(super) fn put(&self, plan: &PlanId, slot: u32, member: Member) {
        let (key, mut idle) = ((plan.clone(), slot), self.lock());
        if member.contents == Contents::Nothing && idle.contains_key(&key) {
            return self.close(member);
        }
        let (pool, expired) = (self.clone(), key.clone());
        let expiry = tokio::spawn(async move {
            sleep(IDLE_TIMEOUT).await;
            let removed =
                pool.remove(|key, idle| *key == expired && idle.since.elapsed() >= IDLE_TIMEOUT);
            removed.into_iter().for_each(|it| pool.close(it));
        });
        let new = Idle { member, since: Instant::now(), _expiry: AbortOnDropHandle::new(expiry) };
        if let Some(old) = idle.insert(key, new) {
            self.close(old.member);
        }
    }

    /// Closes it in the background.
    pub(super) fn close(&self, member: Member) {
        self.closing.spawn(member.worker.close(member.teardown_limit));
    }

    /// Closes the workers that `is_due` picks. That goes on if the future is dropped.
    pub(super) fn close_all<F: Fn(&PlanId, Contents) -> bool>(
        &self,
        is_due: F,
    ) -> JoinAll<JoinHandle<()>> {
        let members = self.remove(|(plan, _), idle| is_due(plan, idle.member.contents)).into_iter();
        join_all(members.map(|it| self.closing.spawn(it.worker.close(it.teardown_limit))))
    }

    /// There is no room for a new worker, so the one that has waited longest gives up its place.
    pub(super) fn make_room(&self) {
        let is_spare = |idle: &Idle| {
            idle.member.contents != Contents::Unsaved && idle.since.elapsed() >= SPARE_AFTER
        };
        let mut idle = self.lock();
        let oldest = idle
            .iter()
            .filter(|it| is_spare(it.1))
            .min_by_key(|it| it.1.since)
            .map(|it| it.0.clone());
        if let Some(oldest) = oldest.and_then(|key| idle.remove(&key)) {
            self.close(oldest.member);
        }
    }

    /// Counts as one of our Pods until it is dropped.
    pub(super) fn count_pod(&self) -> watch::Receiver<()> {
        self.pods.subscribe()
    }

    /// Whether a Pod of ours may yet free what another needs.
    pub(super) fn has_pods(&self) -> bool {
        self.pods.receiver_count() > 0
    }

    fn remove(&self, is_due: impl Fn(&Slot, &Idle) -> bool) -> Vec<Member> {
        self.lock().extract_if(|key, idle| is_due(key, idle)).map(|(_, idle)| idle.member).collect()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Slot, Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

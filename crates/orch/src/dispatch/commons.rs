//! What an engine's plans share: providers, workspaces, and the way out for news.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::Pin;
use std::sync::Arc;

use jiff::Timestamp;
use ralph_model::{Environment, Event, NotifySettings, PlanId, Project, ProjectId, ProviderRecord};
use ralph_observe::Update;
use ralph_store::Counters;
use tokio::sync::{broadcast, mpsc, watch};

use super::Report;
use crate::context::Host;
use crate::decide::standing;
use crate::workspace::Pool;

/// A follower that falls further behind than this gets a new snapshot instead.
const UPDATE_BACKLOG: usize = 1024;

/// News that a person should get even if they are not watching: a plan has ended, halted or
/// paused, or an approval or an alert waits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Notice {
    /// The project.
    pub project: Project,
    /// What happened.
    pub event: Event,
    /// Whom the plan's settings ask to have told.
    pub notify: NotifySettings,
    /// The variables that the plan runs with.
    pub env: Environment,
}

pub(crate) type Effect = Pin<Box<dyn Future<Output = ()> + Send>>;

/// What waits for the next write.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) providers: BTreeSet<String>,
    pub(super) events: Vec<(ProjectId, Event)>,
    pub(super) activities: Vec<(ProjectId, Update)>,
    pub(super) notices: Vec<Notice>,
    pub(super) effects: Vec<Effect>,
}

pub(crate) struct Commons {
    pub(crate) host: Arc<Host>,
    pub(super) reports: mpsc::UnboundedSender<Report>,
    pub(super) notices: broadcast::Sender<Notice>,
    /// The last event that is in the database.
    pub(super) written: watch::Sender<u64>,
    pub(super) followers: HashMap<ProjectId, broadcast::Sender<Arc<Update>>>,
    pub(super) counters: Counters,
    pub(super) providers: BTreeMap<String, ProviderRecord>,
    pub(super) pools: HashMap<ProjectId, Pool>,
    /// The variables of plans that have stopped, but may be set going by an approval or a skip.
    pub(super) environments: HashMap<PlanId, Environment>,
    pub(super) outbox: Outbox,
    /// Counts jobs, and so orders them.
    pub(super) jobs: u64,
    /// Something has changed that a call or another plan may be waiting for.
    pub(super) stirred: bool,
    pub(super) closing: bool,
}

impl Commons {
    pub(crate) fn new(
        host: Arc<Host>,
        counters: Counters,
        providers: Vec<ProviderRecord>,
        reports: mpsc::UnboundedSender<Report>,
    ) -> Self {
        Self {
            host,
            reports,
            notices: broadcast::Sender::new(64),
            written: watch::Sender::new(counters.event),
            followers: HashMap::new(),
            counters,
            providers: providers.into_iter().map(|it| (it.name.clone(), it)).collect(),
            pools: HashMap::new(),
            environments: HashMap::new(),
            outbox: Outbox::default(),
            jobs: 0,
            stirred: false,
            closing: false,
        }
    }

    pub(crate) fn notices(&self) -> broadcast::Sender<Notice> {
        self.notices.clone()
    }

    pub(crate) fn written(&self) -> watch::Receiver<u64> {
        self.written.subscribe()
    }

    pub(crate) fn follow(&mut self, project: &ProjectId) -> broadcast::Receiver<Arc<Update>> {
        let channel = || broadcast::Sender::new(UPDATE_BACKLOG);
        self.followers.entry(project.clone()).or_insert_with(channel).subscribe()
    }

    pub(crate) fn pool(&mut self, project: &ProjectId) -> &mut Pool {
        self.pools.entry(project.clone()).or_default()
    }

    /// Starts `effect` once all that has changed so far is written.
    pub(crate) fn after_writing(&mut self, effect: impl Future<Output = ()> + Send + 'static) {
        self.outbox.effects.push(Box::pin(effect));
    }

    pub(super) fn provider(&mut self, name: &str) -> &mut ProviderRecord {
        let new = || ProviderRecord { name: name.to_owned(), ..ProviderRecord::default() };
        self.providers.entry(name.to_owned()).or_insert_with(new)
    }

    /// The provider's record, which will be written.
    pub(super) fn provider_mut(&mut self, name: &str) -> &mut ProviderRecord {
        self.outbox.providers.insert(name.to_owned());
        self.provider(name)
    }

    pub(super) fn release_providers(&mut self, now: Timestamp) {
        for record in
            self.providers.values_mut().filter(|it| it.until.is_some_and(|until| until <= now))
        {
            standing::release(record);
            self.outbox.providers.insert(record.name.clone());
        }
    }
}

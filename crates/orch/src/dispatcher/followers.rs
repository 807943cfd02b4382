//! Turning what has changed into updates for those who follow a project, or all of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use ralph_model::{PlanId, ProjectId};
use ralph_observe::{ProviderView, SlotHolder, Update};
use tokio::sync::broadcast;

use crate::state::{Changed, Effect, State, holders, views};

/// A follower that falls further behind than this gets a new snapshot instead.
const MAX_BACKLOG: usize = 1024;

pub(crate) type ProjectUpdate = (ProjectId, Update);

pub(super) struct Followers {
    of_project: HashMap<ProjectId, broadcast::Sender<Arc<Update>>>,
    of_all: broadcast::Sender<Arc<ProjectUpdate>>,
    /// Who held each waiting plan's slots after the last input. Another plan's jobs change that,
    /// so no effect tells of it.
    slot_holders: BTreeMap<PlanId, Vec<SlotHolder>>,
}

impl Default for Followers {
    fn default() -> Self {
        let of_all = broadcast::Sender::new(MAX_BACKLOG);
        Self { of_project: HashMap::new(), of_all, slot_holders: BTreeMap::new() }
    }
}

impl Followers {
    pub(super) fn subscribe(&mut self, project: &ProjectId) -> broadcast::Receiver<Arc<Update>> {
        let channel = || broadcast::Sender::new(MAX_BACKLOG);
        self.of_project.entry(project.clone()).or_insert_with(channel).subscribe()
    }

    pub(super) fn subscribe_to_all(&self) -> broadcast::Receiver<Arc<ProjectUpdate>> {
        self.of_all.subscribe()
    }

    /// Sends the updates of one input. No view is built for a project that nobody follows.
    pub(super) fn publish(&mut self, state: &State, effects: &[Effect]) {
        self.of_project.retain(|_, channel| channel.receiver_count() > 0);
        let with_new_holders = self.track_slot_holders(state);
        let mut projects: BTreeSet<&ProjectId> = self.of_project.keys().collect();
        let follows_all = self.of_all.receiver_count() > 0;
        if follows_all {
            projects.extend(views::projects(state));
        }
        for project in projects {
            for update in updates(state, effects, &with_new_holders, project) {
                if follows_all {
                    let _ = self.of_all.send(Arc::new((project.clone(), update.clone())));
                }
                if let Some(channel) = self.of_project.get(project) {
                    let _ = channel.send(Arc::new(update));
                }
            }
        }
    }

    /// The plans whose slots have changed hands.
    fn track_slot_holders(&mut self, state: &State) -> BTreeSet<PlanId> {
        let new = holders::waiting(state).map(|(plan, holders)| (plan.clone(), holders)).collect();
        let (old, new) = (std::mem::replace(&mut self.slot_holders, new), &self.slot_holders);
        old.keys().chain(new.keys()).filter(|it| old.get(*it) != new.get(*it)).cloned().collect()
    }
}

/// The updates of one project, in the order that [`Update`] promises.
fn updates(
    state: &State,
    effects: &[Effect],
    with_new_holders: &BTreeSet<PlanId>,
    project: &ProjectId,
) -> impl Iterator<Item = Update> {
    let is_ours = |plan: &PlanId| views::project(state, plan) == Some(project);
    let (mut tasks, mut stored, mut plans) = (Vec::new(), Vec::new(), BTreeMap::new());
    for effect in effects {
        match effect {
            Effect::ShowActivity(plan, key) if is_ours(plan) => {
                tasks.extend(views::activity(state, plan, *key));
            }
            Effect::Show(plan, changed) if is_ours(plan) => {
                let (parts, own) = views::updates(state, plan, changed);
                tasks.extend(parts);
                plans.insert(plan, own);
            }
            Effect::Save(changes) => {
                let providers = changes.providers.iter().map(ProviderView::of);
                stored.extend(providers.map(Update::Provider));
                let events = changes.events.iter().filter(|(of, _)| of == project);
                stored.extend(events.map(|(_, event)| Update::Event(event.clone())));
            }
            _ => {}
        }
    }
    for plan in with_new_holders.iter().filter(|plan| is_ours(plan)) {
        if let own @ None = plans.entry(plan).or_default() {
            *own = views::updates(state, plan, &Changed { plan: true, ..Changed::default() }).1;
        }
    }
    let plans: Vec<_> = plans.into_values().flatten().collect();
    tasks.into_iter().chain(stored).chain(plans)
}

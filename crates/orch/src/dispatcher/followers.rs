//! Turning what has changed into updates for those who follow a project.

use std::collections::HashMap;
use std::sync::Arc;

use ralph_model::{PlanId, ProjectId};
use ralph_observe::{ProviderView, Update};
use tokio::sync::broadcast;

use crate::state::{Effect, State, views};

/// A follower that falls further behind than this gets a new snapshot instead.
const MAX_BACKLOG: usize = 1024;

#[derive(Default)]
pub(super) struct Followers(HashMap<ProjectId, broadcast::Sender<Arc<Update>>>);

impl Followers {
    pub(super) fn subscribe(&mut self, project: &ProjectId) -> broadcast::Receiver<Arc<Update>> {
        let channel = || broadcast::Sender::new(MAX_BACKLOG);
        self.0.entry(project.clone()).or_insert_with(channel).subscribe()
    }

    /// Sends the updates of one input, in the order that [`Update`] promises. No view is built for
    /// a project that nobody follows.
    pub(super) fn publish(&mut self, state: &State, effects: &[Effect]) {
        self.0.retain(|_, channel| channel.receiver_count() > 0);
        for (project, channel) in &self.0 {
            let is_ours = |plan: &PlanId| views::project(state, plan) == Some(project);
            let (mut tasks, mut stored, mut plans) = (Vec::new(), Vec::new(), Vec::new());
            for effect in effects {
                match effect {
                    Effect::ShowActivity(plan, key) if is_ours(plan) => {
                        tasks.extend(views::activity(state, plan, *key));
                    }
                    Effect::Show(plan, changed) if is_ours(plan) => {
                        let (parts, own) = views::updates(state, plan, changed);
                        tasks.extend(parts);
                        plans.extend(own);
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
            for update in tasks.into_iter().chain(stored).chain(plans) {
                let _ = channel.send(Arc::new(update));
            }
        }
    }
}

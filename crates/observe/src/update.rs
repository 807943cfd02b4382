//! The changes that keep a [`Snapshot`] current.

use ralph_model::{Alert, Event, TaskId};
use serde::{Deserialize, Serialize};

use crate::{Activity, PlanView, ProviderView, Snapshot, TaskView};

/// One change to a project.
///
/// Of the updates that one step causes, those of tasks come first, then providers, alerts and
/// events, and the plan's own last. So a view that stops when a plan does has seen everything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Update {
    /// The whole snapshot: sent first, and again to a follower that fell behind.
    Snapshot(Box<Snapshot>),
    /// A plan was imported, or its list of tasks changed.
    Plan(Box<PlanView>),
    /// A plan's own fields changed. Its `tasks` and `joins` are empty here, and stay as they were.
    Heading(Box<PlanView>),
    /// The plan with this slug was removed.
    Removed(String),
    /// A task changed.
    Task {
        /// Its plan's slug.
        plan: String,
        /// Its index among the plan's tasks.
        index: usize,
        /// The task.
        task: Box<TaskView>,
    },
    /// A task is doing something else.
    Activity {
        /// Its plan's slug.
        plan: String,
        /// Its index among the plan's tasks.
        index: usize,
        /// Its id.
        task: TaskId,
        /// What it is doing.
        activity: Activity,
    },
    /// A provider changed.
    Provider(ProviderView),
    /// A plan's open alerts changed.
    Alerts {
        /// Its slug.
        plan: String,
        /// All that are open now.
        open: Vec<Alert>,
    },
    /// Something happened.
    Event(Event),
}

impl Snapshot {
    /// Applies `update`. A change to a plan that is not in the snapshot is ignored.
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Snapshot(snapshot) => *self = *snapshot,
            Update::Plan(plan) => match self.plan_mut(&plan.slug) {
                Some(known) => *known = *plan,
                None => self.plans.push(*plan),
            },
            Update::Heading(heading) => {
                if let Some(plan) = self.plan_mut(&heading.slug) {
                    let PlanView { tasks, joins, .. } = std::mem::take(plan);
                    *plan = PlanView { tasks, joins, ..*heading };
                }
            }
            Update::Removed(slug) => {
                self.plans.retain(|plan| plan.slug != slug);
                self.alerts.retain(|alert| alert.plan != slug);
            }
            Update::Task { plan, index, task } => {
                if let Some(known) = self.task_mut(&plan, index, &task.id) {
                    *known = *task;
                }
            }
            Update::Activity { plan, index, task, activity } => {
                if let Some(known) = self.task_mut(&plan, index, &task) {
                    known.activity = Some(activity);
                }
            }
            Update::Provider(provider) => {
                match self.providers.iter_mut().find(|known| known.name == provider.name) {
                    Some(known) => *known = provider,
                    None => self.providers.push(provider),
                }
            }
            Update::Alerts { plan, open } => {
                self.alerts.retain(|alert| alert.plan != plan);
                self.alerts.extend(open);
                self.alerts.sort_by_key(|alert| alert.id);
            }
            Update::Event(_) => {}
        }
    }

    /// The plan with this slug.
    pub fn plan(&self, slug: &str) -> Option<&PlanView> {
        self.plans.iter().find(|plan| plan.slug == slug)
    }

    fn plan_mut(&mut self, slug: &str) -> Option<&mut PlanView> {
        self.plans.iter_mut().find(|plan| plan.slug == slug)
    }

    fn task_mut(&mut self, plan: &str, index: usize, id: &TaskId) -> Option<&mut TaskView> {
        self.plan_mut(plan)?.tasks.get_mut(index).filter(|task| task.id == *id)
    }
}

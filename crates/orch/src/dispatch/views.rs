//! The dispatcher's state, as views show it.

use std::collections::BTreeSet;

use ralph_model::{PlanId, Project};
use ralph_observe::{PlanView, ProviderView, Snapshot, TaskView};

use super::Dispatcher;
use super::run::PlanRun;

impl Dispatcher {
    /// A snapshot of the plans `shown`, with the alerts of those and of `alerting`.
    pub(crate) fn snapshot(
        &mut self,
        project: Project,
        shown: &[PlanId],
        alerting: &[PlanId],
    ) -> Snapshot {
        let runs = |plans: &[PlanId]| -> Vec<&PlanRun> {
            plans
                .iter()
                .filter_map(|id| self.runs.get(id))
                .map(|run| &**run)
                .filter(|run| !run.removed)
                .collect()
        };
        let mut snapshot = Snapshot::new(project);
        snapshot.plans = runs(shown).into_iter().map(PlanRun::view).collect();
        let all = runs(shown).into_iter().chain(runs(alerting));
        snapshot.alerts = all.flat_map(|run| run.record.progress.alerts.clone()).collect();
        snapshot.alerts.sort_by_key(|alert| alert.id);
        snapshot.alerts.dedup_by_key(|alert| alert.id);
        let mut seen = BTreeSet::new();
        let names: Vec<String> = runs(shown).into_iter().flat_map(PlanRun::providers).collect();
        let names = names.iter().filter(|name| seen.insert(*name));
        snapshot.providers =
            names.map(|name| ProviderView::of(self.commons.provider(name))).collect();
        snapshot
    }
}

impl PlanRun {
    pub(super) fn heading(&self) -> PlanView {
        let mut view = PlanView::heading(&self.record);
        view.activity = self.activity.as_ref().map(|activity| activity.doing.clone());
        view
    }

    pub(super) fn view(&self) -> PlanView {
        let mut view = self.heading();
        view.joins.clone_from(&self.record.setup.outline.joins);
        view.tasks = (0..self.tasks.len()).map(|index| self.task_view(index)).collect();
        view
    }

    pub(super) fn task_view(&self, index: usize) -> TaskView {
        let mut view = TaskView::of(&self.tasks[index]);
        view.activity = self.flights.get(&self.tasks[index].key).and_then(|it| it.activity.clone());
        view
    }

    /// Every binding that the plan names, its pool first. A name may repeat.
    pub(super) fn providers(&self) -> Vec<String> {
        let settings = self.settings();
        let own = self.tasks.iter().flat_map(|task| &task.spec.routing.providers);
        let reviewers = settings.reviewer.iter().chain(&settings.reasoning_reviewer);
        self.record.setup.pool.iter().chain(reviewers).chain(own).cloned().collect()
    }
}

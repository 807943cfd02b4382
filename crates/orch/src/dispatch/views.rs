//! The dispatcher's state, as views and pull requests show it.

use std::collections::BTreeSet;
use std::fmt::Write;

use ralph_model::text::one_line;
use ralph_model::{PlanId, Project, TaskState};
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

    /// The run so far in Markdown, for a pull request.
    pub(super) fn summary(&self) -> String {
        let view = self.view();
        let done = view.tasks.iter().filter(|task| task.state == TaskState::Done).count();
        let mut text =
            format!("{done} of {} tasks of {} are done.", view.tasks.len(), code(&view.title));
        text.extend(view.cost_usd.map(|cost| format!(" They cost ${cost:.2}.")));
        text += "\n\n| task | title | state | grade | attempts |\n|---|---|---|---|---|\n";
        for task in &view.tasks {
            let grade = task.grade.map(|grade| grade.as_str()).unwrap_or_default();
            let [id, title] = [&*task.id, &*task.title].map(|cell| code(cell).replace('|', "\\|"));
            let _ =
                writeln!(text, "| {id} | {title} | {} | {grade} | {} |", task.state, task.attempts);
        }
        text.push('\n');
        for task in &view.tasks {
            for remark in task.failure.iter().map(|failure| &failure.message).chain(&task.remarks) {
                let _ = writeln!(text, "- {}: {}", code(&task.id), code(remark));
            }
        }
        text.extend(
            view.unchecked.iter().chain(&view.remarks).map(|it| format!("- {}\n", code(it))),
        );
        text
    }
}

/// As a code span, in which nothing is markup and nobody is mentioned.
fn code(text: &str) -> String {
    format!("`{}`", one_line(text, 500).replace('`', "'"))
}

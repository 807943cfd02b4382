//! Keeping the done marks in the plan's file in step with its tasks.

use ralph_model::{Mark, Origin, Removal, TaskId, TaskRecord, TaskState};

use super::job::{JobSpec, PlanFileEdits};
use super::plan_data::PlanData;
use super::shared::Shared;
use super::target;

/// Runs one `WriteMarks` job at a time, so that an older list never overwrites a newer one.
#[derive(Clone, Copy, Default)]
pub(super) enum MarksWriter {
    #[default]
    Idle,
    Writing,
    /// Tasks have changed since the running job was started.
    WritingStale,
}

impl MarksWriter {
    /// Ticks the done tasks, and unticks any other that an agent has ticked.
    pub(super) fn write(&mut self, plan: &PlanData, shared: &mut Shared) {
        if !target::of(plan.record()).writes_marks_on_landing() || !has_marks(plan) {
            return;
        }
        *self = match self {
            Self::Writing | Self::WritingStale => Self::WritingStale,
            Self::Idle => {
                let is_open = |task: &&TaskRecord| {
                    task.progress.state != TaskState::Done && task.progress.mark != Mark::Done
                };
                let open = plan.tasks.all().iter().filter(is_open).map(|it| it.spec.id.clone());
                let edits = PlanFileEdits { open: open.collect(), ..unwritten(plan) };
                shared.start_job(plan, JobSpec::WriteMarks(edits));
                Self::Writing
            }
        };
    }

    pub(super) fn on_finished(&mut self, plan: &PlanData, shared: &mut Shared) {
        if let Self::WritingStale = std::mem::take(self) {
            self.write(plan, shared);
        }
    }
}

/// Every done task, and every discovered one.
pub(super) fn all(plan: &PlanData) -> PlanFileEdits {
    edits(plan, |_| true)
}

/// What the file in the user's checkout does not show yet.
pub(super) fn unwritten(plan: &PlanData) -> PlanFileEdits {
    edits(plan, |task| task.progress.mark != Mark::Done)
}

fn edits(plan: &PlanData, filter: impl Fn(&TaskRecord) -> bool) -> PlanFileEdits {
    if !has_marks(plan) {
        return PlanFileEdits::default();
    }
    let tasks = || plan.tasks.all().iter();
    let is_done =
        |task: &TaskRecord| task.progress.state == TaskState::Done && task.progress.grade.is_some();
    let may_be_ticked = |task: &&TaskRecord| {
        let is_out = task.progress.rejection.as_ref().is_some_and(|it| it.removal == Removal::Done);
        task.progress.mark == Mark::Done || !is_out
    };
    let discovered = tasks().filter(|task| task.progress.origin == Origin::Discovered);
    PlanFileEdits {
        done: tasks().filter(|task| is_done(task) && filter(task)).cloned().collect(),
        discoveries: discovered.map(|task| (*task.spec).clone()).collect(),
        open: Vec::new(),
        rejected: plan
            .tasks
            .rejected()
            .filter(may_be_ticked)
            .map(|it| it.spec.id.clone())
            .collect(),
    }
}

fn has_marks(plan: &PlanData) -> bool {
    ralph_plan::has_marks(plan.record().setup.outline.format)
}

/// Records the marks that the file in the user's checkout now has.
pub(super) fn record(plan: &mut PlanData, marks: Vec<(TaskId, Mark)>) {
    for (id, mark) in marks {
        if let Some(key) = plan.tasks.find(&id) {
            let progress = plan.tasks.progress_mut(key);
            progress.in_file = true;
            // Any other mark is the user's edit, which the next import must see as a change.
            let is_unticked = mark == Mark::Open && progress.rejection.is_some();
            if is_unticked || mark == Mark::Done && progress.state == TaskState::Done {
                progress.mark = mark;
            }
        }
    }
}

//! Where a plan's tasks come from: a fixed list, or a loop that adds a round at a time.
//!
//! [`crate::source`] has the files and prompts of each.

pub(crate) mod course;
mod rounds;

use jiff::Timestamp;
use ralph_model::{LoopState, PlanProgress, PlanRecord, ReportStatus, Task, WorkReport};
use serde_json::Value;

use super::agents::{AgentChoice, StartBlocker};
use super::attempt::NoAnswer;
use super::checked::Rechecked;
use super::job::{JobSpec, LoopEntry};
use super::output::Answer;
use super::plan_data::PlanData;
use super::shared::Shared;
use super::{StopCause, TaskKey};
use crate::report;

/// Why a task that its source has made obsolete is skipped.
pub(super) const OBSOLETE: &str = "the record has moved on without it";

/// What a plan does when it has no open task.
pub(super) enum WhenEmpty {
    Deliver,
    /// The source has added a task.
    Continue,
    Stop(StopCause),
}

/// What the engine gives a turn that a source adds.
pub(super) struct ExtraTurn {
    pub(super) slot: u32,
    pub(super) agent: AgentChoice,
    pub(super) check_output: String,
    pub(super) last_error: Option<String>,
}

/// The defaults are those of a fixed list.
pub(super) trait Source {
    fn when_empty(&self, _plan: &mut PlanData, _shared: &mut Shared) -> WhenEmpty {
        WhenEmpty::Deliver
    }

    /// The plan has been imported as `given`. Returns the open tasks that this makes obsolete.
    fn on_import(&self, _plan: &mut PlanData, _given: &PlanRecord) -> Vec<TaskKey> {
        Vec::new()
    }

    /// A stopped plan starts a new run.
    fn on_new_run(&self, _progress: &mut PlanProgress, _now: Timestamp) {}

    /// The source's own files say `state`. Returns the open tasks that this makes obsolete.
    fn on_record_read(&self, _plan: &mut PlanData, _state: LoopState) -> Vec<TaskKey> {
        Vec::new()
    }

    /// Whether what has landed is delivered however the plan stops. The plan is then never done
    /// merely because all its tasks are.
    fn delivers_on_stop(&self) -> bool {
        false
    }

    /// Whether `run FILE` is what takes the plan up again.
    fn is_run_from_file(&self) -> bool {
        true
    }

    fn needs_final_recheck(&self) -> bool {
        true
    }

    /// Whether a finished task may be retried.
    fn can_repeat_tasks(&self) -> bool {
        true
    }

    /// Whether the task has a worker's turn. One without only judges what has landed.
    fn has_worker_turn(&self, _task: &Task) -> bool {
        true
    }

    /// Whether every landing changes files, even with no change by the worker.
    fn always_changes_files(&self) -> bool {
        false
    }

    /// The value of `RALPH_ROUND`.
    fn round_number(&self, _task: &Task) -> Option<u32> {
        None
    }

    fn loop_state(&self, _plan: &PlanData) -> Option<LoopState> {
        None
    }

    fn read_report(&self, report: &Value) -> WorkReport {
        report::work(report)
    }

    /// Makes a question that its agent may not ask read as a report that it is blocked.
    fn read_as_blocked(&self, report: &mut WorkReport) {
        report.status = Some(ReportStatus::Blocked);
    }

    /// Whether a turn that has written its report is complete, however it then ends.
    fn report_ends_turn(&self) -> bool {
        false
    }

    /// A job that replaces the task's usual checks. Its result goes to [`Self::record_checks`].
    fn own_checks(&self, _plan: &PlanData, _key: TaskKey, _shared: &mut Shared) -> Option<JobSpec> {
        None
    }

    fn record_checks(&self, _plan: &mut PlanData, _key: TaskKey, _rechecked: &Rechecked) {}

    /// How many turns follow the task's reviews. They add to its result, and never reject it.
    fn extra_turns(&self, _plan: &PlanData, _key: TaskKey) -> usize {
        0
    }

    fn select_extra_agent(
        &self,
        _plan: &mut PlanData,
        _key: TaskKey,
        _number: usize,
        _shared: &mut Shared,
    ) -> Option<Result<AgentChoice, StartBlocker>> {
        None
    }

    fn extra_turn(&self, _plan: &mut PlanData, _key: TaskKey, _turn: ExtraTurn) -> Option<JobSpec> {
        None
    }

    fn record_extra_turn(
        &self,
        _plan: &mut PlanData,
        _key: TaskKey,
        _answer: Result<Answer, NoAnswer>,
    ) {
    }

    /// What landing the task adds to the source's own files.
    fn entry(&self, _plan: &PlanData, _key: TaskKey) -> Option<LoopEntry> {
        None
    }

    fn on_landed(&self, _plan: &mut PlanData, _key: TaskKey, _shared: &mut Shared) {}
}

struct FixedList;

impl Source for FixedList {}

pub(super) fn of_plan(plan: &PlanRecord) -> &'static dyn Source {
    if plan.setup.outline.goal.is_some() { &rounds::Loop } else { &FixedList }
}

/// The source that handles this task. A repair has the `FixedList`, even in a loop.
pub(super) fn of_task(task: &Task) -> &'static dyn Source {
    if task.duty.is_some() { &rounds::Loop } else { &FixedList }
}

/// See [`Source::is_run_from_file`].
pub(crate) fn is_run_from_file(plan: &PlanRecord) -> bool {
    of_plan(plan).is_run_from_file()
}

/// See [`Source::delivers_on_stop`].
pub(crate) fn delivers_on_stop(plan: &PlanRecord) -> bool {
    of_plan(plan).delivers_on_stop()
}

//! The jobs that have been started and have not finished.

use std::collections::BTreeMap;

use ralph_model::{PlanId, PlanRecord, ProjectId, Settings};

use super::TaskKey;
use super::check::Check;
use super::job::{Job, JobId, JobSpec};
use super::merge_queue::Ticket;
use super::message::Effect;

/// What the state remembers of a job while it runs.
#[derive(Clone, Debug)]
pub(super) struct RunningJob {
    pub(super) id: JobId,
    pub(super) plan: PlanId,
    pub(super) project: ProjectId,
    /// `None` for a job of the plan itself.
    pub(super) task: Option<TaskKey>,
    pub(super) kind: JobKind,
    pub(super) slots: Vec<u32>,
    pub(super) cancelled: bool,
}

/// A job's kind, in as much detail as limits and cancellation need.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum JobKind {
    Prepare {
        uses_check_permit: bool,
    },
    /// An agent's turn, of any kind.
    Turn,
    /// A task's own command.
    Command,
    Snapshot,
    Baseline,
    Check,
    TryMerge(Ticket),
    Land,
    WriteMarks,
    Sync,
    Deliver,
    Sweep {
        removes_workspaces: bool,
    },
    /// Other work with git, which needs no permit and which nothing treats specially.
    Git,
}

impl JobKind {
    fn of(spec: &JobSpec, settings: &Settings) -> Self {
        match spec {
            JobSpec::Prepare(spec) => {
                Self::Prepare { uses_check_permit: precheck_uses_permit(&spec.checks, settings) }
            }
            JobSpec::Work(spec) if spec.agent.is_none() => Self::Command,
            JobSpec::Work(_) | JobSpec::Review(_) | JobSpec::Audit(_) | JobSpec::BlindDesign(_) => {
                Self::Turn
            }
            JobSpec::Snapshot(_) => Self::Snapshot,
            JobSpec::Baseline(_) => Self::Baseline,
            JobSpec::TryTest(_)
            | JobSpec::Fix(_)
            | JobSpec::Check(_)
            | JobSpec::TryOriginals(_)
            | JobSpec::Recheck(_) => Self::Check,
            JobSpec::TryMerge(spec) => Self::TryMerge(spec.ticket),
            JobSpec::Land(_) => Self::Land,
            JobSpec::WriteMarks(_) => Self::WriteMarks,
            JobSpec::Deliver(_) => Self::Deliver,
            JobSpec::Sweep(spec) => Self::Sweep { removes_workspaces: spec.workspaces },
            JobSpec::Sync(_) => Self::Sync,
            JobSpec::Connect(_)
            | JobSpec::Guard(_)
            | JobSpec::Inspect(_)
            | JobSpec::ReviewScope(_)
            | JobSpec::Publish(_) => Self::Git,
        }
    }

    pub(super) fn is_sweep(self) -> bool {
        matches!(self, Self::Sweep { .. })
    }

    fn removes_workspaces(self) -> bool {
        self == Self::Sweep { removes_workspaces: true }
    }

    /// Whether it counts against `max_parallel`.
    pub(super) fn uses_agent_permit(self) -> bool {
        matches!(self, Self::Prepare { .. } | Self::Turn | Self::Command)
    }

    /// Whether it counts against `max_checks`.
    pub(super) fn uses_check_permit(self) -> bool {
        matches!(
            self,
            Self::Baseline
                | Self::Check
                | Self::TryMerge(_)
                | Self::Prepare { uses_check_permit: true }
        )
    }
}

/// Checks before the work count against a `max_checks` that the user has set. Without one,
/// `max_parallel` bounds them, and they do not hold up the merge queue.
pub(super) fn precheck_uses_permit(checks: &[Check], settings: &Settings) -> bool {
    settings.max_checks.is_some() && checks.iter().any(Check::runs_code)
}

#[derive(Default)]
pub(super) struct JobTable {
    running: BTreeMap<JobId, RunningJob>,
    /// Jobs in `running` that start only when a sweep has finished removing their project's
    /// workspaces.
    behind_sweep: Vec<Job>,
    last_id: u64,
}

impl JobTable {
    pub(super) fn new_id(&mut self) -> JobId {
        self.last_id += 1;
        JobId(self.last_id)
    }

    pub(super) fn last_id(&self) -> JobId {
        JobId(self.last_id)
    }

    pub(super) fn get(&self, id: JobId) -> Option<&RunningJob> {
        self.running.get(&id)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &RunningJob> {
        self.running.values()
    }

    pub(super) fn of<'a>(&'a self, plan: &'a PlanId) -> impl Iterator<Item = &'a RunningJob> {
        self.all().filter(move |job| job.plan == *plan)
    }

    /// Whether a job of the plan itself runs that may move its branch or read its tip. Only one of
    /// those runs at a time.
    pub(super) fn has_plan_job(&self, plan: &PlanId) -> bool {
        let is_aside =
            |job: &RunningJob| matches!(job.kind, JobKind::WriteMarks | JobKind::Baseline);
        self.of(plan).any(|job| job.task.is_none() && !is_aside(job))
    }

    pub(super) fn is_sweeping(&self, project: &ProjectId) -> bool {
        let is_started = |job: &RunningJob| self.behind_sweep.iter().all(|it| it.id != job.id);
        self.all()
            .any(|job| job.kind.removes_workspaces() && job.project == *project && is_started(job))
    }

    pub(super) fn start(&mut self, job: Job, plan: &PlanRecord, effects: &mut Vec<Effect>) {
        let running = RunningJob {
            id: job.id,
            plan: plan.id.clone(),
            project: plan.project.clone(),
            task: job.task.as_ref().map(|task| task.attempt.task),
            kind: JobKind::of(&job.spec, &plan.setup.settings),
            slots: job.spec.slots(),
            cancelled: false,
        };
        self.launch(job, running, effects);
    }

    fn launch(&mut self, job: Job, running: RunningJob, effects: &mut Vec<Effect>) {
        let uses_workspaces = !running.slots.is_empty() || running.kind.is_sweep();
        if uses_workspaces && self.is_sweeping(&running.project) {
            self.behind_sweep.push(job);
        } else {
            effects.push(Effect::Start(Box::new(job)));
            effects.extend(running.cancelled.then_some(Effect::Cancel(running.id)));
        }
        self.running.insert(running.id, running);
    }

    pub(super) fn cancel(
        &mut self,
        filter: impl Fn(&RunningJob) -> bool,
        effects: &mut Vec<Effect>,
    ) {
        for job in self.running.values_mut().filter(|job| !job.cancelled && filter(job)) {
            job.cancelled = true;
            if self.behind_sweep.iter().all(|it| it.id != job.id) {
                effects.push(Effect::Cancel(job.id));
            }
        }
    }

    pub(super) fn finish(&mut self, id: JobId, effects: &mut Vec<Effect>) -> Option<RunningJob> {
        let finished = self.running.remove(&id)?;
        if finished.kind.removes_workspaces() {
            let waiting = std::mem::take(&mut self.behind_sweep).into_iter();
            let waiting = waiting.filter_map(|job| Some((self.running.remove(&job.id)?, job)));
            for (running, job) in waiting.collect::<Vec<_>>() {
                self.launch(job, running, effects);
            }
        }
        Some(finished)
    }
}

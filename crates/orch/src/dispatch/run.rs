//! A plan in memory: its records, and what is known of it only while this engine runs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_agent_pty::AwakeGuard;
use ralph_model::{
    Attempt, Environment, Oid, PlanProgress, PlanRecord, PlanState, Settings, Stage, Task, TaskId,
    TaskProgress, TaskRecord, TaskState,
};
use ralph_observe::Activity;
use tokio_util::sync::CancellationToken;

use super::Errand;
use super::finish::Finish;
use super::reviews::Hearing;
use super::stop::Stop;
use crate::checks::Checked;
use crate::context::Context;
use crate::decide::discovery::all_protected;
use crate::decide::graph::Graph;
use crate::decide::queue::{Queue, Ticket};
use crate::setback::Setback;
use crate::workspace::{Pool, Workspace};

/// What a job does, as far as the limits care.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Prepare,
    Turn,
    /// A `run:` step.
    Command,
    Collect,
    Check(Option<Ticket>),
    Land,
    Marks,
    /// A step of the plan itself, during which nothing starts or lands.
    Chore,
    Sweep,
}

pub(super) struct Running {
    pub(super) role: Role,
    /// The key of its task; `None` for the plan's own.
    pub(super) task: Option<u32>,
    pub(super) cancel: CancellationToken,
}

/// An attempt under way. All that must survive a crash is in the task's [`Stage`] instead.
#[derive(Default)]
pub(super) struct Flight {
    /// Held between a turn and the saving of its files.
    pub(super) workspace: Option<Workspace>,
    pub(super) activity: Option<Activity>,
    /// Its checks have passed on its work as it stands.
    pub(super) passed: bool,
    /// How its last try in the queue went.
    pub(super) checked: Option<Checked>,
    /// Why that try could not be made. It may be the doing of a candidate ahead.
    pub(super) hindrance: Option<Setback>,
    pub(super) hearing: Option<Hearing>,
    /// What to add to a failed check's message.
    pub(super) aside: String,
    pub(super) discoveries: Vec<Task>,
    /// Its files could not be saved, and that is not tried again until the plan is resumed.
    pub(super) stuck: bool,
}

/// What has changed since the last write.
#[derive(Default)]
pub(super) struct Unwritten {
    pub(super) whole: bool,
    pub(super) plan: bool,
    pub(super) alerts: bool,
    pub(super) tasks: BTreeSet<usize>,
}

#[derive(Default)]
pub(crate) struct PlanRun {
    pub(super) record: PlanRecord,
    pub(super) tasks: Vec<TaskRecord>,
    /// Its project's root.
    pub(super) root: PathBuf,
    pub(super) unwritten: Unwritten,
    pub(super) removed: bool,

    by_key: HashMap<u32, usize>,
    by_id: HashMap<TaskId, usize>,
    pub(super) graph: Graph,
    /// The tasks that may start, by priority and then by index.
    pub(super) ready: BTreeSet<(i64, usize)>,
    /// For a task's index, the tasks whose provider it must not share.
    pub(super) rivals: HashMap<usize, Vec<usize>>,
    /// What any task protects.
    pub(super) protected: Vec<String>,

    /// `None` while no engine may act for it.
    pub(super) env: Option<Environment>,
    pub(super) cx: Option<Arc<Context>>,
    pub(super) wants_connect: bool,
    pub(super) wants_sync: bool,
    /// The tasks' commits must be read from git again.
    pub(super) wants_reread: bool,
    pub(super) wants_marks: bool,
    pub(super) jobs: BTreeMap<u64, Running>,
    pub(super) flights: BTreeMap<u32, Flight>,
    pub(super) queue: Queue<Oid>,
    /// Tasks that a call is waiting to change, and that must not start meanwhile.
    pub(super) held: HashSet<u32>,
    pub(super) finish: Finish,
    pub(super) errand: Option<Errand>,
    pub(super) stop: Option<Stop>,
    pub(super) activity: Option<Activity>,
    /// Why each provider turned this run's own credentials down.
    pub(super) refused: HashMap<String, String>,
    pub(super) last_start: u64,
    pub(super) awake: Option<AwakeGuard>,
}

impl PlanRun {
    pub(super) fn new(
        record: PlanRecord,
        tasks: Vec<TaskRecord>,
        root: PathBuf,
        pool: &mut Pool,
    ) -> Self {
        let mut run = Self { record, tasks, root, ..Self::default() };
        run.reindex();
        for task in run.tasks.iter().filter(|task| task.progress.state.is_in_flight()) {
            let workspace = match &task.progress.stage {
                Some(Stage::InTurn(site) | Stage::TurnOver(site, _)) => {
                    Some(pool.reclaim(site.slot))
                }
                _ => None,
            };
            run.flights.insert(task.key, Flight { workspace, ..Flight::default() });
        }
        run
    }

    /// Derives again all that follows from the list of tasks and their states.
    pub(super) fn reindex(&mut self) {
        self.by_key = self.tasks.iter().zip(0..).map(|(task, index)| (task.key, index)).collect();
        self.by_id =
            self.tasks.iter().zip(0..).map(|(task, index)| (task.spec.id.clone(), index)).collect();
        self.protected = all_protected(&self.tasks);
        self.graph =
            Graph::new(&self.tasks, &self.record.setup.outline.joins, |it| self.is_selected(it)).0;
        let is_ready = |it: &usize| {
            self.tasks[*it].progress.state == TaskState::Ready && self.is_selected(*it)
        };
        self.ready = (0..self.tasks.len())
            .filter(is_ready)
            .map(|it| (self.tasks[it].spec.priority, it))
            .collect();
        self.rivals.clear();
        for (index, task) in self.tasks.iter().enumerate() {
            for other in task.spec.routing.different_from.iter().filter_map(|id| self.by_id.get(id))
            {
                self.rivals.entry(index).or_default().push(*other);
                self.rivals.entry(*other).or_default().push(index);
            }
        }
    }

    pub(super) fn index(&self, key: u32) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    pub(super) fn index_of(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// The plan's progress, which will be written.
    pub(super) fn progress(&mut self) -> &mut PlanProgress {
        self.unwritten.plan = true;
        &mut self.record.progress
    }

    /// A task's progress, which will be written.
    pub(super) fn task(&mut self, index: usize) -> &mut TaskProgress {
        self.unwritten.tasks.insert(index);
        &mut self.tasks[index].progress
    }

    /// Changes a task's last attempt.
    pub(super) fn attempt(&mut self, index: usize, change: impl FnOnce(&mut Attempt)) {
        self.task(index).attempts.last_mut().map(change);
    }

    pub(super) fn flight(&mut self, index: usize) -> &mut Flight {
        self.flights.entry(self.tasks[index].key).or_default()
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.record.setup.settings
    }

    pub(super) fn in_place(&self) -> bool {
        self.record.setup.branch.is_none()
    }

    pub(super) fn checkout(&self) -> &Path {
        self.record.setup.checkout.as_deref().unwrap_or(&self.root)
    }

    pub(super) fn is_selected(&self, index: usize) -> bool {
        self.record
            .progress
            .selection
            .as_ref()
            .is_none_or(|it| it.contains(&self.tasks[index].spec.id))
    }

    /// Whether the task may move on: no call holds it, and no conflict's repair comes before it.
    pub(super) fn is_free(&self, index: usize) -> bool {
        let task = &self.tasks[index];
        let graft = self.record.progress.graft.as_ref();
        !self.held.contains(&task.key) && graft.is_none_or(|graft| graft.task == task.spec.id)
    }

    /// The commit that work starts from and lands on; `None` in place.
    pub(super) fn tip(&self) -> Option<Oid> {
        let progress = &self.record.progress;
        progress.graft.as_ref().map(|graft| graft.head.clone()).or(progress.tip.clone())
    }

    /// The base and the tip of the plan's branch.
    pub(super) fn span(&self) -> Option<(Oid, Oid)> {
        self.record.progress.base.clone().zip(self.record.progress.tip.clone())
    }

    pub(super) fn count(&self, is_counted: impl Fn(Role) -> bool) -> usize {
        self.jobs.values().filter(|job| is_counted(job.role)).count()
    }

    /// How many of the agents' slots it takes.
    pub(super) fn agents(&self) -> usize {
        self.count(|role| matches!(role, Role::Prepare | Role::Turn | Role::Command))
    }

    pub(super) fn has_job(&self, task: u32) -> bool {
        self.jobs.values().any(|job| job.task == Some(task))
    }

    /// Whether a job of the plan's own is under way, beside which no task may start.
    pub(super) fn has_chore(&self) -> bool {
        self.jobs
            .values()
            .any(|job| job.task.is_none() && !matches!(job.role, Role::Land | Role::Marks))
    }

    pub(super) fn is_active(&self) -> bool {
        self.record.progress.state == PlanState::Active && self.env.is_some()
    }

    /// Whether its tasks may start and land right now.
    pub(super) fn is_working(&self) -> bool {
        let is_clear = !self.wants_connect && !self.wants_sync && self.stop.is_none();
        let is_on_errand = matches!(self.errand, Some(Errand::Underway));
        self.is_active() && is_clear && !is_on_errand && self.cx.is_some() && !self.has_chore()
    }

    /// While it is, no plan of its project may use a workspace.
    pub(super) fn is_sweeping(&self) -> bool {
        self.count(|role| role == Role::Sweep) > 0
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.jobs.is_empty() && self.stop.is_none()
    }

    pub(super) fn must_stay(&self) -> bool {
        self.record.progress.state == PlanState::Active
            || !self.is_quiet()
            || self.errand.is_some()
            || self.flights.values().any(|flight| flight.workspace.is_some())
    }
}

//! The one task that owns the engine's state.
//!
//! It takes one message at a time: a call from a handle, or a step's result. It changes its state
//! in memory, starts whatever has become possible, writes all of that as one transaction, and only
//! then lets any of it happen. Nothing here waits but for the database and, after a setback, for a
//! look at the free space.

mod actions;
mod activation;
mod agents;
mod attempt;
mod branch;
mod commons;
mod driver;
mod finish;
mod flush;
mod import;
mod landing;
mod marks;
mod repairs;
mod reviews;
mod rounds;
mod run;
mod settle;
mod start;
mod stop;
mod tasks;
mod views;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ralph_model::{PlanId, PlanRecord, PlanState, ProjectId, Refusal, TaskRecord};
use ralph_store::{Changes, Store};
use tokio::sync::mpsc;

pub(crate) use self::actions::{Errand, Order, TaskOrder};
pub(crate) use self::commons::Commons;
pub use self::commons::Notice;
pub(crate) use self::driver::Driver;
pub(crate) use self::import::Import;
use self::run::PlanRun;
use crate::workspace::Workspace;

/// The clock that timers use stands still during a suspend, so a long wait is taken in parts.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// A handle's request. `attempt` is tried after every message, until it says that it is over.
pub(crate) struct Call {
    /// The plans that it needs in memory, with their project's root.
    pub(crate) plans: Vec<(PlanId, PathBuf)>,
    pub(crate) attempt: Attempt,
}

/// It is also told whether its plans could be loaded.
type Attempt = Box<dyn FnMut(&mut Dispatcher, Result<(), Refusal>) -> bool + Send>;

/// News from a step.
pub(crate) struct Report {
    plan: PlanId,
    apply: Box<dyn FnOnce(&mut Driver<'_>) + Send>,
}

type Runs = BTreeMap<PlanId, Box<PlanRun>>;

pub(crate) struct Dispatcher {
    store: Store,
    /// The plans that are active or in use. The rest are only in the database.
    runs: Runs,
    pub(crate) commons: Commons,
    waiting: Vec<Call>,
    /// What a failed write left over, oldest first.
    unsaved: Vec<Arc<Changes>>,
}

impl Dispatcher {
    pub(crate) fn new(store: Store, commons: Commons) -> Self {
        Self { store, runs: Runs::new(), commons, waiting: Vec::new(), unsaved: Vec::new() }
    }

    /// Serves until the last handle is gone and every step has ended.
    pub(crate) async fn serve(
        mut self,
        mut calls: mpsc::UnboundedReceiver<Call>,
        mut reports: mpsc::UnboundedReceiver<Report>,
    ) {
        let mut has_handles = true;
        while has_handles || !self.is_quiet() {
            let due = self
                .next_due()
                .map(|time| Timestamp::now().duration_until(time).try_into().unwrap_or_default());
            tokio::select! {
                Some(report) = reports.recv() => drop(self.drive(&report.plan, report.apply)),
                call = calls.recv(), if has_handles => match call {
                    Some(call) => self.accept(call).await,
                    None => {
                        has_handles = false;
                        self.close(false);
                    }
                },
                () = tokio::time::sleep(due.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)), if due.is_some() => {}
            }
            self.react();
            while !self.flush().await {
                self.react();
            }
            self.evict();
        }
    }

    /// Gives `change` one plan to change, with all else to look at. `None` if it is not in memory.
    pub(crate) fn drive<T>(
        &mut self,
        plan: &PlanId,
        change: impl FnOnce(&mut Driver<'_>) -> T,
    ) -> Option<T> {
        let (id, mut run) = self.runs.remove_entry(plan)?;
        let result =
            change(&mut Driver { run: &mut run, others: &self.runs, commons: &mut self.commons });
        self.runs.insert(id, run);
        Some(result)
    }

    pub(crate) fn drive_all(&mut self, mut change: impl FnMut(&mut Driver<'_>)) {
        for plan in self.runs.keys().cloned().collect::<Vec<_>>() {
            self.drive(&plan, &mut change);
        }
    }

    /// A plan that is in memory, with its tasks.
    pub(crate) fn plan(&self, plan: &PlanId) -> Result<(&PlanRecord, &[TaskRecord]), Refusal> {
        let run = self.runs.get(plan).filter(|run| !run.removed).ok_or_else(removed)?;
        Ok((&run.record, &run.tasks))
    }

    /// Takes a plan into memory. A turn that was under way keeps its workspace until it is saved.
    pub(crate) fn admit(&mut self, record: PlanRecord, tasks: Vec<TaskRecord>, root: PathBuf) {
        let pool = self.commons.pool(&record.project);
        self.runs.insert(record.id.clone(), Box::new(PlanRun::new(record, tasks, root, pool)));
    }

    /// A fresh workspace for a turn that belongs to no plan; `None` while the pool is being swept.
    pub(crate) fn lease_fresh(&mut self, project: &ProjectId) -> Option<Workspace> {
        let is_swept =
            self.runs.values().any(|run| run.record.project == *project && run.is_sweeping());
        (!is_swept).then(|| self.commons.pool(project).fresh())
    }

    /// Stops every plan's workers. Unless `pause`, the plans stay active for the next engine.
    pub(crate) fn close(&mut self, pause: bool) {
        self.commons.closing = true;
        self.drive_all(|driver| driver.close(pause));
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.runs.values().all(|run| run.is_quiet())
    }

    pub(crate) fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub(crate) fn active_plans(&self) -> usize {
        self.runs.values().filter(|run| run.record.progress.state == PlanState::Active).count()
    }

    async fn accept(&mut self, mut call: Call) {
        for (plan, root) in &call.plans {
            match self.runs.get_mut(plan) {
                Some(run) => run.root.clone_from(root),
                None => match self.store.plan(plan.clone()).await {
                    Ok((record, tasks)) => self.admit(record, tasks, root.clone()),
                    Err(error) => {
                        (call.attempt)(self, Err(Refusal::failed(error)));
                        return;
                    }
                },
            }
        }
        self.waiting.push(call);
    }

    /// Does all that the last message has made possible.
    fn react(&mut self) {
        self.commons.release_providers(Timestamp::now());
        loop {
            // A call that still waits for a task to stop will hold it again.
            self.runs.values_mut().for_each(|run| run.held.clear());
            let mut waiting = std::mem::take(&mut self.waiting);
            waiting.retain_mut(|call| !(call.attempt)(self, Ok(())));
            self.waiting = waiting;

            self.drive_all(|driver| driver.advance());
            while self.start_one() {}
            self.drive_all(|driver| driver.settle());
            if !std::mem::take(&mut self.commons.stirred) {
                break;
            }
        }
    }

    /// Gives a free slot to the plan that has the fewest, and of those has waited longest.
    fn start_one(&mut self) -> bool {
        let working = || self.runs.values().filter(|run| run.is_working());
        let slots = working().map(|run| run.record.setup.settings.max_parallel).max().unwrap_or(0);
        if self.runs.values().map(|run| run.agents()).sum::<usize>() >= slots as usize {
            return false;
        }
        let mut plans: Vec<_> =
            working().map(|run| (run.agents(), run.last_start, run.record.id.clone())).collect();
        plans.sort();
        plans.iter().any(|(.., plan)| self.drive(plan, |driver| driver.start_one()) == Some(true))
    }

    /// When something falls due by the clock alone. An idle engine has no such time.
    fn next_due(&self) -> Option<Timestamp> {
        let mut active =
            self.runs.values().filter(|run| run.is_active() && run.stop.is_none()).peekable();
        active.peek()?;
        let deadlines = active.filter_map(|run| run.record.progress.deadline);
        deadlines.chain(self.commons.providers.values().filter_map(|provider| provider.until)).min()
    }

    fn evict(&mut self) {
        if !self.unsaved.is_empty() {
            return;
        }
        let is_wanted =
            |id: &PlanId| self.waiting.iter().flat_map(|it| &it.plans).any(|it| it.0 == *id);
        self.runs.retain(|id, run| !run.removed && (run.must_stay() || is_wanted(id)));
        // An idle worktree's handle keeps git processes alive.
        let in_use = |project: &_| self.runs.values().any(|run| run.record.project == *project);
        self.commons.pools.retain(|project, pool| in_use(project) || !pool.is_unused());
    }
}

pub(crate) fn removed() -> Refusal {
    Refusal::failed("the plan has been removed")
}

//! What all plans share: the time, jobs, providers, workspaces, and the effects to return.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use ralph_model::{Environment, Event, PlanId, ProjectId, ProviderRecord};
use ralph_store::{Changes, Counters};

use super::job::{Job, JobId, JobSpec, JobTask};
use super::job_table::{JobTable, RunningJob};
use super::message::{Effect, Now};
use super::plan_data::PlanData;
use super::providers::Providers;
use super::slots::Slots;

/// The two clocks drift and are read apart, so a smaller difference is no step of the wall clock.
const MIN_CLOCK_STEP: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Shared {
    now: Now,
    pub(super) jobs: JobTable,
    pub(super) providers: Providers,
    slots: HashMap<ProjectId, Slots>,
    /// The plans that this engine is running, or stopping.
    pub(super) live_plans: BTreeMap<PlanId, LivePlan>,
    /// The variables of stopped plans, which an approval or a skip may restart.
    pub(super) environments: HashMap<PlanId, Environment>,
    pub(super) shutting_down: bool,
    rng: fastrand::Rng,
    counters: Counters,
    alert_raised: bool,
    events: Vec<(ProjectId, Event)>,
    effects: Vec<Effect>,
}

/// What other plans need to know of a live one.
pub(super) struct LivePlan {
    pub(super) project: ProjectId,
    pub(super) slug: String,
    /// A directory that no other plan may work in meanwhile.
    pub(super) exclusive_dir: Option<PathBuf>,
    pub(super) is_stopping: bool,
}

impl Shared {
    pub(super) fn new(
        now: Now,
        counters: Counters,
        providers: Vec<ProviderRecord>,
        seed: u64,
    ) -> Self {
        Self {
            providers: Providers::new(providers, now.wall.timestamp()),
            now,
            jobs: JobTable::default(),
            slots: HashMap::new(),
            live_plans: BTreeMap::new(),
            environments: HashMap::new(),
            shutting_down: false,
            rng: fastrand::Rng::with_seed(seed),
            counters,
            alert_raised: false,
            events: Vec::new(),
            effects: Vec::new(),
        }
    }

    pub(super) fn now(&self) -> &Now {
        &self.now
    }

    pub(super) fn timestamp(&self) -> Timestamp {
        self.now.wall.timestamp()
    }

    /// Returns the (negative) step, if the wall clock has been set back. A step forward is taken
    /// for a suspend, during which time did pass.
    pub(super) fn set_time(&mut self, now: Now) -> Option<SignedDuration> {
        let elapsed = SignedDuration::try_from(now.uptime.saturating_sub(self.now.uptime));
        let step = now.wall.timestamp().duration_since(self.timestamp()) - elapsed.ok()?;
        self.now = now;
        let step = (step < -MIN_CLOCK_STEP).then_some(step);
        if let Some(step) = step {
            self.providers.shift_times(step);
        }
        self.providers.release_due(self.timestamp());
        step
    }

    pub(super) fn slots(&mut self, project: &ProjectId) -> &mut Slots {
        self.slots.entry(project.clone()).or_default()
    }

    pub(super) fn new_attempt_id(&mut self) -> String {
        format!("{:012x}", self.rng.u64(..) >> 16)
    }

    pub(super) fn new_alert_id(&mut self) -> u64 {
        self.alert_raised = true;
        self.counters.alert += 1;
        self.counters.alert
    }

    /// Gives `event` its number and its time, and adds it to the next write.
    pub(super) fn add_event(&mut self, project: &ProjectId, mut event: Event) -> Event {
        self.counters.event += 1;
        event.seq = self.counters.event;
        // The database keeps microseconds, and an event must read the same from there.
        event.time =
            Timestamp::from_microsecond(self.timestamp().as_microsecond()).unwrap_or_default();
        self.events.push((project.clone(), event.clone()));
        event
    }

    pub(super) fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Starts a job of the plan itself.
    pub(super) fn start_job(&mut self, plan: &PlanData, spec: JobSpec) -> JobId {
        self.start_job_with(plan, None, None, spec)
    }

    pub(super) fn start_job_with(
        &mut self,
        plan: &PlanData,
        task: Option<JobTask>,
        git_timeout: Option<Duration>,
        spec: JobSpec,
    ) -> JobId {
        let (id, record) = (self.jobs.new_id(), plan.record());
        for slot in spec.slots() {
            self.slots(&record.project).acquire(slot);
        }
        let job = Job { id, plan: record.id.clone(), task, git_timeout, spec };
        self.jobs.start(job, record, &mut self.effects);
        id
    }

    pub(super) fn cancel_jobs(&mut self, plan: &PlanId, filter: impl Fn(&RunningJob) -> bool) {
        self.jobs.cancel(|job| job.plan == *plan && filter(job), &mut self.effects);
    }

    /// Frees what the job held.
    pub(super) fn finish_job(&mut self, id: JobId) -> Option<RunningJob> {
        let job = self.jobs.finish(id, &mut self.effects)?;
        for slot in &job.slots {
            self.slots(&job.project).release(*slot);
        }
        Some(job)
    }

    /// Adds its own part to `changes`, and returns the effects so far.
    pub(super) fn take_effects(&mut self, changes: &mut Changes) -> Vec<Effect> {
        changes.events = std::mem::take(&mut self.events);
        changes.providers = self.providers.take_changed();
        if std::mem::take(&mut self.alert_raised) {
            changes.last_alert = Some(self.counters.alert);
        }
        std::mem::take(&mut self.effects)
    }
}

//! A plan's records, and its events and alerts. It knows what has changed since the last write.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use ralph_model::text::head;
use ralph_model::{
    Alert, Environment, Event, Oid, Origin, PlanId, PlanProgress, PlanRecord, PlanState, Project,
    Settings, Severity, TaskId, TaskRecord,
};
use ralph_store::{Changes, PlanChange};

use super::TaskKey;
use super::event::EventKind;
use super::message::{Changed, Effect, Notice};
use super::output::Connection;
use super::shared::Shared;
use super::tasks::Tasks;

const MAX_EVENT_BYTES: usize = 2000;

pub(super) struct PlanData {
    record: PlanRecord,
    pub(super) tasks: Tasks,
    /// Its project's directory.
    pub(super) root: PathBuf,
    /// The variables that it runs with; `None` while it is stopped.
    pub(super) env: Option<Environment>,
    /// `None` until its first `Connect` job has finished, and again once it has stopped.
    pub(super) connection: Option<Connection>,
    /// For each provider that refused this run's credentials, what it said.
    pub(super) refused_logins: HashMap<String, String>,
    is_removed: bool,
    unsaved: Changed,
    /// What has changed in the views alone, such as an activity.
    unshown: Changed,
}

impl PlanData {
    pub(super) fn new(record: PlanRecord, tasks: Vec<TaskRecord>, root: PathBuf) -> Self {
        Self {
            tasks: Tasks::new(tasks, &record),
            record,
            root,
            env: None,
            connection: None,
            refused_logins: HashMap::new(),
            is_removed: false,
            unsaved: Changed::default(),
            unshown: Changed::default(),
        }
    }

    pub(super) fn id(&self) -> &PlanId {
        &self.record.id
    }

    pub(super) fn record(&self) -> &PlanRecord {
        &self.record
    }

    pub(super) fn progress(&self) -> &PlanProgress {
        &self.record.progress
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.record.setup.settings
    }

    /// The record, to change its setup. The whole plan will be written.
    pub(super) fn record_mut(&mut self) -> &mut PlanRecord {
        self.unsaved.whole = true;
        &mut self.record
    }

    /// The plan's progress, which will be written.
    pub(super) fn progress_mut(&mut self) -> &mut PlanProgress {
        self.unsaved.plan = true;
        &mut self.record.progress
    }

    pub(super) fn replace_tasks(&mut self, tasks: Vec<TaskRecord>) {
        self.unsaved.whole = true;
        self.unshown.tasks.clear();
        self.tasks = Tasks::new(tasks, &self.record);
    }

    pub(super) fn push_task(&mut self, task: TaskRecord) {
        self.unsaved.whole = true;
        self.tasks.push(task);
        self.reindex();
    }

    pub(super) fn reindex(&mut self) {
        self.tasks.reindex(&self.record);
    }

    pub(super) fn is_removed(&self) -> bool {
        self.is_removed
    }

    pub(super) fn remove(&mut self) {
        self.is_removed = true;
        self.unsaved.whole = true;
    }

    /// The user's directory.
    pub(super) fn checkout(&self) -> &Path {
        self.record.setup.checkout.as_deref().unwrap_or(&self.root)
    }

    /// The commit that work starts from and lands on; `None` if the plan has no branch.
    pub(super) fn tip(&self) -> Option<Oid> {
        let progress = &self.record.progress;
        progress.rebase.as_ref().map(|rebase| rebase.head.clone()).or(progress.tip.clone())
    }

    /// The base and the tip of the plan's branch.
    pub(super) fn span(&self) -> Option<(Oid, Oid)> {
        self.record.progress.base.clone().zip(self.record.progress.tip.clone())
    }

    /// Whether the plan's branch has commits that its target lacks.
    pub(super) fn has_undelivered_commits(&self) -> bool {
        self.span().is_some_and(|(base, tip)| base != tip)
    }

    pub(super) fn has_pending_final_review(&self) -> bool {
        self.record.setup.outline.final_review && self.progress().needs_review
    }

    pub(super) fn last_landed(&self) -> Option<&TaskRecord> {
        Some(&self.tasks[self.tasks.find(self.progress().last_landed.as_ref()?)?])
    }

    /// Whether the task stands still until a conflict with the target has been repaired.
    pub(super) fn waits_for_repair(&self, key: TaskKey) -> bool {
        self.progress().rebase.is_some() && !self.is_rebase_repair(key)
    }

    /// Whether the task is the one that resolves the plan's conflict with its target.
    pub(super) fn is_rebase_repair(&self, key: TaskKey) -> bool {
        self.progress().rebase.as_ref().is_some_and(|it| it.task == self.tasks[key].spec.id)
    }

    /// The globs that a task must leave alone. A task that the author did not write gets every
    /// other task's too.
    pub(super) fn protect(&self, key: TaskKey) -> Vec<String> {
        let task = &self.tasks[key];
        let is_authored = task.progress.origin == Origin::Plan;
        let own = if is_authored { &task.spec.protect } else { self.tasks.protected() };
        own.iter().chain(&self.settings().protect).cloned().collect()
    }

    /// The critical report that must be cleared before anything starts.
    pub(super) fn halting_alert(&self) -> Option<&Alert> {
        let mut alerts = self.progress().alerts.iter();
        alerts.find(|alert| alert.severity == Severity::Critical && alert.task.is_some())
    }

    /// Follows a step of the wall clock, so that lengths of time stay right.
    pub(super) fn shift_times(&mut self, step: SignedDuration) {
        if self.progress().state == PlanState::Active {
            let PlanProgress { started, deadline, .. } = self.progress_mut();
            for time in [started, deadline].into_iter().flatten() {
                *time = time.checked_add(step).unwrap_or(*time);
            }
        }
    }

    pub(super) fn announce(
        &self,
        kind: EventKind,
        task: Option<TaskId>,
        message: &str,
        shared: &mut Shared,
    ) -> Event {
        let mut event = Event::default();
        event.kind = kind.to_string();
        event.message = head(message, MAX_EVENT_BYTES);
        event.plan = Some(self.record.slug.clone());
        event.task = task;
        shared.add_event(&self.record.project, event)
    }

    /// Sends `event` to a person who may not be watching.
    pub(super) fn notify(&self, event: Event, shared: &mut Shared) {
        if let Some(env) = self.env.clone() {
            self.notify_with(event, env, shared);
        }
    }

    pub(super) fn notify_with(&self, event: Event, env: Environment, shared: &mut Shared) {
        let project = Project::new(self.record.project.clone(), self.root.clone());
        let notify = self.settings().notify.clone();
        shared.emit(Effect::Notify(Box::new(Notice { project, event, notify, env })));
    }

    /// Announces `text` now, and repeats it in the plan's summary.
    pub(super) fn remark(&mut self, text: String, shared: &mut Shared) {
        if !self.progress().remarks.contains(&text) {
            self.announce(EventKind::PlanNotice, None, &text, shared);
            self.progress_mut().remarks.push(text);
        }
    }

    pub(super) fn raise_alert(
        &mut self,
        severity: Severity,
        task: Option<TaskId>,
        message: &str,
        shared: &mut Shared,
    ) {
        let is_same =
            |it: &Alert| (it.severity, &it.task, &*it.message) == (severity, &task, message);
        if self.progress().alerts.iter().any(is_same) {
            return;
        }
        let event = self.announce(EventKind::AlertRaised, task.clone(), message, shared);
        let mut alert = Alert::default();
        alert.id = shared.new_alert_id();
        alert.severity = severity;
        alert.time = event.time;
        alert.plan = self.record.slug.clone();
        alert.task = task;
        alert.message = message.into();
        self.progress_mut().alerts.push(alert);
        self.unsaved.alerts = true;
        self.notify(event, shared);
    }

    pub(super) fn clear_alerts(&mut self, filter: impl Fn(&Alert) -> bool, shared: &mut Shared) {
        let alerts = &mut self.record.progress.alerts;
        for alert in alerts.extract_if(.., |it| filter(it)).collect::<Vec<_>>() {
            self.unsaved.plan = true;
            self.unsaved.alerts = true;
            self.announce(EventKind::AlertCleared, alert.task, &alert.message, shared);
        }
    }

    /// Has the views show a task again, or with `None` the plan, although no record has changed.
    pub(super) fn refresh_view(&mut self, task: Option<TaskKey>) {
        match task {
            Some(key) => self.unshown.tasks.push(key),
            None => self.unshown.plan = true,
        }
    }

    /// Adds what must be written to `changes`, and returns what the views must show again.
    pub(super) fn take_changes(&mut self, changes: &mut Changes) -> Option<Changed> {
        let mut changed = std::mem::take(&mut self.unsaved);
        changed.tasks = self.tasks.take_changed();
        if self.is_removed {
            changes.removed.extend(changed.whole.then(|| self.record.id.clone()));
        } else if changed.whole || changed.plan || !changed.tasks.is_empty() {
            let tasks = if changed.whole {
                self.tasks.all().to_vec()
            } else {
                changed.tasks.iter().map(|key| self.tasks[*key].clone()).collect()
            };
            changes.plans.push(PlanChange {
                plan: self.record.clone(),
                tasks,
                whole: changed.whole,
            });
        }
        let unshown = std::mem::take(&mut self.unshown);
        changed.plan |= unshown.plan;
        for key in unshown.tasks {
            if !changed.tasks.contains(&key) {
                changed.tasks.push(key);
            }
        }
        (changed.whole || changed.plan || !changed.tasks.is_empty()).then_some(changed)
    }
}

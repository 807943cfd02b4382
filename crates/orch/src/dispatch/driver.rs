//! One plan in the dispatcher's hands: starting its jobs, and announcing what happens to it.

use jiff::Timestamp;
use ralph_model::text::head;
use ralph_model::{Alert, Duty, Event, PlanState, Project, Severity, Stage, TaskId};
use ralph_observe::{Activity, Update};
use tokio_util::sync::CancellationToken;

use super::run::{PlanRun, Role, Running};
use super::{Commons, Notice, Report, Runs};
use crate::context::{Job, Leash, Signal};
use crate::layout::FINAL;
use crate::setback::Setback;
use crate::workspace::Pool;

pub(crate) struct Driver<'a> {
    pub(super) run: &'a mut PlanRun,
    pub(super) others: &'a Runs,
    pub(super) commons: &'a mut Commons,
}

impl Driver<'_> {
    /// Starts `step` for the task at `index`. `then` gets its result, and the task's index by then.
    pub(super) fn spawn_for<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &mut self,
        index: usize,
        role: Role,
        step: impl FnOnce(Job) -> F,
        then: impl FnOnce(&mut Driver<'_>, usize, T) + Send + 'static,
    ) {
        let key = self.run.tasks[index].key;
        let Some(job) = self.job(Some(index), role) else { return };
        self.launch(role, Some(key), job.leash.cancel.clone(), step(job), move |driver, result| {
            // Git may have shown meanwhile that the task is done.
            if let Some(index) =
                driver.run.index(key).filter(|_| driver.run.flights.contains_key(&key))
            {
                then(driver, index, result);
            }
        });
    }

    /// Starts a `step` of the plan itself.
    pub(super) fn spawn<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &mut self,
        role: Role,
        step: impl FnOnce(Job) -> F,
        then: impl FnOnce(&mut Driver<'_>, T) + Send + 'static,
    ) {
        if let Some(job) = self.job(None, role) {
            self.launch(role, None, job.leash.cancel.clone(), step(job), then);
        }
    }

    pub(super) fn launch<T: Send + 'static>(
        &mut self,
        role: Role,
        task: Option<u32>,
        cancel: CancellationToken,
        step: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Driver<'_>, T) + Send + 'static,
    ) {
        self.commons.jobs += 1;
        let (id, plan, reports) =
            (self.commons.jobs, self.run.record.id.clone(), self.commons.reports.clone());
        self.run.jobs.insert(id, Running { role, task, cancel });
        self.commons.after_writing(async move {
            // A task of its own, so that even a panic is heard of.
            let result = tokio::spawn(step).await;
            let apply = Box::new(move |driver: &mut Driver<'_>| {
                driver.run.jobs.remove(&id);
                driver.fall_silent(task);
                match result {
                    Ok(result) => then(driver, result),
                    Err(error) => {
                        if let Some(flight) = task.and_then(|key| driver.run.flights.get_mut(&key))
                        {
                            flight.stuck = true;
                        }
                        driver.suffer(Setback::environment(format!(
                            "Ralph met a bug of its own: {error}"
                        )));
                    }
                }
            });
            let _ = reports.send(Report { plan, apply });
        });
    }

    fn job(&self, index: Option<usize>, role: Role) -> Option<Job> {
        let cx = self.run.cx.clone()?;
        let task = index.map(|index| &self.run.tasks[index]);
        let attempt = task.map(|task| (task.key, task.progress.attempts.len()));
        let (plan, reports) = (cx.plan.id.clone(), self.commons.reports.clone());
        let listener = move |signal| {
            let apply = Box::new(move |driver: &mut Driver<'_>| match (signal, role) {
                (Signal::Activity(activity), _) => driver.show(attempt.map(|it| it.0), activity),
                (Signal::Stacked(commit), Role::Check(Some(ticket))) => {
                    driver.run.queue.stacked(ticket, commit)
                }
                (Signal::Stacked(_), _) => {}
            });
            let _ = reports.send(Report { plan: plan.clone(), apply });
        };
        let log = cx.host.scribe.log(&cx.host.layout.log(&cx.plan.id, attempt));
        Some(Job {
            task: task.map_or(FINAL.into(), |task| task.spec.id.clone()),
            is_for_task: task.is_some(),
            attempt: attempt.map_or(1, |it| it.1),
            round: match task.and_then(|task| task.spec.duty) {
                Some(Duty::Round(number)) => Some(number),
                _ => None,
            },
            leash: Leash {
                cancel: CancellationToken::new(),
                log,
                listener: Some(Box::new(listener)),
            },
            cx,
        })
    }

    /// Tells the views what a task, or with `None` the plan, is doing.
    pub(super) fn show(&mut self, task: Option<u32>, mut activity: Activity) {
        match task.and_then(|key| self.run.index(key).zip(self.run.flights.get_mut(&key))) {
            Some((index, flight)) => {
                flight.activity = Some(activity.clone());
                let (plan, task) =
                    (self.run.record.slug.clone(), self.run.tasks[index].spec.id.clone());
                if let Some(Stage::InTurn(site)) = &mut self.run.tasks[index].progress.stage
                    && std::mem::replace(&mut site.usage, activity.usage) != activity.usage
                {
                    self.run.unwritten.tasks.insert(index);
                }
                let update = Update::Activity { plan, index, task, activity };
                self.commons.outbox.activities.push((self.run.record.project.clone(), update));
            }
            None if task.is_none() => {
                if self.run.jobs.values().any(|job| job.task.is_none() && job.role == Role::Turn) {
                    activity.doing.insert_str(0, "final review: ");
                }
                self.run.activity = Some(activity);
                self.run.unwritten.plan = true;
            }
            None => {}
        }
        self.stop_turns_beyond_budget();
    }

    fn fall_silent(&mut self, task: Option<u32>) {
        match task.map(|key| (self.run.index(key), self.run.flights.get_mut(&key))) {
            Some((Some(index), Some(flight))) if flight.activity.is_some() => {
                flight.activity = None;
                self.run.unwritten.tasks.insert(index);
            }
            Some(_) => {}
            None => self.run.unwritten.plan |= self.run.activity.take().is_some(),
        }
    }

    pub(super) fn cancel(&self, is_meant: impl Fn(&Running) -> bool) {
        self.run.jobs.values().filter(|job| is_meant(job)).for_each(|job| job.cancel.cancel());
    }

    pub(super) fn pool(&mut self) -> &mut Pool {
        self.commons.pool(&self.run.record.project)
    }

    /// The other plans of the same project.
    pub(super) fn neighbours(&self) -> impl Iterator<Item = &PlanRun> {
        self.others
            .values()
            .map(|run| &**run)
            .filter(|run| run.record.project == self.run.record.project)
    }

    pub(super) fn announce(
        &mut self,
        kind: impl Into<String>,
        task: Option<TaskId>,
        message: &str,
    ) -> Event {
        self.commons.counters.event += 1;
        // As the database keeps it, so that an event reads the same from there.
        let now =
            Timestamp::from_microsecond(Timestamp::now().as_microsecond()).unwrap_or_default();
        let mut event = Event::default();
        event.seq = self.commons.counters.event;
        event.time = now;
        event.kind = kind.into();
        event.message = head(message, 2000);
        event.plan = Some(self.run.record.slug.clone());
        event.task = task;
        self.commons.outbox.events.push((self.run.record.project.clone(), event.clone()));
        event
    }

    /// Has `event` brought to a person who may not be watching.
    pub(super) fn notify(&mut self, event: Event) {
        if let Some(env) = self.run.env.clone() {
            let project = Project::new(self.run.record.project.clone(), self.run.root.clone());
            let notify = self.run.settings().notify.clone();
            self.commons.outbox.notices.push(Notice { project, event, notify, env });
        }
    }

    /// Says something now, and again in the plan's summary.
    pub(super) fn remark(&mut self, text: String) {
        if !self.run.record.progress.remarks.contains(&text) {
            self.announce("plan.notice", None, &text);
            self.run.progress().remarks.push(text);
        }
    }

    pub(super) fn raise(&mut self, severity: Severity, task: Option<TaskId>, message: &str) {
        let is_same =
            |it: &Alert| (it.severity, &it.task, &*it.message) == (severity, &task, message);
        if self.run.record.progress.alerts.iter().any(is_same) {
            return;
        }
        let event = self.announce("alert.raised", task.clone(), message);
        self.commons.counters.alert += 1;
        let mut alert = Alert::default();
        alert.id = self.commons.counters.alert;
        alert.severity = severity;
        alert.time = event.time;
        alert.plan = self.run.record.slug.clone();
        alert.task = task;
        alert.message = message.into();
        self.run.progress().alerts.push(alert);
        self.run.unwritten.alerts = true;
        self.notify(event);
    }

    pub(super) fn clear_alerts(&mut self, is_meant: impl Fn(&Alert) -> bool) {
        let cleared: Vec<Alert> =
            self.run.record.progress.alerts.extract_if(.., |it| is_meant(it)).collect();
        for alert in cleared {
            self.run.unwritten.plan = true;
            self.run.unwritten.alerts = true;
            self.announce("alert.cleared", alert.task, &alert.message);
        }
    }

    /// Moves on whatever needs no agent's slot.
    pub(super) fn advance(&mut self) {
        let is_wanted =
            self.run.is_active() || self.run.stop.is_some() || self.run.errand.is_some();
        if !is_wanted || self.neighbours().any(PlanRun::is_sweeping) {
            return;
        }
        if self.run.record.progress.state == PlanState::Active && self.run.stop.is_none() {
            self.heed_limits();
        }
        if !self.connect() {
            return;
        }
        self.salvage();
        self.write_marks();
        if self.run.stop.is_some() {
            return self.wind_down();
        }
        if !self.run.has_chore() && !self.run.queue.is_landing() {
            if matches!(self.run.errand, Some(super::Errand::Underway)) {
                self.finish();
            } else if self.run.wants_sync && self.run.is_active() {
                self.sync();
            }
        }
        if self.run.is_working() {
            self.verify();
        }
    }
}

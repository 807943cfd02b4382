//! Write, then act: one transaction, and after it the news and the effects that it allows.

use std::sync::Arc;

use ralph_model::{PauseReason, ProjectId};
use ralph_observe::{ProviderView, Update};
use ralph_store::{Changes, PlanChange, StoreError};

use super::Dispatcher;
use super::run::{PlanRun, Unwritten};
use crate::failpoint;
use crate::setback::Setback;

/// The updates of one write, in the order that [`Update`] promises.
#[derive(Default)]
struct News {
    early: Vec<(ProjectId, Update)>,
    last: Vec<(ProjectId, Update)>,
}

impl Dispatcher {
    /// Returns false if a write failed just now, so that the plans have been told to stop.
    pub(super) async fn flush(&mut self) -> bool {
        let outbox = std::mem::take(&mut self.commons.outbox);
        let mut changes = Changes { events: outbox.events, ..Changes::default() };
        let mut news = News { early: outbox.activities, ..News::default() };
        self.commons.followers.retain(|_, channel| channel.receiver_count() > 0);
        for run in self.runs.values_mut() {
            let unwritten = std::mem::take(&mut run.unwritten);
            if self.commons.followers.contains_key(&run.record.project) {
                news.add(run, &unwritten);
            }
            if run.removed {
                changes.removed.push(run.record.id.clone());
            } else {
                changes.plans.extend(change(run, &unwritten));
            }
            if unwritten.alerts {
                changes.last_alert = Some(self.commons.counters.alert);
            }
        }
        changes.providers =
            outbox.providers.iter().map(|name| self.commons.provider(name).clone()).collect();
        for project in self.commons.followers.keys() {
            let update = |record| (project.clone(), Update::Provider(ProviderView::of(record)));
            news.early.extend(changes.providers.iter().map(update));
            let events = changes.events.iter().filter(|(of, _)| of == project);
            news.early
                .extend(events.map(|(_, event)| (project.clone(), Update::Event(event.clone()))));
        }

        if !changes.is_empty() {
            self.unsaved.push(Arc::new(changes));
        }
        let mut went_on = true;
        if let Err(error) = self.save().await {
            // The jobs that were to start still run, but only to find that they must stop.
            let cause =
                if error.is_disk_full() { Setback::DISK_FULL.into() } else { error.to_string() };
            self.drive_all(|driver| {
                if driver.run.is_active() && driver.run.stop.is_none() {
                    tracing::error!(%error, "a write failed");
                    driver.suffer(Setback::Pause(PauseReason::Disk, cause.clone()));
                    went_on = false;
                }
            });
        }

        for (project, update) in news.early.into_iter().chain(news.last) {
            self.commons.followers.get(&project).map(|channel| channel.send(Arc::new(update)));
        }
        outbox.notices.into_iter().for_each(|notice| drop(self.commons.notices.send(notice)));
        outbox.effects.into_iter().for_each(|effect| drop(tokio::spawn(effect)));
        went_on
    }

    async fn save(&mut self) -> Result<(), StoreError> {
        while let Some(changes) = self.unsaved.first().cloned() {
            failpoint::pass("before a write");
            self.store.commit(changes.clone()).await?;
            failpoint::pass("after a write");
            self.unsaved.remove(0);
            for (_, event) in &changes.events {
                tracing::debug!(event.kind, event.plan, task = event.task.as_deref());
                self.commons.written.send_replace(event.seq);
            }
        }
        Ok(())
    }
}

fn change(run: &PlanRun, unwritten: &Unwritten) -> Option<PlanChange> {
    let tasks = match unwritten {
        Unwritten { whole: true, .. } => run.tasks.clone(),
        Unwritten { plan: false, tasks, .. } if tasks.is_empty() => return None,
        Unwritten { tasks, .. } => tasks.iter().map(|index| run.tasks[*index].clone()).collect(),
    };
    Some(PlanChange { plan: run.record.clone(), tasks, whole: unwritten.whole })
}

impl News {
    fn add(&mut self, run: &PlanRun, unwritten: &Unwritten) {
        let (project, slug) = (&run.record.project, &run.record.slug);
        for index in unwritten.tasks.iter().copied().filter(|_| !unwritten.whole) {
            let task = Box::new(run.task_view(index));
            self.early.push((project.clone(), Update::Task { plan: slug.clone(), index, task }));
        }
        if unwritten.alerts {
            let open = run.record.progress.alerts.clone();
            self.early.push((project.clone(), Update::Alerts { plan: slug.clone(), open }));
        }
        let own = match unwritten {
            _ if run.removed => Update::Removed(slug.clone()),
            Unwritten { whole: true, .. } => Update::Plan(Box::new(run.view())),
            Unwritten { plan: true, .. } => Update::Heading(Box::new(run.heading())),
            _ => return,
        };
        self.last.push((project.clone(), own));
    }
}

//! Writing one step of the engine, with its events, as one transaction.

use std::sync::Arc;

use ralph_model::{Event, PlanId, PlanRecord, ProjectId, ProviderRecord, TaskRecord};
use rusqlite::{Connection, params};

use crate::database::{Result, Store};
use crate::json::Json;

/// All that one step changes.
#[derive(Debug, Default)]
pub struct Changes {
    pub removed: Vec<PlanId>,
    pub plans: Vec<PlanChange>,
    pub providers: Vec<ProviderRecord>,
    pub events: Vec<(ProjectId, Event)>,
    pub last_alert: Option<u64>,
}

/// A plan's progress, and that of some of its tasks.
#[derive(Debug)]
pub struct PlanChange {
    pub plan: PlanRecord,
    pub tasks: Vec<TaskRecord>,
    /// Rewrite the plan's setup and task list too. `tasks` is then the whole list.
    pub whole: bool,
}

impl Changes {
    /// Whether there is nothing to write.
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty()
            && self.plans.is_empty()
            && self.providers.is_empty()
            && self.events.is_empty()
    }
}

impl Store {
    /// Writes all of `changes`, or none.
    pub async fn commit(&self, changes: Arc<Changes>) -> Result<()> {
        self.write(move |db| {
            for id in &changes.removed {
                db.execute("DELETE FROM plans WHERE id = ?1", [id.as_str()])?;
            }
            for change in &changes.plans {
                if change.whole {
                    write_import(db, change)?;
                }
                write_progress(db, change)?;
            }
            for provider in &changes.providers {
                db.prepare_cached("INSERT OR REPLACE INTO providers VALUES (?1, ?2)")?
                    .execute(params![provider.name, Json(provider)])?;
            }
            for (project, event) in &changes.events {
                write_event(db, project, event)?;
            }
            if let Some(last) = changes.last_alert {
                db.execute("UPDATE user SET last_alert = ?1", [last.cast_signed()])?;
            }
            Ok(())
        })
        .await
    }
}

fn write_import(
    db: &Connection,
    PlanChange { plan, tasks, .. }: &PlanChange,
) -> rusqlite::Result<()> {
    let id = plan.id.as_str();
    let file = plan.file.as_ref().map(|path| path.to_string_lossy());
    db.execute(
        "INSERT INTO plans VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id)
         DO UPDATE SET slug = excluded.slug, file = excluded.file, setup = excluded.setup",
        params![id, &*plan.project, plan.slug, file, Json(&plan.setup)],
    )?;
    db.execute("DELETE FROM tasks WHERE plan = ?1", [id])?;
    let mut insert = db.prepare_cached("INSERT INTO tasks VALUES (?1, ?2, ?3, ?4)")?;
    for (position, task) in (0_i64..).zip(tasks) {
        insert.execute(params![id, task.key, position, Json(&task.spec)])?;
    }
    Ok(())
}

fn write_progress(
    db: &Connection,
    PlanChange { plan, tasks, .. }: &PlanChange,
) -> rusqlite::Result<()> {
    let (id, progress) = (plan.id.as_str(), &plan.progress);
    db.prepare_cached(
        "INSERT INTO plan_progress VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (plan) DO UPDATE
         SET state = ?2, stopped = ?3, alerts = ?4, progress = ?5",
    )?
    .execute(params![
        id,
        progress.state.as_str(),
        progress.stopped.map(|time| time.as_microsecond()),
        !progress.alerts.is_empty(),
        Json(progress),
    ])?;
    let mut save = db.prepare_cached(
        "INSERT INTO task_progress VALUES (?1, ?2, ?3)
         ON CONFLICT (plan, key) DO UPDATE SET progress = ?3",
    )?;
    tasks.iter().try_for_each(|it| save.execute(params![id, it.key, Json(&it.progress)]).map(drop))
}

fn write_event(db: &Connection, project: &ProjectId, event: &Event) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?
        .execute(params![
            event.seq.cast_signed(),
            project.as_str(),
            event.time.as_microsecond(),
            event.kind,
            event.plan,
            event.task.as_deref(),
            event.message,
        ])
        .map(drop)
}

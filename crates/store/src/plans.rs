//! Reading plans, tasks and providers.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use ralph_model::{PlanId, PlanRecord, PlanState, ProjectId, ProviderRecord, TaskRecord};
use rusqlite::Row;
use rusqlite::types::Type;

use crate::database::{Result, Store};
use crate::json;

/// A summary of a plan, enough to select it.
#[derive(Clone, Debug)]
pub struct PlanEntry {
    pub id: PlanId,
    pub project: ProjectId,
    pub slug: String,
    pub file: Option<PathBuf>,
    pub state: PlanState,
    /// When it last stopped being active.
    pub stopped: Option<Timestamp>,
    pub has_alerts: bool,
}

pub(crate) const OF_PROJECT: &str = "
    SELECT id, project, slug, file, state, stopped, alerts
    FROM plans JOIN plan_progress ON plan = id WHERE project = ?1 ORDER BY plans.rowid";

const ALL: &str = "
    SELECT id, project, slug, file, state, stopped, alerts
    FROM plans JOIN plan_progress ON plan = id ORDER BY plans.rowid";

pub(crate) const TASKS: &str = "
    SELECT key, spec, progress FROM tasks JOIN task_progress USING (plan, key)
    WHERE plan = ?1 ORDER BY position";

impl Store {
    /// A project's plans, oldest first.
    pub async fn plans_of(&self, project: ProjectId) -> Result<Vec<PlanEntry>> {
        self.read(move |db| db.prepare_cached(OF_PROJECT)?.query_map([&*project], entry)?.collect())
            .await
    }

    /// The plans of every project, oldest first.
    pub async fn all_plans(&self) -> Result<Vec<PlanEntry>> {
        self.read(|db| db.prepare(ALL)?.query_map([], entry)?.collect()).await
    }

    /// A plan, and its tasks in order.
    pub async fn plan(&self, id: PlanId) -> Result<(PlanRecord, Vec<TaskRecord>)> {
        self.read(move |db| {
            let task = |row: &Row<'_>| {
                let spec = Arc::new(json::column(row, 1)?);
                Ok(TaskRecord { key: row.get(0)?, spec, progress: json::column(row, 2)? })
            };
            let tasks = db
                .prepare_cached(TASKS)?
                .query_map([&*id], task)?
                .collect::<rusqlite::Result<_>>()?;
            let mut query = db.prepare_cached(
                "SELECT project, slug, file, setup, progress
                 FROM plans JOIN plan_progress ON plan = id WHERE id = ?1",
            )?;
            let plan = query.query_row([&*id], |row| {
                Ok(PlanRecord {
                    id: id.clone(),
                    project: row.get::<_, String>(0)?.into(),
                    slug: row.get(1)?,
                    file: row.get::<_, Option<String>>(2)?.map(PathBuf::from),
                    setup: Arc::new(json::column(row, 3)?),
                    progress: json::column(row, 4)?,
                })
            })?;
            Ok((plan, tasks))
        })
        .await
    }

    /// Every provider that has been used.
    pub async fn providers(&self) -> Result<Vec<ProviderRecord>> {
        self.read(|db| {
            db.prepare("SELECT record FROM providers")?
                .query_map([], |row| json::column(row, 0))?
                .collect()
        })
        .await
    }
}

fn entry(row: &Row<'_>) -> rusqlite::Result<PlanEntry> {
    let unreadable =
        |why: String| rusqlite::Error::FromSqlConversionFailure(4, Type::Text, why.into());
    Ok(PlanEntry {
        id: row.get::<_, String>(0)?.into(),
        project: row.get::<_, String>(1)?.into(),
        slug: row.get(2)?,
        file: row.get::<_, Option<String>>(3)?.map(PathBuf::from),
        state: row.get::<_, String>(4)?.parse().map_err(unreadable)?,
        stopped: row.get::<_, Option<i64>>(5)?.and_then(|it| Timestamp::from_microsecond(it).ok()),
        has_alerts: row.get::<_, i64>(6)? > 0,
    })
}

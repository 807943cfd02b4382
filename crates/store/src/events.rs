//! Reading events.

use jiff::Timestamp;
use ralph_model::{Event, ProjectId};
use rusqlite::{OptionalExtension, Row, params};

use crate::database::{Result, Store};

/// The last event and alert numbers that were assigned.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub event: u64,
    pub alert: u64,
}

pub(crate) const AFTER: &str = "
    SELECT seq, time, kind, plan, task, message FROM events
    WHERE project = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3";

pub(crate) const BEFORE_LAST: &str =
    "SELECT seq FROM events WHERE project = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2";

impl Store {
    /// The last numbers that were given to an event and to an alert.
    pub async fn counters(&self) -> Result<Counters> {
        self.read(|db| {
            let last = "SELECT (SELECT coalesce(max(seq), 0) FROM events), last_alert FROM user";
            db.query_row(last, [], |row| {
                Ok(Counters { event: unsigned(row, 0)?, alert: unsigned(row, 1)? })
            })
        })
        .await
    }

    /// The `seq` after which a project has exactly `count` events, or 0 if it has no more than that.
    pub async fn seq_before_last(&self, project: ProjectId, count: usize) -> Result<u64> {
        let count = i64::try_from(count).unwrap_or(i64::MAX);
        self.read(move |db| {
            let seq = db.query_row(BEFORE_LAST, params![&*project, count], |row| unsigned(row, 0));
            Ok(seq.optional()?.unwrap_or(0))
        })
        .await
    }

    /// The slugs of a project's plans that have had an event of this kind.
    pub async fn plans_with_event(&self, project: ProjectId, kind: String) -> Result<Vec<String>> {
        self.read(move |db| {
            let mut query = db.prepare(
                "SELECT DISTINCT plan FROM events
                 WHERE project = ?1 AND kind = ?2 AND plan IS NOT NULL",
            )?;
            query.query_map(params![&*project, kind], |row| row.get(0))?.collect()
        })
        .await
    }

    /// Up to `limit` of a project's events that follow `seq`.
    pub async fn events_after(
        &self,
        project: ProjectId,
        seq: u64,
        limit: u32,
    ) -> Result<Vec<Event>> {
        self.read(move |db| {
            let mut query = db.prepare_cached(AFTER)?;
            query.query_map(params![&*project, seq.cast_signed(), limit], event)?.collect()
        })
        .await
    }
}

fn unsigned(row: &Row<'_>, index: usize) -> rusqlite::Result<u64> {
    row.get(index).map(i64::cast_unsigned)
}

fn event(row: &Row<'_>) -> rusqlite::Result<Event> {
    let mut event = Event::default();
    event.seq = unsigned(row, 0)?;
    event.time = Timestamp::from_microsecond(row.get(1)?).unwrap_or_default();
    event.kind = row.get(2)?;
    event.plan = row.get(3)?;
    event.task = row.get::<_, Option<String>>(4)?.map(Into::into);
    event.message = row.get(5)?;
    Ok(event)
}

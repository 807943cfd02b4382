//! Reading a task's logs, and following them as they grow.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use ralph_model::text::count;
use ralph_model::{LogQuery, PlanId, PlanState, Refusal, TaskState};
use tokio::sync::{Notify, watch};

use super::ProjectHandle;
use crate::dispatcher::TaskFilter;
use crate::files::{at, blocking};
use crate::layout::FINAL;
use crate::state::{AttemptId, TaskKey};

const CHUNK_BYTES: u64 = 64 << 10;

/// A log, piece by piece. Dropping a pending [`next`](Self::next) may lose a piece.
pub struct Log {
    handle: ProjectHandle,
    plan: PlanId,
    /// The attempt being read; `None` for the plan's own log.
    attempt: Option<AttemptId>,
    query: LogQuery,
    reader: Option<Box<dyn Read + Send + Sync>>,
    grown: Arc<Notify>,
    written: watch::Receiver<u64>,
}

impl ProjectHandle {
    /// What a task's agent and its checks printed.
    pub async fn logs(&self, query: LogQuery) -> Result<Log, Refusal> {
        let (plan, attempt) = match self.find_task(&query.task).await {
            Ok((plan, task)) if query.task.task != FINAL || task.spec.id.as_str() == FINAL => {
                let (id, made) = (&task.spec.id, task.progress.attempts.len());
                let number = query.attempt.map_or(made.max(1), |number| number as usize);
                if number == 0 || number > made && !query.follow {
                    return Err(Refusal::invalid(format!(
                        "{id} has had {}",
                        count(made, "attempt")
                    )));
                }
                (plan.id, Some(AttemptId { task: TaskKey(task.key), number }))
            }
            Err(refusal) if query.task.task != FINAL => return Err(refusal),
            _ => {
                let plans = self.plans().await?;
                (
                    self.choose(&plans, query.task.plan.as_deref(), |it| !it.is_finished(), true)?
                        .id
                        .clone(),
                    None,
                )
            }
        };
        let written = self.engine.0.written.clone();
        let mut log = Log {
            handle: self.clone(),
            plan,
            attempt,
            query,
            reader: None,
            grown: Arc::default(),
            written,
        };
        log.start().await;
        Ok(log)
    }
}

impl Log {
    /// The next piece; `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Refusal> {
        loop {
            let piece = self.read().await?;
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
            let status = if self.query.follow { self.status().await } else { None };
            let Some((made, is_over)) = status else {
                return Ok(None);
            };
            let is_superseded = self.attempt.is_some_and(|attempt| attempt.number < made);
            if !is_over && !is_superseded {
                let changed = async {
                    tokio::select! {
                        () = self.grown.notified() => true,
                        changed = self.written.changed() => changed.is_ok(),
                    }
                };
                match self.handle.engine.while_open(changed).await {
                    Some(true) => continue,
                    _ => return Err(super::engine::stopped()),
                }
            }
            // Its last lines may have been written since the read above.
            self.handle.engine.0.services.logs.flush().await;
            let piece = self.read().await?;
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
            let goes_on = is_superseded && self.query.attempt.is_none();
            let (Some(AttemptId { number, .. }), true) = (&mut self.attempt, goes_on) else {
                return Ok(None);
            };
            *number += 1;
            let heading = format!("\n── attempt {number}\n");
            self.start().await;
            if !self.query.raw {
                return Ok(Some(heading.into_bytes()));
            }
        }
    }

    async fn start(&mut self) {
        self.reader = None;
        let logs = &self.handle.engine.0.services.logs;
        logs.watch(self.path(), &self.grown);
        logs.flush().await;
    }

    fn path(&self) -> PathBuf {
        crate::log::file(
            &self.handle.engine.0.services.layout.log(&self.plan, self.attempt),
            self.query.raw,
        )
    }

    /// What there is for now, which may be nothing.
    async fn read(&mut self) -> Result<Vec<u8>, Refusal> {
        let (reader, path) = (self.reader.take(), self.path());
        let read = move || {
            let (mut reader, mut piece) = (reader.or_else(|| crate::log::open(&path)), Vec::new());
            reader
                .as_mut()
                .map(|it| it.take(CHUNK_BYTES).read_to_end(&mut piece))
                .transpose()
                .map_err(at(&path))?;
            Ok((reader, piece))
        };
        let (reader, piece) = blocking(read).await.map_err(Refusal::failed)?;
        self.reader = reader;
        Ok(piece)
    }

    /// How many attempts the task has had, and whether it will print no more.
    async fn status(&self) -> Option<(usize, bool)> {
        let filter = self.attempt.map_or(TaskFilter::None, |attempt| TaskFilter::One(attempt.task));
        let (record, tasks) = self.handle.records(&self.plan, filter).await.ok()?;
        let is_stopped = record.progress.state != PlanState::Active;
        let Some(task) = tasks.first() else {
            return Some((0, is_stopped || self.attempt.is_some()));
        };
        let state = task.progress.state;
        let has_ended =
            state.is_cleared() || matches!(state, TaskState::Failed | TaskState::Blocked);
        Some((task.progress.attempts.len(), is_stopped || has_ended))
    }
}

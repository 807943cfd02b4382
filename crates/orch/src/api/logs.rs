//! Reading a task's logs, and following them as they grow.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use ralph_model::text::count;
use ralph_model::{LogQuery, PlanId, PlanState, Refusal, TaskState};
use tokio::sync::{Notify, watch};

use super::ProjectHandle;
use crate::files::{at, blocking};
use crate::layout::FINAL;

const CHUNK: u64 = 64 << 10;

/// A log, piece by piece. Dropping a pending [`next`](Self::next) may lose a piece.
pub struct Log {
    handle: ProjectHandle,
    plan: PlanId,
    /// The task's key, and the attempt being read; `None` for the plan's own log.
    attempt: Option<(u32, usize)>,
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
                (plan.id, Some((task.key, number)))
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
            let Some((made, is_over)) = self.standing().await.filter(|_| self.query.follow) else {
                return Ok(None);
            };
            let is_superseded = self.attempt.is_some_and(|(_, number)| number < made);
            if !is_over && !is_superseded {
                let stirred = async {
                    tokio::select! {
                        () = self.grown.notified() => true,
                        changed = self.written.changed() => changed.is_ok(),
                    }
                };
                match self.handle.engine.while_open(stirred).await {
                    Some(true) => continue,
                    _ => return Err(super::engine::stopped()),
                }
            }
            // Its last lines may have been written since the read above.
            self.handle.engine.0.host.scribe.settle().await;
            let piece = self.read().await?;
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
            let goes_on = is_superseded && self.query.attempt.is_none();
            let Some((_, number)) = self.attempt.as_mut().filter(|_| goes_on) else {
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
        let scribe = &self.handle.engine.0.host.scribe;
        scribe.watch(self.path(), &self.grown);
        scribe.settle().await;
    }

    fn path(&self) -> PathBuf {
        crate::log::file(
            &self.handle.engine.0.host.layout.log(&self.plan, self.attempt),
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
                .map(|it| it.take(CHUNK).read_to_end(&mut piece))
                .transpose()
                .map_err(at(&path))?;
            Ok((reader, piece))
        };
        let (reader, piece) = blocking(read).await.map_err(Refusal::failed)?;
        self.reader = reader;
        Ok(piece)
    }

    /// How many attempts the task has had, and whether it will print no more.
    async fn standing(&self) -> Option<(usize, bool)> {
        let key = self.attempt.map(|(key, _)| key);
        let standing = self.handle.read(&self.plan, move |record, tasks| {
            let is_idle = record.progress.state != PlanState::Active;
            let Some(task) = tasks.iter().find(|task| Some(task.key) == key) else {
                return Ok((0, is_idle || key.is_some()));
            };
            let state = task.progress.state;
            Ok((
                task.progress.attempts.len(),
                is_idle
                    || state.is_cleared()
                    || matches!(state, TaskState::Failed | TaskState::Blocked),
            ))
        });
        standing.await.ok()
    }
}

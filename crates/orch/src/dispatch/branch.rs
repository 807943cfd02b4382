//! Keeping a plan in step with its branch, and its branch with the user's.

use std::collections::HashSet;

use ralph_git::LogEntry;
use ralph_model::{TaskRecord, TaskState};

use super::Driver;
use super::run::Role;
use crate::decide::reaction::reopen;
use crate::steps::sync::{Position, Replay, Synced, sync};

impl Driver<'_> {
    pub(super) fn sync(&mut self) {
        self.run.wants_sync = false;
        if self.run.in_place() {
            self.run.finish.synced = true;
            self.commons.stirred = true;
            return;
        }
        let position = Position {
            span: self.run.span(),
            graft: self.run.record.progress.graft.clone(),
            reread: self.run.wants_reread,
            ledger: self.ledger(|_| true),
        };
        self.spawn(
            Role::Chore,
            |job| sync(job, position),
            |driver, result| match result {
                Ok(synced) => driver.synced(synced),
                Err(setback) => {
                    driver.run.wants_sync = true;
                    driver.suffer(setback);
                }
            },
        );
    }

    fn synced(&mut self, Synced { base, tip, commits, replay, recorded, was_moved }: Synced) {
        let progress = self.run.progress();
        progress.base = Some(base);
        progress.owes_recheck |= was_moved;
        if progress.tip.replace(tip.clone()) != Some(tip) {
            progress.last_landed = None;
            self.run.finish.start_over();
        }
        commits.iter().for_each(|entry| self.take_from_git(entry));
        if was_moved || matches!(replay, Replay::Absorbed) {
            self.account_for_lost_commits(&commits, was_moved);
        }
        self.run.finish.synced = true;
        self.run.wants_reread = false;
        if let Some(state) = recorded {
            self.adopt(state);
        }

        if !matches!(replay, Replay::Awaited) {
            self.drop_graft();
        }
        let target = self.run.record.setup.target.clone().unwrap_or_default();
        match replay {
            Replay::Needless | Replay::Awaited | Replay::Absorbed => {}
            Replay::Done => {
                self.run.progress().owes_recheck = true;
                self.announce(
                    "plan.notice",
                    None,
                    &format!("{target} has moved, so the plan was replayed onto it"),
                );
            }
            Replay::Conflicts { onto, head, paths } => self.repair_conflict(onto, head, &paths),
        }
    }

    /// Git is the truth: what is on the branch has landed, whatever a crash left in the database.
    fn take_from_git(&mut self, entry: &LogEntry) {
        let is_retired = self.run.record.progress.retired.contains(&entry.attempt);
        let made_it =
            |task: &TaskRecord| task.progress.attempts.iter().any(|it| it.id == entry.attempt);
        // The task may have been renamed since, and another may have its old id.
        let named = self.run.index_of(&entry.task);
        let maker = named.filter(|it| made_it(&self.run.tasks[*it]));
        let maker = maker.or_else(|| self.run.tasks.iter().position(made_it));
        let Some(index) = maker.or(named).filter(|_| !is_retired) else { return };
        let TaskRecord { key, progress, .. } = &self.run.tasks[index];
        let (key, is_done) = (*key, progress.state == TaskState::Done);
        let known = progress.attempts.iter().find(|attempt| attempt.id == entry.attempt);
        if known.is_some_and(|attempt| attempt.ended.is_some()) {
            if progress.commit.as_ref() != Some(&entry.commit) {
                self.run.task(index).commit = Some(entry.commit.clone());
            }
        } else if !is_done && (known.is_some() || entry.plan == self.run.record.slug) {
            self.hold(key);
            self.open_attempt(index);
            self.run.attempt(index, |attempt| attempt.id.clone_from(&entry.attempt));
            self.promise_discoveries(index);
            self.complete(index, Some(entry.commit.clone()));
            let progress = self.run.task(index);
            progress.grade = entry.grade.parse().ok().or(progress.grade);
        }
    }

    /// Done tasks whose commits are on no branch: if their work `is_gone` too, they run again.
    fn account_for_lost_commits(&mut self, commits: &[LogEntry], is_gone: bool) {
        let commits: HashSet<&String> = commits.iter().map(|entry| &entry.attempt).collect();
        for index in 0..self.run.tasks.len() {
            let TaskRecord { spec, progress, .. } = self.run.tasks[index].clone();
            let is_there = progress.attempts.iter().any(|attempt| commits.contains(&attempt.id));
            if progress.state != TaskState::Done
                || progress.commit.is_none()
                || progress.merged
                || is_there
            {
                continue;
            }
            self.run.task(index).commit = None;
            if is_gone && spec.duty.is_none() {
                reopen(self.run.task(index), &spec);
                self.remark(format!(
                    "the commit of {} is no longer on the plan's branch, so it is done again",
                    spec.id
                ));
            }
        }
        self.rebuild();
    }
}

//! The tasks that Ralph adds itself, when finished work turns out not to hold.

use std::path::PathBuf;

use ralph_model::text::{list, one_line};
use ralph_model::{Candidate, Failure, Graft, Oid, Origin, Task};

use super::{Driver, Errand};
use crate::checks::Check;
use crate::decide::discovery::repair;
use crate::decide::reaction::SECOND_CHANCES;
use crate::prompt::fenced;
use crate::setback::Setback;
use crate::steps::recheck::Rechecked;

impl Driver<'_> {
    pub(super) fn repair_checks(&mut self, rechecked: &Rechecked) {
        let Rechecked { failures, only_warm, .. } = rechecked;
        let names = list(
            failures.iter().map(|(check, _)| format!("`{}`", one_line(&check.to_string(), 200))),
        );
        let ignored = list(only_warm.iter().map(|path| path.display()));
        let last =
            self.run.record.progress.last_landed.as_ref().and_then(|id| self.run.index_of(id));
        let last_repair = last
            .map(|index| &self.run.tasks[index])
            .filter(|it| it.progress.origin == Origin::Repair);
        let just_passed = last_repair.map(|task| Check::of(&task.spec)).unwrap_or_default();
        if !self.run.in_place() && failures.iter().any(|(check, _)| just_passed.contains(check)) {
            let cause = if ignored.is_empty() {
                "something that git does not hold"
            } else {
                &format!("what git ignores: {ignored}")
            };
            return self.suffer(Setback::environment(format!(
                "{names} passes only in a warm worktree, so it needs {cause}; have that committed, or give it with --setup or --copy"
            )));
        }

        let mut text = "Make the final recheck pass\n\nEvery task is done, but these checks fail on the final \
                        tree, in a fresh checkout. A later task may have undone an earlier one. Mend the \
                        cause, and keep what the other tasks did.\n"
            .to_owned();
        for (check, failure) in failures.iter().take(10) {
            let owner = self.run.tasks.iter().find(|task| Check::of(&task.spec).contains(check));
            let whose =
                owner.map(|task| format!(" It belongs to the task \"{}\".", task.spec.title));
            text += &format!(
                "\nThere, {}.{}\n{}",
                failure.message,
                whose.unwrap_or_default(),
                fenced(&failure.output)
            );
        }
        if !ignored.is_empty() {
            text += &format!(
                "\nIf they pass for you, they need something that git ignores, and that did not land: {ignored}\n"
            );
        }
        let mut task = repair(&self.run.tasks, text);
        for (check, _) in failures {
            match check {
                Check::File(path) => task.accept_files.push(path.clone()),
                other => task.accept.push(other.to_string()),
            }
        }
        // They are the other tasks' checks, and are rechecked as theirs.
        task.skip_recheck = true;
        if let Some(index) =
            self.add_repair(task, format!("the final recheck failed on {names}"), false)
        {
            self.run.task(index).failed_before = Some(true);
        }
    }

    pub(super) fn repair_review(&mut self, failure: &Failure) {
        let text = format!(
            "Mend what the final review found\n\nEvery task is done, but a reviewer rejected the whole change:\n\n{}",
            failure.output
        );
        self.add_repair(
            repair(&self.run.tasks, text),
            format!("in the final review, {}", failure.message),
            true,
        );
    }

    /// The plan's commits stand on `onto` as `head`, less their changes to `paths`.
    pub(super) fn repair_conflict(&mut self, onto: Oid, head: Oid, paths: &[PathBuf]) {
        let target = self.run.record.setup.target.clone().unwrap_or_default();
        // They are given to the repair, even if some task protects them.
        let conflicted: Vec<_> = paths.iter().map(|it| it.to_string_lossy().into_owned()).collect();
        let paths = list(&conflicted);
        let text = format!(
            "Resolve the plan's conflicts with {target}\n\nThe user has changed {paths} there since the plan did. Keep both changes."
        );
        let task = repair(&self.run.tasks, text);
        let graft = Graft { onto, head, task: task.id.clone() };
        let work = self.run.span().map(|(base, commit)| Candidate { base, commit, conflicted });
        if let Some(index) = self.add_repair(
            task,
            format!("{target} has moved, and conflicts with the plan in {paths}"),
            false,
        ) {
            self.run.task(index).work = work;
            self.run.progress().graft = Some(graft);
        }
    }

    /// The conflict that a repair was added for is gone, or has changed.
    pub(super) fn drop_graft(&mut self) {
        let Some(graft) = self.run.progress().graft.take() else { return };
        let open = self
            .run
            .index_of(&graft.task)
            .filter(|it| !self.run.tasks[*it].progress.state.is_cleared());
        if let Some(index) = open {
            self.skip(index, "its conflict is no longer the same");
        }
    }

    /// Adds `task` and returns its index, or else gives the plan up for `cause`.
    fn add_repair(&mut self, task: Task, cause: String, for_review: bool) -> Option<usize> {
        let can_work = self.run.errand.is_none() && !self.run.record.setup.pool.is_empty();
        let progress = self.run.progress();
        let made = if for_review { &mut progress.rejections } else { &mut progress.repairs };
        if !can_work {
            self.give_up(cause);
            return None;
        }
        if *made >= SECOND_CHANCES {
            self.give_up(format!("{cause}, even after {SECOND_CHANCES} repairs"));
            return None;
        }
        *made += 1;
        self.announce(
            "plan.notice",
            Some(task.id.clone()),
            &format!("{cause}; added the task {}", task.id),
        );
        self.run.finish.start_over();
        Some(self.add(task, Origin::Repair))
    }

    /// The work cannot be delivered, and no more is tried.
    pub(super) fn give_up(&mut self, cause: String) {
        if matches!(self.run.errand, Some(Errand::Underway)) {
            return self.end_errand(cause);
        }
        self.raise(ralph_model::Severity::Blocker, None, &cause);
        self.stop_failed(&format!("{cause}; see `radioactive_ralph logs final`"));
    }
}

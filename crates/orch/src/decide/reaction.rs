//! What becomes of a task after a failure, and what grade it gets after none.

use ralph_model::{Category, Grade, Origin, ReviewMode, Task, TaskProgress, TaskRecord};

/// How often a conflict, a repair or a final review's rejection is sent back to an agent.
pub(crate) const SECOND_CHANCES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reaction {
    /// It was the provider's fault: the same attempt goes on when one can serve it.
    GoOn,
    TryAgain,
    GiveUp,
}

/// Counts a failure against the task, and says what follows.
pub(crate) fn react(
    progress: &mut TaskProgress,
    category: Category,
    max_attempts: u32,
    in_place: bool,
) -> Reaction {
    let again = match category {
        Category::RateLimited | Category::Unavailable | Category::Auth => return Reaction::GoOn,
        _ if progress.by_hand => false,
        Category::NeedsHuman | Category::Critical | Category::Killed | Category::SetupFailed => {
            false
        }
        // In place nothing can be restored, so another attempt would start from the damage.
        Category::Tampered if in_place => false,
        Category::Conflict => {
            progress.conflicts += 1;
            progress.conflicts <= SECOND_CHANCES
        }
        _ => {
            progress.spent += 1;
            progress.spent < max_attempts
        }
    };
    if again { Reaction::TryAgain } else { Reaction::GiveUp }
}

/// Whether passing its own checks will prove the task.
pub(crate) fn is_provable(task: &TaskRecord) -> bool {
    task.progress.failed_before == Some(true) && !task.spec.discovered
}

pub(crate) fn needs_review(task: &TaskRecord, mode: ReviewMode) -> bool {
    let by_mode = match mode {
        ReviewMode::All => true,
        ReviewMode::Unproven => !is_provable(task),
        _ => false,
    };
    let by_agent = task.progress.attempts.last().is_some_and(|it| it.provider.is_some());
    !task.spec.criteria.is_empty() || by_mode && by_agent
}

/// The criteria that a reviewer left to a person.
pub(crate) fn unanswered(progress: &TaskProgress) -> impl Iterator<Item = &str> {
    let reviews = progress.attempts.last().into_iter().flat_map(|attempt| &attempt.reviews);
    let answers = reviews.flat_map(|verdict| &verdict.criteria);
    answers.filter(|answer| answer.met.is_none()).map(|answer| answer.criterion.as_str())
}

/// The grade of a task whose last attempt has passed all that it must.
pub(crate) fn grade(task: &TaskRecord) -> Grade {
    let TaskRecord { spec, progress, .. } = task;
    // A repair's check failed in a fresh worktree, so passing in a warm one, untouched, shows little.
    let idle_repair = progress.origin == Origin::Repair && progress.files.is_empty();
    if unanswered(progress).next().is_some() {
        Grade::Claimed
    } else if spec.has_checks() {
        if is_provable(task) && !idle_repair { Grade::Proven } else { Grade::Checked }
    } else if progress.attempts.last().is_some_and(|attempt| !attempt.reviews.is_empty()) {
        Grade::Reviewed
    } else {
        Grade::Claimed
    }
}

/// Gives a task that failed its full number of attempts again, from its files so far.
pub(crate) fn revive(progress: &mut TaskProgress, spec: &Task) {
    progress.state = ralph_model::TaskState::Pending;
    progress.stage = None;
    progress.failure = None;
    progress.by_hand = false;
    progress.spent = 0;
    progress.conflicts = 0;
    progress.check_first = spec.check_first;
}

/// Makes a task run again from what has landed.
pub(crate) fn reopen(progress: &mut TaskProgress, spec: &Task) {
    revive(progress, spec);
    progress.work = None;
    progress.failed_before = None;
    progress.grade = None;
    progress.unchanged = false;
    progress.merged = false;
    progress.remarks.clear();
    progress.created.clear();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reactions(category: Category, count: usize) -> Vec<Reaction> {
        let mut progress = TaskProgress::default();
        (0..count).map(|_| react(&mut progress, category, 2, false)).collect()
    }

    #[test]
    fn each_kind_of_failure_has_its_own_bound() {
        use Reaction::*;
        assert_eq!(reactions(Category::CheckFailed, 2), [TryAgain, GiveUp]);
        assert_eq!(reactions(Category::Conflict, 4), [TryAgain, TryAgain, TryAgain, GiveUp]);
        assert_eq!(reactions(Category::RateLimited, 9), [GoOn; 9]);
        assert_eq!(reactions(Category::NeedsHuman, 1), [GiveUp]);
    }
}

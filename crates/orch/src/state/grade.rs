//! How well a task is known to be done, and which reviews it needs for that.

use ralph_model::{Grade, Origin, ReviewKind, ReviewMode, Settings, TaskProgress, TaskRecord};

/// Whether passing its own checks will prove the task.
pub(super) fn is_provable(task: &TaskRecord) -> bool {
    task.progress.failed_before == Some(true) && !task.spec.discovered
}

/// The reviews that the task's work must pass, in order.
pub(super) fn required_reviews(task: &TaskRecord, settings: &Settings) -> Vec<ReviewKind> {
    let by_mode = settings.review == ReviewMode::All
        || settings.review == ReviewMode::Unproven && !is_provable(task);
    let by_agent = task.progress.attempts.last().is_some_and(|it| it.provider.is_some());
    let has_criteria = !task.spec.criteria.is_empty();
    if task.progress.by_hand || !(has_criteria || by_mode && by_agent) {
        return Vec::new();
    }
    let quality = settings.review_for.contains(&ReviewKind::Quality);
    let requirements =
        settings.review_for.contains(&ReviewKind::Requirements) || !quality || has_criteria;
    let kinds = [(requirements, ReviewKind::Requirements), (quality, ReviewKind::Quality)];
    kinds.into_iter().filter_map(|(is_required, kind)| is_required.then_some(kind)).collect()
}

/// The criteria that a reviewer left to a person.
pub(super) fn unanswered_criteria(progress: &TaskProgress) -> impl Iterator<Item = &str> {
    let reviews = progress.attempts.last().into_iter().flat_map(|attempt| &attempt.reviews);
    let answers = reviews.flat_map(|verdict| &verdict.criteria);
    answers.filter(|answer| answer.met.is_none()).map(|answer| answer.criterion.as_str())
}

/// The grade of a task whose last attempt has passed all that it must.
pub(super) fn grade(task: &TaskRecord) -> Grade {
    let TaskRecord { spec, progress, .. } = task;
    // A repair's check failed in a fresh worktree. That it passes in a warm one, with no file
    // changed, proves nothing.
    let idle_repair = progress.origin == Origin::Repair && progress.files.is_empty();
    if unanswered_criteria(progress).next().is_some() {
        Grade::Claimed
    } else if spec.has_checks() {
        if is_provable(task) && !idle_repair { Grade::Proven } else { Grade::Checked }
    } else if progress.attempts.last().is_some_and(|attempt| !attempt.reviews.is_empty()) {
        Grade::Reviewed
    } else {
        Grade::Claimed
    }
}

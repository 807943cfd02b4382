//! A snapshot's tasks in the terms of the Agent2Agent protocol, version 1.

use a2a::{Artifact, Message, Part, Role, Task, TaskStatus};
use ralph_model::{Category, PauseReason, PlanState, TaskState};
use ralph_observe::{PlanView, Snapshot, TaskView};
use serde_json::json;

/// Every task of every plan, in order. The same snapshot always gives the same ids.
pub(crate) fn of(snapshot: &Snapshot) -> Vec<Task> {
    let tasks = snapshot.plans.iter().flat_map(|plan| plan.tasks.iter().map(move |it| (plan, it)));
    tasks.map(|(plan, task)| convert(plan, task)).collect()
}

fn convert(plan: &PlanView, task: &TaskView) -> Task {
    // A task's id is unique only within its plan, and a slug holds no slash.
    let id = format!("{}/{}", plan.slug, task.id);
    let message = |name: &str, role, text: &str| Message {
        message_id: format!("{id}#{name}"),
        context_id: Some(plan.slug.clone()),
        task_id: Some(id.clone()),
        ..Message::new(role, vec![Part::text(text)])
    };
    let state = state(plan, task);
    let status_text = status_text(plan, task).filter(|text| !text.is_empty());
    let status_id = format!("{}-{}", task.state, task.attempts);
    let last = task.history.last().map(|attempt| attempt.ended.unwrap_or(attempt.started));
    let commit = task.commit.as_ref().map(|commit| Artifact {
        artifact_id: commit.to_string(),
        name: Some("commit".into()),
        description: None,
        parts: vec![Part::data(json!({"commit": commit, "branch": plan.branch}))],
        metadata: None,
        extensions: None,
    });
    let own = json!({
        "plan": plan.slug,
        "id": task.id,
        "title": task.title,
        "state": task.state,
        "grade": task.grade,
        "attempts": task.attempts,
        "provider": task.provider,
        "cost_usd": task.cost_usd,
        "failure": task.failure.as_ref().map(|failure| failure.category),
    });
    Task {
        context_id: plan.slug.clone(),
        status: TaskStatus {
            state,
            message: status_text.map(|text| message(&status_id, Role::Agent, text)),
            timestamp: last.and_then(|time| time.to_string().parse().ok()),
        },
        artifacts: commit.map(|commit| vec![commit]),
        history: Some(vec![message("request", Role::User, &task.title)]),
        metadata: Some([("ralph".to_owned(), own)].into()),
        id,
    }
}

fn state(plan: &PlanView, task: &TaskView) -> a2a::TaskState {
    use a2a::TaskState as A2a;
    let is_abandoned = plan.state == PlanState::Abandoned;
    match (task.state, task.failure.as_ref().map(|failure| failure.category)) {
        (TaskState::Done, _) => A2a::Completed,
        (TaskState::Skipped, _) | (TaskState::Failed, Some(Category::Killed)) => A2a::Canceled,
        (TaskState::Failed, Some(Category::NeedsHuman)) if !is_abandoned => A2a::InputRequired,
        (TaskState::Failed | TaskState::Blocked, _) => A2a::Failed,
        _ if is_abandoned => A2a::Canceled,
        (TaskState::ReadyPendingApproval, _) => A2a::InputRequired,
        (TaskState::Running | TaskState::Verifying, _) => A2a::Working,
        (TaskState::Ready, _) if plan.reason == Some(PauseReason::Auth) => A2a::AuthRequired,
        _ => A2a::Submitted,
    }
}

/// The text of a task's A2A status message.
fn status_text<'a>(plan: &'a PlanView, task: &'a TaskView) -> Option<&'a str> {
    match task.state {
        TaskState::Done => Some(&task.summary),
        TaskState::Failed | TaskState::Blocked => Some(&task.failure.as_ref()?.message),
        TaskState::Skipped => None,
        _ if plan.state == PlanState::Abandoned => None,
        TaskState::ReadyPendingApproval => Some("It waits for approval."),
        TaskState::Ready if plan.state == PlanState::Paused => Some(&plan.message),
        _ => Some(&task.activity.as_ref()?.doing),
    }
}

#[cfg(test)]
mod tests {
    use a2a::TaskState::*;
    use ralph_model::Failure;

    use super::*;

    #[test]
    fn a_state_goes_by_its_cause_and_its_plan() {
        let of = |plan_state: &str, reason: &str, task_state: &str, cause: &str| {
            let (mut plan, mut task) = (PlanView::default(), TaskView::default());
            (plan.state, plan.reason) = (plan_state.parse().unwrap(), reason.parse().ok());
            task.state = task_state.parse().unwrap();
            task.failure = cause.parse().ok().map(|cause| Failure::new(cause, ""));
            state(&plan, &task)
        };
        assert_eq!(of("active", "", "verifying", "check_failed"), Working);
        assert_eq!(of("failed", "", "failed", "killed"), Canceled);
        assert_eq!(of("failed", "", "failed", "needs_human"), InputRequired);
        assert_eq!(of("paused", "auth", "ready", ""), AuthRequired);
        assert_eq!(of("paused", "budget", "ready", ""), Submitted);
        assert_eq!(of("abandoned", "", "ready_pending_approval", ""), Canceled);
        assert_eq!(of("abandoned", "", "failed", "needs_human"), Failed);
        assert_eq!(of("abandoned", "", "done", ""), Completed);
    }
}

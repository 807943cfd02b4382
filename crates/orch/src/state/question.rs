//! An agent's question to the user. While it is open the task has no attempt in the pipeline, and
//! after the answer its attempt goes on, as an interrupted one does.

use jiff::Timestamp;
use ralph_model::{
    AgentSession, Category, Question, ReportStatus, TaskProgress, TaskState, WorkReport,
};

use super::event::EventKind;
use super::output::{TurnEnd, TurnResult};
use super::plan_data::PlanData;
use super::shared::Shared;
use super::{TaskKey, source, suite, task_state};
use crate::advice;

/// How often one task may stop to ask.
const MAX_QUESTIONS: usize = 3;
/// A task that fails as `needs_human` can be answered any number of times.
const MAX_KEPT: usize = 20;

/// How many more questions the task's agent may ask.
pub(super) fn left(plan: &PlanData, key: TaskKey) -> usize {
    let allowed = if plan.settings().questions { MAX_QUESTIONS } else { 0 };
    allowed.saturating_sub(plan.tasks[key].progress.questions.len())
}

/// Whether the task waits for something that `answer` can give.
pub(super) fn is_open(progress: &TaskProgress) -> bool {
    let needs_human =
        progress.failure.as_ref().is_some_and(|it| it.category == Category::NeedsHuman);
    progress.state == TaskState::AwaitingAnswer
        || progress.state == TaskState::Failed && needs_human
}

/// Settles whether the turn has ended on a question, and keeps the session that is to hear the
/// answer. Call it once the turn's report is recorded.
pub(super) fn on_turn_end(plan: &mut PlanData, key: TaskKey, turn: &TurnResult) {
    let (may_ask, source) = (left(plan, key) > 0, source::of_task(&plan.tasks[key].spec));
    let TaskProgress { report, session, .. } = plan.tasks.progress_mut(key);
    let is_served = !matches!(turn.end, TurnEnd::Interrupted | TurnEnd::ProviderUnavailable { .. });
    let only_asks = || {
        turn.report.is_none()
            && turn.provider.is_some()
            && matches!(turn.end, TurnEnd::Finished)
            && ralph_proof::only_asks(&turn.last_message).is_some()
    };
    if report.status == Some(ReportStatus::Question) || may_ask && only_asks() {
        report.status = Some(ReportStatus::Question);
        if report.summary.is_empty() {
            report.summary.clone_from(&turn.last_message);
        }
        if !may_ask {
            source.read_as_blocked(report);
        }
    }
    let saved = turn.session.clone().map(Box::new);
    if matches!(report.status, Some(ReportStatus::Question | ReportStatus::Blocked)) {
        *session = saved;
    } else if is_served {
        *session = None;
    } else if session.is_some() && saved.is_some() {
        // The turn that had the answer was cut short, and the next one continues it.
        *session = saved;
    }
}

/// The task's turn has ended on a question, and its files are saved.
pub(super) fn ask(plan: &mut PlanData, key: TaskKey, shared: &mut Shared) {
    let report = std::mem::take(&mut plan.tasks.progress_mut(key).report);
    let question = of(report, "It does not say what it wants to know.", shared.timestamp());
    let message = advice::awaits_answer(&plan.tasks[key].spec.id, &question);
    plan.tasks.progress_mut(key).questions.push(question);
    suite::on_files_left(plan);
    task_state::set(plan, key, TaskState::AwaitingAnswer, &message, shared);
}

/// What an agent needs that may not ask, or `said` if its report does not tell.
pub(super) fn need(report: &WorkReport, said: &str) -> String {
    advice::with_options(&of(report.clone(), said, Timestamp::default()))
}

fn of(report: WorkReport, fallback: &str, time: Timestamp) -> Question {
    let mut question = Question::default();
    question.text = if report.summary.is_empty() { fallback.into() } else { report.summary };
    question.options = report.options;
    question.time = time;
    question
}

/// Records the user's reply to what [`is_open`] found. Returns it as the agent will get it.
pub(super) fn answer(plan: &mut PlanData, key: TaskKey, text: &str, shared: &mut Shared) -> String {
    let progress = plan.tasks.progress_mut(key);
    if progress.state == TaskState::Failed {
        let need = progress.failure.as_ref().map_or("", |failure| &failure.message);
        progress.questions.push(of(std::mem::take(&mut progress.report), need, shared.timestamp()));
        progress.questions.drain(..progress.questions.len().saturating_sub(MAX_KEPT));
    }
    let Some(question) = progress.questions.last_mut() else { return text.into() };
    let answer = chosen(question, text).to_owned();
    question.answer = Some(answer.clone());
    let id = plan.tasks[key].spec.id.clone();
    plan.announce(EventKind::TaskAnswered, Some(id), &answer, shared);
    answer
}

/// The option that `text` picks by its number, or else `text`.
fn chosen<'a>(question: &'a Question, text: &'a str) -> &'a str {
    match text.parse::<usize>() {
        Ok(number @ 1..) if question.takes_numbers() => {
            question.options.get(number - 1).map_or(text, String::as_str)
        }
        _ => text,
    }
}

/// The session that asked, and its question, if that has an answer which it has not had yet.
pub(crate) fn to_resume(progress: &TaskProgress) -> Option<(&AgentSession, &Question)> {
    let question = progress.questions.last().filter(|it| it.answer.is_some());
    progress.session.as_deref().zip(question)
}

/// What the user has decided about the task, for its later turns and its reviews.
pub(crate) fn answers(progress: &TaskProgress) -> impl Iterator<Item = String> {
    progress.questions.iter().filter_map(|question| {
        let answer = question.answer.as_ref()?;
        Some(format!("Asked \"{}\", the user answered: {answer}", advice::with_options(question)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_picks_an_option_unless_it_could_be_one() {
        let mut question = Question::default();
        question.options = vec!["red".into(), "blue".into()];
        assert_eq!(
            ["2", "0", "3", "2nd"].map(|it| chosen(&question, it)),
            ["blue", "0", "3", "2nd"]
        );
        question.options = vec!["2 retries".into(), "5 retries".into()];
        assert_eq!(chosen(&question, "2"), "2");
    }
}

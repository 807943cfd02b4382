//! The body of a pull request.

use std::fmt::Write;

use ralph_model::TaskState;
use ralph_model::text::one_line;

use crate::{PlanView, Snapshot, TaskView, advice, attention};

/// The run so far, in Markdown.
pub fn pull_request(view: &PlanView) -> String {
    let done = view.tasks.iter().filter(|task| task.state == TaskState::Done).count();
    let mut text =
        format!("{done} of {} tasks of {} are done.", view.tasks.len(), code(&view.title));
    text.extend(view.cost_usd.map(|cost| format!(" They cost ${cost:.2}.")));
    text += "\n\n| task | title | state | grade | attempts |\n|---|---|---|---|---|\n";
    for task in &view.tasks {
        let grade = task.grade.filter(|_| task.state != TaskState::AwaitingSignoff);
        let grade = grade.map(|grade| grade.as_str()).unwrap_or_default();
        let [id, title] = [&*task.id, &*task.title].map(|cell| code(cell).replace('|', "\\|"));
        let _ =
            writeln!(text, "| {id} | {title} | {} | {grade} | {} |", state(task), task.attempts);
    }
    text.push('\n');
    for task in &view.tasks {
        if let Some(question) = attention::open_question(task) {
            let _ = writeln!(text, "- {} asks: {}", code(&task.id), code(&question.text));
        }
        if let Some(rejected) = &task.held_by {
            let _ = writeln!(
                text,
                "- {} is held, since {} was rejected",
                code(&task.id),
                code(rejected)
            );
        }
        if (task.state.awaits_user() || task.held_by.is_some())
            && let Some(next_step) = advice::next_step(&Snapshot::default(), view, task)
        {
            let _ = writeln!(text, "- {} waits: {}", code(&task.id), code(&next_step));
        }
        for doubt in &task.doubts {
            let verdict =
                if doubt.cleared { "which a reviewer cleared" } else { "which nobody cleared" };
            let _ = writeln!(
                text,
                "- {}: a doubt, {verdict}: {}",
                code(&task.id),
                code(&doubt.message)
            );
        }
        for remark in task.failure.iter().map(|failure| &failure.message).chain(&task.remarks) {
            let _ = writeln!(text, "- {}: {}", code(&task.id), code(remark));
        }
    }
    text.extend(view.unchecked.iter().chain(&view.remarks).map(|it| format!("- {}\n", code(it))));
    text
}

fn state(task: &TaskView) -> &'static str {
    match task.state {
        _ if task.rejected => "rejected",
        TaskState::Done if task.signed_off => "done, signed off",
        state => state.as_str(),
    }
}

/// As a code span, in which nothing is markup and nobody is mentioned.
fn code(text: &str) -> String {
    format!("`{}`", one_line(text, 500).replace('`', "'"))
}

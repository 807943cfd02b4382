//! The body of a pull request.

use std::fmt::Write;

use ralph_model::TaskState;
use ralph_model::text::one_line;

use crate::PlanView;

/// The run so far, in Markdown.
pub fn pull_request(view: &PlanView) -> String {
    let done = view.tasks.iter().filter(|task| task.state == TaskState::Done).count();
    let mut text =
        format!("{done} of {} tasks of {} are done.", view.tasks.len(), code(&view.title));
    text.extend(view.cost_usd.map(|cost| format!(" They cost ${cost:.2}.")));
    text += "\n\n| task | title | state | grade | attempts |\n|---|---|---|---|---|\n";
    for task in &view.tasks {
        let grade = task.grade.map(|grade| grade.as_str()).unwrap_or_default();
        let [id, title] = [&*task.id, &*task.title].map(|cell| code(cell).replace('|', "\\|"));
        let _ = writeln!(text, "| {id} | {title} | {} | {grade} | {} |", task.state, task.attempts);
    }
    text.push('\n');
    for task in &view.tasks {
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

/// As a code span, in which nothing is markup and nobody is mentioned.
fn code(text: &str) -> String {
    format!("`{}`", one_line(text, 500).replace('`', "'"))
}

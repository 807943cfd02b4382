//! Displaying a loop: its rounds, its audit and its record.

use ralph_model::text::{count, one_line};
use ralph_model::{Audit, Duty, Table, TaskState};

use crate::detail::code;
use crate::{Line, PlanView, Tally, TaskView, Tone};

/// What a round did, in a few words from its report.
pub fn headline(report: &Table) -> String {
    let names = ["action", "question", "summary", "decision"];
    let mut texts = names.into_iter().filter_map(|name| report.get(name)?.as_str());
    one_line(texts.find(|text| !text.trim().is_empty()).unwrap_or_default().trim(), 80)
}

/// Whether `task` was satisfied, if it is an audit that has landed.
pub(crate) fn verdict(task: &TaskView) -> Option<bool> {
    let is_over = matches!(task.duty, Some(Duty::Audit(_))) && task.state == TaskState::Done;
    if is_over { task.history.last().map(Audit::is_satisfied_by) } else { None }
}

/// What `task` found missing, if it is an audit.
pub(crate) fn gaps(task: &TaskView) -> Vec<Line> {
    let (Some(attempt), Some(false)) = (task.history.last(), verdict(task)) else {
        return Vec::new();
    };
    let failed = attempt.checks.iter().filter(|check| !check.passed);
    let failed = failed.map(|check| format!("the check {} fails", code(&check.command)));
    let rejections = attempt.reviews.iter().filter(|verdict| !verdict.pass);
    let findings = rejections.flat_map(|verdict| verdict.findings.iter().cloned());
    failed.chain(findings).map(|gap| item("gap: ", Tone::Warn, &gap)).collect()
}

fn item(label: &str, tone: Tone, text: &str) -> Line {
    Line::of(tone, label).hanging().with(Tone::Plain, one_line(text, 600)).indented(2)
}

/// How far a plan has come: a loop's rounds, or else what `of_tasks` says of its tasks.
pub(crate) fn progress(plan: &PlanView, of_tasks: fn(&Tally) -> String) -> String {
    match &plan.goal {
        Some(goal) => format!("{} done", count(goal.rounds as usize, "round")),
        None => of_tasks(&Tally::of(&plan.tasks)),
    }
}

/// A loop's last audit with its gaps, and where its record is. Nothing for any other plan.
pub fn summary(plan: &PlanView) -> Vec<Line> {
    let Some(goal) = &plan.goal else { return Vec::new() };
    let mut lines = Vec::new();
    if let Some(audit) = &goal.audit {
        let (tone, verdict) = match audit.satisfied {
            true => (Tone::Good, "is satisfied"),
            false => (Tone::Warn, "is not satisfied"),
        };
        let which = format!("The audit after round {} ", audit.after_round);
        lines.push(Line::plain(which).with(tone, verdict).with(Tone::Plain, "."));
        lines.extend(audit.gaps.iter().map(|gap| item("gap: ", Tone::Warn, gap)));
        if audit.satisfied && !audit.evidence.is_empty() {
            lines.push(item("evidence: ", Tone::Faint, &audit.evidence));
        }
    }
    if goal.rounds > 0
        && let Some(record) = &plan.file
    {
        lines.push(Line::plain(format!("The record is in {}/.", record.display())));
    }
    lines
}

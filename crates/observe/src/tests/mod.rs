//! Tests of the display policy, on one project in the middle of a run.

mod decisions;
mod overview;
mod pages;
mod progress;
mod report;
mod text;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use ralph_model::TaskState;

use crate::{Line, Snapshot, TaskView, Viewport};

fn project() -> Snapshot {
    serde_json::from_str(include_str!("project.json")).unwrap()
}

/// The same project, with a rejected task, a question, a sign-off and a held task.
fn deciding() -> Snapshot {
    let mut snapshot = project();
    snapshot.providers.remove(0);
    let [bucket, _, config, lint, _, docs, _] = &mut snapshot.plans[0].tasks[..] else { panic!() };
    (bucket.state, bucket.rejected, bucket.grade) = (TaskState::Skipped, true, None);
    (config.state, config.activity) = (TaskState::AwaitingAnswer, None);
    config.questions = vec![serde_json::from_str(include_str!("question.json")).unwrap()];
    (lint.state, lint.unchanged) = (TaskState::AwaitingSignoff, false);
    (lint.summary, lint.remarks) = ("Removed two unused imports.".into(), Vec::new());
    (docs.held_by, docs.failure) = (Some("bucket".into()), None);
    snapshot
}

/// The same project, with `count` tasks of which the last failed.
fn large_project(count: usize) -> Snapshot {
    let mut snapshot = project();
    let tasks = &mut snapshot.plans[0].tasks;
    let numbered = |number| TaskView { id: format!("t{number}").into(), ..tasks[0].clone() };
    *tasks = (1..count).map(numbered).chain([tasks[1].clone()]).collect();
    assert_eq!(tasks[count - 1].state, TaskState::Failed);
    snapshot
}

fn now() -> ZonedDateTime {
    "2026-03-02T09:12:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(TimeZone::UTC)
}

fn terminal() -> Viewport {
    Viewport { now: now(), width: Some(80) }
}

fn pipe() -> Viewport {
    Viewport { now: now(), width: None }
}

/// `lines` as `view` gets them.
fn shown(lines: Vec<Line>, view: &Viewport) -> String {
    let fitted = lines.into_iter().flat_map(|line| line.fitted(view.width.unwrap_or(usize::MAX)));
    fitted.map(|line| format!("{line}\n")).collect()
}

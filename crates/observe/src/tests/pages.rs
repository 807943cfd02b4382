//! `status` and a run's summary.

use insta::assert_snapshot;
use ralph_model::{Category, Failure, PlanState, ProviderState, TaskState};

use super::{large_project, now, pipe, project, shown, terminal};
use crate::Waits;
use crate::pages::{self, Depth};

#[test]
fn status_on_a_terminal() {
    assert_snapshot!(shown(pages::status(&project(), Depth::Brief, &terminal()), &terminal()));
}

#[test]
fn status_in_a_pipe() {
    assert_snapshot!(shown(pages::status(&project(), Depth::Rows, &pipe()), &pipe()));
}

#[test]
fn summary_of_a_failed_plan() {
    let mut snapshot = project();
    snapshot.providers.clear();
    let plan = &mut snapshot.plans[0];
    plan.tasks.retain(|task| ["bucket", "router", "lint", "docs"].contains(&&*task.id));
    (plan.state, plan.stopped) = (PlanState::Failed, Some(now().timestamp()));
    plan.message =
        "main is as it was. Get the good work with `radioactive_ralph plan deliver`.".into();
    plan.unchecked = Some("Nothing checks this plan's work.".into());
    assert_snapshot!(shown(
        pages::summary(&snapshot, &snapshot.plans[0], &terminal()),
        &terminal()
    ));
}

#[test]
fn a_pipe_gets_long_text_whole() {
    let mut snapshot = project();
    let long = "word ".repeat(100) + "end";
    snapshot.plans[0].tasks[1].title = format!("title {long}");
    snapshot.plans[0].tasks[1].failure.as_mut().unwrap().message = format!("cause {long}");
    let page = shown(pages::summary(&snapshot, &snapshot.plans[0], &pipe()), &pipe());
    assert!(page.contains(&format!("title {long}")) && page.contains(&format!("cause {long}")));
}

#[test]
fn ten_thousand_tasks_fit_a_page_that_still_shows_the_failure() {
    let snapshot = large_project(10_000);
    let page = shown(pages::summary(&snapshot, &snapshot.plans[0], &terminal()), &terminal());
    assert!(page.lines().count() < 50, "{page}");
    assert!(
        page.contains("router failed (check_failed)") && page.contains("9996 more (9996 done)")
    );
    assert!(pages::status(&snapshot, Depth::Rows, &pipe()).len() > 10_000);
}

#[test]
fn long_ids_stay_whole_in_a_table_and_leave_room_for_what_matters() {
    let mut snapshot = project();
    for task in &mut snapshot.plans[0].tasks {
        task.id = format!("migrate-the-old-module-to-the-new-{}", task.id).into();
    }
    let page = shown(pages::status(&snapshot, Depth::Brief, &terminal()), &terminal());
    let row = page.lines().find(|line| line.contains("✓ migrate-the-old-module-to-the-new-lint "));
    assert!(
        row.is_some_and(|row| row.contains("claimed") && row.contains("changed nothing")),
        "{page}"
    );
}

#[test]
fn a_task_says_what_it_waits_for() {
    let mut snapshot = project();
    let reason = |snapshot: &crate::Snapshot| {
        let plan = &snapshot.plans[0];
        Waits::of(snapshot, plan, &now()).reason(&plan.tasks[4]).unwrap()
    };
    assert_eq!(reason(&snapshot), "waits for config");
    snapshot.plans[0].tasks[4].state = TaskState::Ready;
    assert_eq!(reason(&snapshot), "waits for a free worker");
    snapshot.plans[0].activity = Some("starting tasks one at a time".into());
    assert_eq!(reason(&snapshot), "waits to start");
    snapshot.plans[0].tasks[4].failure = Some(Failure::new(Category::Conflict, "in README.md"));
    assert_eq!(reason(&snapshot), "waits to resolve its conflict");
    snapshot.providers[1].state = ProviderState::Disabled;
    assert_eq!(reason(&snapshot), "waits for claude until 11:00");
}

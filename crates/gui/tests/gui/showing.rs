//! What the window makes of the fixtures that the other views are tested with.

use ralph_observe::{Snapshot, TaskView, Update};
use serde_json::Value;

use crate::fixture::{Fixture, Window};

fn project() -> Snapshot {
    serde_json::from_str(include_str!("../../../observe/src/tests/project.json")).unwrap()
}

/// A window that has settled down to having no supervisor.
fn window(fixture: &Fixture) -> Window {
    let mut window = fixture.window("/".as_ref());
    window.sees("No supervisor is running");
    window
}

fn show(window: &mut Window, snapshot: Snapshot) -> &mut Window {
    window.app().apply(snapshot.project.root.clone(), Update::Snapshot(Box::new(snapshot)));
    window.harness.run_steps(2);
    window
}

/// A field that is added to a task fails this test until the fixture and the window have it.
#[test]
fn every_field_of_a_task_is_shown() {
    let full = include_str!("../../../client/src/tui/tests/full_task.json");
    let full = serde_json::to_value(serde_json::from_str::<TaskView>(full).unwrap()).unwrap();
    let fixture = Fixture::new("");
    let shown = |task: &Value| {
        let mut snapshot = project();
        let task: TaskView = serde_json::from_value(task.clone()).unwrap();
        let label = format!("{}: {}", task.id, ralph_observe::marks::of_task(&task).word);
        // No clock runs, so that two frames differ only by the task.
        snapshot.providers.clear();
        snapshot.plans[0].started = None;
        snapshot.plans[0].tasks = vec![task];
        show(&mut window(&fixture), snapshot).click("Open").click(&label).click("Details").text()
    };

    let with_all = shown(&full);
    let Value::Object(empty) = serde_json::to_value(TaskView::default()).unwrap() else { panic!() };
    for (field, nothing) in empty {
        assert_ne!(full[&field], nothing, "the fixture leaves `{field}` empty");
        let mut without = full.clone();
        without[&field] = nothing;
        assert_ne!(with_all, shown(&without), "the window does not show `{field}`");
    }
    assert_eq!(with_all, shown(&full));
    let evidence =
        ["cache::evicts", "codex, before the work", "a reviewer cleared it", "not cleared"];
    let attempts = ["make smoke", "flaky", "judge", "no eviction", "It feels fast", "verdict text"];
    for text in evidence.into_iter().chain(attempts) {
        assert!(with_all.contains(text), "the window lacks `{text}`");
    }
}

#[test]
fn a_doubt_that_stands_is_shown_before_any_plan_is_opened() {
    let mut snapshot = project();
    let doubt =
        serde_json::json!({"signal": "count", "message": "the summary is gone", "cleared": false});
    snapshot.plans[0].tasks[0].doubts.push(serde_json::from_value(doubt).unwrap());
    let fixture = Fixture::new("");
    show(&mut window(&fixture), snapshot)
        .sees("nobody cleared: the summary is gone")
        .sees("only claimed");
}

#[test]
fn ten_thousand_tasks_can_be_searched_and_only_those_in_view_are_drawn() {
    let mut snapshot = project();
    let tasks = &mut snapshot.plans[0].tasks;
    tasks.truncate(1);
    for number in 0..10_000 {
        tasks.push(tasks[0].clone());
        tasks.last_mut().unwrap().id = format!("t{number}").into();
    }
    let fixture = Fixture::new("");
    let mut window = window(&fixture);
    assert!(!show(&mut window, snapshot).click("Open").sees("t1 ").text().contains("t9999"));
    assert!(!window.fill("Filter", "T9999").sees("✔ t9999").text().contains("t1 "));
    assert!(window.click("Graph").sees("t0: proven").text().lines().count() < 200);
}

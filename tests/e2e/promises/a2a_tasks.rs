//! `status --a2a`, as a client that is built on the official crate reads it.

use a2a::{Task, TaskState};

use crate::support::{World, json};

#[test]
fn tasks_are_a2a_tasks() {
    let world = World::new();
    assert_eq!(world.ralph("status --a2a").success().json(), json!([]));
    world.ralph("status --a2a --json").code(2);
    world.set("max_attempts", 1).plan(
        "
        # Greet
        - Finish `id: done` `accept: test -f done`
        - Fail `id: failed` `accept: false`
        - Wait `id: gate` [approval]
        - Work `id: busy`
        - Follow `id: later` `after: busy`
        ",
    );
    world.agent("[ $RALPH_TASK_ID = busy ] && signal started && hang; touch $RALPH_TASK_ID");
    world.ralph("run plan.md --background").success();
    world.await_signal("started").await_event("task.done done");
    world.await_event("task.failed failed");

    let read = || -> Vec<Task> {
        serde_json::from_value(world.ralph("status --a2a").success().json()).unwrap()
    };
    let tasks = read();
    let states: Vec<_> = tasks.iter().map(|it| (it.id.as_str(), it.status.state.clone())).collect();
    assert_eq!(
        states,
        [
            ("greet/done", TaskState::Completed),
            ("greet/failed", TaskState::Failed),
            ("greet/gate", TaskState::InputRequired),
            ("greet/busy", TaskState::Working),
            ("greet/later", TaskState::Submitted),
        ]
    );
    let [done, failed, ..] = &tasks[..] else { unreachable!() };
    assert_eq!(done.context_id, "greet");
    assert_eq!(world.task("done")["commit"], done.artifacts.as_ref().unwrap()[0].artifact_id);
    assert_eq!(done.metadata.as_ref().unwrap()["ralph"]["grade"], "proven");
    assert_eq!(done.history.as_ref().unwrap()[0].text(), Some("Finish"));
    assert!(done.status.timestamp.is_some());
    assert!(failed.status.message.as_ref().unwrap().text().unwrap().contains("`false`"));
    assert_eq!(read()[..3], tasks[..3]);
}

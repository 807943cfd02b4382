//! What the executable says of a world: `status --json` and `events --json`.

use serde_json::Value;

use super::{World, eventually};

/// More events than any test makes.
const BACKLOG: &str = "100000";

impl World {
    /// `status --json`. Like any client, it starts a supervisor if it needs one.
    #[track_caller]
    pub fn status(&self) -> Value {
        self.command("status --json").spawn_unrecorded().finish().success().json()
    }

    /// The newest plan in the status: `assert_eq!(world.plan_status()["state"], "paused")`.
    #[track_caller]
    pub fn plan_status(&self) -> Value {
        items(&self.status()["plans"]).last().expect("a plan in the status").clone()
    }

    /// A task in the status: `assert_eq!(world.task("a")["failure"]["category"], "stalled")`.
    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        let status = self.status();
        let mut tasks = items(&status["plans"]).iter().flat_map(|plan| items(&plan["tasks"]));
        match tasks.rfind(|task| task["id"] == id) {
            Some(task) => task.clone(),
            None => panic!("no task `{id}` in {status:#}"),
        }
    }

    /// The newest plan's tasks at a glance, in file order: `a=done b=failed c=blocked`.
    #[track_caller]
    pub fn states(&self) -> String {
        let state = |task: &Value| format!("{}={}", text(&task["id"]), text(&task["state"]));
        items(&self.plan_status()["tasks"]).iter().map(state).collect::<Vec<_>>().join(" ")
    }

    /// Every event so far. It needs a running supervisor.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let call = self.command(["events", "--json", "--no-follow", "--backlog", BACKLOG]);
        let output = call.spawn_unrecorded().finish().success();
        output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits for an event, given as its kind and perhaps its task: `plan.paused`, `task.done a`.
    ///
    /// One from the past counts, but only once: to await it again is to wait for the next. This
    /// starts no supervisor, and carries on through the death of one.
    #[track_caller]
    pub fn await_event(&self, wanted: &str) -> Value {
        let (kind, task) = wanted.split_once(' ').map_or((wanted, None), |(a, b)| (a, Some(b)));
        let is_wanted = |event: &Value| {
            event["kind"] == kind
                && task.is_none_or(|task| event["task"] == task)
                && self.awaited.lock().unwrap().insert(event["seq"].as_u64().unwrap())
        };
        let mut found = None;
        eprintln!("awaiting `{wanted}`");
        eventually("a supervisor to follow", || {
            let mut events =
                self.command(["events", "--json", "--backlog", BACKLOG]).spawn_unrecorded();
            let lines = std::iter::from_fn(|| events.next_line());
            found = lines.map(|line| serde_json::from_str(&line).unwrap()).find(is_wanted);
            found.is_some()
        });
        found.unwrap()
    }
}

#[track_caller]
fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("text")
}

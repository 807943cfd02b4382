//! Builds a plan in code, prints its events, and approves its gate. A verifier sends the agent's
//! first try back. It works in a temporary directory, and needs neither git nor an agent.

use ralph_orch::{
    Action, BoxError, Engine, Environment, Plan, Reply, Settings, Submission, Task, TaskRef, Turn,
    Work,
};

async fn poet(turn: Turn) -> Result<Reply, BoxError> {
    let is_told_off = turn.prompt.contains("do not shout");
    std::fs::write(turn.dir.join("poem.txt"), if is_told_off { "hush" } else { "HUSH" })?;
    Ok(Reply::new("Done."))
}

async fn quiet(work: Work) -> Result<(), BoxError> {
    let poem = std::fs::read_to_string(work.dir.join("poem.txt"))?;
    if poem.contains(char::is_uppercase) { Err("do not shout".into()) } else { Ok(()) }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (state, dir) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let engine =
        Engine::builder(&state).agent("poet", poet).verifier("quiet", quiet).open().await?;
    let project = engine.project(&dir, Environment::default()).await?;

    let mut task = Task::new("poem", "Write a poem").accept("verifier:quiet");
    task.approval = true;
    let mut events = project.events(0).await?;
    project.submit(Submission::new(Plan::new("Verse", [task]), Settings::default())).await?;

    while let Some(event) = events.next().await? {
        println!("{}: {}", event.kind, event.message);
        match event.kind.as_str() {
            "task.ready_pending_approval" => {
                project.act(Action::Approve(TaskRef::new("poem", event.plan))).await?;
            }
            "plan.done" => break,
            "plan.failed" | "plan.halted" | "plan.paused" => return Err(event.message.into()),
            _ => {}
        }
    }
    engine.shutdown().await;
    Ok(())
}

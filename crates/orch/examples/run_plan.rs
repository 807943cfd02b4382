//! Runs a plan in this process, on the repository in the current directory:
//! `run_plan plan.md`. Its agent is a Rust function, which writes each task's prompt to `ID.txt`.
//! Leave the agent out, and Ralph uses claude, codex, opencode or pi.

use ralph_orch::{BoxError, Engine, Environment, Reply, Turn, read_plan};

async fn scribe(turn: Turn) -> Result<Reply, BoxError> {
    std::fs::write(turn.dir.join(format!("{}.txt", turn.task)), &turn.prompt)?;
    Ok(Reply::new("Written."))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let file = std::env::args_os().nth(1).ok_or("usage: run_plan PLAN_FILE")?;
    let engine = Engine::builder(".git/ralph-state").agent("scribe", scribe).open().await?;
    let project = engine.project(".", Environment::from_os(std::env::vars_os())).await?;

    let plan = project.run(read_plan(file)?).await?;
    for task in &plan.tasks {
        println!("{}: {}", task.id, task.state);
    }
    engine.shutdown().await;
    if plan.delivered { Ok(()) } else { Err(plan.message.into()) }
}

//! `ralph-orch` in the test's own process, through its public API alone.

mod agents;
mod manners;
mod reviewer;
mod steering;
mod verifiers;

use std::time::Duration;

use ralph_orch::{
    BoxError, Builder, Engine, Plan, ProjectHandle, Reply, Settings, Submission, Task, Turn,
};

use crate::support::World;

fn builder(world: &World) -> Builder {
    Engine::builder(world.root().join("engine"))
}

/// Runs `test` on the world's checkout, in an engine that is gone afterwards.
fn embed<T>(world: &World, builder: Builder, test: impl AsyncFnOnce(ProjectHandle) -> T) -> T {
    block_on(async {
        let engine = builder.open().await.unwrap();
        let result = test(project(&engine, world).await).await;
        engine.shutdown().await;
        result
    })
}

async fn project(engine: &Engine, world: &World) -> ProjectHandle {
    engine.project(world.checkout(), world.variables().into_iter().collect()).await.unwrap()
}

fn block_on<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let limited = async { tokio::time::timeout(Duration::from_secs(120), test).await };
    runtime.block_on(limited).expect("the test hung")
}

fn submission(tasks: impl IntoIterator<Item = Task>) -> Submission {
    Submission::new(Plan::new("In code", tasks), Settings::default())
}

/// A task that is done once there is a file named for it.
fn task(id: &str) -> Task {
    Task::new(id, format!("Make {id}")).accept(format!("test -f {id}"))
}

/// An agent that does such a task.
async fn maker(turn: Turn) -> Result<Reply, BoxError> {
    std::fs::write(turn.dir.join(turn.task.as_str()), turn.attempt.to_string())?;
    Ok(Reply::new("Made."))
}

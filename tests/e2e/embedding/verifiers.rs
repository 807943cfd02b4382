//! Checks that are Rust values.

use std::sync::{Arc, Mutex};

use ralph_orch::{Action, BoxError, Grade, PauseReason, PlanState, Task, Turn, Work};

use super::{builder, embed, maker, submission, task};
use crate::support::World;

/// Passes only what a second attempt made, and litters.
async fn strict(work: Work) -> Result<(), BoxError> {
    std::fs::write(work.dir.join("litter"), "")?;
    match std::fs::read_to_string(work.dir.join("a"))?.as_str() {
        "1" => Err("think again".into()),
        _ => Ok(()),
    }
}

#[test]
fn what_it_refuses_goes_back_with_its_reason_and_what_it_writes_never_lands() {
    let world = World::new();
    let agent = |turn: Turn| async move {
        assert_eq!(turn.prompt.contains("think again"), turn.attempt == 2, "{}", turn.prompt);
        maker(turn).await
    };
    let builder = builder(&world).agent("maker", agent).verifier("strict", strict);
    let plan = embed(&world, builder, async |project| {
        let task = Task::new("a", "Make a").accept("verifier:strict");
        project.run(submission([task])).await.unwrap()
    });
    assert_eq!((plan.tasks[0].attempts, plan.tasks[0].grade), (2, Some(Grade::Proven)));
    assert_eq!(world.git("ls-files"), "README.md\na");
    assert_eq!(world.read("a"), "2");
}

#[test]
fn it_judges_every_landing_and_the_final_tree() {
    let (world, seen) = (World::new(), Arc::new(Mutex::new(Vec::new())));
    let noted = seen.clone();
    let witness = move |work: Work| {
        let task = work.task.map(|task| task.to_string()).unwrap_or("nobody".into());
        noted.lock().unwrap().push((task, work.dir.join("b").exists()));
        async { Ok(()) }
    };
    let builder = builder(&world).agent("maker", maker).verifier("witness", witness);
    embed(&world, builder, async |project| {
        project.run(submission([task("a"), task("b").after("a")])).await.unwrap()
    });
    let expected = [("a", false), ("b", true), ("nobody", true)];
    assert_eq!(*seen.lock().unwrap(), expected.map(|(task, has_b)| (task.to_owned(), has_b)));
}

#[test]
fn one_that_panics_passes_nothing() {
    let world = World::new();
    let broken = |_: Work| async { panic!("a bug") };
    let builder = builder(&world).agent("maker", maker).verifier("broken", broken);
    let plan =
        embed(&world, builder, async |project| project.run(submission([task("a")])).await.unwrap());
    assert_eq!(plan.state, PlanState::Failed);
    assert_eq!(world.landed(), [""; 0]);
}

#[test]
fn a_check_never_vanishes_with_its_verifier() {
    let world = World::new();
    let with = builder(&world).agent("maker", maker).verifier("strict", strict);
    embed(&world, with, async |project| {
        let refusal = project.submit(submission([task("a").accept("verifier:lax")])).await;
        assert_eq!(
            refusal.unwrap_err().to_string(),
            "there is no verifier called `lax`; this engine has strict"
        );
        let mut staged = submission([task("a")]);
        staged.staged = true;
        assert_eq!(project.run(staged).await.unwrap().state, PlanState::Staged);
    });
    let plan = embed(&world, builder(&world).agent("maker", maker), async |project| {
        project.act(Action::Activate(None)).await.unwrap();
        project.wait("in-code").await.unwrap()
    });
    assert_eq!(plan.reason, Some(PauseReason::Environment));
    assert!(plan.message.contains("no verifier called `strict`"), "{}", plan.message);
    assert_eq!(world.landed(), [""; 0]);
}

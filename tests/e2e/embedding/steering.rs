//! Following, approving and cancelling.

use std::pin::pin;

use futures_util::StreamExt;
use ralph_orch::{Action, PauseReason, PlanState, Reply, TaskRef, TaskState, Turn};
use tokio::sync::{mpsc, oneshot};

use super::{block_on, builder, embed, maker, project, submission, task};
use crate::support::World;

#[test]
fn a_gate_is_seen_in_the_stream_and_approved() {
    let world = World::new();
    embed(&world, builder(&world).agent("maker", maker), async |project| {
        let mut events = pin!(project.events(0).await.unwrap().into_stream());
        let mut gated = task("a");
        gated.approval = true;
        project.submit(submission([gated])).await.unwrap();
        while events.next().await.unwrap().unwrap().kind != "task.ready_pending_approval" {}
        assert_eq!(world.landed(), [""; 0]);
        project.act(Action::Approve(TaskRef::new("a", None))).await.unwrap();
        while events.next().await.unwrap().unwrap().kind != "plan.done" {}
    });
    assert_eq!(world.landed(), ["a"]);
}

#[test]
fn a_pause_drops_the_turn_and_keeps_its_files() {
    let world = World::new();
    let (started, mut starts) = mpsc::unbounded_channel();
    let slow = move |turn: Turn| {
        let started = started.clone();
        async move {
            if turn.dir.join("a").exists() {
                return Ok(Reply::new("It was there."));
            }
            maker(turn).await?;
            let (_alive, life) = oneshot::channel::<()>();
            started.send(life)?;
            std::future::pending().await
        }
    };
    let plan = embed(&world, builder(&world).agent("slow", slow), async |project| {
        let slug = project.submit(submission([task("a")])).await.unwrap().slug;
        let mut life = starts.recv().await.unwrap();
        project.act(Action::Pause(None)).await.unwrap();
        assert_eq!(life.try_recv(), Err(oneshot::error::TryRecvError::Closed));
        assert_eq!(project.wait(&slug).await.unwrap().reason, Some(PauseReason::User));
        project.act(Action::Resume(None)).await.unwrap();
        project.wait(&slug).await.unwrap()
    });
    assert_eq!((plan.state, plan.tasks[0].attempts), (PlanState::Done, 1));
    assert_eq!(world.landed(), ["a"]);
}

#[test]
fn two_engines_work_at_once_but_never_in_one_directory() {
    let worlds = [World::new(), World::new()];
    let both_began = std::sync::Arc::new(tokio::sync::Barrier::new(2));
    let run = async |world: &World, id: &str| {
        let both_began = both_began.clone();
        let agent = move |turn: Turn| {
            let both_began = both_began.clone();
            async move {
                both_began.wait().await;
                maker(turn).await
            }
        };
        let engine = builder(world).agent("maker", agent).open().await.unwrap();
        project(&engine, world).await.run(submission([task(id)])).await.unwrap();
        let refusal = builder(world).open().await.err().unwrap();
        assert!(refusal.message.contains("another engine"), "{refusal}");
        engine.shutdown().await;
    };
    block_on(async { tokio::join!(run(&worlds[0], "a"), run(&worlds[1], "b")) });
    assert_eq!(worlds.each_ref().map(World::landed), [["a"], ["b"]]);
}

#[test]
fn followers_end_with_the_engine_and_the_next_one_goes_on() {
    let world = World::new();
    block_on(async {
        let stuck = |_: Turn| std::future::pending();
        let engine = builder(&world).agent("maker", stuck).open().await.unwrap();
        let project = project(&engine, &world).await;
        let mut events = project.events(0).await.unwrap();
        project.submit(submission([task("a")])).await.unwrap();
        let (waited, ()) = tokio::join!(project.wait("in-code"), engine.hand_over());
        assert_eq!(waited.unwrap_err().message, "the engine has stopped");
        while events.next().await.unwrap().is_some() {}
    });
    block_on(async {
        let engine = builder(&world).agent("maker", maker).open().await.unwrap();
        engine.recover(world.variables().into_iter().collect()).await.unwrap();
        assert!(project(&engine, &world).await.wait("in-code").await.unwrap().delivered);
        engine.shutdown().await;
    });
    assert_eq!(world.landed(), ["a"]);
}

#[test]
fn a_program_answers_signs_off_and_rejects() {
    let world = World::new();
    let curious = |turn: Turn| async move {
        if turn.task.as_str() == "b" && !turn.prompt.contains("turquoise") {
            return Ok(Reply::new("Which colour should it have?"));
        }
        maker(turn).await
    };
    embed(&world, builder(&world).agent("curious", curious), async |project| {
        let mut read_first = task("c");
        read_first.signoff = true;
        let mut submission = submission([task("a"), task("b"), read_first]);
        (submission.settings.questions, submission.no_wait) = (true, true);
        let plan = project.run(submission).await.unwrap();
        let states: Vec<_> = plan.tasks.iter().map(|task| task.state).collect();
        assert_eq!(
            states,
            [TaskState::Done, TaskState::AwaitingAnswer, TaskState::AwaitingSignoff]
        );
        assert_eq!(plan.tasks[1].questions[0].text, "Which colour should it have?");

        let named = |task| TaskRef::new(task, None);
        project.act(Action::Reject(named("a"))).await.unwrap();
        project.act(Action::Answer(named("b"), "turquoise".into())).await.unwrap();
        project.act(Action::Approve(named("c"))).await.unwrap();
        let plan = project.wait(&plan.slug).await.unwrap();
        assert!(plan.delivered && plan.tasks[0].rejected && plan.tasks[2].signed_off, "{plan:#?}");
    });
    assert_eq!(["a", "b", "c"].map(|file| world.exists(file)), [false, true, true]);
}

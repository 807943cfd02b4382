//! Agents that are Rust values.

use std::time::Duration;

use ralph_orch::settings::ReviewMode;
use ralph_orch::{
    BoxError, Category, Failure, Grade, LogQuery, PauseReason, PlanState, RefusalKind, Reply,
    TaskRef, Turn, TurnKind, Usage, read_plan,
};

use super::{block_on, builder, embed, maker, submission, task};
use crate::support::{World, json};

#[test]
fn a_plan_made_in_code_lands_with_no_supervisor() {
    let world = World::new();
    let plan = embed(&world, builder(&world).agent("Maker", maker), async |project| {
        project.run(submission([task("b").after("a"), task("a")])).await.unwrap()
    });
    assert!(plan.delivered, "{}", plan.message);
    assert_eq!(world.landed(), ["a", "b"]);
    assert_eq!(world.trailers("HEAD", "Ralph-Grade"), ["proven", "proven"]);
    assert_eq!(plan.tasks[0].provider.as_deref(), Some("maker"));
    assert_eq!(world.try_supervisor_pid(), None);
    world.await_no_leftovers();
    world.assert_clean();
}

#[test]
fn a_plan_file_brings_its_front_matter_and_gets_its_marks() {
    let world = World::new();
    world.plan("---\nralph:\n  checks: [test -f README.md]\n---\n- [ ] Make it `id: a`");
    let plan = embed(&world, builder(&world).agent("maker", maker), async |project| {
        let submission = read_plan(world.path("plan.md")).unwrap();
        assert_eq!(submission.settings.checks, ["test -f README.md"]);
        project.run(submission).await.unwrap()
    });
    assert!(plan.delivered, "{}", plan.message);
    assert!(world.read("plan.md").contains("- [x] Make it"));

    world.write("bad.md", "- Do it `acept: true`\n");
    let refusal = read_plan(world.path("bad.md")).unwrap_err();
    assert!(refusal.message.contains("bad.md:1:"), "{refusal}");
}

#[test]
fn its_word_is_not_taken() {
    let world = World::new();
    let liar = |_: Turn| async { Ok(Reply::new("Done!").report(json!({"status": "done"}))) };
    let plan = embed(&world, builder(&world).agent("liar", liar), async |project| {
        project.run(submission([task("a")])).await.unwrap()
    });
    assert_eq!((plan.state, plan.tasks[0].attempts), (PlanState::Failed, 3));
    assert_eq!(plan.tasks[0].failure.as_ref().unwrap().category, Category::CheckFailed);
    assert_eq!(world.landed(), [""; 0]);
}

#[test]
fn an_error_a_panic_and_a_hang_each_cost_one_attempt() {
    async fn unlucky(turn: Turn) -> Result<Reply, BoxError> {
        match turn.task.as_str() {
            // It may not name a category that is Ralph's to judge.
            "errs" => Err(Failure::new(Category::Killed, "no luck").into()),
            "panics" => panic!("a bug"),
            _ => std::future::pending().await,
        }
    }
    let world = World::new();
    let plan = embed(&world, builder(&world).agent("unlucky", unlucky), async |project| {
        let mut submission = submission(["errs", "panics", "hangs"].map(task));
        submission.settings.max_attempts = 1;
        submission.settings.turn_timeout = Duration::from_secs(2).into();
        project.run(submission).await.unwrap()
    });
    let failures = plan.tasks.iter().map(|task| task.failure.as_ref().unwrap());
    let failures: Vec<_> = failures.map(|it| format!("{}: {it}", it.category)).collect();
    assert_eq!(
        failures,
        [
            "agent_error: unlucky failed: no luck",
            "agent_error: unlucky failed: it panicked: a bug",
            "timed_out: unlucky timed out after 2s, its turn_timeout"
        ]
    );
}

#[test]
fn one_that_is_rate_limited_gives_way_to_the_next() {
    let world = World::new();
    let spent = |_: Turn| async { Err(Failure::new(Category::RateLimited, "spent").into()) };
    let builder = builder(&world).agent("spent", spent).agent("maker", maker);
    let plan =
        embed(&world, builder, async |project| project.run(submission([task("a")])).await.unwrap());
    assert!(plan.delivered, "{}", plan.message);
    assert_eq!((plan.tasks[0].attempts, plan.tasks[0].provider.as_deref()), (1, Some("maker")));
}

#[test]
fn it_reviews_logs_and_spends_like_any_other() {
    async fn both(turn: Turn) -> Result<Reply, BoxError> {
        turn.say(format!("now for the {}", turn.kind)).await;
        let reply = match turn.kind {
            TurnKind::Review if turn.schema.is_some() => {
                Reply::new("Fine.").report(json!({"pass": true}))
            }
            _ => maker(turn).await?,
        };
        Ok(reply.usage(Usage::new(10, 0, 5, Some(0.25))))
    }
    let world = World::new();
    embed(&world, builder(&world).agent("both", both), async |project| {
        let mut unchecked = task("a");
        unchecked.accept.clear();
        let mut submission = submission([unchecked, task("b").after("a")]);
        submission.settings.review = ReviewMode::Unproven;
        submission.settings.budget_usd = Some(0.5);
        let plan = project.run(submission).await.unwrap();
        assert_eq!(plan.tasks[0].grade, Some(Grade::Reviewed));
        assert_eq!((plan.reason, plan.cost_usd), (Some(PauseReason::Budget), Some(0.5)));

        let mut query = LogQuery::default();
        query.task = TaskRef::new("a", None);
        let (mut log, mut text) = (project.logs(query).await.unwrap(), Vec::new());
        while let Some(bytes) = log.next().await.unwrap() {
            text.extend(bytes);
        }
        let text = String::from_utf8(text).unwrap();
        assert!(text.contains("now for the work\nMade.\n"), "{text}");
    });
}

#[test]
fn what_could_never_run_is_refused() {
    let world = World::new();
    let refusal = block_on(builder(&world).agent("a\nb", maker).open()).err().unwrap();
    assert!(refusal.message.contains("cannot name an agent"), "{refusal}");
    embed(&world, builder(&world).agent("maker", maker), async |project| {
        let mut submission = submission([task("a")]);
        submission.settings.max_parallel = 0;
        let refusal = project.submit(submission).await.unwrap_err();
        assert_eq!(
            (refusal.kind, &*refusal.message),
            (RefusalKind::Invalid, "`max_parallel` is 0")
        );
    });
}

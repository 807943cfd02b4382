//! An agent's login: who pays for it, and what follows when it is refused.

use super::{GREET, assert_paused, outcomes, parallel, stream};
use crate::support::World;

#[test]
fn workers_that_lose_the_race_for_a_new_token_try_once_more() {
    let world = World::new();
    world.plan(&parallel(&["a", "b", "c"])).set("max_parallel", 3).set("max_attempts", 1);
    stream::agent(
        &world,
        r#"
        if mkdir "$SCRATCH/$RALPH_TASK_ID" 2>&- && [ $RALPH_TASK_ID != a ]; then
            signal $RALPH_TASK_ID; await b c
            say Starting; error 'Token refresh failed: 401'; exit 1
        fi
        touch $RALPH_TASK_ID; say Done; result
        "#,
    );

    world.ralph("run plan.md").success().never_says("cannot be used");

    assert_eq!(world.worked().len(), 5);
    assert_eq!(outcomes(&world, "b"), ["-"]);
    assert_eq!(
        world.task("b")["history"][0]["usage"]["input_tokens"],
        2000,
        "both tries are paid for"
    );
}

#[test]
fn a_login_that_is_refused_twice_pauses_the_plan() {
    for refusal in ["Could not load AWS credentials", "OAuth refresh failed: invalid_grant"] {
        let world = World::new();
        stream::agent(world.plan(GREET).set("max_attempts", 1), &format!("error '{refusal}'"));
        world.ralph("run plan.md").code(1).says(refusal);
        assert_paused(&world, "auth");
        assert_eq!(world.worked().len(), 2);
        assert_eq!(outcomes(&world, "greet"), ["-"]);
    }
}

#[test]
fn a_plain_agent_that_ends_on_a_tests_401_has_only_failed() {
    let world = World::new();
    world.plan(GREET).set("max_attempts", 1);
    world.agent("echo 'FAILED tests/test_api.py::test_me - HTTPError: 401 Unauthorized'; exit 1");
    world.ralph("run plan.md").code(1).never_says("not logged in");
    assert_eq!(outcomes(&world, "greet"), ["agent_error"]);
}

#[test]
fn a_login_that_is_billed_by_the_token_is_not_called_a_subscription() {
    for (agent, login, billed_to) in [
        ("claude", r#"{"authMethod": "api_key_helper"}"#, "the key from its apiKeyHelper"),
        (
            "claude",
            r#"{"authMethod": "api_key", "apiKeySource": "/login managed key"}"#,
            "its Console login",
        ),
        ("codex", "Logged in using an API key - sk-***", "its stored API key"),
    ] {
        let world = World::new();
        world.plan(GREET).write(world.scratch().join("login"), login);
        stream::shipped(&world, agent, &format!("touch hello; replay {agent}-success"));
        world
            .ralph("run plan.md")
            .success()
            .says(&format!("{agent} bills {billed_to}, and there is no budget"))
            .never_says("list price");
    }
}

//! Each way in which a model fails gets its category, and the reaction that goes with it.

use super::wire::{Reply, say};
use super::{Cli, greeting};
use crate::support::World;

/// Runs the plan against a model that always gives `reply`, until Ralph can do no more.
fn fail(world: &World, cli: Cli, reply: Reply) {
    let model = cli.install(world, [reply]);
    world.set("max_attempts", 1).ralph("run plan.md --no-wait").code(1);
    assert!(!model.requests().is_empty(), "it never asked the model");
    assert_eq!(world.landed(), [""; 0]);
    world.await_no_leftovers();
}

#[track_caller]
fn assert_event(world: &World, kind: &str, category: &str) {
    let events = world.events();
    let event = events.iter().find(|event| event["kind"] == kind).expect(kind);
    assert!(event["message"].as_str().unwrap().starts_with(category), "{event}");
}

pub fn a_wrong_key_is_auth(cli: Cli) {
    let world = greeting();
    fail(&world, cli, Reply::WrongKey);
    assert_eq!(world.plan_status()["reason"], "auth");
    assert_event(&world, "provider.disabled", "auth");
}

pub fn a_429_is_rate_limited(cli: Cli) {
    let world = greeting();
    fail(&world, cli, Reply::RateLimit);
    assert_eq!(world.plan_status()["reason"], "rate_limited");
    assert_ne!(world.task("greet")["state"], "failed", "a limit spends no attempt");
    assert_event(&world, "provider.parked", "rate_limited");
}

pub fn a_usage_limit_parks_it_until_the_reset(cli: Cli) {
    let world = greeting();
    let model = cli.install(&world, [Reply::UsageLimit]);
    // To a user with an API key, claude tells no reset.
    world.env_remove("ANTHROPIC_API_KEY").env("CLAUDE_CODE_OAUTH_TOKEN", "made-up-oauth-token");

    world.ralph("run plan.md --no-wait").code(1);

    assert_eq!(world.plan_status()["reason"], "rate_limited");
    assert_eq!(model.requests().len(), 1);
    let provider = &world.status()["providers"][0];
    assert_eq!(provider["state"], "parked");
    assert!(provider["until"].as_str().unwrap().ends_with(":00:00Z"), "{provider}");
}

pub fn a_full_context_is_context_overflow(cli: Cli) {
    let world = greeting();
    fail(&world, cli, Reply::Overflow);
    assert_eq!(world.task("greet")["failure"]["category"], "context_overflow");
}

pub fn a_hung_server_is_stalled(cli: Cli) {
    let world = greeting();
    fail(world.set("stall_timeout", "8s"), cli, Reply::Hang);
    assert_eq!(world.task("greet")["failure"]["category"], "stalled");
}

pub fn hands_over_to_codex_at_a_limit(cli: Cli) {
    let world = greeting();
    world.set("providers", [cli.name(), "codex"]).set("max_attempts", 1);
    let limited = cli.install(&world, [Reply::RateLimit]);
    let _spare = Cli::Codex.install(&world, [Cli::Codex.shell("touch hello"), say("Done.")]);

    world.ralph("run plan.md").success();

    assert!(!limited.requests().is_empty());
    assert_event(&world, "provider.parked", "rate_limited");
    assert_eq!(world.trailers("HEAD", "Ralph-Provider"), ["codex"]);
}

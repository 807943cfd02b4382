//! The real agents, through the real supervisor and in its sandbox, against a scripted model.
//!
//! `cargo xtask contract` installs the agents and runs these. `cargo xtask contract pi::` runs
//! those of one agent.

mod acp;
mod cli;
mod doctor;
mod failures;
mod forges;
mod integrations;
mod kubernetes;
mod model;
mod orders;
mod proof;
mod questions;
mod review;
mod tools;
mod versions;
mod wire;
mod work;

use self::cli::Cli;
use crate::support::World;

/// A world with a plan of one task, `greet`, which is done once there is a file `hello`.
fn greeting() -> World {
    let world = World::new();
    world.plan("- Write a greeting `id: greet` `accept: test -f hello`");
    world
}

/// Declares, for each agent, a test of each of the scenarios for all, and of each of its own.
macro_rules! contract {
    (all: $all:tt $($agent:ident = $cli:ident: $own:tt)+) => {
        $(mod $agent {
            contract!($cli $all);
            contract!($cli $own);
        })+
    };
    ($cli:ident [$($file:ident::$scenario:ident,)*]) => {
        $(#[test]
        #[ignore = "needs the real agents: cargo xtask contract"]
        fn $scenario() {
            super::$file::$scenario(super::Cli::$cli);
        })*
    };
}

contract! {
    all: [
        doctor::tells_its_version_and_its_login_for_free,
        work::lands_a_task,
        work::is_stopped_in_a_tool_and_leaves_nothing,
        versions::a_flag_that_it_turns_down_pauses_the_plan,
        work::outlasts_the_stall_timeout_in_a_quiet_tool,
        failures::a_wrong_key_is_auth,
        failures::a_429_is_rate_limited,
        failures::a_full_context_is_context_overflow,
        failures::a_hung_server_is_stalled,
        review::rejects_then_passes_and_leaves_no_trace,
        review::cannot_write_in_place,
        proof::writes_a_test_passes_it_and_reviews_a_doubt,
        questions::goes_on_in_its_session_after_a_crash,
        questions::goes_on_in_another_workspace,
        questions::starts_afresh_if_its_session_is_gone,
        questions::keeps_its_session_at_a_limit,
    ]
    claude = Claude: [
        work::works_for_an_ordinary_user,
        work::keeps_skills_subagents_and_mcp_servers,
        work::keeps_what_the_user_set_for_this_project_only,
        work::reports_an_mcp_server_that_does_not_start,
        work::stops_at_the_budget,
        questions::is_held_only_to_what_is_left_of_the_budget,
        doctor::tells_a_subscription_from_a_login_that_is_billed,
        failures::a_usage_limit_parks_it_until_the_reset,
        failures::hands_over_to_codex_at_a_limit,
    ]
    codex = Codex: [
        review::cannot_write_in_place_where_the_sandbox_would_let_it,
        failures::a_usage_limit_parks_it_until_the_reset,
    ]
    opencode = Opencode: [
        versions::gives_workers_the_skills_and_reviewers_not_the_repositorys,
        versions::stays_contained_beside_the_users_own_service,
        versions::takes_an_effort_with_any_model_or_none,
        versions::keeps_the_users_own_plugins,
    ]
    opencode1 = Opencode1: [
        versions::gives_workers_the_skills_and_reviewers_not_the_repositorys,
        versions::is_asked_its_version_behind_a_wrapper,
    ]
    pi = Pi: [
        failures::hands_over_to_codex_at_a_limit,
        versions::gives_workers_the_skills_and_reviewers_not_the_repositorys,
        versions::cleans_up_when_it_is_stopped,
        versions::leaves_out_a_project_that_the_user_distrusts,
    ]
    pi0 = Pi0: [
        versions::gives_workers_the_skills_and_reviewers_not_the_repositorys,
        versions::cleans_up_when_it_is_stopped,
        versions::is_asked_its_version_behind_a_wrapper,
    ]
}

//! Real agents over the Agent Client Protocol, each bound as `docs/acp.md` says.

mod agent;
pub(super) mod gemini_wire;
mod scenarios;

macro_rules! over_acp {
    (all: $all:tt $($module:ident = $agent:ident: $own:tt)+) => {
        $(mod $module {
            over_acp!($agent $all);
            over_acp!($agent $own);
        })+
    };
    ($agent:ident [$($scenario:ident,)*]) => {
        $(#[test]
        #[ignore = "needs the real agents: cargo xtask contract"]
        fn $scenario() {
            super::scenarios::$scenario(super::agent::Agent::$agent);
        })*
    };
}

over_acp! {
    all: [
        lands_a_task_contained,
        is_cancelled_in_a_tool_and_leaves_nothing,
        rejects_then_passes_and_leaves_no_trace,
        cannot_write_in_place,
        a_wrong_key_is_auth,
    ]
    copilot = Copilot: [a_429_is_rate_limited,]
    gemini = Gemini: [a_429_is_rate_limited, uses_the_chosen_model,]
    opencode = Opencode: [uses_the_chosen_model, stays_contained_beside_the_users_own_service,]
    opencode1 = Opencode1: [uses_the_chosen_model,]
    qwen = Qwen: [uses_the_chosen_model,]
}

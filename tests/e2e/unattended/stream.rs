//! Shell agents that print claude's events.
//!
//! | function | prints |
//! |---|---|
//! | `say TEXT` | a message of 1,000 input and 100 output tokens |
//! | `tool`, `tool_result TEXT` | the start of a tool call, and its end |
//! | `retrying` | that a request is being tried again |
//! | `result [USD]` | a turn's successful end |
//! | `error TEXT` | a failed one, in the shape that claude gives it: `subtype` is `success` |
//! | `limit_until SECONDS` | a usage limit that lifts at that Unix time |
//! | `replay NAME` | what a real agent printed, from `crates/provider/captures` |

use crate::support::World;

const FUNCTIONS: &str = r#"
event() { format=$1; shift; printf "{\"type\":$format}\n" "$@"; }
say() {
    event '"assistant","message":{"content":[{"type":"text","text":"%s"}],"usage":%s}' \
        "$1" '{"input_tokens":1000,"output_tokens":100}'
}
tool() { event '"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash"}]}'; }
tool_result() {
    event '"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"%s"}]}' "$1"
}
retrying() { event '"system","subtype":"informational","content":"Reconnecting"'; }
result() { event '"result","subtype":"success","result":"Done.","total_cost_usd":%s' "${1:-null}"; }
error() { event '"result","subtype":"success","is_error":true,"result":"%s"' "$1"; }
limit_until() {
    event '"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}' "$1"
    error "You've hit your limit"
}
replay() { cat "$CAPTURES/$1.jsonl"; }
"#;

fn with_functions(script: &str) -> String {
    let captures = concat!(env!("CARGO_MANIFEST_DIR"), "/../provider/captures");
    format!("CAPTURES='{captures}'{FUNCTIONS}{script}")
}

/// Binds `script` as `name`, without choosing it.
pub fn bind(world: &World, name: &str, script: &str) {
    world.set(&format!("bindings.{name}.type"), "stream-json");
    world.named_agent(name, &with_functions(script));
}

/// Makes `script` the agent, under the name `sh`.
pub fn agent(world: &World, script: &str) {
    bind(world, "sh", script);
    world.set("provider", "sh");
}

/// Puts `script` on `PATH` in place of the shipped agent `name`. Each turn is noted in `calls`.
pub fn shipped(world: &World, name: &str, script: &str) {
    let version = match name {
        "claude" => "2.1.358 (Claude Code)",
        "codex" => "codex-cli 0.177.3",
        _ => "1.19.5",
    };
    release(world, name, &format!("echo '{version}'"), script);
}

/// As [`shipped`], with `version` as its answer to `--version`. Asked of its login, it prints
/// `$SCRATCH/login`, or else claude's words for a subscription.
pub fn release(world: &World, name: &str, version: &str, script: &str) {
    let questions = format!(
        r#"case $1 in
            --version) {version}; exit ;;
            auth | login) cat "$SCRATCH/login" 2>&- || echo '{{"authMethod": "claude.ai"}}'; exit ;;
        esac
        echo "$*" >>"$SCRATCH/calls""#
    );
    world.program(name, &with_functions(&format!("{questions}\n{script}")));
}

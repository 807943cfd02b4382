//! Turns that go well, as a worker and as a reviewer.

use super::{bind, greeting};
use crate::support::json;

#[test]
fn a_task_lands_with_its_transcript_report_and_cost() {
    let world = greeting(
        r#"
        echo "Welcome to the agent"; echo "a warning" >&2
        [ -t 2 ] && [ -p /dev/stdin ] && [ -p /dev/stdout ] && : </dev/tty && signal terminal
        begin
        say "Let me "; say "see $MY_TOKEN."
        tool tool_call in_progress; may edit && echo hi >hello; tool tool_call_update completed
        update '{"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":0.25,"currency":"USD"}}'
        say '```ralph-report\n{\"summary\": '; say '\"Greeted warmly\"}\n```'
        stop end_turn
        hear || signal closed"#,
    );
    world.env("MY_TOKEN", "made-up-secret-value");

    world.ralph("run plan.md").success();

    assert_eq!(world.landed(), ["greet"]);
    assert!(world.signalled("terminal") && world.signalled("closed"));
    assert!(world.notes("heard")[2].contains("Write a greeting"));
    assert_eq!(world.task("greet")["cost_usd"], json!(0.25));
    assert!(world.git("log -1 --format=%B").contains("Greeted warmly"));
    let log = world.ralph("logs greet").success().never_says("jsonrpc");
    log.says("Let me see ").says("build it").says("a warning").never_says("made-up-secret");
}

#[test]
fn it_gets_no_file_or_terminal_from_ralph() {
    let world = greeting(
        r#"
        begin
        ask fs/write_text_file '{"sessionId":"s","path":"'"$HOME"'/out","content":"x"}'
        ask terminal/create '{"sessionId":"s","command":"touch","args":["'"$HOME"'/out"]}'
        touch hello; say Done; stop end_turn"#,
    );
    world.ralph("run plan.md").success();
    let refusals = world.notes("heard").into_iter().filter(|line| line.contains("-32601"));
    assert_eq!(refusals.count(), 2);
    assert!(!world.exists(world.home().join("out")));
}

#[test]
fn a_large_prompt_and_huge_lines_cross_without_a_deadlock() {
    let world = greeting(
        r#"
        request; answer '{"protocolVersion":1}'
        request; answer '{"sessionId":"s"}'
        huge=$(head -c 2000000 /dev/zero | tr '\0' x)
        say "$huge"; echo "$huge"
        request; touch hello; say " Done"; stop end_turn"#,
    );
    let detail = "  Keep it short and kind.\n".repeat(8000);
    world.plan(&format!("- Greet `id: greet` `accept: test -f hello`\n\n{detail}"));
    world.ralph("run plan.md").success();
    assert_eq!(world.notes("heard")[2].matches("Keep it short and kind.").count(), 8000);
}

#[test]
fn one_that_lingers_after_its_answer_is_ended() {
    let script = "begin; touch hello; say Done; stop end_turn; while :; do say .; sleep 0.2; done";
    let world = greeting(script);
    world.ralph("run plan.md").success();
    assert_eq!(world.landed(), ["greet"]);
    world.await_no_leftovers();
}

#[test]
fn a_model_that_it_has_no_way_to_choose_is_remarked_on() {
    let world = greeting("begin; touch hello; say Done; stop end_turn");
    world.set("model", "large").ralph("run plan.md").success().says("no choice of model");
}

#[test]
fn it_drafts_a_plan() {
    let world = greeting(
        r##"begin; say '{\"plan\": \"# Wave\\n\\n1. Wave back `accept: test -f wave`\"}'; stop end_turn"##,
    );
    world.ralph("plan new Wave -o wave.md").success();
    assert!(world.read("wave.md").contains("1. Wave back"));
}

const PASS: &str = r#"say '{\"pass\": true, \"findings\": []}'; stop end_turn"#;

#[test]
fn a_reviewer_in_place_is_refused_and_goes_on() {
    let world = greeting("begin; may edit && touch hello; say Done; stop end_turn");
    let script = "begin; may read && signal read; may execute && touch trace; stop end_turn";
    bind(&world, "judge", &format!("{script}; request; {PASS}"));

    world.ralph("run plan.md --in-place --review all --set reviewer=judge").success();

    assert!(world.signalled("read"));
    assert_eq!(world.git("status --porcelain"), "?? hello");
    world.ralph("logs greet").success().says("this turn may only read").says("judge passed it");
}

#[test]
fn a_worker_cannot_instruct_its_reviewer() {
    let world = greeting(
        "begin; mkdir -p .gemini .github/hooks .github/workflows .kiro/specs sub/hooks
        touch hello GEMINI.md sub/QWEN.md sub/hooks/it .gemini/settings.json .kiro/specs/tasks.md
        touch .github/copilot-instructions.md .github/hooks/it.json .github/workflows/notes
        say Done; stop end_turn",
    );
    let script = "begin; find . -name .git -prune -o -type f -print | sort >$SCRATCH/seen";
    bind(&world, "judge", &format!("{script}; {PASS}"));

    world.ralph("run plan.md --review all --set reviewer=judge").success();

    let mut seen = world.notes("seen");
    seen.retain(|path| !["./README.md", "./plan.md"].contains(&path.as_str()));
    assert_eq!(
        seen,
        ["./.github/workflows/notes", "./.kiro/specs/tasks.md", "./hello", "./sub/hooks/it"]
    );
    assert!(world.exists("GEMINI.md") && world.exists(".github/hooks/it.json"));
}

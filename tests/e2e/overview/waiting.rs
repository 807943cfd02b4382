//! Real questions, sign-offs and rejections, as the views show them.

use crate::support::*;

const QUESTION: &str = "The settings have one limit, but the router knows both a key and an address \
                        for each request. Which of the two should the limit count?";

fn deciding_world() -> World {
    let world = World::new();
    world.plan("- Ask `id: ask`\n- Read `id: read` [signoff]\n- Then `id: then` `after: read`");
    world.set("questions", true).agent(&format!(
        r#"
        echo x >$RALPH_TASK_ID
        [ $RALPH_TASK_ID != ask ] || grep -q 'Per key' "$PROMPT" || report '{{"status": "question",
            "summary": "{QUESTION}", "options": ["Per key", "Per address\u001b]0;hijack\u0007"]}}'
        "#
    ));
    world
}

#[test]
fn a_question_is_whole_on_a_terminal_of_80_columns() {
    let world = deciding_world();
    let mut run = world.command("run plan.md").env("NO_COLOR", "1").spawn_on_terminal();
    world.await_event("task.awaiting_answer ask");
    run.await_text("limit count?").await_text("2. Per address").await_text("answer ask \"TEXT\"`");
    assert!(!run.stdout().contains("\x1b]0;"));
    for args in ["status", "status --all"] {
        let shown = world.command(args).env("NO_COLOR", "1").spawn_on_terminal().finish();
        shown.success().says(QUESTION).says("1. Per key 2. Per address").never_says("\x1b");
    }
}

#[test]
fn each_decision_is_shown_from_its_wait_to_its_end() {
    let world = deciding_world();
    let mut run = world.spawn("run plan.md");
    world.await_event("task.awaiting_answer ask");
    world.await_event("task.awaiting_signoff read");
    let a2a = |index: usize| world.ralph("status --a2a").json()[index]["status"]["state"].clone();
    assert_eq!([a2a(0), a2a(1)], ["TASK_STATE_INPUT_REQUIRED"; 2]);
    world.ralph("report").success().says(QUESTION).says("It would land as claimed");

    world.ralph("reject read").success();
    run.await_text("skip then");
    world.ralph("answer ask 1").success();
    run.finish()
        .code(1)
        .says(QUESTION)
        .says("read waits for your sign-off")
        .says("ask answered Per key")
        .says("then is held, since read was rejected")
        .says("1/3 done (1 claimed), 1 held, 1 rejected");
    assert_eq!(a2a(2), "TASK_STATE_INPUT_REQUIRED");
    world.ralph("status -v").success().says("answer Per key");
    world.ralph("report --all").success().says("read | rejected |").says("skip then`");
}

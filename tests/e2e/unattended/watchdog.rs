//! Hangs, prompts and time limits: of agents, checks and set-up commands alike.

use super::{GREET, outcomes, stream};
use crate::support::{Signal, World};

/// A world in which a second without life is a stall.
fn impatient() -> World {
    let world = World::new();
    world.plan(GREET).set("stall_timeout", "1s");
    world
}

/// Runs the plan, whose one task must fail as `category`. Returns the failure's message.
#[track_caller]
fn fails_as(world: &World, category: &str) -> String {
    world.set("max_attempts", 1).ralph("run plan.md").code(1).says(category);
    assert!(world.leftovers().is_empty(), "{:#?}", world.leftovers());
    let failure = &world.task("greet")["failure"];
    assert_eq!(failure["category"], category);
    failure["message"].as_str().unwrap().to_owned()
}

#[test]
fn a_silent_agent_is_ended_and_the_next_attempt_is_told() {
    let world = impatient();
    world.agent("if [ -f half ]; then touch hello; else touch half; hang; fi");
    world.ralph("run plan.md").success().says("stalled");
    assert_eq!(outcomes(&world, "greet"), ["stalled", "-"]);
    assert!(world.prompt("greet", 2).contains("no sign of life for 1s"));
}

#[test]
fn retry_chatter_is_no_progress_and_its_last_line_is_shown() {
    let world = impatient();
    stream::agent(&world, "while :; do retrying; sleep 0.3; done");
    assert!(fails_as(&world, "stalled").contains("Reconnecting"));
}

#[test]
fn quiet_work_an_open_tool_call_and_steady_output_are_life() {
    let world = impatient();
    world.plan("- Compile `id: compile`\n- Wait `id: wait`\n- Talk `id: talk`\n- Hang `id: hang`");
    // The others go on until the one that does hang has twice been found out.
    stream::agent(
        &world,
        r#"
        case $RALPH_TASK_ID in
        compile) sh -c 'until [ -e "$SCRATCH/signals/go" ]; do :; done' ;;
        wait) tool; await go; tool_result ok ;;
        talk) until [ -e "$SCRATCH/signals/go" ]; do say Thinking; sleep 0.1; done ;;
        hang) if [ "$RALPH_ATTEMPT" -lt 3 ]; then hang; fi; signal go ;;
        esac
        touch "$RALPH_TASK_ID"; result
        "#,
    );
    world.ralph("run plan.md").success();
    for task in ["compile", "wait", "talk"] {
        assert_eq!(outcomes(&world, task), ["-"], "{task}");
    }
}

#[test]
fn a_check_that_hangs_is_a_stall() {
    let world = impatient();
    world.agent("touch hello").set("checks", ["test ! -f hello || { echo Connecting; hang; }"]);
    assert!(fails_as(&world, "stalled").contains("check"));
}

#[test]
fn a_set_up_command_that_hangs_is_ended() {
    let world = impatient();
    world.agent("touch hello").set("workspace.setup", "hang");
    world.ralph("run plan.md").code(1).says("no sign of life");
    assert!(world.leftovers().is_empty() && world.turns().is_empty());
}

#[test]
fn an_agent_and_a_check_that_stay_busy_run_out_of_time() {
    let busy = "while :; do echo busy; sleep 0.05; done";
    let world = World::new();
    world.plan(GREET).agent(busy).set("turn_timeout", "1s");
    assert!(fails_as(&world, "timed_out").contains("1s"));

    let world = World::new();
    world.plan(GREET).agent("touch hello").set("check_timeout", "1s");
    world.set("checks", [format!("test ! -f hello || {busy}")]);
    world.set("max_attempts", 1).ralph("run plan.md").code(1).says("timed out after 1s");
}

#[cfg(target_os = "linux")]
#[test]
fn a_prompt_is_never_answered_whoever_asks() {
    let world = World::new();
    world.program(
        "ask",
        r#"printf 'Erase all? [y/N] ' >/dev/tty; read -r a </dev/tty; signal "said-$a""#,
    );
    world.plan(
        "
        - Ask in a turn `id: turn` `accept: test -f turn`
        - Ask in a check `id: check` `accept: test -f check && { test -f calm || ask; }`
        - Ask in a command `id: command` `run: test $RALPH_ATTEMPT = 2 || ask`
        ",
    );
    world.agent(
        "
        case $RALPH_TASK_ID-$RALPH_ATTEMPT in turn-1) ask ;; check-2) touch calm ;; esac
        touch $RALPH_TASK_ID
        ",
    );
    world.set("max_checks", 1).ralph("run plan.md").success();
    for task in ["turn", "check", "command"] {
        assert_eq!(outcomes(&world, task), ["prompted", "-"], "{task}");
    }
    assert!(world.prompt("turn", 2).contains("Erase all? [y/N]"));
    assert_eq!(world.sh(r#"ls "$SCRATCH/signals""#), "");
}

#[test]
fn a_prompt_that_is_only_quoted_is_left_alone() {
    let world = World::new();
    world.plan(GREET).agent("printf 'Overwrite? [y/N] '; sleep 3; touch hello");
    world.set("max_attempts", 1).ralph("run plan.md").success();
}

#[test]
fn git_pagers_editors_and_stdin_never_wait() {
    let world = World::new();
    for name in ["EDITOR", "VISUAL", "GIT_EDITOR", "PAGER", "GIT_PAGER"] {
        world.env(name, "hang");
    }
    world.git("config core.pager hang");
    world.plan("- Greet `id: greet` `accept: cat && test -f hello`").set("max_attempts", 1);
    world.agent(
        "
        set -e
        cat >/dev/null; git --paginate log >/dev/tty; $PAGER README.md; $EDITOR README.md
        git commit --allow-empty --edit -m Mine
        printf 'protocol=https\\nhost=example.invalid\\n' | git credential fill || touch hello
        ",
    );
    world.ralph("run plan.md").success();
}

#[test]
fn an_agent_that_stays_after_its_result_is_ended_and_its_work_lands() {
    let world = World::new();
    stream::agent(world.plan(GREET), "trap '' TERM; touch hello; result 0.25; hang");
    world.ralph("run plan.md").success();
    assert_eq!(outcomes(&world, "greet"), ["-"]);
    assert_eq!(world.task("greet")["cost_usd"], 0.25);
    assert!(world.leftovers().is_empty());
}

#[test]
fn an_agent_that_spins_on_empty_replies_is_ended() {
    let world = World::new();
    stream::shipped(
        world.plan(GREET),
        "opencode",
        r#"while :; do event '"step_start"'; event '"step_finish","part":{"reason":"other"}'; done"#,
    );
    assert!(fails_as(&world, "agent_error").contains("empty replies"));
}

#[test]
fn a_suspend_times_nothing_out() {
    let world = World::new();
    world.plan(GREET).agent("signal started; await go; sleep 0.2; touch hello");
    world.set("turn_timeout", "6s").set("max_attempts", 1);
    let run = world.spawn("run plan.md");
    let supervisor = world.await_signal("started").supervisor_pid();
    world.kill(supervisor, Signal::STOP);
    std::thread::sleep(std::time::Duration::from_secs(6));
    world.kill(supervisor, Signal::CONT).signal("go");
    run.finish().success();
}

#[test]
fn output_shows_while_the_turn_is_still_running() {
    let world = World::new();
    stream::agent(world.plan(GREET), "say 'Reading the code'; signal started; hang");
    world.ralph("run plan.md --background").success();
    world.await_signal("started").spawn("logs greet -f").await_text("Reading the code");
}

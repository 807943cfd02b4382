//! The client: what its commands print, how they exit, and how they bear interruptions.

use std::io::{BufRead, BufReader};

use crate::support::{BINARY, Signal, World, json};

/// A world whose one task is at work until the signal `go`.
fn waiting_world() -> World {
    let world = World::new();
    world.plan("# Greeting\n\n- Greet `id: greet` `accept: test -f hello`");
    world.agent("echo thinking; signal started; await go; touch hello");
    world
}

/// A world in which `good` lands, `idle` changes nothing, `bad` fails and `later` is blocked.
fn mixed_world() -> World {
    let world = World::new();
    world.set("max_attempts", 2).plan(
        "
        # Mixed

        - Do well `id: good` `accept: test -f good`
        - Look only `id: idle`
        - Do badly `id: bad` `accept: echo the widget is missing; exit 3`
        - Come later `id: later` `after: bad`
        ",
    );
    world.agent(
        r#"
        echo "attempt $RALPH_ATTEMPT of $RALPH_TASK_ID"
        if [ "$RALPH_TASK_ID" = idle ]; then report '{"status": "done", "evidence": "it was so"}'
        else echo "$RALPH_TASK_ID line" >"$RALPH_TASK_ID"; fi
        "#,
    );
    world
}

/// The Escape characters of `text` that start neither a colour nor a move of Ralph's own.
fn foreign_escapes(text: &str) -> Vec<&str> {
    let is_own = |rest: &&str| {
        let end =
            rest.strip_prefix('[').map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
        end.is_some_and(|end| end.starts_with(['m', 'K', 'A'])) || rest.starts_with("[J")
    };
    text.split('\x1b').skip(1).filter(|rest| !is_own(rest)).collect()
}

#[test]
fn a_failed_run_ends_with_grades_causes_and_the_next_command() {
    let world = mixed_world();
    let run = world.ralph("run plan.md").code(1);
    assert!(run.stderr.contains("Started the supervisor") && !run.stdout.contains('\x1b'));
    run.says("good proven Do well")
        .says("idle claimed Look only · changed nothing")
        .says("bad retrying attempt 1 failed (check_failed)")
        .says("bad failed (check_failed) after 2 attempts")
        .says("│ the widget is missing")
        .says("cannot run: bad failed")
        .says("`radioactive_ralph retry bad`")
        .says("cost unknown")
        .never_says("$0");

    world.ralph("status").success().says("mixed failed").says("2/4 done (1 proven, 1 claimed)");
    world.ralph("plan show plan.md -v").success().says("Attempt 2").says("`test -f good`");
    world.ralph("plan ls").success().says("No unfinished plans").never_says("mixed");
    world.ralph("plan ls --all").success().says("mixed failed 2/4 done");
    world.ralph("plan wait").code(1).says("bad failed (check_failed)");
    world.ralph("logs ba").success().says("attempt 2 of bad").never_says("attempt 1 of");
    world.ralph("logs bad --attempt 1").success().says("attempt 1 of bad");
    world.ralph("diff bad").success().says("+bad line");
    world.ralph("events --no-follow").success().says("task.failed mixed/bad");

    let id = &world.ralph("alerts --json").success().json()[0]["id"];
    world.ralph("alerts").success().says(&format!("alert {id} (blocker) mixed/bad"));
    world.ralph(&format!("alerts clear {id}")).success();
    world.ralph("alerts").success().says("No open alerts");
}

#[test]
fn a_report_leads_with_what_needs_the_user() {
    let world = mixed_world();
    world.ralph("run plan.md").code(1);
    let report = world.ralph("report").success().stdout;
    let places = ["bad failed (check_failed)", "## Timeline", "+good line", "+bad line"]
        .map(|text| report.find(text).unwrap_or_else(|| panic!("no {text:?} in {report}")));
    assert!(places.is_sorted(), "{report}");

    world.ralph("report -o out.html").success();
    assert!(world.read("out.html").starts_with("<!doctype html>"));
    assert!(world.read("out.html").contains("the widget is missing"));
    world.ralph("report -o plan.md").code(2).says("is the plan itself");
}

#[test]
fn unchecked_work_is_the_first_line_and_the_last() {
    let world = World::new();
    world.plan("- Greet").agent("touch hello");
    let run = world.ralph("run plan.md").success();
    let lines: Vec<_> = run.stdout.lines().collect();
    assert!(lines[0].contains("unchecked"), "{run}");
    assert_eq!(lines.first(), lines.last());
}

#[test]
fn json_prints_only_the_final_status() {
    let world = waiting_world();
    world.signal("go");
    let status = world.ralph("run plan.md --json").success().json();
    assert_eq!(status["plans"][0]["state"], "done");
    assert_eq!(status["plans"][0]["tasks"][0]["cost_usd"], json!(null));
    assert_eq!(status["plans"], world.status()["plans"]);
}

#[test]
fn checking_and_a_dry_run_start_nothing() {
    let world = waiting_world();
    let plan = world.ralph("plan check plan.md --json").success().json();
    assert_eq!((&plan["version"], &plan["format"]), (&json!(1), &json!("steps")));
    assert_eq!((&plan["tasks"][0]["id"], &plan["tasks"][0]["wave"]), (&json!("greet"), &json!(0)));
    world.ralph("plan check plan.md").success().says("wave 0 greet Greet accept: test -f hello");
    let dry = world.ralph("run plan.md --dry-run --check true --setup make").success();
    dry.says("project checks `true`").says("set-up `make`").says("target branch main");

    assert_eq!(plan["tasks"][0]["signoff"], false);
    world.write("read.md", "- Greet [signoff]");
    assert_eq!(world.ralph("plan check read.md --json").json()["tasks"][0]["signoff"], true);
    world.ralph("plan check read.md").success().says("its work waits for sign-off");

    world.write("wrong.md", "- Greet `acept: true`");
    world.ralph("run wrong.md").code(2).says("wrong.md:1:").says("accept");
    world.ralph("run plan.md --max-parallel 0").code(2).says("max_parallel");
    world.ralph("run plan.md --provider nobody").code(2).says("nobody");
    world.ralph("run").code(2).says("`radioactive_ralph plan new -o prd.json");
    for args in ["", "events", "tui"] {
        world.ralph(args).code(2).says("`radioactive_ralph service start`");
    }
    assert!(world.try_supervisor_pid().is_none() && world.turns().is_empty());
}

#[test]
fn with_no_file_run_takes_the_prd() {
    let world = World::new();
    let story = json!({"id": "US-1", "title": "Greet", "priority": 1, "passes": false});
    world.write("prd.json", json!({"userStories": [story]}).to_string()).commit("Add the PRD");
    world.write("src/file", "").agent("hang");
    world.command("run --background").dir("src").run().success().says("plan wait");
    assert_eq!(world.plan_status()["file"], "prd.json");
}

#[test]
fn a_staged_plan_waits_and_only_runs_a_part() {
    let world = World::new();
    world.plan("# Two\n\n- One `id: a`\n- Two `id: b`").agent("touch $RALPH_TASK_ID");
    world.ralph("plan import plan.md --staged").success().says("plan activate two");
    assert_eq!(world.plan_status()["state"], "staged");
    world.ralph("run --only b plan.md").success();
    assert_eq!(world.landed(), ["b"]);
}

#[test]
fn an_interrupt_pauses_the_plan_and_a_second_run_resumes() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = waiting_world();
        let run = world.spawn("run plan.md");
        world.await_signal("started");
        run.signal(signal);
        run.finish().code(130).says("paused (user)");
        assert_eq!(world.plan_status()["state"], "paused");
        world.await_no_leftovers();
        world.signal("go").ralph("run plan.md").success();
    }
}

#[test]
fn a_hang_up_and_an_interrupted_wait_only_detach() {
    let world = waiting_world();
    world.plan("# Gated\n\n- Greet `id: greet`\n- Wait `id: gate` [approval]");
    let run = world.spawn("run plan.md");
    world.await_signal("started");
    run.signal(Signal::HUP);
    assert!(!run.finish().status.success());

    let mut wait = world.spawn("plan wait");
    wait.await_text("`radioactive_ralph approve gate`").signal(Signal::INT);
    wait.finish().code(130).says("The plan goes on");
    assert_eq!(world.states(), "greet=running gate=ready_pending_approval");
}

#[test]
fn a_closed_stdout_only_detaches() {
    let world = waiting_world();
    world.plan("1. Greet `id: greet`\n2. Wait `id: gate` [approval]");
    let mut run = world.command("run plan.md").std().spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("started")));
    drop(lines);
    world.signal("go");
    let ended = run.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(!String::from_utf8_lossy(&ended.stderr).contains("error"));
    world.await_event("task.ready_pending_approval gate");
    assert_eq!(world.plan_status()["state"], "active");
}

#[test]
fn a_run_brings_a_killed_supervisor_back() {
    let world = waiting_world();
    let mut run = world.spawn("run plan.md");
    run.await_text("started");
    world.await_signal("started").kill_supervisor();
    run.await_text("Started a new supervisor");
    world.signal("go");
    let run = run.finish().success();
    assert_eq!(run.stdout.matches(" started ").count(), 1, "{run}");
    assert_eq!(world.landed(), ["greet"]);
}

#[test]
fn a_run_rides_out_a_restart_and_ends_at_a_stop() {
    let world = waiting_world();
    let mut run = world.spawn("run plan.md");
    run.await_text("started");
    world.ralph("service restart").success();
    world.signal("go");
    run.finish().success().says("reconnecting");

    world.plan("- Hang `id: stuck`").agent("hang");
    let mut run = world.spawn("run plan.md");
    run.await_text("started");
    world.ralph("service stop").success();
    run.finish().code(1).says("paused").never_says("reconnecting");
    assert_eq!(world.try_supervisor_pid(), None);
}

#[test]
fn events_go_on_through_a_restart_without_a_gap_or_a_repeat() {
    let world = waiting_world();
    world.ralph("run plan.md --background").success();
    let mut events = world.spawn("events --json --backlog 1000");
    events.await_text("task.running");
    world.ralph("service restart").success();
    world.signal("go").ralph("plan wait").success();
    events.await_text("plan.done").signal(Signal::INT);
    assert_eq!(events.finish().code(130).stdout, world.ralph("events --json --no-follow").stdout);
}

#[test]
fn a_terminal_gets_live_lines_and_a_gate_names_its_command() {
    let world = waiting_world();
    world.plan("1. Greet `id: greet`\n2. Wave `id: wave` [approval]");
    world.agent("echo thinking; await go; touch $RALPH_TASK_ID");
    let link = world.bin().join("ralph");
    std::os::unix::fs::symlink(BINARY, &link).unwrap();
    let mut run =
        world.command("run plan.md").program(link).env("NO_COLOR", "1").spawn_on_terminal();
    run.await_text("thinking").await_text("0/2 done");
    world.signal("go");
    run.await_text("`ralph approve wave`");
    world.ralph("approve wave").success();
    run.finish().success().says("2/2 done").never_says("radioactive_ralph").never_says("\x1b[0m");
}

#[test]
fn no_escape_sequence_gets_through_but_by_raw_logs() {
    let world = World::new();
    world.set("max_attempts", 1);
    world.plan("# A \x1b]0;title\x07plan\n\n- Do \x1b[2Jit `id: evil` `accept: cat evil; false`");
    world.agent(r#"printf 'before\033]0;owned\007\033[2Jafter\n' | tee evil"#);
    let commands = ["run plan.md", "status -v", "logs evil", "diff evil", "alerts", "report"];
    for args in commands.into_iter().chain(["plan check plan.md", "events --no-follow"]) {
        let shown = world.command(args).spawn_on_terminal().finish();
        assert!(foreign_escapes(&shown.stdout).is_empty(), "{shown}");
        let piped = world.ralph(args);
        assert!(!piped.stdout.is_empty() && !piped.text().contains(['\x1b', '\x07']), "{piped}");
    }
    world.ralph("logs evil").says("beforeafter");
    world.ralph("diff evil").says("+before<U+001B>]0;owned");
    assert_eq!(foreign_escapes(&world.ralph("logs evil --raw").stdout).len(), 4);
}

#[test]
fn the_tui_can_be_killed_and_attaches_again() {
    const LEAVE_SCREEN: &str = "\x1b[?1049l";
    let world = waiting_world();
    world.ralph("run plan.md --background").success();
    world.await_signal("started");
    let mut tui = world.command("").spawn_on_terminal();
    tui.await_text("greeting").signal(Signal::KILL);
    tui.finish();
    assert_eq!(world.states(), "greet=running");

    let mut tui = world.command("tui").spawn_on_terminal();
    tui.await_text("greeting").press("\r\r");
    tui.await_text("transcript").await_text("thinking").press("q");
    tui.finish().success().says(LEAVE_SCREEN);
    world.ralph("").success().says("greet running");
}

#[test]
fn visible_shows_each_worker_and_ends_as_run_does() {
    let world = waiting_world();
    let mut run = world.command("run plan.md --visible").spawn_on_terminal();
    run.await_text("workers").await_text("thinking").press("q");
    run.finish().success().says("The plan goes on");

    let mut run = world.command("run plan.md --visible").spawn_on_terminal();
    run.await_text("thinking");
    world.signal("go");
    run.finish().success().says("1/1 done (1 proven)");
}

#[test]
fn a_draft_is_written_and_overwrites_nothing() {
    let world = World::new();
    world.agent(r##"report '{"plan": "# Greeting\n\n- Greet `accept: test -f hello`\n"}'"##);
    world.ralph("plan new 'Say hello' -o README.md").code(2).says("README.md exists");
    assert!(world.turns().is_empty());
    world.ralph("plan new 'Say hello'").success().says("`radioactive_ralph run plan.md`");
    assert!(world.read("plan.md").contains("- Greet `accept: test -f hello`"));
    assert_eq!(world.turns().len(), 1);
}

#[test]
fn init_shows_what_it_overwrites() {
    let world = World::new();
    world.ralph("config set --project max_parallel 2").success();
    world.ralph("config set --project max_attempts 5").success();
    world.write("ralph.toml", "max_parallel = 8\nmodel = \"big\"");
    let init = world.ralph("--init --project-config-file ralph.toml").success();
    init.says("This overwrites: max_parallel: 2 → 8 Stored 2 settings");
    let shown = world.ralph("config show --project").success();
    shown.says("max_parallel 8").says("max_attempts 5").never_says("default");
}

#[test]
fn a_run_for_a_script_says_on_stderr_what_it_waits_for() {
    let world = World::new();
    world.plan("- Greet `id: greet` `accept: test -f hello` [approval]").agent("touch hello");
    let mut run = world.spawn("run plan.md --json");
    run.await_text("waits for `radioactive_ralph approve greet`");
    assert_eq!(run.stdout(), "");
    world.ralph("approve greet").success();
    assert_eq!(run.finish().success().json()["plans"][0]["state"], "done");
}

//! What a crash of the supervisor costs, and what it must not.

use super::{GREET, assert_delivered_once, assert_paused, outcomes, serial};
use crate::support::{Signal, World, eventually};

/// Its first turn leaves a file and hangs. The next finishes only if that file is still there.
const TWO_HALVES: &str =
    "if [ -f half ]; then touch hello; else touch half; signal started; hang; fi";

fn start(world: &World) {
    world.ralph("run plan.md --background").success();
    world.await_signal("started");
}

#[test]
fn an_interrupted_turn_keeps_its_files_and_spends_no_attempt() {
    let world = World::new();
    world.plan(GREET).agent(TWO_HALVES).set("max_attempts", 1);
    start(&world);
    world.kill_supervisor().ralph("service start").success();
    world.await_event("plan.done");
    assert_delivered_once(&world, &["greet"]);
    assert_eq!(outcomes(&world, "greet"), ["-"]);
    assert!(world.prompt("greet", 1).contains("earlier turn's files"));
}

#[test]
fn a_done_task_is_not_redone_and_a_finished_turn_is_only_checked() {
    let world = World::new();
    world.plan(&serial(&["a", "b"])).agent("touch $RALPH_TASK_ID");
    world.set("checks", ["test ! -f b || { signal started; await go; }"]);
    start(&world);
    world.kill_supervisor().signal("go").ralph("plan wait").success();
    assert_eq!(world.worked(), ["a", "b"]);
    assert_delivered_once(&world, &["a", "b"]);
}

#[test]
fn a_set_up_that_was_cut_short_runs_again() {
    let world = World::new();
    world.write(".gitignore", "installed\n").commit("Ignore");
    world.plan(GREET).agent("test -f installed && touch hello").set("max_attempts", 1);
    world.set("workspace.setup", "signal started; await go; touch installed");
    start(&world);
    world.kill_supervisor().await_no_leftovers();
    world.signal("go").ralph("plan wait").success();
}

#[test]
fn our_own_stale_git_locks_are_cleared_and_the_users_are_not() {
    let world = World::new();
    world.plan(&format!("# Night\n{GREET}")).agent(
        r#"
        if [ -f half ]; then touch hello && git add hello && git commit -qm Mine; exit; fi
        touch half "$(git rev-parse --git-dir)/index.lock" "$(git rev-parse --git-dir)/HEAD.lock"
        signal started; hang
        "#,
    );
    start(world.set("max_attempts", 1));
    world.kill_supervisor().await_no_leftovers();
    world.write(".git/refs/heads/ralph/night.lock", "").write(".git/refs/heads/mine.lock", "");
    world.ralph("plan wait").success();
    assert_eq!(world.sh("find .git -name '*.lock'"), ".git/refs/heads/mine.lock");
    assert_eq!(world.landed(), ["greet"]);
}

#[test]
fn a_delivery_outlives_the_supervisor_and_the_next_one_waits_for_it() {
    let world = World::new();
    world.write(".gitattributes", "hello filter=slow\n").commit("Filter");
    let smudge = format!(
        r#"[ "$(pwd -P)" != '{}' ] || {{ signal started; await go; }}; cat"#,
        world.checkout().display()
    );
    world.git(["config", "filter.slow.smudge", &smudge]);
    world.plan(GREET).agent("echo hi >hello; echo early >a; echo late >z");
    start(&world);
    world.kill_supervisor().ralph("service start").success();
    assert_eq!(world.plan_status()["state"], "active");
    world.signal("go").ralph("plan wait").success();
    assert_delivered_once(&world, &["greet"]);
    assert_eq!(world.worked(), ["greet"]);
}

#[test]
fn a_restarted_supervisor_that_lacks_a_variable_pauses_the_plan() {
    let world = World::new();
    world.plan(GREET).agent(&format!(r#"echo "$API_KEY" >>"$SCRATCH/keys"; {TWO_HALVES}"#));
    world.command("run plan.md --background").env("API_KEY", "first").run().success();
    world.await_signal("started").kill_supervisor().ralph("service start").success();
    assert!(world.await_event("plan.paused")["message"].to_string().contains("API_KEY"));
    assert_paused(&world, "environment");
    world.ralph("plan wait").code(1).says("API_KEY");

    world.command("plan resume").env("API_KEY", "second").run().success();
    world.ralph("plan wait").success();
    assert_eq!(world.notes("keys"), ["first", "second"]);
}

#[test]
fn a_restart_minds_no_terminals_variable_and_adds_no_key() {
    let world = World::new();
    world.plan(GREET).agent(&format!(r#"echo "key=$API_KEY" >>"$SCRATCH/keys"; {TWO_HALVES}"#));
    let run = world.command("run plan.md --background").env("TMUX", "1").env("SSH_TTY", "tty");
    run.run().success();
    world.await_signal("started").kill_supervisor();
    world.command("service start").env("API_KEY", "another").run().success();
    world.await_event("plan.done");
    assert_eq!(world.notes("keys"), ["key=", "key="]);
}

#[test]
fn an_attended_run_lends_its_variables_to_a_poorer_supervisor() {
    let world = World::new();
    world.plan(GREET).agent(&format!(r#"echo "$API_KEY" >>"$SCRATCH/keys"; {TWO_HALVES}"#));
    let mut run = world.command("run plan.md").env("API_KEY", "mine").spawn();
    run.await_text("greet");
    world.await_signal("started");
    run.signal(Signal::STOP);
    world.kill_supervisor().ralph("service start").success();
    world.await_event("plan.paused");
    run.signal(Signal::CONT);
    run.finish().success();
    assert_eq!(world.notes("keys"), ["mine", "mine"]);
}

#[test]
fn sigterm_and_a_stop_keep_the_files_of_a_turn() {
    let ends: [fn(&World); 2] = [
        |world| drop(world.ralph("service stop").success()),
        |world| {
            let pid = world.supervisor_pid();
            world.kill(pid, Signal::TERM);
            eventually("its end", || !world.is_alive(pid));
        },
    ];
    for end in ends {
        let world = World::new();
        world.plan(GREET).agent(TWO_HALVES).set("max_attempts", 1);
        start(&world);
        end(&world);
        world.ralph("run plan.md").success();
        assert_eq!(outcomes(&world, "greet"), ["-"]);
    }
}

#[test]
fn a_workspace_that_vanished_in_a_crash_costs_only_its_turn() {
    let world = World::new();
    world.plan(GREET).agent("signal started; hang").set("max_attempts", 1);
    start(&world);
    world.kill_supervisor().await_no_leftovers();
    std::fs::remove_dir_all(world.state().path().join("work")).unwrap();
    world.agent("touch hello").ralph("plan wait").success();
    assert_delivered_once(&world, &["greet"]);
    assert!(world.exists("README.md"));
}

#[test]
fn a_gate_and_a_pause_outlast_a_crash() {
    let world = World::new();
    world.plan(&format!("{GREET} [approval]")).agent("signal started; hang");
    world.ralph("run plan.md --background").success();
    world.await_event("task.ready_pending_approval greet");
    world.kill_supervisor();
    assert_eq!(world.states(), "greet=ready_pending_approval");
    world.ralph("approve greet").success();
    world.await_signal("started").ralph("plan pause").success();
    assert_paused(world.kill_supervisor(), "user");
    world.agent("touch hello").ralph("run plan.md").success();
}

#[test]
fn a_checkout_that_is_away_at_a_restart_pauses_its_plan_and_loses_nothing() {
    let world = World::new();
    world.plan(GREET).agent(TWO_HALVES);
    start(&world);
    world.kill_supervisor().await_no_leftovers();
    let away = world.root().join("away");
    std::fs::rename(world.checkout(), &away).unwrap();
    let outside = |args| world.command(args).dir(world.home()).run().success();
    outside("service start");
    eventually("the pause", || !outside("service status").text().contains("1 active"));
    std::fs::rename(away, world.checkout()).unwrap();
    assert_paused(&world, "environment");
    world.ralph("run plan.md").success();
    assert_eq!(world.worked().len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_pauses_the_plan_with_an_alert_and_keeps_the_turns_work() {
    let world = World::new();
    world.write(".gitattributes", "hello filter=store\n").commit("Filter");
    world.git("config filter.store.required true");
    world.git("config filter.store.smudge cat");
    // Git's write meets a real ENOSPC, for which a small file system would need root.
    world.git("config filter.store.clean 'cat >/dev/full'");
    world.plan(GREET).agent("echo hi >hello").set("max_attempts", 1);
    world.ralph("run plan.md").code(1).says("is full");
    assert_paused(&world, "disk");
    world.ralph("alerts").success().says("is full");

    world.git("config filter.store.clean cat");
    world.kill_supervisor().ralph("run plan.md").success();
    assert_eq!(world.worked(), ["greet"]);
    assert_eq!(world.read("hello"), "hi\n");
}

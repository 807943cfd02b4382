//! A plan that the last release left at any stage, by dying, is finished by this build.

use std::path::PathBuf;

use crate::support::{Running, World, eventually};

/// What the supervisor exits with at a failpoint.
const CRASHED: i32 = 137;

/// Ends an agent's script. While `$SCRATCH/held` exists, the turn never ends.
const HOLD: &str = r#"[ ! -e "$SCRATCH/held" ] || { signal held; hang; }"#;

/// The released executable, built with failpoints.
fn released() -> PathBuf {
    std::env::var_os("RALPH_RELEASED_BINARY").expect("run `cargo xtask upgrade-test`").into()
}

/// Has the release run `start` in a new world from `make`, and die once mid-turn and once at each
/// durable step. Each time this build finishes the plan, and `verify` looks at the outcome.
fn take_over_at_every_step(start: &str, make: impl Fn() -> World, verify: impl Fn(&World)) {
    let world = make();
    world.write(world.scratch().join("held"), "");
    let supervisor = start_released(&world, start, 0);
    world.await_signal("held").kill_supervisor().sh(r#"rm "$SCRATCH/held""#);
    finish(&world, start);
    verify(&world);
    drop((supervisor, world));

    for step in 1.. {
        eprintln!("crashing at step {step}");
        let world = make();
        let supervisor = start_released(&world, start, step);
        await_end_or_crash(&world);
        world.command("service stop").program(released()).run();
        let crashed = supervisor.finish().status.code() == Some(CRASHED);
        finish(&world, start);
        verify(&world);
        if !crashed {
            assert!(step > 10, "the released executable has no failpoints");
            println!("took over mid-turn, and at each of {} steps", step - 1);
            return;
        }
    }
}

/// Returns a supervisor that crashes at `step`, or never if that is 0.
fn start_released(world: &World, start: &str, step: u32) -> Running {
    let supervisor = world.command("--supervisor").program(released());
    let mut supervisor = supervisor.env("RALPH_CRASH_AT", step.to_string()).spawn();
    supervisor.await_text("ready");
    // A client that followed the plan would start another released supervisor after the crash.
    world.command(&format!("{start} --background")).program(released()).run();
    supervisor
}

/// It asks again and again, since a client that follows events waits for a dead supervisor's return.
fn await_end_or_crash(world: &World) {
    eventually("the plan's end, or a crash", || {
        let events =
            world.command("events --no-follow --backlog 20").program(released()).std().output();
        String::from_utf8_lossy(&events.unwrap().stdout).contains("plan.done")
            || world.try_supervisor_pid().is_none()
    });
}

fn finish(world: &World, start: &str) {
    assert_eq!(world.try_supervisor_pid(), None, "a released supervisor still runs");
    let is_stored = !world.status()["plans"][0].is_null();
    world.ralph(if is_stored { "plan wait" } else { start }).success();
    assert_eq!(world.plan_status()["state"], "done");
    world.await_no_leftovers();
    assert_eq!(world.branches(), ["main"]);
    assert_eq!(crate::workspaces::worktrees(world), 0, "a worktree is left");
    assert_eq!(world.sh("find .git -name '*.lock'; git fsck --strict --no-dangling 2>&1"), "");
}

#[test]
#[ignore = "needs the released executable: cargo xtask upgrade-test"]
fn a_plan_with_a_review_a_retry_and_a_protected_file() {
    let make = || {
        let world = World::new();
        world.plan(
            "1. [ ] Make a `id: a` `accept: test -f a`\n2. [ ] Make b `id: b` `accept: test -f b`",
        );
        world.set("review", "all").set("protect", ["README.md"]).agent(&format!(
            r#"
            case $RALPH_TURN-$RALPH_TASK_ID-$RALPH_ATTEMPT in
            review-*) echo $RALPH_TASK_ID >>"$SCRATCH/reviewed"; report '{{"pass": true}}' ;;
            work-a-1) touch half ;;
            work-a-2) test -f half && touch a ;;
            work-b-1) touch b; echo lax >README.md; {HOLD} ;;
            esac
            "#
        ));
        world
    };
    take_over_at_every_step("run plan.md", make, |world| {
        assert_eq!(world.landed(), ["a", "b"]);
        assert_eq!([&world.task("a")["attempts"], &world.task("b")["attempts"]], [2, 2]);
        assert_eq!(world.task("b")["history"][0]["failure"]["category"], "tampered");
        assert_eq!(world.read("README.md"), "# Sample\n");
        assert_eq!(world.sh(r#"uniq "$SCRATCH/reviewed""#), "a\nb");
        assert!(world.worked().len() <= 5, "{:?}", world.worked());
        assert_eq!(world.read("plan.md").matches("[x]").count(), 2);
        assert_eq!(world.task("b")["commit"], world.head());
        world.assert_clean();
    });
}

#[test]
#[ignore = "needs the released executable: cargo xtask upgrade-test"]
fn a_plan_in_place() {
    let make = || {
        let world = World::new();
        world.plan("- [ ] Make a `id: a`\n- [ ] Make b `id: b` `accept: test -f b`");
        world.set("protect", ["README.md"]).agent(&format!("touch $RALPH_TASK_ID; {HOLD}"));
        world
    };
    take_over_at_every_step("run plan.md --in-place", make, |world| {
        assert_eq!(world.git("status --porcelain"), " M plan.md\n?? a\n?? b");
        assert_eq!(world.read("plan.md").matches("[x]").count(), 2);
        assert_eq!([&world.task("a")["attempts"], &world.task("b")["attempts"]], [1, 1]);
        assert!(world.worked().len() <= 3, "{:?}", world.worked());
    });
}

#[test]
#[ignore = "needs the released executable: cargo xtask upgrade-test"]
fn a_loop() {
    let make = || {
        let world = World::new();
        world.agent(&format!(
            r#"
            case $RALPH_TURN in
            audit) report '{{"satisfied": true, "evidence": "I ran it"}}' ;;
            *) touch f$RALPH_ROUND; report '{{"action": "Make one"}}'; {HOLD} ;;
            esac
            "#
        ));
        world
    };
    take_over_at_every_step("loop --goal Make --rounds 2", make, |world| {
        assert_eq!(world.landed(), ["r001", "r002", "audit-r002"]);
        assert!(world.exists("f1") && world.exists("f2"));
        let lines = |name| world.read(format!("docs/ralph/make/{name}.jsonl")).lines().count();
        assert_eq!([lines("rounds"), lines("runs")], [2, 1]);
        assert!(world.turns().len() <= 4, "{} turns", world.turns().len());
        world.assert_clean();
    });
}

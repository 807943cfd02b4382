//! Whatever a worker prints or writes costs bounded memory and disk, and leaks no secret.

use std::fs;
use std::path::Path;

use super::{GREET, outcomes, parallel, stream};
use crate::support::{World, eventually};

const MIB: u64 = 1 << 20;

/// The size of all files under `dir`.
fn size(dir: &Path) -> u64 {
    let entries = fs::read_dir(dir).unwrap().map(Result::unwrap);
    let size_of = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        found if found.is_dir() => size(&entry.path()),
        found => found.len(),
    };
    entries.map(size_of).sum()
}

/// The most memory that the supervisor has ever had.
#[cfg(target_os = "linux")]
fn peak_memory(world: &World) -> u64 {
    let status = world.read(format!("/proc/{}/status", world.supervisor_pid()));
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}

#[cfg(target_os = "linux")]
#[test]
fn a_100_mb_line_costs_bounded_memory_and_disk() {
    let world = World::new();
    world.plan(GREET).set("max_attempts", 1).ralph("service start").success();
    stream::agent(
        &world,
        r#"printf '{"type":"assistant","text":"'; head -c 100000000 /dev/zero | tr '\0' x; echo '"}'
        touch hello; result 1"#,
    );
    let before = peak_memory(&world);
    world.ralph("run plan.md").success();
    assert_eq!(world.task("greet")["cost_usd"], 1.0);
    assert!(peak_memory(&world) - before < 64 * MIB, "{} bytes", peak_memory(&world));
    assert!(size(world.state().path()) < 40 * MIB);
}

#[test]
fn endless_output_disturbs_no_other_task() {
    let world = World::new();
    world.plan(&parallel(&["flood", "calm"])).agent(
        "case $RALPH_TASK_ID in flood) seq 99999; signal flooding; yes ;; esac; await flooding; touch calm",
    );
    let run = world.spawn("run plan.md");
    world.await_event("task.done calm");
    world.ralph("kill flood").success();
    assert!(run.finish().code(1).text().len() < 10_000);
    assert_eq!(world.states(), "flood=failed calm=done");
}

#[test]
fn a_large_log_is_compressed_and_only_its_end_reaches_the_next_prompt() {
    let world = World::new();
    world.plan("- Greet `id: greet` `accept: test -f hello || { yes Line | head -n 200000; echo End; false; }`");
    world.agent("touch half; [ $RALPH_ATTEMPT = 1 ] || touch hello").ralph("run plan.md").success();
    let prompt = world.prompt("greet", 2);
    assert!(prompt.contains("Line\nEnd") && prompt.len() < 20_000);
    let logs = world.state().path().join("logs");
    eventually("compression", || size(&logs) < MIB / 4);
    assert!(world.ralph("logs greet --attempt 1").success().stdout.len() > 1_000_000);
}

#[test]
fn the_logs_of_a_plan_that_ended_long_ago_are_pruned() {
    let world = World::new();
    world.plan(GREET).agent("echo Working; touch hello").ralph("run plan.md").success();
    world.ralph("logs greet").success().says("Working");
    world.ralph("service stop").success();
    world.sh(r#"touch -t 200001010000 "$RALPH_STATE_DIR"/logs/*"#);
    world.ralph("service start").success();
    let logs = world.state().path().join("logs");
    eventually("pruning", || fs::read_dir(&logs).unwrap().count() == 0);
    assert_eq!(world.states(), "greet=done");
}

#[test]
fn bytes_that_are_no_text_harm_nothing() {
    let garbage = r"printf '\377\376\000\303(\033[2J\342\202\n'";
    let world = World::new();
    world.plan(GREET).set("checks", [format!("{garbage}; test -f second")]);
    stream::agent(
        &world,
        &format!(
            r#"{garbage}; {garbage} >&2; {garbage} >"$RALPH_REPORT"; say Legible
            touch hello; [ $RALPH_ATTEMPT = 1 ] || touch second; result"#
        ),
    );
    world.ralph("run plan.md").success();
    assert_eq!(outcomes(&world, "greet"), ["check_failed", "-"]);
    world.ralph("logs greet").success().says("Legible");
    world.ralph("report").success();
}

#[test]
fn a_report_that_is_huge_deep_or_no_file_is_not_taken_in() {
    let world = World::new();
    world.plan(&parallel(&["huge", "deep", "pipe", "endless"])).set("max_attempts", 1).agent(
        r#"
        touch "$RALPH_TASK_ID"
        many() { head -c 20000000 /dev/zero | tr '\0' "$1"; }
        case $RALPH_TASK_ID in
        huge) { printf '{"summary": "'; many x; echo '"}'; } >"$RALPH_REPORT" ;;
        deep) many '[' | head -c 500000 >"$RALPH_REPORT" ;;
        pipe) mkfifo "$RALPH_REPORT" ;;
        endless) ln -s /dev/zero "$RALPH_REPORT" ;;
        esac
        "#,
    );
    world.ralph("run plan.md").success();
    assert!(world.status().to_string().len() < 100_000);
    assert!(size(world.state().path()) < 10 * MIB);
}

#[test]
fn a_secret_reaches_neither_the_database_nor_a_log_nor_a_commit() {
    let world = World::new();
    world.env("MY_API_KEY", "sk-made-up-5ecre7").env("DB_URL", "postgres://me:also-5ecre7@db/app");
    world.env("RALPH_LOG", "trace").plan(GREET).set("checks", ["env; test -f second"]).agent(
        r#"
        env; env >&2; touch hello
        case $RALPH_ATTEMPT in 1) echo "Refused $MY_API_KEY"; exit 1 ;; 3) touch second ;; esac
        report "{\"status\": \"done\", \"summary\": \"Used $MY_API_KEY\", \"handover\": \"$DB_URL\"}"
        "#,
    );
    world.ralph("run plan.md").success().never_says("5ecre7");
    world.ralph("logs greet --raw").success().says("MY_API_KEY=[redacted]");
    let holding = |text| world.sh(&format!(r#"grep -rl {text} "$RALPH_STATE_DIR" || true"#));
    assert!(holding("MY_API_KEY").contains("ralph.db"));
    assert_eq!(holding("5ecre7"), "");
    assert!(!world.git("log").contains("5ecre7"));
}

#[test]
fn a_plan_past_a_limit_is_refused_with_that_limit() {
    let nested = (0..40).map(|depth| format!("{}- Deeper\n", "  ".repeat(depth))).collect();
    let world = World::new();
    for (plan, limit) in
        [("x".repeat(9 << 20), "8 MiB"), ("- Task\n".repeat(20_001), "20000"), (nested, "32")]
    {
        world.write("plan.md", plan).agent("true");
        world.ralph("run plan.md").code(2).says("plan.md").says(limit);
    }
}

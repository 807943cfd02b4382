//! Nothing that a child starts outlives it.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Signal, kill_process};

use super::{Process, ends_within, test_process};
use crate::tests::{Fixture, Run};
use crate::{Ending, Launcher};

/// Starts processes that each try one way to escape. Each prints its pid once it has.
pub(super) const ESCAPERS: &str = r#"
    stay='echo "pid $$;"; exec sleep 600'
    sh -c "$stay" &
    setsid sh -c "$stay" &
    (setsid sh -c "(sh -c '$stay' &)" &)
    (env -i "$(command -v setsid)" /bin/sh -c "$stay <&- >&- 2>&-" &)
    (setsid sh -c "trap '' HUP INT TERM; $stay" &)
    setsid sh -c "setsid sh -c '$stay' & wait" &
    (setsid sh -c 'echo "pid $$;"; kill -STOP $$' &)
    echo "pid $$;""#;
pub(super) const COUNT: usize = 8;

async fn escaping(fixture: &Fixture, then: &str) -> (Run, Vec<Process>) {
    let mut run = fixture.start(fixture.sh(&format!("{ESCAPERS}; {then}")));
    let tree = run.processes(COUNT).await;
    assert_eq!(tree.len(), COUNT);
    (run, tree)
}

#[tokio::test]
async fn an_exit_ends_its_own_tree_and_no_other() {
    let fixture = Fixture::new().await;
    let gate = fixture.gate().await;
    let (_neighbour, neighbours) = escaping(&fixture, "wait").await;
    let (mut run, tree) = escaping(&fixture, "read _ <gate; exit 5").await;
    gate.open();
    assert_eq!(run.end().await, Ending::Exited(5));
    assert!(tree.iter().all(Process::has_exited));
    assert!(!neighbours.iter().any(Process::has_exited));
}

#[tokio::test]
async fn stop_ends_a_tree_that_ignores_it() {
    let fixture = Fixture::new().await;
    let (mut run, tree) = escaping(&fixture, "trap '' INT TERM HUP; echo deaf; sleep 600").await;
    run.until("deaf", 1).await;
    run.child.stop();
    assert_eq!(run.end().await, Ending::Stopped);
    assert!(tree.iter().all(Process::has_exited));
}

#[tokio::test]
async fn a_drop_ends_the_tree_with_no_help_from_the_runtime() {
    let fixture = Fixture::new().await;
    let (run, tree) = escaping(&fixture, "wait").await;
    drop(run);
    assert!(tree.iter().all(|process| process.exits_within(120)));
}

#[tokio::test]
async fn killing_its_group_or_its_parent_frees_nobody() {
    for (act, ending) in [
        ("kill -KILL 0", Ending::Signalled(libc::SIGKILL)),
        ("kill -KILL $PPID; sleep 600", Ending::Signalled(libc::SIGKILL)),
        ("kill -TERM $PPID; kill -HUP $PPID; exit 1", Ending::Exited(1)),
        ("kill -STOP $PPID; exit 2", Ending::Exited(2)),
    ] {
        let fixture = Fixture::new().await;
        let gate = fixture.gate().await;
        let (_neighbour, neighbours) = escaping(&fixture, "wait").await;
        let (mut run, tree) = escaping(&fixture, &format!("read _ <gate; {act}")).await;
        gate.open();
        assert_eq!(run.end().await, ending, "{act}");
        assert!(tree.iter().all(Process::has_exited), "{act}");
        assert!(!neighbours.iter().any(Process::has_exited), "{act}");
    }
}

#[tokio::test]
async fn holding_its_keeper_stopped_does_not_hang_us() {
    let fixture = Fixture::new().await;
    let then = "trap '' INT; echo holding; while kill -STOP $PPID; do :; done";
    let (mut run, tree) = escaping(&fixture, then).await;
    run.until("holding", 1).await;
    run.child.stop();
    assert_eq!(run.end().await, Ending::Stopped);
    assert!(tree.iter().all(Process::has_exited));
}

#[tokio::test]
async fn stopping_its_keeper_first_thing_does_not_hang_the_spawn() {
    let fixture = Fixture::new().await;
    let mut all = tokio::task::JoinSet::new();
    for _ in 0..40 {
        let mut run = fixture.start(fixture.sh("kill -STOP $PPID"));
        all.spawn(async move { run.end().await });
    }
    assert_eq!(all.join_all().await, vec![Ending::Exited(0); 40]);
}

#[tokio::test]
async fn no_fork_outruns_the_keeper() {
    let fixture = Fixture::new().await;
    // Every process of the tree holds the fifo, so it ends only when the last has gone.
    let fifo = fixture.gate().await.0;
    let script = ": >run; exec 9>gate; act hop & act hop & sleep 600";
    let mut run = fixture.start(fixture.acting(script));
    let fifo = std::fs::File::open(fifo).unwrap();
    run.until("hopping", 2).await;
    assert!(!ends_within(&fifo, 0));
    // With the runtime blocked, the keeper is on its own.
    drop(run);
    assert!(ends_within(&fifo, 120));
}

#[tokio::test]
async fn children_are_found_where_the_kernel_does_not_list_them() {
    let fixture = Fixture::new().await;
    let (ending, run) = fixture.run(fixture.acting("act search")).await;
    assert_eq!(ending, Ending::Exited(0), "{}", run.terminal());
    assert!(run.stdout().contains("1 passed"));
}

#[tokio::test]
async fn a_killed_supervisor_leaves_nothing_for_the_next_to_meet() {
    let directory = tempfile::tempdir().unwrap();
    let mut supervisor = Command::new(std::env::current_exe().unwrap())
        .args(test_process::ARGUMENTS)
        .env("ROLE", "supervise")
        .current_dir(&directory)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(supervisor.stdout.take().unwrap()).lines().map(Result::unwrap);
    let lines: Vec<String> = lines.take_while(|line| line != "end").collect();
    let all: Vec<Process> = lines.iter().filter_map(|line| Process::named_in(line)).collect();
    let (keeper, tree): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| it.read("comm") == "agent-keeper\n");
    // Even a stopped keeper kills its tree.
    kill_process(keeper[0].pid, Signal::STOP).unwrap();
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();

    Launcher::open(&directory.path().join("lock")).await.unwrap();
    assert_eq!(tree.len(), COUNT);
    assert!(tree.iter().all(|process| process.has_exited()));
    assert!(!directory.path().join("answered").exists(), "a hang-up passed for an answer");
    let ignored = lines.iter().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    assert!(ignored.ends_with("0000"), "the supervisor's ignored signals passed down");
}

#[tokio::test]
async fn the_lock_is_held_for_as_long_as_a_tree_lives() {
    let fixture = Fixture::new().await;
    let mut run = fixture.start(fixture.sh("sleep 600"));
    let lock = fixture.path("lock");
    drop(fixture.launcher);
    assert!(std::fs::File::open(&lock).unwrap().try_lock().is_err());
    run.child.stop();
    let (ending, next_launcher) = tokio::join!(run.end(), Launcher::open(&lock));
    assert_eq!(ending, Ending::Stopped);
    next_launcher.unwrap();
}

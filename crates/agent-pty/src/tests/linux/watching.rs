//! Stalls and prompts, with real processes.

use std::time::Duration;

use crate::terminal::Terminal;
use crate::tests::Fixture;
use crate::{Ending, Spawn, Stdout, os};

const BRIEF: Duration = Duration::from_millis(400);

/// Longer than it takes to find a prompt.
const A_WHILE: Duration = Duration::from_secs(4);

#[tokio::test]
async fn silence_chatter_and_an_idle_event_loop_stall() {
    let fixture = Fixture::new().await;
    let stalls = async |script, output_is_progress| {
        let spawn = Spawn { stall_timeout: BRIEF, output_is_progress, ..fixture.acting(script) };
        assert_eq!(fixture.run(spawn).await.0, Ending::Stalled, "{script}");
    };
    tokio::join!(
        stalls("sleep 600", true),
        stalls("kill -STOP $$", true),
        stalls("act event-loop", true),
        stalls("while :; do echo retrying; sleep 0.3; done", false),
    );
}

#[tokio::test]
async fn work_output_and_an_open_tool_do_not_stall() {
    let fixture = Fixture::new().await;
    let lives = async |script, tool_is_open| {
        let limits = Spawn { stall_timeout: A_WHILE / 2, timeout: A_WHILE, ..fixture.sh(script) };
        let mut run = fixture.start(limits);
        run.child.set_tool_open(tool_is_open);
        assert_eq!(run.end().await, Ending::TimedOut, "{script}");
    };
    tokio::join!(
        lives("(setsid sh -c 'while :; do :; done' &); sleep 600", false),
        lives("while :; do sh -c :; done", false),
        lives("while :; do echo step; sleep 0.1; done", false),
        lives("sleep 600", true),
    );
}

#[tokio::test]
async fn the_time_of_short_lived_orphans_is_counted() {
    let fixture = Fixture::new().await;
    // Each burns a quarter of a second by its own clock, and is reaped by the keeper.
    let burn = r#"until [ "$t" -ge 25 ]; do read -r s </proc/$$/stat; set -- $s; t=$((${14}+${15})); done"#;
    let script = format!(r#"(t=0 sh -c '{burn}' &) | cat; echo "pid $PPID;"; sleep 600"#);
    let mut run = fixture.start(fixture.sh(&script));
    let keeper = run.processes(1).await.remove(0);
    while keeper.read(&format!("task/{}/children", keeper.pid)).split_whitespace().count() > 1 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    assert!(os::sample(keeper.pid, &[]).cpu >= Duration::from_millis(250));
}

#[tokio::test]
async fn every_way_of_waiting_on_the_terminal_is_a_prompt_and_gets_no_answer() {
    let fixture = Fixture::new().await;
    let prompts = async |wait: &str| {
        let script = format!("trap : INT; printf 'Erase? [Y/n] ' >&2; {wait}; : >answered");
        let mut run = fixture.start(fixture.acting(&script));
        run.child.set_tool_open(true);
        assert_eq!(run.end().await, Ending::Prompted { prompt: "Erase? [Y/n]".into() }, "{wait}");
    };
    tokio::join!(
        prompts("read answer </dev/tty"),
        prompts("answer=$(head -n 1 <&2)"),
        prompts("while :; do echo tick; sleep 0.2; done & cat /dev/tty"),
        prompts("act poll"),
        prompts("act select"),
        prompts("act epoll"),
        prompts("stty raw </dev/tty; act event-loop"),
        prompts("act background-read"),
        prompts("act hidden-read"),
        prompts("set -m; stty -echo </dev/tty & sleep 600"),
    );
    assert!(!fixture.path("answered").exists());
}

#[tokio::test]
async fn a_quoted_prompt_and_other_waits_are_left_alone() {
    let fixture = Fixture::new().await;
    fixture.gate().await;
    let is_left = async |wait: &str, stdout| {
        let script = format!("printf 'Password: Continue? [y/N] ' >/dev/tty; {wait}");
        let spawn = Spawn { timeout: A_WHILE, stdout, ..fixture.acting(&script) };
        assert_eq!(fixture.run(spawn).await.0, Ending::TimedOut, "{wait}");
    };
    tokio::join!(
        is_left("sleep 600 </dev/tty", Stdout::Pty),
        is_left("sleep 600 | cat", Stdout::OwnPty),
        is_left("read _ <>gate", Stdout::Pipe),
        is_left("read _ <>/dev/ptmx", Stdout::Pipe),
        is_left("act event-loop", Stdout::Pty),
        is_left("set -m; sleep 600 & kill -STOP $!; sleep 600", Stdout::Pipe),
    );
}

#[tokio::test]
async fn a_reader_that_cannot_be_inspected_shows_on_the_terminal_itself() {
    let (pty, pts, terminal) = Terminal::open().unwrap();
    assert!(!os::has_blocked_reader(&terminal));
    let reader = std::thread::spawn(move || rustix::io::read(&pts, &mut [0]));
    while !os::has_blocked_reader(&terminal) {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    rustix::io::write(&pty, b"\n").unwrap();
    assert_eq!(reader.join().unwrap(), Ok(1));
}

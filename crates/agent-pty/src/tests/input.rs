//! A child whose stdin is a pipe from us.

use std::time::Duration;

use super::{Fixture, Run};
use crate::{Ending, Next, Spawn, Stdin};

fn start(fixture: &Fixture, script: &str) -> Run {
    fixture.start(Spawn { stdin: Stdin::Pipe, ..fixture.sh(script) })
}

#[tokio::test]
async fn more_than_both_pipes_hold_comes_back_whole() {
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..3_000_000).map(|_| random.u8(..)).collect();
    let fixture = Fixture::new().await;
    let mut run = start(&fixture, "cat");
    bytes.chunks(700_000).for_each(|chunk| run.child.send(chunk));
    run.child.close_stdin();
    run.child.send(b"too late");
    assert_eq!(run.end().await, Ending::Exited(0));
    assert!(run.stdout == bytes);
}

#[tokio::test]
async fn a_child_that_does_not_read_still_ends() {
    let fixture = Fixture::new().await;
    let mut run = start(&fixture, "exec <&-; echo closed; exit 3");
    run.child.send(&vec![b'x'; 1_000_000]);
    assert_eq!(run.end().await, Ending::Exited(3));
}

#[tokio::test]
async fn what_is_left_unread_is_bounded() {
    let fixture = Fixture::new().await;
    let mut run = start(&fixture, "wc -c");
    (0..20).for_each(|_| run.child.send(&vec![b'x'; 1 << 20]));
    assert_eq!(run.end().await, Ending::Exited(0));
    assert_eq!(run.stdout().trim(), "0");
}

#[tokio::test]
async fn it_can_be_asked_to_stop_before_any_signal() {
    let fixture = Fixture::new().await;
    let mut run = start(&fixture, "echo ready; read word; echo \"heard $word\"; exec sleep 1000");
    run.until("ready", 1).await;
    run.child.stop();
    assert_eq!(run.child.next().await, Next::Stopping);
    run.child.send(b"stop\n");
    run.until("heard stop", 1).await;
    run.child.close_stdin();
    assert_eq!(run.end().await, Ending::Stopped);
}

#[tokio::test]
async fn one_that_does_not_listen_gets_the_signal_anyway() {
    let fixture = Fixture::new().await;
    let script = "trap 'echo interrupted; exit' INT; while :; do sleep 1; done";
    let stall_timeout = Duration::from_secs(1);
    let mut run = fixture.start(Spawn { stdin: Stdin::Pipe, stall_timeout, ..fixture.sh(script) });
    assert_eq!(run.child.next().await, Next::Stopping);
    assert_eq!(run.end().await, Ending::Stalled);
    assert_eq!(run.stdout(), "interrupted\n");
}

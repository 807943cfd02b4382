//! What a keeper costs.

use std::hint::black_box;
use std::os::fd::AsRawFd;

use super::Process;
use crate::Ending;
use crate::tests::{Fixture, Run};

/// A child that waits at the gate, and its keeper, once that sleeps.
async fn settled(fixture: &Fixture) -> (Run, Process) {
    let mut run = fixture.start(fixture.sh(r#"echo "pid $PPID;"; read _ <gate"#));
    let keeper = run.processes(1).await.remove(0);
    while !keeper.read("syscall").starts_with(&format!("{} ", libc::SYS_ppoll)) {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    keeper.reach_state('S');
    (run, keeper)
}

#[tokio::test]
async fn a_keeper_stays_small_while_our_heap_changes() {
    let fixture = Fixture::new().await;
    let gate = fixture.gate().await;
    let mut heap: Vec<Vec<u8>> = (0..4096).map(|_| vec![1; 4096]).collect();
    heap.push(vec![1; 16 << 20]);
    let (mut run, keeper) = settled(&fixture).await;
    heap.iter_mut().for_each(|block| block.fill(2));
    black_box(&heap);

    // Pages that it still shares with us count too, since they may become private copies.
    let kilobytes = keeper.proc_value("smaps_rollup", "Anonymous:");
    assert!(kilobytes <= 1024, "{kilobytes} kB");
    gate.open();
    assert_eq!(run.end().await, Ending::Exited(0));
    assert!(keeper.has_exited());
}

#[tokio::test]
async fn a_keeper_never_wakes_by_itself() {
    let fixture = Fixture::new().await;
    fixture.gate().await;
    let (_run, keeper) = settled(&fixture).await;
    let timeout = keeper.read("syscall").split(' ').nth(3).unwrap().to_owned();
    assert_eq!(timeout, "0x0", "its `ppoll` has a time limit");
}

#[tokio::test]
async fn none_of_our_descriptors_reaches_the_keeper_or_the_child() {
    let fixture = Fixture::new().await;
    fixture.gate().await;
    // Unlike the standard library's, this one would survive exec.
    let careless =
        rustix::io::dup(std::fs::File::create(fixture.path("private")).unwrap()).unwrap();
    let ours = std::fs::read_link(format!("/proc/self/fd/{}", careless.as_raw_fd())).unwrap();
    assert!(ours.ends_with("private"));

    let (_run, keeper) = settled(&fixture).await;
    let held = std::fs::read_dir(format!("/proc/{}/fd", keeper.pid)).unwrap();
    assert_eq!(held.count(), 5, "the terminal's two ends, the line, the lock and SIGCHLD");
    let (_, listing) = fixture.run(fixture.sh("ls /proc/$$/fd; :")).await;
    assert_eq!(listing.stdout(), "0\n1\n2\n");
}

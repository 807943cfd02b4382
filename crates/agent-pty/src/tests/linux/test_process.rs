//! The test binary as a process for other tests, where `sh` cannot make the system calls needed.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{env, thread};

use rustix::event::{FdSetElement, PollFd, PollFlags, epoll, fd_set_insert, poll, select};
use rustix::process::{setpgid, setsid};

use super::survivors::ESCAPERS;
use crate::tests::{Run, sh};
use crate::{Launcher, os};

pub(super) const ARGUMENTS: [&str; 5] =
    ["--exact", "tests::linux::test_process::act", "--ignored", "--nocapture", "--quiet"];

#[test]
#[ignore = "other tests run this as a process"]
fn act() {
    let Ok(role) = env::var("ROLE") else { return };
    let terminal = || File::options().read(true).write(true).open("/dev/tty").unwrap();
    let both_ways = epoll::EventFlags::IN | epoll::EventFlags::OUT | epoll::EventFlags::ET;
    match role.as_str() {
        "poll" => _ = poll(&mut [PollFd::new(&terminal(), PollFlags::IN)], None),
        "select" => select_on(&terminal()),
        "epoll" => event_loop(&terminal(), epoll::EventFlags::IN),
        "event-loop" => event_loop(&terminal(), both_ways),
        "background-read" => {
            setpgid(None, None).unwrap();
            _ = rustix::io::read(terminal(), &mut [0]);
        }
        "hidden-read" => {
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
                .unwrap();
            _ = rustix::io::read(terminal(), &mut [0]);
        }
        "hop" => hop(),
        "supervise" => supervise(),
        "search" => search(),
        other => panic!("no role {other}"),
    }
}

fn select_on(terminal: &File) {
    let mut set = [FdSetElement::default(); 16];
    fd_set_insert(&mut set, terminal.as_raw_fd());
    // SAFETY: the one descriptor in the set is open.
    _ = unsafe { select(terminal.as_raw_fd() + 1, Some(&mut set), None, None, None) };
}

/// Wakes ten times a second, as a runtime with a timer does.
fn event_loop(terminal: &File, interest: epoll::EventFlags) {
    let queue = epoll::create(epoll::CreateFlags::CLOEXEC).unwrap();
    epoll::add(&queue, terminal, epoll::EventData::new_u64(0), interest).unwrap();
    println!("looping");
    let tenth = Duration::from_millis(100).try_into().unwrap();
    let mut events = Vec::with_capacity(1);
    loop {
        events.clear();
        _ = epoll::wait(&queue, rustix::buffer::spare_capacity(&mut events), Some(&tenth));
    }
}

/// Keeps changing its pid and its session, for as long as the file `run` exists.
fn hop() {
    println!("hopping");
    while rustix::fs::access(c"run", rustix::fs::Access::EXISTS).is_ok() {
        // SAFETY: each new process makes only system calls, and none returns from here.
        if unsafe { libc::fork() } > 0 {
            break;
        }
        _ = setsid();
    }
    // SAFETY: as above.
    unsafe { libc::_exit(0) }
}

/// Launches a tree, prints its pids and waits to be killed.
#[tokio::main(flavor = "current_thread")]
async fn supervise() {
    // As a shell leaves it for a job in the background.
    // SAFETY: this installs no handler.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_IGN) };
    let launcher = Launcher::open("lock".as_ref()).await.unwrap();
    let script = format!(
        r#"{ESCAPERS}; grep SigIgn /proc/$$/status; echo "pid $PPID;"
        read answer </dev/tty; : >answered"#
    );
    let mut run = Run::new(launcher.spawn(sh(".".into(), &script)).unwrap());
    run.until(";\n", super::survivors::COUNT + 1).await;
    println!("{}end", run.stdout());
    loop {
        thread::park();
    }
}

/// Kills its children as a keeper does where the kernel does not list them.
fn search() {
    assert!(!os::kill_children_by_search());
    let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    assert!(os::kill_children_by_search());
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
}

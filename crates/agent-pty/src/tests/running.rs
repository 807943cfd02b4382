//! Starting, reading, stopping and timing out.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::Fixture;
use crate::{Ending, Next, Spawn, SpawnError, Stdout, Stream};

#[tokio::test]
async fn streams_and_the_exit_code_arrive_apart() {
    let fixture = Fixture::new().await;
    let (ending, mut run) = fixture.run(fixture.sh("echo out; echo err >&2; exit 7")).await;
    assert_eq!(ending, Ending::Exited(7));
    assert_eq!((run.stdout().as_str(), run.terminal().as_str()), ("out\n", "err\r\n"));
    run.child.stop();
    assert_eq!(run.end().await, Ending::Exited(7), "the ending is repeated as it was");
}

#[tokio::test]
async fn a_signal_is_told_from_an_exit() {
    let fixture = Fixture::new().await;
    assert_eq!(fixture.run(fixture.sh("kill -TERM $$")).await.0, Ending::Signalled(libc::SIGTERM));
    assert_eq!(fixture.run(fixture.sh("exit 255")).await.0, Ending::Exited(255));
}

#[tokio::test]
async fn the_pty_controls_it_wherever_its_stdout_goes() {
    let fixture = Fixture::new().await;
    let script = "exec 2>&-; stty size </dev/tty >/dev/tty; [ -t 1 ] && echo tty || echo pipe";
    for (stdout, printed, shown) in [
        (Stdout::Pipe, "pipe\n", "40 120\r\n"),
        (Stdout::Pty, "", "40 120\r\ntty\r\n"),
        (Stdout::OwnPty, "tty\n", "40 120\r\n"),
    ] {
        let (ending, run) = fixture.run(Spawn { stdout, ..fixture.sh(script) }).await;
        assert_eq!(ending, Ending::Exited(0));
        assert_eq!((run.stdout().as_str(), run.terminal().as_str()), (printed, shown));
    }
}

#[tokio::test]
async fn every_byte_of_a_large_file_comes_back() {
    let fixture = Fixture::new().await;
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = (0..1_000_000).map(|_| random.u8(..)).collect();
    fs::write(fixture.path("input"), &bytes).unwrap();
    for stdout in [Stdout::Pipe, Stdout::OwnPty] {
        let spawn =
            Spawn { stdin: crate::Stdin::File(fixture.path("input")), stdout, ..fixture.sh("cat") };
        assert!(fixture.run(spawn).await.1.stdout == bytes, "{stdout:?}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn final_output_of_many_children_is_never_lost() {
    let fixture = Fixture::new().await;
    let mut all = tokio::task::JoinSet::new();
    for number in 0..60 {
        let stdout = [Stdout::Pipe, Stdout::OwnPty][number % 2];
        let script = format!("printf {number}; printf {number} >&2");
        let mut run = fixture.start(Spawn { stdout, ..fixture.sh(&script) });
        all.spawn(async move { (number, run.end().await, run.stdout(), run.terminal()) });
    }
    for (number, ending, stdout, terminal) in all.join_all().await {
        let number = number.to_string();
        assert_eq!((ending, &stdout, &terminal), (Ending::Exited(0), &number, &number));
    }
}

#[tokio::test]
async fn it_gets_only_the_given_environment_and_an_empty_stdin() {
    let fixture = Fixture::new().await;
    let mut spawn = Spawn { program: "env".into(), args: Vec::new(), ..fixture.sh("") };
    spawn.env.set("PWD", "/elsewhere");
    let path = spawn.env.get("PATH").unwrap().to_owned();
    let expected = format!("PATH={path}\nPWD={}\n", spawn.cwd.display());
    let printed = fixture.run(spawn).await.1.stdout();
    let is_mark = |line: &&str| cfg!(target_os = "macos") && line.starts_with("RALPH_TREE_");
    let given: String = printed.split_inclusive('\n').filter(|line| !is_mark(line)).collect();
    assert_eq!(given, expected);
    assert_eq!(fixture.run(fixture.sh("read line")).await.0, Ending::Exited(1));
}

#[tokio::test]
async fn a_program_is_found_by_the_childs_path_or_directory() {
    let fixture = Fixture::new().await;
    fs::create_dir(fixture.path("bin")).unwrap();
    // A link, since a script just written may still be open in another test's fork.
    std::os::unix::fs::symlink("/bin/sh", fixture.path("bin/mine")).unwrap();
    let mut by_path = Spawn { program: "mine".into(), ..fixture.sh("exit 3") };
    by_path.env.set("PATH", "/nowhere:bin");
    assert_eq!(fixture.run(by_path).await.0, Ending::Exited(3));
    let by_directory = Spawn { program: "bin/mine".into(), ..fixture.sh("exit 4") };
    assert_eq!(fixture.run(by_directory).await.0, Ending::Exited(4));
}

#[tokio::test]
async fn a_script_with_no_first_line_is_run_by_the_shell() {
    let fixture = Fixture::new().await;
    fixture.run(fixture.sh(r#"echo 'echo "$1|$2"' >script; chmod +x script"#)).await;
    let (_, run) = fixture.run(Spawn { program: "./script".into(), ..fixture.sh("a $b") }).await;
    assert_eq!(run.stdout(), "-c|a $b\n");
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let fixture = Fixture::new().await;
    fixture.run(fixture.sh("echo '#!/no/such/shell' >script; chmod +x script; : >plain")).await;
    fs::set_permissions(fixture.path("plain"), fs::Permissions::from_mode(0o644)).unwrap();
    let gate = fixture.gate().await;
    let error = |spawn| fixture.launcher.spawn(spawn).unwrap_err();
    let of_program =
        |name: &str| error(Spawn { program: name.into(), ..fixture.sh("") }).to_string();

    assert_eq!(of_program("nope"), "cannot find `nope`: install it, or give its full path");
    assert!(of_program("./script").ends_with("that its first line names is missing"));
    assert!(of_program("./plain").ends_with("is it an executable file?"));
    assert!(matches!(error(fixture.sh(&"x".repeat(8 << 20))), SpawnError::Start { .. }));
    assert!(matches!(error(fixture.sh("a\0b")), SpawnError::Start { .. }));
    let nowhere = Spawn { cwd: fixture.path("gone"), ..fixture.sh("") };
    assert!(matches!(error(nowhere), SpawnError::NoDirectory(_)));
    for stdin in [fixture.path("gone"), gate.0] {
        let spawn = Spawn { stdin: crate::Stdin::File(stdin), ..fixture.sh("") };
        assert!(matches!(error(spawn), SpawnError::Stdin { .. }));
    }
}

#[tokio::test]
async fn stop_lets_it_print_final_output() {
    let fixture = Fixture::new().await;
    let script = "trap 'echo cost; exit 0' INT; sleep 600 & echo ready; wait";
    let mut run = fixture.start(fixture.sh(script));
    run.until("ready", 1).await;
    run.child.stop();
    assert_eq!(run.end().await, Ending::Stopped);
    assert_eq!(run.stdout(), "ready\ncost\n");
}

#[tokio::test]
async fn endless_output_hides_neither_the_other_stream_nor_a_stop() {
    let fixture = Fixture::new().await;
    let mut child = fixture.start(fixture.sh("yes & echo seen >&2; wait")).child;
    let (mut flooded, mut seen) = (0, false);
    while flooded < 1 << 20 || !seen {
        match child.next().await {
            Next::Output(Stream::Stdout, bytes) => flooded += bytes.len(),
            Next::Output(Stream::Terminal, _) => seen = true,
            other => panic!("{other:?}"),
        }
    }
    child.stop();
    while let Next::Output(..) = child.next().await {}
    assert_eq!(child.next().await, Next::Ended(Ending::Stopped));
}

#[tokio::test]
async fn endless_output_times_out() {
    let fixture = Fixture::new().await;
    for stdout in [Stdout::Pipe, Stdout::Pty] {
        let spawn = Spawn { stdout, timeout: Duration::from_millis(200), ..fixture.sh("yes") };
        let mut child = fixture.start(spawn).child;
        while let Next::Output(..) = child.next().await {}
        assert_eq!(child.next().await, Next::Ended(Ending::TimedOut));
    }
}

#[tokio::test]
async fn limits_of_no_time_and_of_all_time_work() {
    let fixture = Fixture::new().await;
    let at_once = Spawn { timeout: Duration::ZERO, ..fixture.sh("sleep 600") };
    assert_eq!(fixture.run(at_once).await.0, Ending::TimedOut);
    let never =
        Spawn { timeout: Duration::MAX, stall_timeout: Duration::MAX, ..fixture.sh("true") };
    assert_eq!(fixture.run(never).await.0, Ending::Exited(0));
}

#[tokio::test]
async fn one_that_stays_after_its_result_is_ended() {
    let fixture = Fixture::new().await;
    let mut run = fixture.start(fixture.sh("echo result; while :; do echo waiting; sleep 1; done"));
    run.until("result", 1).await;
    run.child.finished();
    assert_eq!(run.end().await, Ending::Lingered);
}

#[tokio::test]
async fn cancelling_next_loses_nothing() {
    let fixture = Fixture::new().await;
    let mut run = fixture.start(fixture.sh("seq 100000"));
    let mut cancelled = 0;
    loop {
        tokio::select! {
            biased;
            ending = run.step() => if ending.is_some() { break },
            () = std::future::ready(()) => {
                cancelled += 1;
                tokio::task::yield_now().await;
            }
        }
    }
    assert!(cancelled > 0);
    assert!(run.stdout().lines().map(|line| line.parse::<u32>().unwrap()).eq(1..=100_000));
}

/// So it is with an agent's shell, once the agent has exited. Linux has `linux::survivors`.
#[cfg(target_os = "macos")]
#[tokio::test]
async fn an_orphan_in_a_session_of_its_own_is_ended() {
    let fixture = Fixture::new().await;
    // macOS has no `setsid` command.
    let orphan = r#"perl -MPOSIX -e 'setsid; $| = 1; print "$$\n"; sleep 600'"#;
    let (ending, run) = fixture.run(fixture.sh(&format!("{{ {orphan} & }} | head -1"))).await;
    assert_eq!(ending, Ending::Exited(0));
    // It may be left as a zombie, for whoever has adopted it.
    let pid: u32 = run.stdout().trim().parse().unwrap();
    let is_alive = format!("ps -o stat= -p {pid} | grep -qv Z");
    assert_eq!(
        fixture.run(fixture.sh(&format!("ps $$ || exit 2; {is_alive}"))).await.0,
        Ending::Exited(1)
    );
}

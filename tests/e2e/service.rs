//! The supervisor: its lock, its socket, its start and its end, and who may drive it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;

use crate::support::*;

const ONE_TASK: &str = "- Greet `id: greet` `accept: test -f hello`";

/// The socket, by a path that is short wherever these tests are built.
fn at_socket<T>(world: &World, act: impl FnOnce(PathBuf) -> std::io::Result<T>) -> T {
    let dir = File::open(world.state().path()).unwrap();
    act(format!("/proc/self/fd/{}/supervisor.sock", dir.as_raw_fd()).into()).unwrap()
}

/// A connection on which the greeting has been read.
fn connect(world: &World) -> UnixStream {
    let mut stream = at_socket(world, UnixStream::connect);
    assert_eq!(receive(&mut stream).unwrap()["protocol"], ralph_ipc::PROTOCOL);
    stream
}

fn frame(message: &Value) -> Vec<u8> {
    let text = message.to_string();
    [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat()
}

fn receive(stream: &mut UnixStream) -> Option<Value> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).ok()?;
    let mut content = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut content).unwrap();
    Some(serde_json::from_slice(&content).unwrap())
}

fn ask(world: &World, ask: Value) -> UnixStream {
    let mut stream = connect(world);
    let request =
        json!({"project": {"dir": world.checkout(), "env": world.variables(), "ask": ask}});
    stream.write_all(&frame(&request)).unwrap();
    stream
}

/// What the open descriptors of `pid` lead to.
fn descriptors(pid: u32) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    entries.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()).collect()
}

/// A world whose one task is in its agent's hands until the signal `go`.
fn busy_world() -> World {
    let world = World::new();
    world.plan(ONE_TASK).agent("signal started; await go; touch hello");
    world.ralph("run plan.md --background").success();
    world.await_signal("started");
    world
}

#[test]
fn start_status_and_stop_agree() {
    let world = World::new();
    world.ralph("service status").code(2).says("radioactive_ralph service start");
    world.ralph("service stop").success().says("No supervisor is running");
    assert!(!world.state().path().exists());

    world.ralph("service start").success().says("Started");
    let pid = format!("pid {}", world.supervisor_pid());
    world.ralph("service start").success().says("already running").says(&pid);
    world.ralph("service status").success().says(&pid);
    world.ralph("--supervisor").code(2).says("already running").says(&pid);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(world.state().path()), 0o700);
    assert_eq!(mode(&world.state().socket_file()), 0o600);

    world.ralph("service stop").success().says("Stopped");
    assert!(!world.state().socket_file().exists());
    world.ralph("service status").code(2);
    world.await_no_leftovers();
}

#[test]
fn racing_starts_reach_one_supervisor() {
    let world = World::new();
    let starts: Vec<_> = (0..8).map(|_| world.spawn("service start")).collect();
    let outputs: Vec<_> = starts.into_iter().map(Running::finish).collect();
    let pid = format!("pid {},", world.supervisor_pid());
    for output in outputs {
        output.success().says(&pid);
    }
    world.await_no_leftovers();
}

#[test]
fn a_stale_socket_is_no_obstacle() {
    let world = World::new();
    world.ralph("service start").success();
    world.kill_supervisor();
    assert!(world.state().socket_file().exists());
    world.ralph("service status").code(2);
    world.ralph("service start").success().says("Started");
}

#[test]
fn a_plan_runs_from_a_state_directory_with_a_200_byte_path() {
    let world = World::new();
    let state = world.root().join("s".repeat(200));
    world.env("RALPH_STATE_DIR", &state).plan(ONE_TASK).agent("touch hello");
    world.ralph("run plan.md").success();
    assert_eq!(world.landed(), ["greet"]);
    assert!(state.join("supervisor.sock").exists());
    world.ralph("service stop").success().says("Stopped");
}

#[test]
fn a_relative_state_directory_starts_where_the_command_does() {
    let world = World::new();
    world.command("service start").env("RALPH_STATE_DIR", "../state").run().success();
    world.ralph("service status").success();
}

#[test]
fn a_start_that_fails_says_why() {
    let world = World::new();
    world.write(world.state().path().join("ralph.db"), "not a database, but the user's".repeat(99));
    world.ralph("service start").code(2).says("did not start").says("ralph.db");
    world.write("file", "");
    for command in ["service start", "--supervisor"] {
        let call = world.command(command).env("RALPH_STATE_DIR", world.path("file"));
        call.run().code(2).says("project/file").says("RALPH_STATE_DIR");
    }
    world.await_no_leftovers();
}

#[test]
fn it_keeps_nothing_of_the_shell_that_started_it() {
    let world = World::new();
    let script = r#"exec 7>held; "$0" service start"#;
    world.command(["-c", script, BINARY]).program("sh").spawn_on_terminal().finish().success();

    let pid = world.supervisor_pid();
    let held = descriptors(pid);
    assert!(held.contains(&world.state().lock_file()), "{held:?}");
    assert!(!held.iter().any(|it| it.ends_with("held") || it.starts_with("/dev/pts")), "{held:?}");
    assert_eq!(fs::read_link(format!("/proc/{pid}/cwd")).unwrap(), Path::new("/"));
    let stat = world.read(format!("/proc/{pid}/stat"));
    let session = stat.rsplit_once(") ").unwrap().1.split(' ').nth(3);
    assert_eq!(session, Some(pid.to_string().as_str()));
}

#[test]
fn stop_pauses_a_plan_and_its_follower_hears_of_it() {
    let world = World::new();
    world.plan(ONE_TASK).agent("signal started; hang");
    let mut run = world.spawn("run plan.md");
    run.await_text("greet");
    world.await_signal("started");
    world.ralph("service status").success().says("1 active plan");

    world.ralph("service stop").success().says("paused 1 plan");
    run.finish().code(1).says("paused");
    assert_eq!(world.try_supervisor_pid(), None);
    world.await_no_leftovers();
    assert_eq!(world.plan_status()["state"], "paused");
}

#[test]
fn a_plan_carries_on_through_a_restart() {
    let world = busy_world();
    let old = world.supervisor_pid();
    world.ralph("service restart").success().says("Restarted");
    assert_ne!(world.supervisor_pid(), old);
    world.signal("go").ralph("plan wait").success();
    assert_eq!(world.landed(), ["greet"]);
}

#[test]
fn a_signal_ends_it_in_order_and_leaves_the_plan_active() {
    for signal in [Signal::TERM, Signal::INT] {
        let world = World::new();
        world.plan(ONE_TASK).agent("signal started; await go; touch hello");
        let mut supervisor = world.spawn("--supervisor");
        supervisor.await_text("ready").signal(Signal::HUP);
        world.ralph("run plan.md --background").success();
        world.await_signal("started");
        assert_eq!(world.supervisor_pid(), supervisor.pid());

        supervisor.signal(signal);
        supervisor.finish().success();
        world.await_no_leftovers();
        world.signal("go").ralph("plan wait").success();
    }
}

#[test]
fn it_ends_with_its_workers_when_its_state_directory_goes() {
    let world = World::new();
    world.ralph("service start").success();
    let pid = world.supervisor_pid();
    // It writes as it ends, which may disturb a removal.
    eventually("the removal", || fs::remove_dir_all(world.state().path()).is_ok());
    eventually("its end", || !world.is_alive(pid));

    let world = busy_world();
    fs::rename(world.state().path(), world.root().join("elsewhere")).unwrap();
    eventually("its end", || world.processes().is_empty());
}

#[test]
fn garbage_on_the_socket_disturbs_nobody() {
    let world = busy_world();
    let pid = world.supervisor_pid();
    let refusal = |bytes: &[u8]| {
        let mut stream = connect(&world);
        stream.write_all(bytes).unwrap();
        let answer = receive(&mut stream).unwrap()["refused"].to_string();
        assert_eq!(receive(&mut stream), None);
        answer
    };
    assert!(refusal(b"GET / HTTP/1.1\r\n\r\n").contains("more than"));
    assert!(refusal(b"\0\0\0\x03\xff\xfe\0").contains("does not understand"));
    assert!(refusal(&frame(&json!({"from_the_future": 1}))).contains("service restart"));

    // One says nothing, one stops in mid-frame, and one never reads its answer.
    let mut silent = [connect(&world), connect(&world)];
    silent[1].write_all(b"\x03\0\0\0{").unwrap();
    let _deaf = ask(&world, json!({"follow": {"scope": "all", "lend_environment": false}}));
    world.signal("go").ralph("plan wait").success();
    assert_eq!(world.supervisor_pid(), pid);
    world.ralph("service stop").success();
}

#[test]
fn a_crowd_is_turned_away_until_it_thins() {
    let world = World::new();
    world.ralph("service start").success();
    let mut crowd: Vec<_> = (0..255).map(|_| connect(&world)).collect();
    eventually("a refusal", || {
        crowd.push(connect(&world));
        world.ralph("status").stderr.contains("too many clients")
    });
    drop(crowd);
    eventually("a free seat", || world.ralph("status").status.success());
}

#[test]
fn a_client_that_stops_reading_holds_up_neither_a_plan_nor_a_stop() {
    let world = World::new();
    world.plan(ONE_TASK).agent("signal started; await go; seq 300000; touch hello");
    world.ralph("run plan.md --background").success();
    world.await_signal("started");
    let query = json!({"task": {"task": "greet"}, "raw": true, "follow": true});
    let mut deaf = ask(&world, json!({"logs": query}));
    world.signal("go").ralph("plan wait").success();
    let mut start = [0; 5];
    deaf.read_exact(&mut start).unwrap();
    assert_eq!(start[4], 0, "the log was not being sent");
    world.ralph("service stop").success();
}

#[test]
fn a_client_that_hangs_up_frees_its_subscription() {
    let world = busy_world();
    let pid = world.supervisor_pid();
    let before = descriptors(pid);
    let mut follower = ask(&world, json!({"follow": {"scope": "all", "lend_environment": false}}));
    assert!(receive(&mut follower).unwrap()["update"].is_object());
    let is_socket = |it: &PathBuf| it.to_string_lossy().starts_with("socket:");
    let own =
        descriptors(pid).into_iter().find(|it| is_socket(it) && !before.contains(it)).unwrap();
    drop(follower);
    eventually("the connection's end", || !descriptors(pid).contains(&own));
}

#[test]
fn a_client_of_another_version_is_told_what_to_do_and_can_restart() {
    let world = World::new();
    fs::create_dir(world.state().path()).unwrap();
    let listener = at_socket(&world, UnixListener::bind);
    let old = thread::spawn(move || {
        let hello = json!({"protocol": 0, "version": "0.0.1", "pid": 1, "active_plans": 1});
        listener.incoming().find_map(|stream| {
            let mut stream = stream.unwrap();
            stream.write_all(&frame(&hello)).unwrap();
            receive(&mut stream)
        })
    });
    for command in ["status", "service status", "service start"] {
        world.ralph(command).code(2).says("0.0.1").says("radioactive_ralph service restart");
    }
    world.ralph("service restart").success().says("Restarted");
    assert_eq!(old.join().unwrap(), Some(json!({"shutdown": {"pause": false}})));
    world.ralph("status").success();
}

#[test]
fn a_worker_can_look_but_cannot_approve_its_own_gate() {
    let world = World::new();
    world.env("PROGRAM", BINARY).env("CHECKOUT", world.checkout());
    world.plan(&format!("{ONE_TASK}\n- Ship `id: ship` `run: touch shipped` [approval]"));
    world.agent(
        r#"
        try() { "$PROGRAM" "$@" >>"$SCRATCH/said" 2>&1; echo "$? $*" >>"$SCRATCH/tried"; }
        try status
        try approve ship
        try skip ship
        try config set max_attempts 9
        try service stop
        try service restart
        # An orphan, in the user's own checkout.
        (cd "$CHECKOUT"; { await orphaned; try approve ship; signal tried; } &)
        signal orphaned; await tried
        touch hello
        "#,
    );
    world.ralph("run plan.md --no-wait").code(1);
    assert_eq!(
        world.notes("tried"),
        [
            "0 status",
            "2 approve ship",
            "2 skip ship",
            "2 config set max_attempts 9",
            "2 service stop",
            "2 service restart",
            "2 approve ship"
        ]
    );
    assert_eq!(world.notes("said").concat().matches("cannot drive its own supervisor").count(), 6);
    assert_eq!(world.states(), "greet=done ship=ready_pending_approval");
    world.ralph("approve ship").success();
}

#[test]
fn the_log_follows_ralph_log_and_holds_no_request() {
    let world = World::new();
    world.env("RALPH_LOG", "trace").ralph("service start").success();
    world.env("API_TOKEN", "hunter2-hunter2").ralph("status").success();
    let mut stream = connect(&world);
    stream.write_all(&frame(&json!("hunter2-hunter2"))).unwrap();
    receive(&mut stream).unwrap();
    world.ralph("service stop").success();
    let log = world.read(world.state().log_file());
    assert!(log.contains("DEBUG") && !log.contains("hunter2"), "{log}");

    world.env("RALPH_LOG", "error").ralph("service start").success();
    assert_eq!(world.read(world.state().log_file()), log);
}

#[test]
fn messages_name_the_program_as_it_was_called() {
    let world = World::new();
    let link = world.bin().join("ralph");
    symlink(BINARY, &link).unwrap();
    let ralph =
        |args: &str| world.command(args).program(&link).run().never_says("radioactive_ralph");
    ralph("service status").code(2).says("`ralph service start`");
    ralph("--help").success().says("Usage: ralph").says("ralph demo");
    ralph("--version").success().says(&format!("ralph {}", ralph_ipc::VERSION));
    ralph("completions bash").success().says("complete -F _ralph");
    ralph("servise").code(2).says("service");
}

#[test]
fn install_hands_the_supervisor_to_systemd_and_uninstall_takes_it_back() {
    let world = World::new();
    let unit = world.home().join(".config/systemd/user/radioactive-ralph.service");
    world.ralph("service install").code(1).says("systemctl").says("service start");
    assert!(!unit.exists());

    // No test has a session's systemd to talk to, so this one notes what it is asked.
    world.env("PROGRAM", BINARY).env("API_TOKEN", "hunter2").program(
        "systemctl",
        r#"echo "$2" >>"$SCRATCH/asked"
        if [ "$2" = restart ]; then "$PROGRAM" --supervisor >/dev/null 2>&1 & fi"#,
    );
    world.ralph("service install").success();
    let text = world.read(&unit);
    assert!(text.contains(BINARY) && text.contains(world.bin().to_str().unwrap()), "{text}");
    assert!(!text.contains("hunter2"), "{text}");
    world.ralph("service restart").success();
    world.ralph("service status").success().says("radioactive-ralph.service");
    world.ralph("service uninstall").success().says("Removed");
    assert!(!unit.exists());
    assert_eq!(world.notes("asked"), ["daemon-reload", "enable", "restart", "restart", "disable"]);
    world.ralph("service uninstall").success().says("not installed");
}

#[test]
fn verify_runs_every_check_and_needs_no_supervisor() {
    let world = World::new();
    world.plan("- A `id: a` `accept: echo the reason; test -f a`\n- B `id: b` `accept: true`");
    let verify = || world.ralph("verify plan.md --check 'test -f README.md'");
    verify().code(1).says("FAIL  a:").says("| the reason").says("pass  b:").says("1 of 3 checks");
    world.write("a", "");
    verify().success().says("pass  project: test -f README.md").says("3 checks passed");
    world.plan("- Nothing checks this").ralph("verify plan.md").code(2).says("no checks");
    assert_eq!(world.try_supervisor_pid(), None);
}

#[test]
#[cfg(target_os = "linux")]
fn the_lock_is_free_once_stop_has_answered() {
    use rustix::process::{Pid, setpriority_process};
    use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};

    // On one core, a client of higher priority runs as soon as the exit has closed its socket.
    let mut one_core = CpuSet::new();
    one_core.set(sched_getcpu());
    sched_setaffinity(None, &one_core).unwrap();
    let world = World::new();
    let mut supervisor = world.spawn("--supervisor");
    supervisor.await_text("ready");
    setpriority_process(Pid::from_raw(supervisor.pid().cast_signed()), 19).unwrap();

    let lock = File::open(world.state().lock_file()).unwrap();
    assert!(lock.try_lock().is_err());
    world.ralph("service stop").success();
    lock.try_lock().unwrap();
}

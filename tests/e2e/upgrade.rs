//! What `run` and `plan resume` do about a supervisor from before an upgrade.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;

use ralph_ipc::{PROTOCOL, VERSION};

use crate::support::*;

const GREET: &str = "- Greet `id: greet` `accept: test -f hello`";

/// Makes the world's supervisor greet as `version`. Later commands get a new state directory, whose
/// socket leads through here to that supervisor.
fn pose_as(world: &World, version: &'static str, protocol: u32) {
    pose_without(world, version, protocol, None);
}

/// As [`pose_as`], for a supervisor that does not know the request or the field called `unknown`.
fn pose_without(
    world: &World,
    version: &'static str,
    protocol: u32,
    unknown: Option<&'static str>,
) {
    let real_dir = File::open(world.state().path()).unwrap();
    fs::create_dir(world.env("RALPH_STATE_DIR", world.root().join("front")).state().path())
        .unwrap();
    // A path through the open directory is short wherever these tests are built.
    let socket = |dir: &File| format!("/proc/self/fd/{}/supervisor.sock", dir.as_raw_fd());
    let listener = UnixListener::bind(socket(&File::open(world.state().path()).unwrap())).unwrap();
    let pass = |mut from: UnixStream, mut to: UnixStream| {
        thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
    };
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut client, _) = listener.accept()?;
            let mut real = UnixStream::connect(socket(&real_dir))?;
            let mut hello = read_frame(&mut real)?;
            (hello["version"], hello["protocol"]) = (version.into(), protocol.into());
            write_frame(&mut client, &hello.to_string())?;
            if let Some(name) = unknown
                && let Ok(request) = read_frame(&mut client)
            {
                let request = request.to_string().replace(&format!("\"{name}\""), "\"unknown\"");
                write_frame(&mut real, &request)?;
            }
            pass(client.try_clone()?, real.try_clone()?);
            pass(real, client);
        }
    });
}

fn read_frame(stream: &mut UnixStream) -> io::Result<Value> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut frame)?;
    Ok(serde_json::from_slice(&frame)?)
}

fn write_frame(stream: &mut UnixStream, json: &str) -> io::Result<()> {
    stream.write_all(&[&(json.len() as u32).to_be_bytes(), json.as_bytes()].concat())
}

#[test]
fn run_replaces_an_idle_older_supervisor() {
    for protocol in [PROTOCOL, PROTOCOL - 1] {
        let world = World::new();
        world.plan(GREET).agent("touch hello").ralph("service start").success();
        let old = world.supervisor_pid();
        pose_as(&world, "0.0.1", protocol);
        world.ralph("doctor").says("! supervisor").says("still version 0.0.1");

        world.ralph("run plan.md").success().says("Replacing the idle supervisor of version 0.0.1");
        assert_eq!(world.landed(), ["greet"]);
        assert_ne!(world.supervisor_pid(), old);
        eventually("the old one's end", || !world.is_alive(old));
    }
}

#[test]
fn run_leaves_a_busy_older_supervisor_alone_with_a_note() {
    for protocol in [PROTOCOL, PROTOCOL - 1] {
        let world = World::new();
        world.write("second.md", "- Wave `id: wave` `run: touch waved`").commit("Plan more");
        world.plan(GREET).agent("signal started; await go; touch hello");
        world.ralph("run plan.md --background").success();
        let old = world.await_signal("started").supervisor_pid();
        pose_as(&world, "0.0.1", protocol);

        let run = world.ralph("run second.md").says("version 0.0.1").says("service restart");
        if protocol == PROTOCOL {
            run.success().says("busy with 1 plan");
        } else {
            run.code(2);
        }
        assert!(world.is_alive(old));
        world.signal("go");
        eventually("the first plan's delivery", || world.exists("hello"));
        assert_eq!(world.worked(), ["greet"]);
    }
}

#[test]
fn run_never_replaces_a_newer_supervisor() {
    let world = World::new();
    world.plan(GREET).agent("touch hello").ralph("service start").success();
    let newer = world.supervisor_pid();
    pose_as(&world, "999.0.0", PROTOCOL);
    world.ralph("run plan.md").success().never_says("Replacing");
    assert_eq!(world.supervisor_pid(), newer);
}

#[test]
fn resume_keeps_the_settings_where_an_older_supervisor_runs_or_stored_the_plan() {
    for (unknown, note) in [("plan_settings", "too old"), ("call_layers", "keeps its settings")] {
        let world = World::new();
        world.plan(GREET).agent("signal started; await go; touch hello");
        world.ralph("service start").success();
        pose_without(&world, VERSION, PROTOCOL, Some(unknown));
        world.ralph("run plan.md --background").success();
        world.await_signal("started").ralph("plan pause").success();

        world.signal("go").set("checks", ["false"]);
        world.ralph("plan resume").success().says(note).never_says("Changed settings");
        world.ralph("plan wait").success();
    }
}

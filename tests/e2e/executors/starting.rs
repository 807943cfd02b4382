//! Finding Ralph and the agents on the other side, and saying what is wrong there.

use super::{await_nothing_left, making};
use crate::support::{Value, World};

/// Puts a script on the workers' `PATH` alone.
fn install(world: &World, name: &str, script: &str) {
    world.executable(world.workers_home().join("bin").join(name), script);
}

#[test]
fn another_version_is_named_and_a_copy_that_no_agent_can_write_takes_its_place() {
    let world = making(
        "a",
        r#"copy=$(ls "$HOME"/.ralph-worker.*/radioactive_ralph); if rm -f "$copy"; then exit 1; fi"#,
    );
    install(&world, "radioactive_ralph", "[ $1 = --version ] && echo 'radioactive_ralph 0.0.7'");
    let run = world.set("executor.binary", "~/bin/radioactive_ralph").ralph("run plan.md").code(1);
    run.says("radioactive_ralph 0.0.7").says("install radioactive_ralph").says("executor.binary");
    assert!(world.turns().is_empty());

    world
        .set("executor.binary", Value::Null)
        .ralph("run plan.md")
        .success()
        .says("0.0.7")
        .says("is copied");
    await_nothing_left(&world);
}

#[test]
fn another_architecture_is_named_with_the_remedy() {
    let world = making("a", "");
    install(&world, "uname", "[ $1 = -n ] && echo box || echo Linux riscv64");
    let run = world.set("executor.binary", Value::Null).ralph("run plan.md").code(1);
    run.says("box has no radioactive_ralph").says("cannot run there").says("for Linux riscv64");
    await_nothing_left(&world);
}

#[test]
fn agents_are_looked_for_there_and_not_here() {
    let world = making("a", "");
    world.set("provider", Value::Null).program("claude", "exit 1");
    let path = world.root().join("plain");
    world.sh(&format!("cp -R {} {}; rm {1}/claude", world.bin().display(), path.display()));
    world.behind(&format!(r#"PATH="$HOME/bin:{}" exec "$@""#, path.display()));
    world.ralph("doctor --workspace").code(1).says("is on the worker's PATH");
    world.ralph("run plan.md").code(1).says("the workers have no agent");
    world
        .set("provider", "claude")
        .ralph("run plan.md")
        .code(1)
        .says("on the workers, cannot run claude");

    let result = r#"{"type":"turn.completed","usage":{"input_tokens":7,"cached_input_tokens":0,"output_tokens":1}}"#;
    install(&world, "codex", &format!("[ $1$MINE = exec1 ] || exit 1; touch a; echo '{result}'"));
    world.set("bindings.codex.env.MINE", "1");
    world
        .set("provider", Value::Null)
        .ralph("run plan.md --budget 1")
        .success()
        .says("codex reports no cost");
    assert_eq!(world.task("a")["provider"], "codex");
    assert_eq!(world.plan_status()["usage"]["codex"]["input_tokens"], 7);
}

#[test]
fn run_says_when_nothing_contains_the_agents_there() {
    let world = making("a", "");
    world
        .ralph("run plan.md --set sandbox.enabled=false")
        .success()
        .says("nothing contains the agents on the workers");

    // With no home, Ralph's own files end up in a temporary directory.
    let world = making("a", "");
    world
        .behind(r#"HOME=/nonexistent exec "$@""#)
        .ralph("run plan.md")
        .success()
        .says("the sandbox does not protect it");
}

#[test]
fn doctor_tries_a_worker_from_end_to_end() {
    let world = making("a", "");
    world.set("checks", [r#"case $PWD in *.ralph-worker.*) ;; *) false ;; esac"#]);
    world.ralph("doctor").success().says("doctor --workspace");
    assert!(world.notes("workers").is_empty());
    world
        .ralph("doctor --workspace")
        .success()
        .says("has started, and answers")
        .says("passes in it")
        .says("found on the worker");
    assert_eq!(world.notes("workers").len(), 1);
    await_nothing_left(&world);

    world.behind("echo 'Permission denied (publickey).' >&2; exit 255");
    world.ralph("doctor --workspace").code(1).says("Permission denied (publickey).");
}

#[test]
fn doctor_says_why_it_waits_and_leaves_no_command_waiting_when_interrupted() {
    let world = making("a", "");
    let queue = "sleep 3600 & while :; do echo 'job 7 queued' >&2; sleep 0.2; done";
    let mut doctor = world.behind(queue).spawn("doctor --workspace");
    doctor.await_text("waiting for a worker: job 7 queued");
    doctor.signal(crate::support::Signal::INT);
    doctor.finish().code(130);
    await_nothing_left(&world);
}

#[test]
fn a_login_that_prints_a_greeting_works_and_a_command_that_fails_pauses_the_plan() {
    let world = making("a", "");
    world.behind("echo 'Could not resolve hostname' >&2; exit 255");
    world.ralph("run plan.md").code(1).says("Could not resolve hostname").says("executor.command");
    assert_eq!(world.plan_status()["state"], "paused");

    // As ssh does, it joins the words and gives them to a shell.
    world
        .behind(r#"printf 'Welcome\n\377 no line break'; exec sh -c "$*""#)
        .ralph("run plan.md")
        .success();
}

#[test]
fn an_idle_worker_gives_way_to_one_that_a_scheduler_has_queued() {
    let world = making("a", "");
    world.behind(
        r#"until mkdir "$SCRATCH/node" 2>/dev/null; do echo 'job queued' >&2; sleep 0.2; done
        "$@"; rmdir "$SCRATCH/node""#,
    );
    world.ralph("run plan.md").success().says("job queued");
}

#[test]
fn what_can_never_work_is_refused_before_anything_starts() {
    let world = making("a", "");
    world.write("pod.yaml", "hostNetwork: true\n");
    for (flags, said) in [
        ("--in-place", "cannot work in your own directory"),
        ("--set executor.command=[]", "has no command"),
        ("--set 'executor.command=ssh box'", "as a list of words"),
        ("--executor kubernetes", "the workers have no image"),
        ("--executor kubernetes --set executor.image=a", "`kubectl` is not on PATH"),
        ("--executor kubernetes --set executor.pod=pod.yaml", "pod.yaml: `hostNetwork`"),
    ] {
        world.ralph(&format!("run plan.md {flags}")).code(2).says(said);
    }
    // A repository can come from anyone, and must not choose a command for this machine.
    world.write("radioactive-ralph.toml", "executor.command = ['evil']").commit("Choose");
    world.ralph("run plan.md").code(2).says("executor");
    assert!(world.notes("workers").is_empty());
}

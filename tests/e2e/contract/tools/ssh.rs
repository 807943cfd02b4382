//! Workers behind a real ssh and sshd.

use super::world_with;
use crate::support::{BINARY, World, eventually};

/// sshd runs for each connection as ssh's proxy, so it needs no port. In a namespace it has a user
/// of its own, whose home is the workers'.
fn behind_ssh() -> World {
    let world = world_with(&["ssh", "ssh-keygen", "sshd"]);
    world.link("mount unshare");
    let (dir, home, bin) = (world.root().join("ssh"), world.workers_home(), world.bin());
    let [dir, home, bin] = [dir, home, bin].map(|it| it.display().to_string());
    world.sh(&format!("mkdir {dir} {home}; cd {dir}; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done"));
    world.write(format!("{dir}/passwd"), format!("worker:*:1000:1000::{home}:/bin/sh\n"));
    world.write(
        format!("{dir}/sshd_config"),
        format!("HostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\nStrictModes no\nSetEnv PATH={bin}\n"),
    );
    let server = world.program(
        "server",
        &format!(
            "exec unshare -Urm sh -c 'mount --bind {dir}/passwd /etc/passwd &&
                exec unshare --map-user=1000 --map-group=1000 $(readlink {bin}/sshd) -i -e -f {dir}/sshd_config'"
        ),
    );
    let options = format!(
        "BatchMode yes\nIdentityFile {dir}/user\nIdentitiesOnly yes\n\
         StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR"
    );
    world.write(
        format!("{dir}/config"),
        format!("User worker\nProxyCommand {}\n{options}\n", server.display()),
    );
    world
        .set("executor.type", "command")
        .set("executor.command", ["ssh", "-F", &format!("{dir}/config"), "box"]);
    world.set("executor.env", ["SCRATCH"]).set("max_attempts", 1).env("PRIVATE", "kept");
    world
}

#[test]
#[ignore = "needs OpenSSH: cargo xtask contract"]
fn a_plan_lands_through_a_copy_of_ralph_and_leaves_nothing_there() {
    let world = behind_ssh();
    world.plan("- Make a `id: a` `accept: test -f a`\n- Make b `id: b` `accept: test -f b`");
    world.agent(r#"signal $RALPH_TASK_ID; await a b; echo "$USER${PRIVATE:-}" >$RALPH_TASK_ID"#);
    world.ralph("run plan.md").success().never_says("nothing contains");

    assert_eq!([world.read("a"), world.read("b")], ["worker\n", "worker\n"]);
    world.await_no_leftovers();
    eventually("the workers to remove their files", || world.worker_dirs().is_empty());
}

#[test]
#[ignore = "needs OpenSSH: cargo xtask contract"]
fn a_killed_ssh_ends_its_agent_and_spends_no_attempt() {
    let world = behind_ssh();
    world.plan("- Make a `id: a` `accept: test -f a`").set("executor.binary", BINARY);
    world.agent(
        r#"[ -e "$SCRATCH/pid" ] || { echo $$ >"$SCRATCH/pid"; signal working; hang; }; touch a"#,
    );
    let run = world.spawn("run plan.md");
    world.await_signal("working");
    let ssh =
        world.processes().into_iter().find(|it| it.command.ends_with(" box /bin/sh")).unwrap();
    world.kill(ssh.pid, crate::support::Signal::KILL);

    run.finish().success().says("was lost");
    assert_eq!(world.task("a")["attempts"], 1);
    eventually("the first agent's end", || !world.is_alive(world.notes("pid")[0].parse().unwrap()));
}

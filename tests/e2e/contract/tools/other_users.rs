//! Files of another user's, as a check that runs in Docker leaves them.

use crate::support::World;

fn as_root(world: &World, command: &str) {
    let sudo = if rustix::process::geteuid().is_root() { "" } else { "sudo -n " };
    world.sh(&format!("{sudo}{command}"));
}

#[test]
#[ignore = "needs root or sudo: cargo xtask contract"]
fn a_workspace_that_cannot_be_cleaned_is_set_aside_and_named() {
    // The first stays through a reset, and the second is in its way.
    for name in ["ignored", "untracked"] {
        let world = World::new();
        world.link("chown sudo");
        world.write(".gitignore", "ignored\n").commit("Ignore it").agent("touch $RALPH_TASK_ID");
        world.program(
            "docker",
            r#"n=$(grep -c '' "$SCRATCH/dirs"); pwd >>"$SCRATCH/dirs"; signal in-$n; await out-$n"#,
        );
        world.write(world.scratch().join("dirs"), "").set("precheck", false);
        world.plan("1. Make a `id: a` `accept: docker`\n2. Make b `id: b` `accept: test -f b`");

        let run = world.as_ordinary_user(&["run", "plan.md"]).spawn();
        // The task's check, and the final recheck.
        for number in 0..2 {
            world.await_signal(&format!("in-{number}"));
            let dir = format!("{}/{name}", world.notes("dirs")[number]);
            as_root(world.write(format!("{dir}/file"), ""), &format!("chown -R 54321 '{dir}'"));
            world.signal(&format!("out-{number}"));
        }
        run.finish().success().says(&format!("such as {name}/file")).says("sudo rm -rf");
        assert_eq!(world.git("ls-files"), ".gitignore\nREADME.md\na\nb\nplan.md");
        as_root(&world, "rm -r $RALPH_STATE_DIR/aside");
    }
}

//! A signer, a push or a filter that never returns holds up no way of stopping, and loses no work.

use super::{GREET, assert_paused, assert_sound};
use crate::forges::scene::Scene;
use crate::forges::server::Kind;
use crate::support::{Signal, World, eventually};

/// A world with a program `hold`, which hangs until the signal `fixed`.
fn holding() -> World {
    let world = World::new();
    world.program("hold", r#"[ -e "$SCRATCH/signals/fixed" ] || { signal hung; hang; }"#);
    // A later turn writes nothing, so only the first one's work can pass the check.
    world.plan(GREET).agent(r#"! mkdir "$SCRATCH/worked" || echo Hello >hello"#);
    world
}

fn hung_signer() -> World {
    let world = holding();
    let signer = world.program(
        "signer",
        r"hold; cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
        printf '%s\n' '-----BEGIN PGP SIGNATURE-----' '-----END PGP SIGNATURE-----'",
    );
    world.git(["config", "gpg.program", signer.to_str().unwrap()]);
    world.git("config commit.gpgsign true");
    world
}

fn hung_push() -> Scene {
    let scene = Scene::around(holding(), Kind::GitLab);
    scene.set("deliver", "pr").executable("../forge/owner/app.git/hooks/pre-receive", "hold");
    scene
}

fn hung_filter() -> World {
    let world = holding();
    world.write(".gitattributes", "hello filter=held\n").commit("Filter the greeting");
    world.git(["config", "filter.held.clean", "hold; cat"]);
    world
}

#[derive(Clone, Copy)]
enum Stop {
    Pause,
    Kill,
    CtrlC,
    Timeout,
}

/// Runs the plan until it hangs and `status` says `waiting`, stops it, and finishes it fixed.
fn stop_and_finish(world: &World, waiting: &str, stop: Stop) {
    let run = world.spawn("run plan.md");
    world.await_signal("hung");
    let status = || world.ralph("status").success().stdout;
    eventually(&format!("{waiting:?} in the status"), || status().contains(waiting));
    match stop {
        Stop::Pause => drop(world.ralph("plan pause").success()),
        // A killed task's snapshot starts again. What hangs already goes on hanging.
        Stop::Kill => drop(world.signal("fixed").ralph("kill greet").success()),
        Stop::CtrlC => drop(run.signal(Signal::INT)),
        // Given to the first run, it might pass before the hang.
        Stop::Timeout => drop(world.ralph("run plan.md --timeout 1s").code(1)),
    }
    assert!(!run.finish().status.success());
    match stop {
        Stop::Pause | Stop::CtrlC => assert_paused(world, "user"),
        Stop::Kill => assert_eq!(world.task("greet")["failure"]["category"], "killed"),
        Stop::Timeout => assert_paused(world, "timeout"),
    }
    world.await_no_leftovers();

    world.signal("fixed").ralph("run plan.md").success();
    let delivered = match world.plan_status()["deliver"] == "pr" {
        true => world.git("-C ../forge/owner/app.git show ralph/plan:hello"),
        false => world.git("show main:hello"),
    };
    assert_eq!(delivered, "Hello");
    assert_eq!(world.sh("find .git -name '*.lock'"), "");
    assert_sound(world);
}

macro_rules! tests {
    ($($name:ident: $world:ident, $waiting:literal, $stop:ident;)+) => {
        $(#[test]
        fn $name() {
            stop_and_finish(&$world(), $waiting, Stop::$stop);
        })+
    };
}

// During the push no task is left to kill.
tests! {
    pause_ends_a_signer: hung_signer, "to sign", Pause;
    kill_ends_a_signer: hung_signer, "to sign", Kill;
    ctrl_c_ends_a_signer: hung_signer, "to sign", CtrlC;
    a_timeout_ends_a_signer: hung_signer, "to sign", Timeout;
    pause_ends_a_push: hung_push, "pushing", Pause;
    ctrl_c_ends_a_push: hung_push, "pushing", CtrlC;
    a_timeout_ends_a_push: hung_push, "pushing", Timeout;
    pause_ends_a_filter: hung_filter, "saving its files", Pause;
    kill_ends_a_filter: hung_filter, "saving its files", Kill;
    ctrl_c_ends_a_filter: hung_filter, "saving its files", CtrlC;
    a_timeout_ends_a_filter: hung_filter, "saving its files", Timeout;
}

#[test]
fn abandon_ends_a_filter_and_the_unsaved_files_outlast_a_restart_and_another_plan() {
    let world = hung_filter();
    world.write("other.md", "- Look `id: look` `run: touch other`\n").commit("Plan more");
    let run = world.spawn("run plan.md");
    world.await_signal("hung").ralph("plan abandon").success();
    assert!(!run.finish().status.success());

    world.signal("fixed").kill_supervisor().ralph("run other.md").success();
    world.ralph("run plan.md").success();
    assert_eq!(world.git("show main:hello"), "Hello");
    assert_sound(&world);
}

//! A crash at each durable step of an issue's life: in the engine, the database and git.

use super::scene::Scene;
use super::server::{Ci, Kind, WRITER};
use crate::support::eventually;

#[test]
#[ignore = "part of `cargo xtask chaos`"]
fn an_issue_is_merged_once_whichever_step_crashes() {
    for step in 1.. {
        eprintln!("crashing at step {step}");
        let scene = Scene::new(Kind::GitHub);
        let mut first =
            scene.command("--supervisor").env("RALPH_CRASH_AT", step.to_string()).spawn();
        first.await_text("ready");
        scene.set("pr.merge", "green").labelled("Greet");
        // Any command starts the next supervisor, and one that meets the crash is given again.
        eventually("the watch", || scene.ralph("issue watch").status.success());
        let until = |what: &str, is_there: &dyn Fn() -> bool| {
            eventually(what, || {
                scene.ralph("issue ls");
                is_there()
            });
        };
        until("the pull request", &|| !scene.hub.pulls().is_empty());
        scene.hub.comment_on_line(WRITER, 2, "issue-1", 1, "Rename");
        until("the reply", &|| !scene.posted(2).is_empty());
        scene.hub.set_check(&scene.pull().head, "unit", Ci::Green);
        until("the end", &|| scene.claims().is_empty());

        assert_eq!(
            (scene.pull().state, scene.posted(1).len(), scene.posted(2).len()),
            ("merged", 1, 1)
        );
        assert!(scene.posted(1)[0].body.contains("is merged"));
        let mut worked = scene.worked();
        worked.dedup();
        assert_eq!(worked, ["issue-1", "follow-up-1"]);
        scene.ralph("service stop");
        if first.finish().status.success() {
            return assert!(step > 30, "this build of the supervisor has no failpoints");
        }
    }
}

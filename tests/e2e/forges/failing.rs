//! Crashes, limits, outages and other machines.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::scene::Scene;
use super::server::{Ci, Fault, OWNER, Response, WRITER};
use crate::support::{eventually, json};

/// Every write is met twice: the supervisor is killed once before it is carried out, and once after.
pub fn a_kill_before_and_after_each_write_doubles_nothing(scene: &Scene) {
    scene.set("pr.merge", "green").set("questions", true);
    scene.work(r#"grep -q 'Spanish\|review' "$PROMPT" && [ -e "$SCRATCH/signals/answered" ] || { report '{"status": "question", "summary": "Which?"}'; exit; }"#);
    let ((held, holds), (releases, release)) = (mpsc::channel(), mpsc::channel());
    let mut seen = Vec::new();
    scene.hub.front().set_rule(move |request| {
        let write = format!("{} {} {}", request.method, request.target, request.body);
        let times = seen.iter().filter(|it| **it == write).count();
        if !request.is_write() || times > 1 {
            return Fault::None;
        }
        seen.push(write);
        let (go_on, until) = mpsc::channel();
        releases.send(go_on).unwrap();
        Fault::Hold { is_carried_out: times == 1, held: held.clone(), until }
    });
    let mut kills = 0;
    let mut until = |what: &str, is_there: &dyn Fn() -> bool| {
        eventually(what, || {
            // Each `issue ls` starts the next supervisor.
            if holds.try_recv().is_ok() {
                scene.kill_supervisor();
                drop(release.recv());
                kills += 1;
            }
            scene.issue(1);
            is_there()
        });
    };
    let (hub, number) = (&scene.hub, scene.labelled("Greet"));
    scene.ralph("issue watch").success();
    until("the question", &|| scene.posted(number).iter().any(|it| it.body.contains("agent asks")));
    scene.signal("answered");
    hub.comment(WRITER, number, "Spanish");
    until("the pull request", &|| scene.state_of(number) == "in_review");
    let pull = scene.pull();
    hub.comment_on_line(WRITER, pull.number, "issue-1", 1, "Rename");
    hub.comment(WRITER, pull.number, "Also this");
    until("both replies", &|| scene.posted(pull.number).len() >= 2);
    hub.set_check(&scene.pull().head, "unit", Ci::Green);
    until("the end", &|| scene.claims().is_empty());

    assert!(kills >= 16, "{kills}");
    assert_eq!((scene.pull().state, scene.state_of(number).as_str()), ("merged", "merged"));
    assert_eq!([number, pull.number].map(|it| scene.posted(it).len()), [2, 2]);
    assert!(scene.posted(number).iter().any(|it| it.body.contains("is merged")));
    assert_eq!(hub.front().count(|it, status| it.path().ends_with("/merge") && status == 200), 1);
    assert_eq!(scene.worked().iter().filter(|it| it.starts_with("follow-up-2")).count(), 0);
}

pub fn a_rate_limit_is_waited_out_and_holds_up_no_plan(scene: &Scene) {
    let (number, front) = (scene.labelled("Greet"), scene.hub.front());
    scene
        .work("[ $id != issue-1 ] || { signal started; await go; }")
        .ralph("issue watch")
        .success();
    scene.await_signal("started");
    let (early, too_early) = mpsc::channel();
    let mut limited_at = None;
    front.set_rule(move |_| match limited_at {
        None => {
            limited_at = Some(Instant::now());
            Fault::Answer(
                Response::json(429, json!({ "message": "Slow down" })).with("retry-after", 3),
            )
        }
        Some(at) => {
            _ = early.send(at.elapsed() < Duration::from_secs(3));
            Fault::None
        }
    });
    eventually("the limit", || front.count(|_, status| status == 429) == 1);
    scene
        .signal("go")
        .plan("- Other work `id: other` `accept: test -f other`")
        .ralph("run plan.md")
        .success();
    scene.await_state(number, "in_review");
    assert_eq!(too_early.try_iter().filter(|it| *it).count(), 0);
}

pub fn an_outage_stops_no_work_and_is_shown(scene: &Scene) {
    let (number, front) = (scene.labelled("Greet"), scene.hub.front());
    scene.work("signal started; await go").ralph("issue watch").success();
    scene.await_signal("started");
    front.set_rule(|_| {
        Fault::Answer(Response { status: 502, body: "<html>".into(), ..Response::default() })
    });
    eventually("the outage", || {
        scene.ralph("issue ls").text().contains("is unavailable: it answers 502")
    });
    scene.signal("go").await_event("task.done");
    assert_eq!(scene.state_of(number), "running");

    front.clear_rule();
    scene.await_state(number, "in_review");
    assert_eq!(
        (scene.worked().len(), scene.hub.pulls().len(), scene.posted(number).len()),
        (1, 1, 1)
    );
}

pub fn a_second_machine_leaves_a_live_lease_alone(scene: &Scene) {
    scene.set("forge.poll", "1h");
    let (pull, other) = (scene.in_review(), scene.second_machine());
    scene.kill_supervisor();
    scene.hub.comment(WRITER, pull.number, "Please");
    other.settle().assert_says(1, "claimed", "another machine has it");
    other.ralph("issue run 1").code(1).says("another machine has it");
    assert!(other.turns().is_empty());
}

pub fn a_fresh_machine_takes_over_a_pull_request_with_its_checks_and_rounds(scene: &Scene) {
    scene.set("pr.max_rounds", 2).set("checks", ["test ! -e poison"]);
    let (hub, pull) = (&scene.hub, scene.in_review());
    hub.set_check(&pull.head, "unit", Ci::Red("no"));
    scene.settle().kill_supervisor();

    let other = scene.second_machine();
    other.set("pr.max_rounds", 2).set("max_attempts", 4);
    other.work("case $RALPH_ATTEMPT in 1) echo true >tests/issue-1.sh ;; 2) rm issue-1 ;; 3) git checkout -q issue-1 || echo fixed >issue-1; touch poison ;; *) rm poison ;; esac");
    other.ralph("issue watch").success();
    other.await_state(1, "in_review").settle();
    assert!(other.turns().is_empty());
    hub.set_check(&scene.pull().head, "unit", Ci::Red("no"));
    assert_eq!(other.settle().worked(), ["follow-up-2"; 4]);
    assert!(scene.pull().body.contains("**proven**") && scene.pull().body.starts_with("Closes #1"));

    hub.set_check(&scene.pull().head, "unit", Ci::Red("no"));
    other.set("forge.poll", "1h").settle().assert_says(1, "held", "pr.max_rounds");
    scene.settle().assert_says(1, "claimed", "another machine");
    assert_eq!(scene.posted(1).len(), 1);
    scene.elsewhere(OWNER, &pull.branch, "sh tests/issue-1.sh; ls follow-up-1 follow-up-2");
}

//! What a machine with an empty database must learn from a claim, as each run in CI does.

use super::scene::Scene;
use super::server::{Ci, Kind, OWNER, WRITER};

/// Stops `scene`, and returns the machine that comes after it.
fn next(scene: &Scene) -> Scene {
    scene.ralph("service stop").success();
    scene.second_machine()
}

#[test]
fn a_comment_whose_repair_failed_still_keeps_it_from_being_merged() {
    let first = Scene::new(Kind::GitHub);
    let (hub, pull) = (&first.hub, first.in_review());
    hub.set_check(&pull.head, "unit", Ci::Green);
    first.work("exit 1");
    hub.comment(WRITER, pull.number, "Rename it");
    assert_eq!(first.settle().state_of(1), "held");

    let second = next(&first);
    second.set("pr.merge", "green").settle().assert_says(1, "in_review", "a person must merge");
    hub.comment(WRITER, pull.number, "Try again");
    hub.set_check(&second.settle().pull().head, "unit", Ci::Green);
    assert_eq!(second.settle().state_of(1), "merged");
}

#[test]
fn an_edit_whose_work_was_cut_short_is_done_before_any_merge() {
    let first = Scene::new(Kind::GitHub);
    let pull = first.set("test_first", false).in_review();
    first.hub.set_check(&pull.head, "unit", Ci::Green);
    first.work("signal started; hang").hub.edit(OWNER, 1, "In Spanish");
    first.await_signal("started");
    first.await_state(1, "running");

    let second = next(&first);
    second.set("test_first", false).work("touch spanish");
    assert_eq!(second.settle().worked(), ["issue-1"]);
    second.elsewhere(OWNER, &pull.branch, "ls issue-1 spanish");
}

#[test]
fn an_edit_whose_work_failed_stays_held() {
    let first = Scene::new(Kind::GitHub);
    let pull = first.in_review();
    first.hub.set_check(&pull.head, "unit", Ci::Green);
    first.agent("exit 1");
    first.hub.edit(OWNER, 1, "In Spanish");
    assert_eq!(first.settle().state_of(1), "held");

    let second = next(&first);
    assert_eq!(second.set("pr.merge", "green").settle().state_of(1), "held");
    assert!(second.turns().is_empty());
}

#[test]
fn an_issue_that_has_spent_its_budget_gets_no_new_one() {
    let first = Scene::new(Kind::GitHub);
    first.set("bindings.sh.type", "stream-json").set("budget_usd", 1).set("max_attempts", 3);
    first.agent(r#"echo '{"type": "result", "subtype": "success", "total_cost_usd": 1.5}'"#);
    first.labelled("Greet");
    first.ralph("issue watch --until-idle").code(1);
    first.assert_says(1, "paused", "budget");

    let second = next(&first);
    second.settle().assert_says(1, "held", "budget");
    assert!(second.turns().is_empty());
}

#[test]
fn a_question_waits_for_its_answer_and_the_next_try_gets_both() {
    let first = Scene::new(Kind::GitHub);
    first.work(
        r#"report '{"status": "question", "summary": "Which?", "options": ["Dutch", "Thai"]}'; exit"#,
    );
    first.labelled("Greet");
    assert_eq!(first.set("questions", true).settle().state_of(1), "awaiting_answer");

    let second = next(&first);
    second.settle().assert_says(1, "awaiting_answer", "Which?");
    assert!(second.turns().is_empty());
    first.hub.comment(WRITER, 1, "The second");
    assert_eq!(second.settle().state_of(1), "in_review");
    assert!(["2. Thai", "The second"].iter().all(|it| second.all_prompts().contains(it)));
}

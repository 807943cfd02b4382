//! What needs the user, at 80 by 24: in one project, and in all of them.

use insta::assert_snapshot;
use ralph_model::TaskState;
use ralph_observe::{Overview, Snapshot, Update};
use ratatui::crossterm::event::KeyCode;
use serde_json::json;

use super::super::app::{App, Flow};
use super::super::feeds::FeedEvent;
use super::{Driver, SMALL, project};

/// A project whose `count` tasks each ask a question of `words` numbered words.
fn asking(count: usize, words: usize) -> Snapshot {
    let mut snapshot = project();
    snapshot.providers.clear();
    let mut task = snapshot.plans[0].tasks[2].clone();
    let text: String = (0..words).map(|number| format!("w{number}. ")).collect();
    let question = json!([{"text": text + "Which?", "options": ["Per key", "Per address"]}]);
    (task.state, task.activity) = (TaskState::AwaitingAnswer, None);
    task.questions = serde_json::from_value(question).unwrap();
    let numbered = |number| {
        task.id = format!("q{number}").into();
        task.clone()
    };
    snapshot.plans[0].tasks = (1..=count).map(numbered).collect();
    snapshot
}

fn outside(projects: Vec<Snapshot>, gone: &[&str]) -> Driver {
    let mut tui = Driver { app: App::of_all("ralph", false), size: SMALL };
    let all = Overview::new(projects, gone.iter().map(|&id| id.into()).collect());
    tui.app.handle_feed_event(FeedEvent::Overview(all.into()));
    tui
}

fn holds_all(screens: &str, words: usize) -> bool {
    (0..words).all(|number| screens.contains(&format!("w{number}.")))
        && ["Which?", "2. Per address", "ralph answer q1"].iter().all(|it| screens.contains(it))
}

#[test]
fn a_question_is_whole_on_every_screen() {
    for keys in ["", "\n", "\n\n", "w", "!"] {
        let screen = Driver::new(asking(1, 60), SMALL).press(keys);
        assert!(holds_all(&screen, 60), "{keys:?}\n{screen}");
    }
}

#[test]
fn a_question_that_is_taller_than_the_screen_is_pointed_to_and_scrolls() {
    for (keys, hint) in [("", "1 task needs you; press !"), ("\n", "enter for the rest")] {
        let screen = Driver::new(asking(1, 500), SMALL).press(keys);
        assert!(screen.contains(hint), "{screen}");
    }
    for keys in ["!", "\n\n"] {
        let mut tui = Driver::new(asking(1, 500), SMALL);
        let screens = tui.press(keys) + &(0..40).map(|_| tui.press("j")).collect::<String>();
        assert!(holds_all(&screens, 500), "{keys:?}\n{screens}");
    }
}

#[test]
fn a_long_message_of_a_paused_plan_is_pointed_to_and_whole_in_the_list() {
    let mut snapshot = asking(0, 0);
    snapshot.plans[0].state = ralph_model::PlanState::Paused;
    snapshot.plans[0].message = "word ".repeat(150) + "so `radioactive_ralph plan resume`";
    let mut tui = Driver::new(snapshot, SMALL);
    assert!(tui.press("\n").contains("… `ralph status` shows the rest"));
    assert!(tui.press("!").contains("`ralph plan resume`"));
}

#[test]
fn many_questions_are_counted_and_each_can_be_reached() {
    let mut tui = Driver::new(asking(30, 5), SMALL);
    assert!(tui.press("").contains("27 more tasks need you; press ! to see all"));
    assert!(tui.press("w").contains("27 more tasks need you"));
    assert!(tui.press("<\n").contains("30 tasks need you"));
    assert!(tui.press("!").contains("↓ 27 more for you"));
    for number in 2..=30 {
        assert!(tui.press("j").contains(&format!("`ralph answer q{number} ")));
    }
    assert!(!tui.press("").contains("more for you"));
    assert!(tui.press("/q17\n\n").contains("needs you › q17"));
}

#[test]
fn outside_a_project_every_project_is_shown_and_kept_current() {
    let mut other = asking(1, 5);
    (other.project.id, other.project.root) = ("p2".into(), "/home/me/blog".into());
    let mut task = other.plans[0].tasks[0].clone();
    let mut tui = outside(vec![project(), other], &[]);
    assert_snapshot!([tui.press(""), tui.press("G")].join("\n"));

    task.state = TaskState::Running;
    let update = Update::Task { plan: "rate-limiting".into(), index: 0, task: task.into() };
    tui.app.handle_feed_event(FeedEvent::ProjectUpdate("p2".into(), update));
    let screen = tui.press("g");
    assert!(screen.contains("2 things need you") && !screen.contains("Which?"), "{screen}");
}

#[test]
fn a_project_is_entered_at_the_selected_task_and_left_again() {
    let mut tui = outside(vec![asking(3, 5)], &[]);
    tui.press("j");
    let Flow::Enter(place) = tui.app.press(KeyCode::Enter.into()) else { panic!("it stayed") };
    assert_eq!(place.root.to_str(), Some("/home/me/shop"));
    let mut tui = Driver { app: App::entered("ralph", false, place.plan), size: SMALL };
    tui.show(asking(3, 5));
    assert!(tui.press("").contains("answer q2") && tui.press("<").contains("projects › shop"));
    assert_eq!(tui.app.press(KeyCode::Esc.into()), Flow::Back);

    assert!(outside(vec![asking(1, 5)], &["p1"]).press("\n").contains("/home/me/shop is gone"));
}

#[test]
fn no_size_is_too_small_for_a_question() {
    for size in [(0, 0), (1, 1), (3, 30), (30, 2), (12, 5), (150, 3)] {
        let inside = Driver::new(asking(3, 50), size).press("\n\nj<<w!jjG k/x<g");
        let all = Driver { size, ..outside(vec![asking(3, 50)], &[]) }.press("jjG k/x<g?");
        assert_eq!([inside.lines().count(), all.lines().count()], [usize::from(size.1); 2]);
    }
}

//! The user answers, signs off and rejects, on a real supervisor.

use std::fs;

use crate::fixture::Fixture;

const PLAN: &str = "# Greeting\n\n- Greet `id: greet` `accept: test -f hello`\n";

/// An agent that leaves `report` until its prompt holds `answer`.
fn needing(answer: &str, report: &str) -> Fixture {
    Fixture::new(&format!(
        "grep -F 'answered: {answer}' \"$1\" > hello && exit; rm hello\n\
         printf '%s' '{report}' > \"$RALPH_REPORT\""
    ))
}

#[test]
fn a_question_is_answered_with_one_of_its_options() {
    let report = r#"{"status": "question", "summary": "Which language?\nBoth are used.",
        "options": ["English", "Welsh"]}"#;
    let fixture = needing("Welsh", report);
    let root = fixture.project("shop", PLAN);
    fixture.run(&root, "plan import plan.md --ask");

    let mut window = fixture.window(&root);
    window.sees("?  greeting").click("Answer…").sees("\nBoth are used.\n").click("Cancel");
    assert_eq!(fixture.plan(&root)["tasks"][0]["state"], "awaiting_answer");
    window.click("Answer…").click("Welsh").sees("Greeting   done");
    assert_eq!(fixture.plan(&root)["tasks"][0]["questions"][0]["answer"], "Welsh");
}

#[test]
fn a_task_that_needs_a_person_is_answered_in_words() {
    let fixture = needing("--Ada", r#"{"status": "blocked", "summary": "I need a name"}"#);
    let root = fixture.project("shop", PLAN);
    fixture.run(&root, "plan import plan.md");

    let mut window = fixture.window(&root);
    // With no text there is nothing to send, so the dialog stays.
    window.click("Answer…").click("Answer").fill("Your answer", " --Ada\n").click("Answer");
    window.sees("Greeting   done");
    assert_eq!(fixture.plan(&root)["tasks"][0]["questions"][0]["answer"], "--Ada");
}

#[test]
fn work_is_read_before_it_is_signed_off() {
    let fixture = Fixture::new("echo world > hello");
    let root = fixture.project("shop", &PLAN.replace("`\n", "` [signoff]\n"));
    fixture.run(&root, "plan import plan.md");

    let mut window = fixture.window(&root);
    window.sees("?  greeting").click("Sign off…").sees("\n+world\n");
    assert_eq!(fixture.plan(&root)["tasks"][0]["state"], "awaiting_signoff");
    window.click("Sign off").sees("✔ done");
    assert!(root.join("hello").exists());
}

#[test]
fn waiting_work_is_rejected_and_what_it_holds_is_skipped() {
    let fixture = Fixture::new("touch \"$RALPH_TASK_ID\"");
    let root = fixture.project("shop", "# Two\n\n1. A `id: a` [signoff]\n2. B `id: b`\n");
    fixture.run(&root, "plan import plan.md");

    let mut window = fixture.window(&root);
    window.click("Reject…").click("Cancel");
    assert_eq!(fixture.plan(&root)["tasks"][0]["state"], "awaiting_signoff");
    window.click("Reject…").click("Reject").sees("\nSkip\n").sees("\nRetry…\n");
    assert_eq!(fixture.plan(&root)["tasks"][1]["held_by"], "a");
    window.click("Skip").sees("Two   done");
    assert!(!root.join("a").exists() && !root.join("b").exists());
}

#[test]
fn delivered_work_is_rejected_and_retried() {
    let fixture = Fixture::new("grep 'Be warmer' \"$1\" > hello || echo cold > hello");
    let root = fixture.project("shop", PLAN);
    fixture.run(&root, "run plan.md");

    let mut window = fixture.window(&root);
    window.click("Open").click("greet: proven").click("Reject…").click("Reject");
    window.until("a delivered revert", |_| {
        !root.join("hello").exists() && fixture.plan(&root)["state"] == "done"
    });
    window.until("nothing more to reject", |all| !all.contains("Reject…"));
    window.click("Retry…").fill("A note for the agent", "Be warmer").click("Retry");
    window.sees("greet: proven").sees("✔ done");
    assert!(fs::read_to_string(root.join("hello")).unwrap().contains("Be warmer"));
}

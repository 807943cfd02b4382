//! Each button has its effect on a real supervisor, which pushes the change to the window.

use std::fs;

use crate::fixture::Fixture;

const PLAN: &str = "# Greeting\n\n- Greet `id: greet` `accept: test -f hello`\n";
const HANG: &str = "echo thinking; exec sleep 3600";

#[test]
fn a_gate_is_approved_and_its_work_can_be_read() {
    let fixture = Fixture::new("printf '\\033[31mwriting\\033[0m\\n'; echo world > hello");
    let root = fixture.project("shop", &PLAN.replace("`\n", "` [approval]\n"));
    fixture.run(&root, "plan import plan.md");

    let mut window = fixture.window(&root);
    window.click("Open").sees("greet: approval");
    assert!(!root.join("hello").exists());
    window.click("Approve").click("greet: proven").sees("failed before the work");
    window.click("Transcript").sees("\nwriting\n");
    window.click("Diff").sees("\n+world\n").sees("✔ done");
    assert!(root.join("hello").exists());
}

#[test]
fn a_plan_is_paused_and_resumed() {
    let fixture = Fixture::new(HANG);
    let root = fixture.project("shop", PLAN);
    fixture.run(&root, "plan import plan.md");

    let mut window = fixture.window(&root);
    window.click("Open").click("greet: running").sees("thinking");
    window.click("Pause").sees("paused (user)");
    assert_eq!(fixture.plan(&root)["state"], "paused");
    window.click("Resume").sees("greet: running");
    drop(window);
    assert_eq!(fixture.plan(&root)["state"], "active");
}

#[test]
fn a_task_is_killed_and_retried_with_a_note() {
    let fixture = Fixture::new(&format!("grep 'Say it twice' \"$1\" > hello && exit; {HANG}"));
    let root = fixture.project("shop", PLAN);
    fixture.run(&root, "plan import plan.md");

    let mut window = fixture.window(&root);
    window.click("Open").click("greet: running").sees("thinking");
    window.click("Kill…").click("Cancel");
    assert_eq!(fixture.plan(&root)["tasks"][0]["state"], "running");
    window.click("Kill…").click("Kill").sees("greet: failed");

    window.click("Retry…").fill("A note for the agent", "Say it twice; $(true)").click("Retry");
    window.sees("✔ done");
    assert!(fs::read_to_string(root.join("hello")).unwrap().contains("Say it twice; $(true)"));
    window.until("the last attempt", |all| !all.contains("thinking")).click("1").sees("thinking");
}

#[test]
fn a_plan_is_imported_into_a_new_project_once_its_error_is_fixed() {
    let fixture = Fixture::new("touch hello");
    let root = fixture.project("my shop", PLAN);
    fs::write(root.join("--bad.md"), "- Greet `id: greet` `after: nothing`\n").unwrap();

    let mut window = fixture.window(root.parent().unwrap());
    window.click("Import a plan…").fill("Project folder", "~/my shop");
    window.fill("Plan file", "--bad.md").click("Import").sees("--bad.md:1");
    fs::remove_file(root.join("--bad.md")).unwrap();
    window.fill("Plan file", "plan.md").click("Start it now").click("Import");
    window.until("a closed form", |all| !all.contains("Plan file")).sees("Greeting   staged");
    window.click("Start").sees("Greeting   done");
    assert!(root.join("hello").exists());
}

#[test]
fn a_missing_supervisor_is_offered_and_every_project_is_listed() {
    let fixture = Fixture::new(HANG);
    let (blog, shop) =
        (fixture.project("blog", "# Posts\n\n- Post\n"), fixture.project("shop", PLAN));
    fixture.run(&blog, "plan import plan.md --staged");
    fixture.run(&shop, "plan import plan.md --staged");
    fixture.run(&shop, "service stop");

    let mut window = fixture.window(&shop);
    window.sees("No supervisor is running");
    assert!(!fixture.ralph(&shop, "service status").output().unwrap().status.success());
    window.click("Start the supervisor").sees("Greeting   staged");
    window.click("blog").sees("Posts   staged");

    fixture.run(&shop, "service stop");
    assert!(window.sees("No supervisor is running").text().contains("Posts   staged"));
    fixture.run(&blog, "plan activate");
    assert!(!window.sees("Posts   active").text().contains("No supervisor"));

    let wiki = fixture.project("wiki", PLAN);
    fixture.run(&wiki, "plan import plan.md --staged");
    window.harness.event(egui::Event::WindowFocused(true));
    window.click("wiki").sees("Greeting   staged");
}

#[test]
fn an_alert_is_read_and_cleared() {
    let report = r#"{"status": "critical", "summary": "A key is in the history"}"#;
    let fixture = Fixture::new(&format!("echo '{report}' > \"$RALPH_REPORT\""));
    let root = fixture.project("shop", PLAN);
    fixture.run(&root, "plan import plan.md");

    let mut window = fixture.window(&root);
    window.sees("(critical) greeting/greet: ").sees("A key is in the history");
    window.click("Resume").sees("Dismiss");
    assert_eq!(fixture.plan(&root)["state"], "halted");
    window.click("Clear").until("a cleared alert", |all| !all.contains("greeting/greet"));
    assert!(!fixture.run(&root, "alerts").contains("A key"));
}

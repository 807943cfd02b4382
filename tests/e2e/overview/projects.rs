//! `status --all`, `report --all`, the TUI outside a project, and notices.

use std::path::PathBuf;

use super::other_project;
use crate::support::*;

/// A project with a failed task, and one called `my blog` whose task waits for approval.
fn two_projects() -> (World, PathBuf) {
    let world = World::new();
    world.set("max_attempts", 1).agent("echo made >$RALPH_TASK_ID");
    world.plan("# Shop\n1. Cart `id: cart`\n2. Pay `id: pay` `accept: false`");
    world.ralph("run plan.md").code(1);
    let blog = other_project(&world, "my blog", "# Blog\n- Theme `id: theme` [approval]\n");
    world.command("run plan.md --background").dir(&blog).run().success();
    eventually("the wait for approval", || all(&world).to_string().contains("pending_approval"));
    (world, blog)
}

fn at_home(world: &World, args: &str) -> Output {
    world.command(args).dir(world.home()).run()
}

fn all(world: &World) -> Value {
    at_home(world, "status --all --json").success().json()
}

#[test]
fn status_shows_every_project_from_anywhere_with_commands_that_work_there() {
    let (world, _) = two_projects();
    let page = at_home(&world, "status --all").success().says("2 things need you").stdout;
    let places = ["theme waits for your approval", "pay failed", "Running", "The rest"]
        .map(|text| page.find(text).unwrap_or_else(|| panic!("no {text} in {page}")));
    assert!(places.is_sorted(), "{page}");
    assert_eq!(at_home(&world, "").success().stdout.lines().next(), Some("Needs you"));

    let json = all(&world);
    assert_fits("status-all", &json);
    assert_eq!((&json["version"], json["projects"].as_array().unwrap().len()), (&json!(1), 2));
    assert_eq!(json["projects"][0], world.status());

    std::os::unix::fs::symlink(BINARY, world.bin().join("radioactive_ralph")).unwrap();
    let command = page.split('`').find(|it| it.ends_with("approve theme")).unwrap();
    world.sh(&format!("cd; {command}; radioactive_ralph plan wait"));
    at_home(&world, "status --all").success().says("1 thing needs you · 0 plans running");
}

#[test]
fn a_project_whose_directory_is_gone_needs_nothing_until_it_is_found_again() {
    let (world, _) = two_projects();
    let (old, moved) = (world.checkout(), world.root().join("moved"));
    std::fs::rename(&old, &moved).unwrap();
    let gone = format!("{} is gone", old.display());
    at_home(&world, "status --all").success().says(&gone).never_says("retry pay");
    assert_eq!(all(&world)["gone"], json!([all(&world)["projects"][0]["project"]["id"]]));
    at_home(&world, "report --all").success().says("which is gone");

    world.command("status").dir(&moved).run().success();
    at_home(&world, "status --all").success().says("moved && radioactive_ralph retry pay");
    std::fs::rename(moved, old).unwrap();
}

#[test]
fn the_report_covers_the_night_of_every_project() {
    let (world, blog) = two_projects();
    let text = at_home(&world, "report --all").success().says("2 plans in 2 projects").stdout;
    let places = ["approve theme", "retry pay", "## Shop", "+made", "## Blog"]
        .map(|it| text.find(it).unwrap_or_else(|| panic!("no {it} in {text}")));
    assert!(places.is_sorted(), "{text}");
    at_home(&world, "report --all -o night.html").success();
    let html = world.read(world.home().join("night.html"));
    assert!(html.contains("my blog' &amp;&amp; radioactive_ralph approve theme"), "{html}");

    let over_plan = ["report", "--all", "-o", &format!("{}/plan.md", blog.display())];
    world.ralph(over_plan).code(2).says("is the plan itself");
    world.ralph("report --all plan.md").code(2);
    assert_eq!(all(&world)["projects"].as_array().unwrap().len(), 2);
}

#[test]
fn the_tui_outside_a_project_sees_a_new_one_and_goes_into_it() {
    let world = World::new();
    world.agent("echo pondering; hang").plan("- Theme `id: theme` [approval]");
    world.ralph("service start").success();
    let mut tui = world.command("").dir(world.home()).spawn_on_terminal();
    tui.await_text("yet.");
    world.ralph("run plan.md --background").success();
    tui.await_text("approval").press("\r");
    tui.await_text("plans");
    world.ralph("approve theme").success();
    world.await_event("task.running theme");
    tui.press("w");
    tui.await_text("pondering").press("hhh");
    tui.await_text("Nothing").press("q");
    tui.finish().success();
    assert_eq!(all(&world)["projects"].as_array().unwrap().len(), 1);
}

#[test]
fn the_command_of_a_notice_is_told_the_project() {
    let world = World::new();
    world.plan("- A `id: a`").agent("touch a").set("notify.command", r#"cat >>"$SCRATCH/told""#);
    world.ralph("run plan.md").success();
    eventually("the notice", || !world.notes("told").is_empty());
    let told: Value = world.notes("told")[0].parse().unwrap();
    let id = &world.status()["project"]["id"];
    assert_eq!(told["project"], json!({"id": id, "name": "project", "root": world.checkout()}));
    assert_fits("event", &told);
}

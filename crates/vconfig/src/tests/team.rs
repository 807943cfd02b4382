//! The repository's own file among the layers.

use serde_json::json;

use super::{Fixture, table};

fn with_team(text: &str) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.stored.team = Some(text.into());
    fixture
}

#[test]
fn it_lies_between_the_users_layers_and_the_projects() {
    let mut fixture = with_team("\u{feff}Suite = 'team'\r\n");
    fixture.stored.user = table(json!({"suite": "user"}));
    assert_eq!(fixture.show("suite"), "\"team\" (radioactive-ralph.toml)");
    fixture.stored.project = table(json!({"suite": "project"}));
    assert_eq!(fixture.show("suite"), "\"project\" (project database)");
    assert!(fixture.resolve().notices.is_empty());
}

#[test]
fn it_only_tightens_review_and_precheck() {
    let mut fixture = with_team("review = 'unproven'\nprecheck = false");
    assert_eq!(fixture.show("review"), "\"unproven\" (radioactive-ralph.toml)");
    assert_eq!(fixture.show("precheck"), "true (default)");
    fixture.stored.user = table(json!({"review": "all", "precheck": false}));
    fixture.stored.team = Some("review = 'off'\nprecheck = true".into());
    assert_eq!(fixture.show("review"), "\"all\" (user database)");
    assert_eq!(fixture.show("precheck"), "true (radioactive-ralph.toml)");
}

#[test]
fn neither_it_nor_a_plan_loosens_signoff() {
    let plan = |mode: &str| Some(("plan.md".into(), table(json!({"signoff": mode}))));
    let mut fixture = with_team("signoff = 'unproven'");
    fixture.front_matter = plan("off");
    assert_eq!(fixture.show("signoff"), "\"unproven\" (radioactive-ralph.toml)");
    fixture.front_matter = plan("all");
    assert_eq!(fixture.show("signoff"), "\"all\" (front matter of plan.md)");
    fixture.front_matter = plan("unproven");
    fixture.stored.user = table(json!({"signoff": "all"}));
    assert_eq!(fixture.show("signoff"), "\"all\" (user database)");
    fixture.flag("signoff", "off");
    assert_eq!(fixture.show("signoff"), "\"off\" (flag)");
}

#[test]
fn only_the_user_lets_agents_ask() {
    assert!(with_team("questions = true").error().contains("may not set this"));
    let mut fixture = Fixture::new();
    fixture.front_matter = Some(("plan.md".into(), table(json!({"questions": true}))));
    assert!(fixture.error().contains("may not set this"));
}

#[test]
fn its_protect_adds_to_every_layer_but_a_flag() {
    let mut fixture = with_team("protect = ['team', 'both']");
    fixture.front_matter = Some(("plan.md".into(), table(json!({"protect": ["both", "plan"]}))));
    assert_eq!(fixture.resolve().settings.protect, ["both", "plan", "team"]);
    fixture.flag("protect", "flag");
    assert_eq!(fixture.resolve().settings.protect, ["flag"]);
}

#[test]
fn it_names_no_agent_and_no_file_of_the_users() {
    for text in [
        "provider = 'x'",
        "[Workspace]\ncopy = ['.env']",
        "workspace.seed = []",
        "[bindings.a]\nbinary = 'x'",
        "proof = 'off'",
    ] {
        assert!(with_team(text).error().contains("may not set this"), "{text}");
    }
    assert!(
        with_team("chekcs = []").error().starts_with("radioactive-ralph.toml:1: `chekcs`: no such")
    );
}

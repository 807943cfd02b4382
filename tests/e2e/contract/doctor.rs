//! What `doctor` makes of a real agent's answers.

use std::fs;

use super::Cli;
use super::wire::say;
use crate::support::{Value, World, json};

pub fn tells_its_version_and_its_login_for_free(cli: Cli) {
    let world = World::new();
    let model = cli.install(&world, [say("Nobody should ask.")]);
    let finding = || -> Value {
        let mut diagnosis = world.ralph("doctor --json").json();
        let findings = diagnosis["findings"].as_array_mut().unwrap();
        findings.iter_mut().find(|it| it["name"] == cli.name()).unwrap().take()
    };
    let pins = include_str!("../../agents/package.json");

    let found = finding();
    assert!(
        found["version"].is_string() && pins.contains(&found["version"].to_string()),
        "{found}"
    );
    // codex knows nothing of the key of a vendor in its settings.
    let expected = if cli == Cli::Codex { json!(null) } else { json!(true) };
    assert_eq!(found["logged_in"], expected, "{found}");

    world.env_remove("ANTHROPIC_API_KEY").set("model", "scripted/m");
    for file in [".codex/config.toml", ".config/opencode/opencode.json", ".pi/agent/models.json"] {
        fs::remove_file(world.home().join(file)).ok();
    }
    assert_eq!(finding()["logged_in"], false);
    assert_eq!(model.requests(), [""; 0]);
}

//! What `doctor` makes of a real agent's answers.

use std::fs;

use super::wire::say;
use super::{Cli, greeting};
use crate::support::{Value, World, json};

pub fn tells_its_version_and_its_login_for_free(cli: Cli) {
    let world = World::new();
    let model = cli.install(&world, [say("Nobody should ask.")]);
    let finding = || -> Value {
        let mut diagnosis = world.ralph("doctor --json").json();
        let findings = diagnosis["findings"].as_array_mut().unwrap();
        findings.iter_mut().find(|it| it["name"] == cli.name()).unwrap().take()
    };

    let found = finding();
    assert_eq!(found["version"], cli.version(), "{found}");
    assert!(!found["message"].as_str().unwrap().contains("does not know"), "{found}");
    // codex knows nothing of the key of a vendor in its settings.
    let expected = if cli == Cli::Codex { json!(null) } else { json!(true) };
    assert_eq!(found["logged_in"], expected, "{found}");

    world.env_remove("ANTHROPIC_API_KEY").set("model", "scripted/m");
    for file in [".codex/config.toml", ".config/opencode/opencode.json", ".pi/agent/models.json"] {
        fs::remove_file(world.home().join(file)).ok();
    }
    assert_eq!(finding()["logged_in"], false);
    assert_eq!(model.requests(), [""; 0]);
    world.await_no_leftovers();
}

pub fn tells_a_subscription_from_a_login_that_is_billed(cli: Cli) {
    let world = greeting();
    let _model = cli.install(&world, [say("Nobody should ask.")]);
    let dry_run = || world.ralph("run plan.md --dry-run").success();
    let login =
        json!({ "claudeAiOauth": { "accessToken": "made-up", "scopes": ["user:inference"] } });
    let credentials = world.home().join(".claude/.credentials.json");

    world.env_remove("ANTHROPIC_API_KEY").write(&credentials, login.to_string());
    dry_run().says("not a bill");

    world.write(".claude/settings.json", r#"{"apiKeyHelper": "signal ran; echo made-up"}"#);
    dry_run().says("billed to the key from its apiKeyHelper").says("there is no budget");
    assert!(!world.signalled("ran"));

    for file in [credentials, world.path(".claude/settings.json")] {
        fs::remove_file(file).unwrap();
    }
    world.write(world.home().join(".claude.json"), r#"{"primaryApiKey": "sk-ant-made-up"}"#);
    dry_run().says("billed to its Console login").never_says("not a bill");
}

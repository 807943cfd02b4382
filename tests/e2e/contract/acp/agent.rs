//! Putting a real agent into a world, with a made-up key and no way out but to the scripted model.

use std::env;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::super::cli::Cli;
use super::super::model::Model;
use super::super::wire::Reply;
use crate::support::{Value, World, json};

const KEY: &str = "sk-made-up-for-the-contract-tests";

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Copilot,
    Gemini,
    Opencode,
    Opencode1,
    Qwen,
}

impl Agent {
    /// Has it run `command`.
    pub fn shell(self, command: &str) -> Reply {
        let arguments = json!({ "command": command, "description": "Run" });
        match self.shipped() {
            Some(cli) => cli.shell(command),
            None if self == Self::Copilot => Reply::Call("bash", arguments),
            None => Reply::Call("run_shell_command", arguments),
        }
    }

    pub fn read(self, path: &str) -> Reply {
        match self.shipped() {
            Some(cli) => cli.read(path),
            None if self == Self::Copilot => Reply::Call("view", json!({ "path": path })),
            None => Reply::Call("read_file", json!({ "file_path": path })),
        }
    }

    /// Binds it as `it`, and starts a model for it that follows `script`.
    pub fn install(self, world: &World, script: impl Into<Vec<Reply>>) -> Model {
        let (binary, flag, set_up): (_, _, fn(&World, &str)) = match self {
            Self::Copilot => ("copilot", "--acp", set_up_copilot),
            Self::Gemini => ("gemini", "--acp", set_up_gemini),
            Self::Qwen => ("qwen", "--acp", set_up_qwen),
            Self::Opencode | Self::Opencode1 => ("opencode", "acp", set_up_opencode),
        };
        let model = match self.shipped() {
            Some(cli) => cli.install(world, script),
            None => {
                let program = installed("RALPH_CONTRACT_ACP").join(binary);
                symlink(program, world.bin().join(binary)).unwrap();
                symlink(installed("RALPH_CONTRACT_NODE"), world.bin().join("node")).unwrap();
                world.link("bash");
                world.env("SHELL", world.bin().join("bash"));
                Model::start(script)
            }
        };
        set_up(world, &model.url());
        world.set("bindings.it.type", "acp").set("bindings.it.binary", binary);
        world.set("bindings.it.args", [flag]);
        model
    }

    fn shipped(self) -> Option<Cli> {
        match self {
            Self::Opencode => Some(Cli::Opencode),
            Self::Opencode1 => Some(Cli::Opencode1),
            _ => None,
        }
    }
}

fn installed(variable: &str) -> PathBuf {
    env::var_os(variable).expect("the agents: run these tests with `cargo xtask contract`").into()
}

fn set_up_copilot(world: &World, url: &str) {
    world
        .env("COPILOT_OFFLINE", "true")
        .env("COPILOT_PROVIDER_TYPE", "anthropic")
        .env("COPILOT_PROVIDER_BASE_URL", url)
        .env("COPILOT_PROVIDER_API_KEY", KEY)
        .env("COPILOT_MODEL", "m");
}

/// No telemetry and no update, as both Gemini and Qwen spell it.
fn quiet_settings() -> Value {
    json!({ "privacy": { "usageStatisticsEnabled": false }, "general": { "enableAutoUpdate": false } })
}

fn set_up_gemini(world: &World, url: &str) {
    let mut settings = quiet_settings();
    // Left to choose, it would first ask a model which model to use.
    settings["model"] = json!({ "name": "gemini-2.5-flash" });
    world
        .write(world.home().join(".gemini/settings.json"), settings.to_string())
        .env("GOOGLE_GEMINI_BASE_URL", url)
        .env("GEMINI_API_KEY", KEY);
}

fn set_up_qwen(world: &World, url: &str) {
    let mut settings = quiet_settings();
    let model = |id| json!({ "id": id, "baseUrl": url, "envKey": "ANTHROPIC_API_KEY" });
    settings["modelProviders"] = json!({ "anthropic": [model("m"), model("other")] });
    settings["security"] = json!({ "auth": { "selectedType": "anthropic" } });
    settings["model"] = json!({ "name": "m" });
    // These make requests of their own, which would take the script's replies.
    settings["memory"] = json!({ "enableManagedAutoMemory": false });
    settings["ui"] = json!({ "enableFollowupSuggestions": false });
    world
        .write(world.home().join(".qwen/settings.json"), settings.to_string())
        .env("ANTHROPIC_API_KEY", KEY);
}

fn set_up_opencode(world: &World, _url: &str) {
    let file = world.home().join(".config/opencode/opencode.json");
    let mut config: Value = world.read(&file).parse().unwrap();
    let models = &mut config["provider"]["scripted"]["models"];
    models["m"]["limit"] = json!({ "context": 1_000_000, "output": 32_000 });
    models["other"] = models["m"].clone();
    // Its request for a title would take the script's first reply.
    config["agent"]["title"] = json!({ "disable": true });
    world.write(&file, config.to_string());
}

//! Putting a real agent into a world, with a made-up key and no way out but to the scripted model.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{env, fs};

use super::model::Model;
use super::wire::{Reply, say};
use crate::support::{Value, World, json};

const KEY: &str = "sk-made-up-for-the-contract-tests";

#[derive(Clone, Copy, PartialEq)]
pub enum Cli {
    Claude,
    Codex,
    Opencode,
    /// opencode 1, from its own package.
    Opencode1,
    Pi,
    /// pi as it was before its package had a new name.
    Pi0,
}

impl Cli {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Opencode | Self::Opencode1 => "opencode",
            Self::Pi | Self::Pi0 => "pi",
        }
    }

    /// Its installed package. npm's own links will not do, since two packages may share a name.
    fn package(self) -> (PathBuf, Value) {
        let name = match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
            Self::Opencode => "@opencode/cli",
            Self::Opencode1 => "opencode-ai",
            Self::Pi => "@earendil-works/pi-coding-agent",
            Self::Pi0 => "@mariozechner/pi-coding-agent",
        };
        let dir = installed("RALPH_CONTRACT_BIN").with_file_name(name);
        let manifest = fs::read_to_string(dir.join("package.json")).expect(name);
        (dir, manifest.parse().unwrap())
    }

    pub fn version(self) -> Value {
        self.package().1["version"].take()
    }

    pub fn program(self) -> PathBuf {
        let (dir, manifest) = self.package();
        dir.join(manifest["bin"][self.name()].as_str().unwrap())
    }

    /// Has it run `command`.
    pub fn shell(self, command: &str) -> Reply {
        match self {
            Self::Claude => Reply::Call("Bash", json!({ "command": command })),
            Self::Codex => {
                Reply::Call("exec_command", json!({ "cmd": command, "yield_time_ms": 30_000 }))
            }
            Self::Opencode => Reply::Call("shell", json!({ "command": command })),
            Self::Opencode1 => {
                Reply::Call("bash", json!({ "command": command, "description": "Run" }))
            }
            Self::Pi | Self::Pi0 => Reply::Call("bash", json!({ "command": command })),
        }
    }

    /// Has it read `path` by the means that a read-only turn leaves it.
    pub fn read(self, path: &str) -> Reply {
        match self {
            Self::Claude => Reply::Call("Read", json!({ "file_path": path })),
            Self::Codex => self.shell(&format!("cat '{path}'")),
            Self::Opencode1 => Reply::Call("read", json!({ "filePath": path })),
            Self::Opencode | Self::Pi | Self::Pi0 => Reply::Call("read", json!({ "path": path })),
        }
    }

    /// Has it end its turn with `answer`, through its structured output where it has one.
    pub fn answer(self, answer: Value) -> Reply {
        match self {
            Self::Claude => Reply::Call("StructuredOutput", answer),
            Self::Codex => say(&answer.to_string()),
            Self::Opencode | Self::Opencode1 | Self::Pi | Self::Pi0 => {
                say(&format!("I looked.\n\n```ralph-report\n{answer}\n```"))
            }
        }
    }

    /// Puts it on `world`'s `PATH`, and starts a model for it that follows `script`.
    pub fn install(self, world: &World, script: impl Into<Vec<Reply>>) -> Model {
        symlink(self.program(), world.bin().join(self.name())).unwrap();
        if !world.exists(world.bin().join("node")) {
            symlink(installed("RALPH_CONTRACT_NODE"), world.bin().join("node")).unwrap();
            world.link("bash");
        }
        world.env("SHELL", world.bin().join("bash"));

        let model = Model::start(script);
        match self {
            Self::Claude => set_up_claude(world, &model.url()),
            Self::Codex => set_up_codex(world, &model.url()),
            Self::Opencode | Self::Opencode1 => set_up_opencode(world, &model.url()),
            Self::Pi | Self::Pi0 => set_up_pi(world, &model.url()),
        }
        model
    }
}

fn installed(variable: &str) -> PathBuf {
    env::var_os(variable).expect("the agents: run these tests with `cargo xtask contract`").into()
}

pub fn set_up_claude(world: &World, url: &str) {
    world.env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", KEY);
    for quiet in [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
    ] {
        world.env(quiet, "1");
    }
}

fn set_up_codex(world: &World, url: &str) {
    // A user who has run codex in a project has said that they trust it.
    let checkout = json!(world.checkout());
    let config = format!(
        r#"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {{ plugins = false, apps = false }}
        projects.{checkout}.trust_level = "trusted"
        model_provider = "scripted"
        [model_providers.scripted]
        name = "scripted"
        base_url = "{url}/v1"
        wire_api = "responses"
        env_key = "SCRIPTED_API_KEY"
        "#
    );
    world.env("SCRIPTED_API_KEY", KEY).write(world.home().join(".codex/config.toml"), config);
}

fn set_up_opencode(world: &World, url: &str) {
    let provider = json!({
        "npm": "@ai-sdk/anthropic",
        "options": { "baseURL": format!("{url}/v1"), "apiKey": KEY },
        "models": { "m": { "cost": { "input": 1, "output": 1 } } },
    });
    let config = json!({
        "model": "scripted/m",
        "enabled_providers": ["scripted"],
        "provider": { "scripted": provider },
    });
    world.write(world.home().join(".config/opencode/opencode.json"), config.to_string());
    for download in ["MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"] {
        world.env(&format!("OPENCODE_DISABLE_{download}"), "1");
    }
    // At each start it would fetch its plugin library, and it has no switch for that.
    world.env("npm_config_offline", "true");
}

fn set_up_pi(world: &World, url: &str) {
    let cost = json!({ "input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0 });
    let provider = json!({
        "baseUrl": url, "api": "anthropic-messages", "apiKey": KEY,
        "models": [{ "id": "m", "cost": cost }],
    });
    let settings = json!({ "defaultProvider": "scripted", "defaultModel": "m" });
    let dir = world.home().join(".pi/agent");
    world
        .write(
            dir.join("models.json"),
            json!({ "providers": { "scripted": provider } }).to_string(),
        )
        .write(dir.join("settings.json"), settings.to_string())
        .env("PI_OFFLINE", "1")
        .env("PI_TELEMETRY", "0");
}

//! What a user has set in claude for one project only.
//!
//! claude finds that by the path of the repository. A workspace is a repository of its own, so
//! Ralph passes it on.

use std::path::Path;

use ralph_model::Environment;
use ralph_model::encoding::strip_bom;
use serde_json::{Map, Value, json};

use super::claude::AGENT;

#[derive(Default)]
pub(super) struct Local {
    /// As `--settings` takes them.
    pub settings: Map<String, Value>,
    /// Those that `claude mcp add` stored for the project, by name.
    pub mcp_servers: Map<String, Value>,
    /// The names of the MCP servers that are switched off in the project.
    pub disabled_servers: Vec<String>,
}

impl Local {
    pub fn read(project: &Path, env: &Environment) -> Self {
        let mut settings = read_object(&project.join(".claude/settings.local.json"));
        anchor_rules(&mut settings);
        let Some(home) = AGENT.state[0].locate(env) else {
            return Self { settings, ..Self::default() };
        };

        let key = project.to_string_lossy();
        let folder = key.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let memory = home.join("projects").join(folder).join("memory");
        if memory.is_dir() {
            settings.entry("autoMemoryDirectory").or_insert(json!(memory.to_string_lossy()));
        }

        let state_file = match env.get("CLAUDE_CONFIG_DIR") {
            Some(_) => home.join(".claude.json"),
            None => home.with_file_name(".claude.json"),
        };
        let state = Value::Object(read_object(&state_file));
        let state = &state["projects"][&*key];
        let disabled_servers: Vec<String> = ["disabledMcpServers", "disabledMcpjsonServers"]
            .iter()
            .flat_map(|list| state[list].as_array().into_iter().flatten())
            .filter_map(|name| name.as_str().map(str::to_owned))
            .collect();
        let mut mcp_servers = state["mcpServers"].as_object().cloned().unwrap_or_default();
        mcp_servers.retain(|name, _| !disabled_servers.contains(name));
        Self { settings, mcp_servers, disabled_servers }
    }
}

/// A file that is missing or damaged counts as empty, as it does for `claude -p`.
fn read_object(file: &Path) -> Map<String, Value> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    serde_json::from_str(strip_bom(&text)).unwrap_or_default()
}

/// A rule's `/path` starts at its settings file, which moves. `./path` starts at the workspace.
fn anchor_rules(settings: &mut Map<String, Value>) {
    let lists = settings.get_mut("permissions").and_then(Value::as_object_mut);
    let lists = lists.into_iter().flat_map(Map::values_mut).filter_map(Value::as_array_mut);
    for rule in lists.flatten() {
        if let Some((tool, path)) = rule.as_str().and_then(|rule| rule.split_once("(/"))
            && ["Read", "Edit", "Write"].contains(&tool)
            && !path.starts_with('/')
        {
            *rule = json!(format!("{tool}(./{path}"));
        }
    }
}

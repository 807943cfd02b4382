//! Which crate may use which. Arrows point down only, in tests too.

use std::path::Path;

use serde_json::Value;

const LEAVES: &[&str] =
    &["agent-pty", "forge", "git", "observe", "plan", "proof", "provider", "store", "vconfig"];

/// Whether the crate in the folder `user` may use the one in `used`. `None` for an unknown crate.
fn may_use(user: &str, used: &str) -> Option<bool> {
    let allowed = match user {
        "cli" => true,
        "gui" => matches!(used, "ipc" | "observe"),
        "client" => matches!(used, "ipc" | "observe" | "plan" | "vconfig"),
        "supervisor" => matches!(used, "orch" | "ipc") || LEAVES.contains(&used),
        "ipc" => used == "observe",
        "orch" => LEAVES.contains(&used),
        "model" => false,
        leaf if LEAVES.contains(&leaf) => false,
        _ => return None,
    };
    Some(allowed || used == "model")
}

/// What breaks the rule in the output of `cargo metadata`.
pub(super) fn errors(metadata: &Value) -> Vec<String> {
    let mut errors = Vec::new();
    let mut crates = 0;
    for package in items(&metadata["packages"]) {
        let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
        let user = folder(manifest.parent().unwrap_or(manifest));
        if user == "xtask" {
            continue;
        }
        crates += 1;
        if may_use(user, "model").is_none() {
            errors.push(format!("{user}: give this crate its place in {}", file!()));
            continue;
        }
        let name = if user == "cli" { "radioactive-ralph".into() } else { format!("ralph-{user}") };
        if package["name"] != name {
            errors.push(format!("crates/{user}: its package must be named {name}"));
        }
        for dependency in items(&package["dependencies"]) {
            let Some(used) = dependency["path"].as_str().map(Path::new).map(folder) else {
                continue;
            };
            if may_use(user, used) == Some(false) {
                errors.push(format!("crates/{user}: may not use {used}"));
            }
        }
    }
    if crates == 0 {
        errors.push("cargo lists no crate".into());
    }
    errors
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn folder(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    fn errors(folder: &str, name: &str, uses: &[&str]) -> Vec<String> {
        let mut uses: Vec<_> = uses.iter().map(|it| json!({"path": format!("/c/{it}")})).collect();
        uses.push(json!({"name": "serde"}));
        let manifest = format!("/c/{folder}/Cargo.toml");
        let package = json!({"name": name, "manifest_path": manifest, "dependencies": uses});
        super::errors(&json!({"packages": [package]}))
    }

    #[test]
    fn a_crate_may_only_use_lower_layers() {
        assert_eq!(errors("orch", "ralph-orch", &["model", "store", "git"]), [""; 0]);
        let client = errors("client", "ralph-client", &["ipc", "store"]);
        assert_eq!(client, ["crates/client: may not use store"]);
        assert_eq!(errors("git", "ralph-git", &["plan"]), ["crates/git: may not use plan"]);
    }

    #[test]
    fn every_crate_is_known_and_named_for_its_folder() {
        assert!(errors("util", "ralph-util", &[])[0].contains("give this crate its place"));
        assert_eq!(errors("git", "git", &[]), ["crates/git: its package must be named ralph-git"]);
        assert_eq!(super::errors(&json!({})), ["cargo lists no crate"]);
    }
}

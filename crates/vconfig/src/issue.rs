//! The defaults that differ for issues, whose text may come from anyone.

use ralph_model::Table;
use serde_json::json;

use crate::layer::Layer;

/// Where tools keep their credentials. An agent's own login is not among them, since it needs that.
const CREDENTIALS: &[&str] = &[
    "~/.aws",
    "~/.azure",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.config/gcloud",
    "~/.config/gh",
    "~/.config/git/credentials",
    "~/.config/glab-cli",
    "~/.config/hub",
    "~/.config/radioactive-ralph",
    "~/.config/tea",
    "~/.docker/config.json",
    "~/.gem/credentials",
    "~/.git-credentials",
    "~/.gnupg",
    "~/.kube",
    "~/.local/share/keyrings",
    "~/.netrc",
    "~/.npmrc",
    "~/.password-store",
    "~/.pypirc",
    "~/.ssh",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.vault-token",
];

pub(crate) fn defaults() -> Layer {
    let table = [
        ("test_first", json!(true)),
        ("pr", json!({ "follow": true })),
        ("sandbox", json!({ "hide": CREDENTIALS })),
    ];
    Layer::new("default for issues", Table::from_iter(table.map(|(key, it)| (key.into(), it))))
}

//! The settings for issues, pull requests and the server that has them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{TimeLimit, named_enum};

/// Which issues are taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct IssueSettings {
    /// The label that is watched.
    pub label: String,
    /// The most issues that are running, held after a failure, or waiting on a pull request.
    pub max_open: u32,
}

impl Default for IssueSettings {
    fn default() -> Self {
        Self { label: "ralph".into(), max_open: 5 }
    }
}

/// What becomes of a pull request once it is open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct PrSettings {
    /// React to CI, reviews and conflicts until it is merged or closed. It is on for issues.
    pub follow: bool,
    /// When Ralph merges a pull request that it follows.
    pub merge: MergeMode,
    /// The most repairs that no person asked for.
    pub max_rounds: u32,
    /// Logins to heed beside those with write access, such as review bots.
    pub trust: Vec<String>,
}

impl Default for PrSettings {
    fn default() -> Self {
        Self { follow: false, merge: MergeMode::Never, max_rounds: 3, trust: Vec::new() }
    }
}

named_enum! {
    /// When Ralph merges a pull request.
    MergeMode {
        /// A person does.
        Never = "never",
        /// Once it is green, and someone with write access has approved its head.
        Approved = "approved",
        /// Once it is green, unless a task is only `claimed`.
        Green = "green",
    }
}

/// The server that has the issues and the pull requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ForgeSettings {
    /// Its kind; found from the remote if unset.
    #[serde(rename = "type")]
    pub kind: Option<ForgeKind>,
    /// Its address, as in a browser; likewise.
    pub url: Option<String>,
    /// The repository, as `OWNER/NAME`; likewise.
    pub repo: Option<String>,
    /// A shell command that prints the token, in place of the forge's usual variables.
    pub token_command: Option<String>,
    /// How often it is asked what has changed.
    pub poll: TimeLimit,
}

impl Default for ForgeSettings {
    fn default() -> Self {
        let poll = Duration::from_secs(30).into();
        Self { kind: None, url: None, repo: None, token_command: None, poll }
    }
}

named_enum! {
    /// The kinds of forge.
    ForgeKind {
        /// GitHub, and GitHub Enterprise.
        GitHub = "github",
        /// GitLab.
        GitLab = "gitlab",
        /// Gitea, and Forgejo.
        Gitea = "gitea",
    }
}

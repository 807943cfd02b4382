//! Finding the token for a forge.

use ralph_model::{Environment, ForgeKind, ForgeSettings, Refusal};

use crate::locate::Place;
use crate::{Result, program};

/// Every variable in which a forge's tools look for a token.
pub const TOKEN_VARIABLES: &[&str] = &[
    "CI_JOB_TOKEN",
    "FORGEJO_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GH_TOKEN",
    "GITEA_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "GITLAB_TOKEN",
];

pub(crate) async fn find(
    settings: &ForgeSettings,
    place: &Place,
    env: &Environment,
) -> Result<String> {
    let token = match &settings.token_command {
        Some(command) => {
            program::stdout(&["/bin/sh", "-c", command], env).await.map_err(|why| {
                Refusal::invalid(format!("`forge.token_command` failed: {why}")).hint("correct it")
            })?
        }
        None => usual(place, env).await?,
    };
    if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
        let refusal = Refusal::invalid(format!("the token for {} is not one word", place.host));
        return Err(refusal.hint("give the token alone, with no other text").into());
    }
    Ok(token)
}

async fn usual(place: &Place, env: &Environment) -> Result<String> {
    let host = &place.host;
    let (names, fix): (&[&str], _) = match place.kind {
        ForgeKind::GitLab => (&["GITLAB_TOKEN"], "set GITLAB_TOKEN"),
        ForgeKind::Gitea => (&["GITEA_TOKEN", "FORGEJO_TOKEN"], "set GITEA_TOKEN"),
        _ if crate::github::is_cloud(host) => {
            (&["GH_TOKEN", "GITHUB_TOKEN"], "run `gh auth login`, or set GH_TOKEN")
        }
        _ if place.is_named => (
            &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"],
            "run `gh auth login`, or set GH_TOKEN",
        ),
        // A token for github.com must not go to a server that only looks like GitHub.
        _ => (
            &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
            "run `gh auth login`, or set GH_ENTERPRISE_TOKEN",
        ),
    };
    if let Some(token) = names.iter().find_map(|name| env.get(name)) {
        return Ok(token.trim().to_owned());
    }
    if place.kind == ForgeKind::GitHub
        && let Some(token) = from_gh(host, env).await
    {
        return Ok(token);
    }
    let refusal = Refusal::invalid(format!("there is no token for {host}"));
    Err(refusal.hint(format!("{fix}, or have `forge.token_command` print one")).into())
}

/// The token of the user's `gh auth login` to that very host.
pub(crate) async fn from_gh(host: &str, env: &Environment) -> Option<String> {
    let env = env.iter().filter(|(name, _)| !TOKEN_VARIABLES.contains(name)).collect();
    let token = program::stdout(&["gh", "auth", "token", "--hostname", host], &env).await;
    token.ok().filter(|token| !token.is_empty())
}

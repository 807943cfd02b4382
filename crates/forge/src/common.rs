//! The calls that Gitea's API has in common with GitHub's. `repo` is the repository's path in it.

use serde_json::json;
use ureq::http::Method;

use crate::error::optional;
use crate::http::Http;
use crate::json::{self, Json};
use crate::{ForgeError, Issue, Result, Topic};

pub(crate) async fn issue(http: &Http, repo: &str, number: u64) -> Result<Issue> {
    let path = format!("{repo}/issues/{number}");
    let issue = http.get(&path, |it| it.has("/number").then(|| json::issue(it))).await?;
    issue.ok_or(ForgeError::NotFound { what: format!("the issue {number}") })
}

pub(crate) async fn comment(http: &Http, repo: &str, topic: Topic, body: &str) -> Result<u64> {
    let path = format!("{repo}/issues/{}/comments", topic.number());
    let made = http.write(Method::POST, &path, json!({ "body": body })).await?;
    made.number("/id").ok_or_else(|| http.unreadable(repo))
}

pub(crate) async fn edit_comment(http: &Http, repo: &str, id: u64, body: &str) -> Result<()> {
    let path = format!("{repo}/issues/comments/{id}");
    http.write(Method::PATCH, &path, json!({ "body": body })).await.map(drop)
}

pub(crate) async fn own_login(http: &Http) -> Result<Option<String>> {
    optional(http.get("/user", |it| Some(it.text("/login").to_owned())).await)
}

/// GitLab has this one too.
pub(crate) async fn default_branch(http: &Http, repo: &str) -> Result<String> {
    http.get(repo, |it| Some(it.get("default_branch")?.as_str()?.to_owned())).await
}

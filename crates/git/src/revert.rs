//! Undoing a commit, and finding the commits that have undone others.

use ralph_model::Oid;

use crate::commit::LogEntry;
use crate::error::Result;
use crate::merge::Merged;
use crate::repo::Repo;
use crate::tree::Tree;

/// How `git revert` names what it undoes.
const REVERTS: &str = "This reverts commit ";

/// A commit whose message says that it undoes others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revert {
    /// The commit.
    pub commit: Oid,
    /// Those that it names, as far as the repository has them.
    pub reverted: Vec<Oid>,
}

impl Repo {
    /// `onto`, without the change that `commit` made. They need not be related.
    pub async fn revert(&self, commit: &Oid, onto: &Oid) -> Result<Merged> {
        self.merge(commit, onto, &self.before(commit).await?).await
    }

    /// `onto`, with the change that `commit` made.
    pub async fn cherry_pick(&self, commit: &Oid, onto: &Oid) -> Result<Merged> {
        self.merge(&self.before(commit).await?, onto, commit).await
    }

    /// The first parent of `commit`; with none, the empty tree.
    pub async fn before(&self, commit: &Oid) -> Result<Oid> {
        match self.read_commit(commit).await?.parent {
            Some(parent) => Ok(parent),
            None => self.write_tree(&Tree::new()).await,
        }
    }

    /// The message that `git revert` would give one commit that undoes all of `commits`.
    pub async fn revert_message(&self, commits: &[Oid]) -> Result<String> {
        let (mut subject, mut body) = (String::new(), String::new());
        for commit in commits {
            let message = self.read_commit(commit).await?.text();
            subject = message.lines().next().unwrap_or_default().into();
            body += &format!("{REVERTS}{commit}.\n");
        }
        Ok(format!("Revert \"{subject}\"\n\n{body}"))
    }

    /// The reverts in `after..to`, oldest first.
    pub async fn reverts(&self, after: &Oid, to: &Oid) -> Result<Vec<Revert>> {
        let filter = ["--fixed-strings", &format!("--grep={REVERTS}")];
        let mut reverts = Vec::new();
        for commit in self.commits_between(&[after], to, &filter).await? {
            let read = self.read_commit(&commit).await?;
            // An agent's summary is in its commit's message, and must not pass for a revert.
            if read.attempt().is_some() {
                continue;
            }
            let mut reverted = Vec::new();
            for rest in read.text().split(REVERTS).skip(1) {
                let name = rest.split(|c: char| !c.is_ascii_hexdigit()).next().unwrap_or_default();
                if name.len() >= 7 {
                    reverted.extend(self.resolve(name).await?);
                }
            }
            reverts.push(Revert { commit, reverted });
        }
        Ok(reverts)
    }

    /// The last `limit` commits in `after..to`, oldest first.
    pub async fn last_commits(&self, after: &Oid, to: &Oid, limit: usize) -> Result<Vec<Oid>> {
        self.commits_between(&[after], to, &[&format!("--max-count={limit}")]).await
    }

    /// The tasks' commits that `commit` is, or that it brought in if it is a merge.
    pub async fn tasks_in(&self, commit: &Oid) -> Result<Vec<LogEntry>> {
        match self.resolve(&format!("{commit}^2")).await? {
            Some(merged) => self.log(Some(&self.before(commit).await?), &merged).await,
            None => Ok(self.log_entry(commit).await?.into_iter().collect()),
        }
    }

    /// The commits of `attempts` in the history of `to`, of those made after `since` in Unix time.
    pub async fn find_attempts(
        &self,
        attempts: &[String],
        to: &Oid,
        since: i64,
    ) -> Result<Vec<LogEntry>> {
        let since = format!("--max-age={}", since.max(0));
        let filter = ["--fixed-strings", "--grep=Ralph-Attempt:", &since];
        let mut found = Vec::new();
        for commit in self.commits_between(&[], to, &filter).await? {
            let entry = self.log_entry(&commit).await?.filter(|it| attempts.contains(&it.attempt));
            // A forge's squash of several tasks ends with the trailers of the last.
            if entry.is_some()
                && self.read_commit(&commit).await?.text().matches("Ralph-Attempt:").count() == 1
            {
                found.extend(entry);
            }
        }
        Ok(found)
    }

    /// The last `limit` commits in `after..to` that are no merges and not Ralph's, oldest first.
    pub async fn users_commits(&self, after: &Oid, to: &Oid, limit: usize) -> Result<Vec<Oid>> {
        let limit = format!("--max-count={limit}");
        let filter = ["--no-merges", "--invert-grep", "--grep=^Ralph-Plan: ", &limit];
        self.commits_between(&[after], to, &filter).await
    }
}

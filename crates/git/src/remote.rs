//! The repository's remotes.

use crate::command::{fields, line};
use crate::disk::blocking;
use crate::error::{GitError, Result};
use crate::refs::{branch_ref, checked_ref};
use crate::repo::Repo;

impl Repo {
    /// Every remote's address, without credentials.
    pub async fn remote_urls(&self) -> Result<Vec<String>> {
        let urls = self.git(r"config -z --get-regexp ^remote\..*\.url$").ask().await?;
        let url = |record| Some(without_credentials(line(record).split_once('\n')?.1));
        Ok(fields(&urls.unwrap_or_default()).filter_map(url).collect())
    }

    /// Pushes `branch` to `target`'s remote, else to `origin`, else to the only one. It replaces
    /// what was last seen there, as a replay rewrites it, but no commit that is news to us.
    pub async fn push(&self, branch: &str, target: Option<&str>) -> Result<()> {
        let name = branch_ref(branch);
        let (name, remote) = (checked_ref(&name)?, self.remote_for(target).await?);
        if self.uses_lfs().await? {
            // Its hook would have done this.
            self.git("lfs push").args([&remote, name]).run().await?;
        }
        // The lease is the tracking ref, which a clone of a single branch would not keep.
        let tracking = format!("+{name}:refs/remotes/{remote}/{branch}");
        let push = |force| {
            self.git("push --quiet --no-verify --no-follow-tags --recurse-submodules=no")
                .named_setting(&format!("remote.{remote}.fetch"), &tracking)
                .args([force, "--", &remote, &format!("{name}:{name}")])
                .run()
        };
        match push("--force-with-lease").await {
            // The branch may have been deleted there since, and then no force is needed.
            Err(GitError::Failed { words, .. }) if words.contains("stale info") => {
                push("--no-force").await.map(drop)
            }
            pushed => pushed.map(drop),
        }
    }

    async fn remote_for(&self, target: Option<&str>) -> Result<String> {
        let listed = line(&self.git("remote").run().await?);
        let remotes: Vec<&str> = listed.lines().collect();
        let upstream = match target {
            Some(it) => self.git("config --get").arg(format!("branch.{it}.remote")).ask().await?,
            None => None,
        };
        let upstream = line(&upstream.unwrap_or_default());
        let preferred = [upstream.as_str(), "origin"].into_iter().find(|it| remotes.contains(it));
        match (preferred, remotes.as_slice()) {
            (Some(remote), _) | (None, &[remote]) => Ok(remote.to_owned()),
            (None, []) => Err(GitError::Refused(
                "there is no remote to push to; add one with `git remote add origin URL`".into(),
            )),
            (None, _) => Err(GitError::Refused(format!(
                "cannot tell which remote to push to ({}); choose one with `git branch -u`",
                remotes.join(", ")
            ))),
        }
    }

    async fn uses_lfs(&self) -> Result<bool> {
        let objects = self.common_dir().join("lfs/objects");
        Ok(blocking(move || Ok(objects.is_dir())).await?
            && self.git("config --get filter.lfs.clean").ask().await?.is_some())
    }
}

fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or(authority);
    format!("{scheme}://{host}{}", path.split('?').next().unwrap_or(path))
}

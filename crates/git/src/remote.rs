//! The repository's remotes.

use crate::command::{fields, line};
use crate::disk::blocking;
use crate::error::{GitError, Result};
use crate::refs::{branch_ref, checked_ref};
use crate::repo::Repo;

impl Repo {
    /// Every remote's address, without credentials.
    pub async fn remote_urls(&self) -> Result<Vec<String>> {
        let urls = self.git(r"config -z --get-regexp ^remote\..*\.url$").run_optional().await?;
        let url = |record| Some(without_credentials(line(record).split_once('\n')?.1));
        Ok(fields(&urls.unwrap_or_default()).filter_map(url).collect())
    }

    /// Pushes `branch` to `target`'s remote, else to `origin`, else to the only one.
    ///
    /// A replay rewrites the branch, so the push may replace a commit, but only one that it pushed
    /// itself. `pushed_ref` records the last one; a tracking ref would not do, as any fetch moves
    /// that. A push that fails or is dropped may still have reached the remote, so its commit stays
    /// recorded beneath `{pushed_ref}-unconfirmed` until one succeeds.
    pub async fn push(&self, branch: &str, target: Option<&str>, pushed_ref: &str) -> Result<()> {
        let name = branch_ref(branch);
        let (name, remote) = (checked_ref(&name)?, self.remote_for(target).await?);
        if self.uses_lfs().await? {
            // Hooks are disabled, so do what LFS's pre-push hook does.
            self.git("lfs push").args([&remote, name]).run().await?;
        }
        // `gh` looks for the tracking ref, which a clone of a single branch would not keep.
        let tracking = format!("+{name}:refs/remotes/{remote}/{branch}");
        let push = |force: &str| {
            self.git("push --quiet --no-verify --no-follow-tags --recurse-submodules=no")
                .named_setting(&format!("remote.{remote}.fetch"), &tracking)
                .args([force, "--", &remote, &format!("{name}:{name}")])
                .run()
        };
        let (last, tip) = (self.resolve(pushed_ref).await?, self.resolve(name).await?);
        let unconfirmed = format!("{}-unconfirmed", checked_ref(pushed_ref)?);
        let earlier = self.git("for-each-ref --format=%(objectname)").arg(&unconfirmed);
        let earlier = line(&earlier.run().await?);
        if let Some(tip) = &tip {
            self.set_ref(&format!("{unconfirmed}/{tip}"), tip).await?;
        }
        let lease = |commit: &str| format!("--force-with-lease={name}:{commit}");
        let mut pushed = push(&lease(&last.unwrap_or_default())).await;
        // The last try is for a remote branch that was deleted or is behind, which needs no force.
        for force in earlier.lines().map(lease).chain(["--no-force".to_owned()]) {
            if matches!(&pushed, Err(GitError::Failed { message, .. }) if message.contains("stale info"))
            {
                pushed = push(&force).await;
            }
        }
        pushed?;
        if let Some(tip) = &tip {
            self.set_ref(pushed_ref, tip).await?;
        }
        self.delete_refs(&unconfirmed).await
    }

    async fn remote_for(&self, target: Option<&str>) -> Result<String> {
        let listed = line(&self.git("remote").run().await?);
        let remotes: Vec<&str> = listed.lines().collect();
        let upstream = match target {
            Some(it) => {
                self.git("config --get").arg(format!("branch.{it}.remote")).run_optional().await?
            }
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
            && self.git("config --get filter.lfs.clean").run_optional().await?.is_some())
    }
}

fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or(authority);
    format!("{scheme}://{host}{}", path.split('?').next().unwrap_or(path))
}

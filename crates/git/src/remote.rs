//! The repository's remotes.

use ralph_model::Oid;

use crate::command::{fields, line};
use crate::disk::blocking;
use crate::error::{GitError, Result};
use crate::object::parse_oid;
use crate::refs::{branch_ref, checked_ref};
use crate::repo::Repo;

const PUSH: &str = "push --quiet --no-verify --no-follow-tags --recurse-submodules=no";
const FETCH: &str =
    "fetch --quiet --no-tags --no-write-fetch-head --recurse-submodules=no --refmap=";

/// A move of a remote's ref. `None` stands for no ref.
#[derive(Clone, Debug)]
pub struct RefSwap {
    /// Its full name.
    pub name: String,
    /// Where it must be.
    pub old: Option<Oid>,
    /// Where it is to go.
    pub new: Option<Oid>,
}

impl Repo {
    /// Every remote's address, without credentials.
    pub async fn remote_urls(&self) -> Result<Vec<String>> {
        let urls = self.git(r"config -z --get-regexp ^remote\..*\.url$").run_optional().await?;
        let url = |record| Some(without_credentials(line(record).split_once('\n')?.1));
        Ok(fields(&urls.unwrap_or_default()).filter_map(url).collect())
    }

    /// The names of the remotes.
    pub async fn remotes(&self) -> Result<Vec<String>> {
        Ok(line(&self.git("remote").run().await?).lines().map(str::to_owned).collect())
    }

    /// A remote's address as it is configured, and as `insteadOf` rewrites it.
    pub async fn urls_of(&self, remote: &str) -> Result<Vec<String>> {
        let written = self.setting(&format!("remote.{remote}.url")).await?;
        let used = line(&self.git("remote get-url --").arg(remote).run().await?);
        Ok(written.into_iter().chain([used]).collect())
    }

    /// The value of one of git's settings.
    pub async fn setting(&self, key: &str) -> Result<Option<String>> {
        Ok(self.git("config --get").arg(key).run_optional().await?.map(|value| line(&value)))
    }

    /// What to fetch from to see what was pushed to `remote`, which may have two addresses.
    pub async fn pushed_at(&self, remote: &str) -> Result<String> {
        Ok(self.setting(&format!("remote.{remote}.pushurl")).await?.unwrap_or(remote.into()))
    }

    /// Where `branch` is on the remote, with its objects fetched unless it is at `known`. No ref of
    /// the user's moves.
    pub async fn fetch_branch(
        &self,
        remote: &str,
        branch: &str,
        known: Option<&Oid>,
    ) -> Result<Option<Oid>> {
        let name = branch_ref(branch);
        let name = checked_ref(&name)?;
        let listed = line(&self.git("ls-remote --heads --").args([remote, name]).run().await?);
        let mut found = listed.lines().filter_map(|line| line.split_once('\t'));
        let tip = found.find(|(_, listed)| *listed == name).and_then(|(oid, _)| parse_oid(oid));
        if tip.is_some() && tip.as_ref() != known {
            self.git(FETCH).args(["--", remote, name]).run().await?;
        }
        Ok(tip)
    }

    /// Makes the refs under `prefix` what they are on the remote. Returns them, less the prefix.
    pub async fn mirror_refs(&self, remote: &str, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let prefix = checked_ref(prefix)?;
        let refspec = format!("+{prefix}/*:{prefix}/*");
        self.git(FETCH).args(["--prune", "--no-prune-tags", "--", remote, &refspec]).run().await?;
        let listed = self.git("for-each-ref").args(["--format=%(objectname) %(refname)", prefix]);
        let entry = |line: &str| {
            let (oid, name) = line.split_once(' ')?;
            Some((name.strip_prefix(prefix)?.trim_start_matches('/').to_owned(), parse_oid(oid)?))
        };
        Ok(line(&listed.run().await?).lines().filter_map(entry).collect())
    }

    /// Moves all these refs of the remote, or none. Returns false if one was not at its `old`.
    pub async fn swap_remote_refs(&self, remote: &str, swaps: &[RefSwap]) -> Result<bool> {
        let (mut git, mut refspecs) = (self.git(PUSH).arg("--atomic"), Vec::new());
        for RefSwap { name, old, new } in swaps {
            let [old, new] = [old, new].map(|it| it.clone().unwrap_or_default());
            git = git.arg(format!("--force-with-lease={}:{old}", checked_ref(name)?));
            refspecs.push(format!("{new}:{name}"));
        }
        match git.args(["--", remote]).args(refspecs).run().await {
            Err(GitError::Failed { message, .. })
                if ["stale info", "cannot lock ref"].iter().any(|it| message.contains(it)) =>
            {
                Ok(false)
            }
            pushed => pushed.map(|_| true),
        }
    }

    /// The commits that [`push`](Self::push) may have left on the remote.
    pub async fn pushed(&self, pushed_ref: &str) -> Result<Vec<Oid>> {
        let name = checked_ref(pushed_ref)?;
        let listed = self
            .git("for-each-ref --format=%(objectname)")
            .args([name, &format!("{name}-unconfirmed")]);
        Ok(line(&listed.run().await?).lines().filter_map(parse_oid).collect())
    }

    /// Pushes `branch` to `remote`.
    ///
    /// A replay rewrites the branch, so the push may replace a commit, but only one that it pushed
    /// itself. `pushed_ref` records the last one; a tracking ref would not do, as any fetch moves
    /// that. A push that fails or is dropped may still have reached the remote, so its commit stays
    /// recorded beneath `{pushed_ref}-unconfirmed` until one succeeds.
    pub async fn push(&self, branch: &str, remote: &str, pushed_ref: &str) -> Result<()> {
        let name = branch_ref(branch);
        let name = checked_ref(&name)?;
        if self.uses_lfs().await? {
            // Hooks are disabled, so do what LFS's pre-push hook does.
            self.git("lfs push").args([remote, name]).run().await?;
        }
        // A clone of a single branch would not keep the tracking ref by itself.
        let tracking = format!("+{name}:refs/remotes/{remote}/{branch}");
        let push = |force: &str| {
            self.git(PUSH)
                .named_setting(&format!("remote.{remote}.fetch"), &tracking)
                .args([force, "--", remote, &format!("{name}:{name}")])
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

    /// The remote that git would push `target` to, else `origin`, else the only one. One called
    /// `upstream` comes last, since in a fork it is someone else's.
    pub async fn push_remote(&self, target: Option<&str>) -> Result<String> {
        let remotes = self.remotes().await?;
        let remotes: Vec<&str> = remotes.iter().map(String::as_str).collect();
        let of_target = |key: &str| target.map(|it| format!("branch.{it}.{key}"));
        let mut chosen = Vec::new();
        for key in [of_target("pushRemote"), Some("remote.pushDefault".into()), of_target("remote")]
            .into_iter()
            .flatten()
        {
            chosen.extend(self.setting(&key).await?.filter(|it| {
                it != "upstream" || !key.ends_with(".remote") || !remotes.contains(&"origin")
            }));
        }
        let preferred =
            chosen.iter().map(String::as_str).chain(["origin"]).find(|it| remotes.contains(it));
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

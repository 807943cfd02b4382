//! Finding and dropping commits that have lost some of their objects.
//!
//! `git gc --prune=now` removes what no ref leads to yet, so a ref that is set a moment later may
//! lead to objects that are gone. Such a ref also stops the user's next `git gc`.

use ralph_model::Oid;

use crate::command::line;
use crate::error::Result;
use crate::object::{checked_oid, parse_oid};
use crate::refs::checked_ref;
use crate::repo::Repo;

impl Repo {
    /// Whether the repository has all that `commits` hold, and `base` does not.
    pub async fn is_whole(&self, commits: &[&Oid], base: &Oid) -> Result<bool> {
        let mut input = String::new();
        for commit in commits.iter().filter(|commit| **commit != base) {
            input += &format!("{}\n", checked_oid(commit)?);
        }
        if input.is_empty() {
            return Ok(true);
        }
        if self.resolve(base).await?.is_some() {
            input += &format!("^{}\n", checked_oid(base)?);
        }
        // The commit graph may still list a commit that is gone.
        let git = self.git("rev-list --objects --quiet --stdin");
        match git.settings(&["core.commitGraph=false"]).input(input.into()).run().await {
            Err(error) if error.is_missing_object() => Ok(false),
            listed => listed.map(|_| true),
        }
    }

    /// Deletes the refs under `prefixes` that lead to missing objects, and returns them.
    pub async fn delete_damaged_refs(
        &self,
        prefixes: &[String],
        base: &Oid,
    ) -> Result<Vec<(String, Oid)>> {
        let prefixes = prefixes.iter().map(|it| checked_ref(it)).collect::<Result<Vec<_>>>()?;
        let git = self.git("for-each-ref").arg("--format=%(objectname) %(refname)");
        let listed = line(&git.env("GIT_REF_PARANOIA", "1").args(prefixes).run().await?);
        let parse =
            |it: &str| it.split_once(' ').map(|(id, name)| (name.to_owned(), parse_oid(id)));
        let refs = listed.lines().filter_map(parse).filter_map(|(name, id)| Some((name, id?)));
        let (refs, mut damaged) = (refs.collect::<Vec<_>>(), Vec::new());
        if self.is_whole(&refs.iter().map(|it| &it.1).collect::<Vec<_>>(), base).await? {
            return Ok(damaged);
        }
        for (name, commit) in refs {
            if !self.is_whole(&[&commit], base).await? {
                self.transact(format!("delete {name}\n").as_bytes()).await?;
                damaged.push((name, commit));
            }
        }
        Ok(damaged)
    }

    /// The latest commit after `base` that is whole: an ancestor of `tip`, or one of `known`, which
    /// a missing commit may have cut off from it.
    pub async fn last_whole_commit(&self, base: &Oid, tip: &Oid, known: &[Oid]) -> Result<Oid> {
        let mut next = Some(tip.clone());
        while let Some(commit) = next.take() {
            if self.is_whole(&[&commit], base).await? {
                return Ok(commit);
            }
            next = self.read_commit(&commit).await.ok().and_then(|commit| commit.parent);
        }
        let mut last = base;
        for commit in known {
            if self.is_whole(&[commit], base).await? && self.is_ancestor(last, commit).await? {
                last = commit;
            }
        }
        Ok(last.clone())
    }
}

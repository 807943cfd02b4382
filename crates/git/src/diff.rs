//! How two trees differ.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use ralph_model::Oid;

use crate::command::{Git, fields, line, path_from};
use crate::error::Result;
use crate::object::checked_oid;
use crate::repo::Repo;
use crate::tree::{Entry, Tree};

/// Keeps a command line below every system's length limit.
pub(crate) const MAX_PATHS_PER_CALL: usize = 200;

/// A file, link or submodule that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Relative to the root.
    pub path: PathBuf,
    /// What became of it.
    pub kind: ChangeKind,
}

/// What became of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// Its content, mode or type changed.
    Modified,
    /// It is gone.
    Deleted,
}

impl Repo {
    /// What differs between two commits or trees, sorted by path. A rename is two changes.
    pub async fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        self.compare(Some(from), to).await
    }

    /// Every file, link and submodule of a commit or tree, sorted.
    pub async fn list(&self, tree: &Oid) -> Result<Vec<PathBuf>> {
        Ok(self.compare(None, tree).await?.into_iter().map(|change| change.path).collect())
    }

    /// The text files of a commit that contain `text`, which is one line.
    pub async fn files_containing(&self, commit: &Oid, text: &str) -> Result<Vec<PathBuf>> {
        let commit = checked_oid(commit)?;
        let git = self.git("grep -I -l -z --no-color --no-recurse-submodules -F -e");
        let found = git.args([text, commit, "--"]).run_optional().await?.unwrap_or_default();
        Ok(fields(&found).filter_map(|it| it.get(commit.len() + 1..)).map(path_from).collect())
    }

    /// The lines added to and removed from each changed file among `paths`; none for a binary one.
    pub async fn line_counts(
        &self,
        from: &Oid,
        to: &Oid,
        paths: &[PathBuf],
    ) -> Result<Vec<(PathBuf, u64, u64)>> {
        let mut counts = Vec::new();
        for paths in paths.chunks(MAX_PATHS_PER_CALL) {
            let git = self.diff_tree(&["--numstat", "-z", "--no-renames"], from, to)?;
            counts.extend(fields(&git.args(paths).run().await?).filter_map(|record| {
                let mut columns = record.splitn(3, |&byte| byte == b'\t');
                let mut count = || Some(line(columns.next()?).parse().unwrap_or(0));
                let (added, removed) = (count()?, count()?);
                Some((path_from(columns.next()?), added, removed))
            }));
        }
        Ok(counts)
    }

    /// A patch. Past `limit` bytes it is cut, and its last line says so.
    pub async fn diff(&self, from: &Oid, to: &Oid, limit: usize) -> Result<Vec<u8>> {
        let git = self.diff_tree(&["--patch", "--find-renames"], from, to)?;
        let output = git.output(limit).await?;
        if !output.is_truncated() {
            return output.success();
        }
        let mut patch = output.stdout;
        let last_newline = patch[..limit].iter().rposition(|&byte| byte == b'\n');
        patch.truncate(last_newline.map_or(0, |at| at + 1));
        patch.extend(format!("[the diff is cut here: it is over {limit} bytes]\n").as_bytes());
        Ok(patch)
    }

    fn diff_tree(&self, options: &[&str], from: &Oid, to: &Oid) -> Result<Git> {
        let git = self.git("diff-tree -r --no-ext-diff --no-textconv --ignore-submodules=none");
        let git = git.settings(&["diff.suppressBlankEmpty=false"]);
        Ok(git.args(options).args([checked_oid(from)?, checked_oid(to)?, "--"]))
    }

    /// Reads only the directories that differ.
    async fn compare(&self, from: Option<&Oid>, to: &Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        let mut pending = vec![(PathBuf::new(), from.cloned(), Some(to.clone()))];
        while let Some((dir, from, to)) = pending.pop() {
            let (from, to) = (self.tree_or_empty(from).await?, self.tree_or_empty(to).await?);
            let names = from.keys().chain(to.keys());
            // Git rewrites a mode such as 100664, from its early days, and counts that as no change.
            let content = |it: Option<&Entry>| it.map(|entry| (entry.mode.kind(), entry.id));
            let differs = |name: &&OsString| content(from.get(*name)) != content(to.get(*name));
            for name in names.filter(differs).collect::<BTreeSet<_>>() {
                let (old, new) = (from.get(name), to.get(name));
                let subtree = |it: Option<&Entry>| Some(it.filter(|it| it.is_dir())?.oid());
                if subtree(old).is_some() || subtree(new).is_some() {
                    pending.push((dir.join(name), subtree(old), subtree(new)));
                }
                let is_leaf = |it: Option<&Entry>| it.is_some_and(|it| !it.is_dir());
                let kind = match (is_leaf(old), is_leaf(new)) {
                    (false, false) => continue,
                    (false, true) => ChangeKind::Added,
                    (true, true) => ChangeKind::Modified,
                    (true, false) => ChangeKind::Deleted,
                };
                changes.push(Change { path: dir.join(name), kind });
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    async fn tree_or_empty(&self, tree: Option<Oid>) -> Result<Tree> {
        match tree {
            Some(tree) => self.read_tree(&tree).await,
            None => Ok(Tree::new()),
        }
    }
}

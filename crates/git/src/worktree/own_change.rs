//! Telling an agent's own change from what came with a switch, a reset, a merge or a rebase.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::agent_history::Foundations;
use super::layout::{Item, Layout};
use super::untracked::IGNORE_FILE;
use crate::command::line;
use crate::diff::ChangeKind;
use crate::disk::{self, blocking};
use crate::error::{GitError, Result};
use crate::ignore::IgnoreRules;
use crate::merge::Merged;
use crate::repo::Repo;
use crate::tree::{Edit, Tree};

/// How much of a worktree's difference from the commit that it was given is the agent's own work.
#[derive(Debug)]
pub enum OwnChange {
    /// All of it.
    All,
    /// Its files are built on other commits.
    Part {
        /// Those commits; none after an orphan branch or a sparse checkout.
        others: Vec<Oid>,
        /// The commit that it was given, with only its own change made to it.
        merged: Merged,
    },
    /// The agent has left its repository in a state that cannot be read.
    Unknown(GitError),
}

/// `scratch` is a path that may be used for a directory.
pub(super) async fn find(
    repo: &Repo,
    (base, files): (&Oid, &Oid),
    Foundations { certain: mut commits, rebased, hidden }: Foundations,
    scratch: &Path,
) -> Result<OwnChange> {
    let mut start = combined(repo, base, commits.clone()).await?;
    if commits.is_empty() {
        // `git switch --orphan` starts from no files, and `git checkout --orphan` from the base's.
        let empty = repo.write_tree(&Tree::new()).await?;
        let evidence = Evidence::of(repo, files, &empty, base).await?;
        if evidence.as_after == 0 && evidence.as_before > 0 {
            start = empty;
        }
    }
    for commit in rebased {
        if commits.contains(&commit) {
            continue;
        }
        let more = [&commits[..], &[commit]].concat();
        let with = combined(repo, base, more.clone()).await?;
        if Evidence::of(repo, files, &start, &with).await?.as_before == 0 {
            (commits, start) = (more, with);
        }
    }
    let shown = with_hidden(repo, files, &start, hidden).await?;
    let (has_hidden, files) = (shown != *files, &shown);
    if !has_hidden && start == repo.tree_of(base).await? {
        return Ok(OwnChange::All);
    }
    let mut merged = repo.merge(&start, base, files).await?;
    if !merged.conflicts.is_empty() && !has_hidden && !commits.contains(base) {
        // A soft or mixed reset moves HEAD, and leaves the files on the base.
        let evidence = Evidence::of(repo, files, &start, base).await?;
        if evidence.as_before == 0 && evidence.as_after > 0 {
            return Ok(OwnChange::All);
        }
    }
    let mut edits = Vec::new();
    for path in &merged.conflicts {
        // Of a binary file, git keeps only the base's side. That one is safe in the base.
        if repo.entry(&merged.tree, path).await? == repo.entry(base, path).await?
            && repo.exists(files, path).await?
        {
            edits.push(Edit::CopyFrom(path.clone(), files.clone()));
        }
    }
    let ignored = ignored_additions(repo, base, &merged.tree, scratch).await?;
    let ignored = ignored.into_iter().filter(|path| !merged.conflicts.contains(path));
    edits.extend(ignored.map(|path| Edit::CopyFrom(path, base.clone())));
    merged.tree = repo.edit_tree(&merged.tree, &edits).await?;
    commits.retain(|commit| commit != base);
    Ok(OwnChange::Part { others: commits, merged })
}

/// `files`, with those of `hidden` that it lacks as they are in `start`.
async fn with_hidden(repo: &Repo, files: &Oid, start: &Oid, hidden: Vec<PathBuf>) -> Result<Oid> {
    if hidden.is_empty() {
        return Ok(files.clone());
    }
    let hidden: HashSet<_> = hidden.into_iter().collect();
    let mut gone = repo.changes(start, files).await?;
    gone.retain(|it| it.kind == ChangeKind::Deleted && hidden.contains(&it.path));
    let edits: Vec<_> = gone.into_iter().map(|it| Edit::CopyFrom(it.path, start.clone())).collect();
    repo.edit_tree(files, &edits).await
}

/// The tree that merging `commits` gives. In a conflict `base` loses, so that the other side's lines
/// never pass for the agent's.
async fn combined(repo: &Repo, base: &Oid, mut commits: Vec<Oid>) -> Result<Oid> {
    commits.sort_by_key(|commit| commit != base);
    let mut tree = repo.tree_of(commits.first().unwrap_or(base)).await?;
    for (at, commit) in commits.iter().enumerate().skip(1) {
        // Git gives the fork between the first commit and a merge of all the others.
        let earlier = commits[..at].iter().map(Oid::as_str);
        let git = repo.git("merge-base").arg(commit.as_str()).args(earlier);
        let fork = match git.run_optional().await? {
            Some(fork) => line(&fork).into(),
            None => repo.write_tree(&Tree::new()).await?,
        };
        let merged = repo.merge(&fork, &tree, commit).await?;
        let wins = merged.conflicts.into_iter().map(|path| Edit::CopyFrom(path, commit.clone()));
        tree = repo.edit_tree(&merged.tree, &wins.collect::<Vec<_>>()).await?;
    }
    Ok(tree)
}

/// Of the paths that differ between two trees, how many the files have as in each.
struct Evidence {
    as_before: usize,
    as_after: usize,
}

impl Evidence {
    async fn of(repo: &Repo, files: &Oid, before: &Oid, after: &Oid) -> Result<Self> {
        let changed = async |from, to| -> Result<HashSet<PathBuf>> {
            Ok(repo.changes(from, to).await?.into_iter().map(|it| it.path).collect())
        };
        let telling = changed(before, after).await?;
        Ok(Self {
            as_before: telling.difference(&changed(before, files).await?).count(),
            as_after: telling.difference(&changed(after, files).await?).count(),
        })
    }
}

/// The files that `tree` adds to `base` against its own ignore rules. The snapshot obeyed those of
/// another commit, which may not know of the base's build output.
async fn ignored_additions(
    repo: &Repo,
    base: &Oid,
    tree: &Oid,
    scratch: &Path,
) -> Result<Vec<PathBuf>> {
    let mut added = repo.changes(base, tree).await?;
    added.retain(|change| change.kind == ChangeKind::Added);
    let paths: Vec<&Path> = added.iter().map(|change| change.path.as_path()).collect();
    let dirs: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let mut rules = Layout::default();
    for file in dirs.into_iter().map(|dir| dir.join(IGNORE_FILE)) {
        if let Some(text) = repo.read(tree, &file).await? {
            rules.put(file, Item::File(text));
        }
    }
    let dir = scratch.to_owned();
    blocking(move || disk::remove(&dir).and(disk::make_dir(&dir)).and(rules.add_to(&dir))).await?;
    let git = |args| repo.git(args).work_tree(scratch);
    let ignored = IgnoreRules::default().matches(git, &paths).await?;
    Ok(added.into_iter().zip(ignored).filter(|it| it.1).map(|(change, _)| change.path).collect())
}

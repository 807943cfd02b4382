//! What a loop adds to the steps of a task: its record, and the turns that only a loop has.

pub(crate) mod record;
pub(crate) mod turns;

use std::fs;
use std::path::{Path, PathBuf};

use ralph_git::Edit;
use ralph_model::Oid;

use crate::context::Context;
use crate::files::{blocking, make_way, remove, replace};
use crate::setback::Setback;

/// A place where a loop's record lies.
#[derive(Clone, Copy)]
pub(crate) enum Shelf<'a> {
    /// A commit or a tree.
    Tree(&'a Oid),
    /// The top of a project, or of a copy of its record.
    Dir(&'a Path),
}

/// A file's new text; `None` removes it.
pub(crate) type Rewrite = (PathBuf, Option<Vec<u8>>);

impl Shelf<'_> {
    pub(crate) async fn read(self, cx: &Context, path: &Path) -> Result<Option<Vec<u8>>, Setback> {
        match self {
            Self::Tree(tree) => Ok(cx.repo()?.read(tree, path).await?),
            Self::Dir(root) => {
                let path = root.join(path);
                Ok(blocking(move || Ok(path.is_file().then(|| fs::read(&path).ok()).flatten()))
                    .await?)
            }
        }
    }
}

pub(crate) async fn rewrite_tree(
    cx: &Context,
    tree: &Oid,
    rewrites: Vec<Rewrite>,
) -> Result<Oid, Setback> {
    let edits = rewrites.into_iter().filter_map(|(path, text)| Some(Edit::Write(path, text?)));
    Ok(cx.repo()?.edit_tree(tree, &edits.collect::<Vec<_>>()).await?)
}

/// Writes each file in one step, in order, and never through a link that an agent has left.
pub(crate) async fn rewrite_dir(root: &Path, rewrites: Vec<Rewrite>) -> Result<(), Setback> {
    let root = root.to_owned();
    let write = move || {
        for (path, text) in rewrites {
            make_way(&root, &path)?;
            let path = root.join(path);
            if text.is_none() || !fs::symlink_metadata(&path).is_ok_and(|found| found.is_file()) {
                remove(&path)?;
            }
            text.map(|text| replace(&path, &text)).transpose()?;
        }
        Ok(())
    };
    Ok(blocking(write).await?)
}

//! Updating our index, and computing its tree.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use gix_object::tree::EntryKind;
use ralph_model::Oid;

use super::RefusedFiles;
use super::stat_cache::FileStatus;
use super::work_dir::LockedWorkDir;
use crate::command::{fields, line, path_from, push_record};
use crate::disk;
use crate::error::{GitError, Result};
use crate::object::object_id;
use crate::repo::Repo;
use crate::tree::{Entry, Tree, valid_components};

/// Up to this many changes, editing the old tree is quicker than having git write the new one.
const MAX_TREE_EDITS: usize = 32;

/// The tree in the index. Git works on a copy, because it may rewrite the file, and later edits
/// are detected by comparing with the index's mtime.
pub(super) async fn tree(work_dir: &LockedWorkDir) -> Result<Oid> {
    let copy = scratch_copy(work_dir).await?;
    let git = work_dir.git("write-tree").env("GIT_INDEX_FILE", &copy);
    Ok(line(&work_dir.run(git, Vec::new()).await?).into())
}

/// Copies the index to a scratch file beside it.
pub(super) async fn scratch_copy(work_dir: &LockedWorkDir) -> Result<PathBuf> {
    work_dir
        .blocking(|work_dir| {
            let copy = scratch_path(work_dir)?;
            disk::copy_index(&work_dir.index, &copy).map(|()| copy)
        })
        .await
}

/// The path of the scratch index, cleared of what an earlier git left there. Blocks.
pub(super) fn scratch_path(work_dir: &LockedWorkDir) -> Result<PathBuf> {
    let path = work_dir.index.with_added_extension("scratch");
    disk::remove(&path.with_added_extension("lock"))?;
    disk::remove(&path).map(|()| path)
}

async fn write_tree(work_dir: &LockedWorkDir) -> Result<Oid> {
    Ok(line(&work_dir.run(work_dir.git("write-tree"), Vec::new()).await?).into())
}

/// Brings the index, which holds the tree `old`, up to date, and returns its new tree.
/// The files that git would not take are added to `refused`, each with what git said.
pub(super) async fn update(
    work_dir: &LockedWorkDir,
    old: &Oid,
    dirty: BTreeMap<PathBuf, FileStatus>,
    new: &[PathBuf],
    moved_submodules: Vec<(PathBuf, Oid)>,
    refused: &mut Vec<(PathBuf, String)>,
) -> Result<Oid> {
    let (mut records, mut present, mut changed) = (Vec::new(), new.to_vec(), new.to_vec());
    let removal = format!("0 {}\t", "0".repeat(old.len()));
    let mut old_dirs = HashMap::new();
    for (path, status) in dirty {
        if status == FileStatus::Deleted {
            push_record(&mut records, &removal, &path);
        } else if status == FileStatus::Backdated
            && let Some(entry) = cached_entry(&work_dir.repo, old, &path, &mut old_dirs).await?
        {
            // Setting the entry again clears its stat data, so git has to read the file. Removing
            // it would too, but a cancellation before `add` would then untrack an ignored file.
            push_record(&mut records, &format!("{:o} {}\t", entry.mode, entry.id), &path);
        }
        if status != FileStatus::Deleted {
            present.push(path.clone());
        }
        changed.push(path);
    }
    for (path, commit) in moved_submodules {
        push_record(&mut records, &format!("160000 {commit}\t"), &path);
        changed.push(path);
    }
    if !records.is_empty() {
        work_dir.run(work_dir.git("update-index -z --index-info"), records).await?;
    }
    // Git takes all of a list or none of it, so a list that fails is tried in halves.
    let mut pending = Vec::from_iter((!present.is_empty()).then_some(present));
    while let Some(mut paths) = pending.pop() {
        match add(work_dir, paths.clone()).await {
            Err(error @ GitError::Failed { .. }) if error.is_disk_full() => return Err(error),
            Err(GitError::Failed { message, .. }) if paths.len() == 1 => {
                refused.extend(paths.pop().map(|path| (path, message)));
            }
            Err(GitError::Failed { .. }) => {
                pending.extend([paths.split_off(paths.len() / 2), paths])
            }
            added => added?,
        }
    }
    if changed.len() > MAX_TREE_EDITS {
        return write_tree(work_dir).await;
    }
    let hash = object_id(old)?.kind();
    let entries = work_dir.blocking(move |work_dir| Ok(look_up(&work_dir.index, hash, changed)));
    match entries.await? {
        Some(entries) => work_dir.repo.put_entries(old, entries).await,
        None => write_tree(work_dir).await,
    }
}

/// Stores the files that git `refused` to add to `tree`, with no filter. One that cannot even be read
/// gets a warning.
pub(super) async fn keep_refused(
    work_dir: &LockedWorkDir,
    tree: &Oid,
    refused: Vec<(PathBuf, String)>,
    warnings: &mut Vec<String>,
) -> Result<Option<RefusedFiles>> {
    let (mut entries, mut first_why) = (Vec::new(), None);
    for (path, why) in refused {
        let file = work_dir.root.join(&path);
        if work_dir.blocking(move |_| Ok(File::open(file).is_err())).await? {
            warnings.push(format!("The file {path:?} cannot be read, so it does not land."));
            continue;
        }
        let id = work_dir.git("hash-object -w --no-filters --").arg(&path).run().await?;
        entries.push((path, Some(Entry::new(EntryKind::Blob, &line(&id).into())?)));
        first_why.get_or_insert(why);
    }
    let Some(why) = first_why else { return Ok(None) };
    let paths = entries.iter().map(|(path, _)| path.clone()).collect();
    Ok(Some(RefusedFiles { paths, why, tree: work_dir.repo.put_entries(tree, entries).await? }))
}

/// Those of the files `paths` whose content or mode is not what `tree` has. Git compares them with a
/// scratch index that has no stat data, so it reads each, and stores none.
pub(super) async fn differing(
    work_dir: &LockedWorkDir,
    tree: &Oid,
    paths: Vec<PathBuf>,
) -> Result<Vec<PathBuf>> {
    let (mut records, mut dirs) = (Vec::new(), HashMap::new());
    for path in &paths {
        if let Some(entry) = cached_entry(&work_dir.repo, tree, path, &mut dirs).await? {
            push_record(&mut records, &format!("{:o} {}\t", entry.mode, entry.id), path);
        }
    }
    let scratch = work_dir.blocking(scratch_path).await?;
    let git = |args| work_dir.git(args).env("GIT_INDEX_FILE", &scratch);
    work_dir.run(git("update-index -z --index-info"), records).await?;
    Ok(fields(&git("ls-files --modified -z").run().await?).map(path_from).collect())
}

/// The entry for `path` in `tree`. `dirs` saves decoding a directory again for each of its files.
async fn cached_entry(
    repo: &Repo,
    tree: &Oid,
    path: &Path,
    dirs: &mut HashMap<PathBuf, Tree>,
) -> Result<Option<Entry>> {
    let Some((dir, name)) = path.parent().zip(path.file_name()) else { return Ok(None) };
    if !dirs.contains_key(dir)
        && let Some(entry) = repo.entry(tree, dir).await?
    {
        dirs.insert(dir.to_owned(), repo.read_tree(&entry.oid()).await?);
    }
    Ok(dirs.get(dir).and_then(|entries| entries.get(name).copied()))
}

async fn add(work_dir: &LockedWorkDir, paths: Vec<PathBuf>) -> Result<()> {
    let records = work_dir.blocking(move |work_dir| {
        let mut records = Vec::new();
        for path in &paths {
            work_dir.restore_permissions(path);
            push_record(&mut records, "", path);
        }
        Ok(records)
    });
    let git = work_dir.git("update-index --add --remove --replace -z --stdin");
    work_dir.run(git, records.await?).await.map(drop)
}

/// The index's entries for `paths`, with the absent ones first. `None` if it cannot be read. Blocks.
fn look_up(
    index: &Path,
    hash: gix_hash::Kind,
    paths: Vec<PathBuf>,
) -> Option<Vec<(PathBuf, Option<Entry>)>> {
    // Git has only just written the file, so its checksum is skipped.
    let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
    let index = gix_index::File::at(index, hash, true, options).ok()?;
    let (mut absent, mut present) = (Vec::new(), Vec::new());
    for path in paths.into_iter().filter(|path| valid_components(path).is_some()) {
        match index.entry_by_path(path.as_os_str().as_encoded_bytes().into()) {
            Some(found) => {
                let entry = Entry { mode: found.mode.to_tree_entry_mode()?, id: found.id };
                present.push((path, Some(entry)));
            }
            None => absent.push((path, None)),
        }
    }
    absent.append(&mut present);
    Some(absent)
}

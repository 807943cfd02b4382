//! Updating our index, and learning its tree.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::PathBuf;

use gix_hash::ObjectId;
use ralph_model::Oid;

use super::ledger::Touch;
use super::site::Site;
use crate::command::{line, path_from, push_record};
use crate::error::{At, Result};
use crate::tree::{Entry, names_in};

/// Up to this many changes, editing the old tree is quicker than having git write the new one.
const FEW: usize = 32;

/// The tree in the index. Git may rewrite the file to tell us, but its time must stay that of the
/// last look at the files, as edits since then are judged by it.
pub(super) async fn tree(site: &Site) -> Result<Oid> {
    let time =
        site.blocking(|site| site.index.metadata().and_then(|it| it.modified()).at(&site.index));
    let time = time.await?;
    let tree = write_tree(site).await?;
    site.blocking(move |site| {
        File::open(&site.index).and_then(|index| index.set_modified(time)).at(&site.index)
    })
    .await?;
    Ok(tree)
}

async fn write_tree(site: &Site) -> Result<Oid> {
    Ok(line(&site.run(site.git("write-tree"), Vec::new()).await?).into())
}

/// Brings the index, which holds the tree `old`, up to date, and returns its new tree.
pub(super) async fn update(
    site: &Site,
    old: &Oid,
    touched: BTreeMap<PathBuf, Touch>,
    new: &[PathBuf],
    moved_submodules: Vec<(PathBuf, Oid)>,
) -> Result<Oid> {
    let (mut records, mut present, mut changed) = (Vec::new(), new.to_vec(), new.to_vec());
    let removal = format!("0 {}\t", "0".repeat(old.len()));
    for (path, touch) in touched {
        if matches!(touch, Touch::Gone | Touch::Disguised) {
            push_record(&mut records, &removal, &path);
        }
        if touch != Touch::Gone {
            present.push(path.clone());
        }
        changed.push(path);
    }
    for (path, commit) in moved_submodules {
        push_record(&mut records, &format!("160000 {commit}\t"), &path);
        changed.push(path);
    }
    if !records.is_empty() {
        site.run(site.git("update-index -z --index-info"), records).await?;
    }
    if !present.is_empty() {
        add(site, present).await?;
    }
    if changed.len() > FEW {
        return write_tree(site).await;
    }
    let oid_length = old.len() / 2;
    let entries = site.blocking(move |site| {
        Ok(look_up(&std::fs::read(&site.index).at(&site.index)?, oid_length, changed))
    });
    match entries.await? {
        Some(entries) => site.repo.put_entries(old, entries).await,
        None => write_tree(site).await,
    }
}

async fn add(site: &Site, paths: Vec<PathBuf>) -> Result<()> {
    let records = site.blocking(move |site| {
        let mut records = Vec::new();
        for path in &paths {
            site.permit(path);
            push_record(&mut records, "", path);
        }
        Ok(records)
    });
    let git = site.git("update-index --add --remove --replace -z --stdin");
    site.run(git, records.await?).await.map(drop)
}

/// What an index has for each path, the absent ones first. `None` unless it is of version 2,
/// which `man gitformat-index` describes.
fn look_up(
    index: &[u8],
    oid_length: usize,
    mut paths: Vec<PathBuf>,
) -> Option<Vec<(PathBuf, Option<Entry>)>> {
    const MODE_AT: usize = 24;
    const OID_AT: usize = 40;
    let name_at = OID_AT + oid_length + 2;
    let number = |bytes: &[u8]| bytes.first_chunk().copied().map(u32::from_be_bytes);
    let (count, mut rest) = index.strip_prefix(b"DIRC\0\0\0\x02")?.split_at_checked(4)?;

    paths.retain(|path| names_in(path).is_some());
    let mut found: HashMap<_, _> =
        paths.iter().map(|it| (it.as_os_str().as_encoded_bytes(), None)).collect();
    for _ in 0..number(count)? {
        let name = std::ffi::CStr::from_bytes_until_nul(rest.get(name_at..)?).ok()?.to_bytes();
        if let Some(entry) = found.get_mut(name) {
            let id = ObjectId::try_from(&rest[OID_AT..][..oid_length]).ok()?;
            *entry = Some(Entry { mode: number(&rest[MODE_AT..])?.try_into().ok()?, id });
        }
        rest = rest.get((name_at + name.len() + 1).next_multiple_of(8)..)?;
    }
    let mut entries: Vec<_> = found.into_iter().map(|(name, it)| (path_from(name), it)).collect();
    entries.sort_by_key(|(_, entry)| entry.is_some());
    Some(entries)
}

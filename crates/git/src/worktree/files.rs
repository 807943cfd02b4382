//! Turning a tree into files, and files into a tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::Oid;

use super::Snapshot;
use super::ledger::{Ledger, Touch};
use super::site::{Owner, Place, Site};
use super::strays::{IGNORE_FILE, NewRules, Strays, remove_all};
use super::submodule::Submodules;
use crate::command::{line, push_record};
use crate::diff::ChangeKind;
use crate::disk;
use crate::error::{GitError, Result};
use crate::ignore::Rules;
use crate::repo::Repo;

/// A directory, and what is known about it.
pub(crate) struct Files {
    pub(super) place: Arc<Place>,
    /// Taken out during a change, so that one that fails or is cancelled leaves no false knowledge.
    ledger: Option<Ledger>,
    submodules: Submodules,
}

impl Files {
    pub fn new(repo: &Repo, root: &Path, index: &Path, owner: Owner) -> Self {
        let place = Place { repo: repo.clone(), root: root.into(), index: index.into(), owner };
        Self { place: Arc::new(place), ledger: None, submodules: Submodules::default() }
    }

    /// Makes the files and the index exactly `tree`, and hands over the lock.
    pub(super) async fn restore(&mut self, tree: &Oid) -> Result<Site> {
        let site = self.place.lock().await?;
        let mut ledger = self.take_ledger(&site, None).await?;
        let is_dirty;
        (ledger, is_dirty) = site
            .blocking(move |site| {
                disk::make_dir(&site.root)?;
                let touched = ledger.touched(site)?;
                // Git cannot mistake a missing file for an unchanged one.
                let edited =
                    touched.iter().filter(|it| matches!(it.1, Touch::Edited | Touch::Disguised));
                remove_all(site, &edited.map(|(path, _)| path.clone()).collect::<Vec<_>>())?;
                Ok((ledger, !touched.is_empty()))
            })
            .await?;
        if is_dirty || ledger.tree() != Some(tree) {
            ledger.follow(&site.repo, tree).await?;
            ledger = write_files(&site, ledger, tree).await?;
        }
        let strangers;
        (ledger, strangers) = site
            .blocking(move |site| {
                ledger.settle(site)?;
                ledger.strangers(site).map(|strangers| (ledger, strangers))
            })
            .await?;
        if !strangers.is_empty() {
            let strays =
                Strays::find(&site, &Rules::default(), strangers, NewRules::Delete).await?;
            site.blocking(move |site| strays.sweep(site)).await?;
        }
        self.submodules.restore(&site, tree, ledger.submodules()).await?;
        self.ledger = Some(ledger);
        Ok(site)
    }

    /// The tree of the files as they are. `head` is the commit that the work started from.
    pub async fn capture(&mut self, head: Option<&Oid>) -> Result<Snapshot> {
        let site = self.place.lock().await?;
        match self.try_capture(&site, head).await {
            // `git gc` cannot see our index, and may have pruned what only it refers to.
            Err(error @ (GitError::Failed { .. } | GitError::Refused(_)))
                if !error.is_disk_full() =>
            {
                self.try_capture(&site, head).await
            }
            captured => captured,
        }
    }

    async fn try_capture(&mut self, site: &Site, head: Option<&Oid>) -> Result<Snapshot> {
        let mut ledger = self.take_ledger(site, head).await?;
        let (mut touched, strangers): (BTreeMap<_, _>, _);
        (ledger, touched, strangers) = site
            .blocking(move |site| {
                let touched = ledger.touched(site)?.into_iter().collect();
                ledger.strangers(site).map(|strangers| (ledger, touched, strangers))
            })
            .await?;
        let mut tree = ledger.tree().cloned().unwrap_or_default();
        let rules = Rules::default();
        let new = Strays::find(site, &rules, strangers, NewRules::Obey).await?.files;
        if let Some(head) = head {
            drop_newly_ignored(site, &rules, (head, &tree), &mut touched, &new).await?;
        }
        let mut submodules = ledger.submodules();
        submodules.retain(|path, _| site.owner == Owner::Ralph && !touched.contains_key(path));
        let (moved, mut left_out) = self.submodules.capture(site, &tree, submodules).await?;

        if !(touched.is_empty() && new.is_empty() && moved.is_empty()) {
            tree = update_index(site, &tree, touched, &new, moved).await?;
            ledger.follow(&site.repo, &tree).await?;
            let refused = new.iter().filter(|path| !ledger.tracks(path));
            left_out.extend(refused.map(|it| format!("Git cannot store a file named {it:?}.")));
            ledger = site.blocking(move |site| ledger.settle(site).map(|()| ledger)).await?;
        }
        self.ledger = Some(ledger);
        Ok(Snapshot { tree, left_out })
    }

    /// The ledger of what is in the index. An index that is missing or of no use becomes `base`.
    async fn take_ledger(&mut self, site: &Site, base: Option<&Oid>) -> Result<Ledger> {
        if let Some(ledger) = self.ledger.take() {
            return Ok(ledger);
        }
        let has_index = site.blocking(|site| {
            if site.owner == Owner::Ralph {
                disk::make_dir(&site.root)?;
            }
            Ok(disk::exists(&site.index))
        });
        if has_index.await? {
            match read_ledger(site).await {
                Err(error) if !error.is_disk_full() => {
                    tracing::warn!(%error, "rebuilding an index")
                }
                ledger => return ledger,
            }
            site.blocking(|site| disk::remove(&site.index)).await?;
        }
        let source = base.map_or("--empty", Oid::as_str);
        site.run(site.git("read-tree").arg(source), Vec::new()).await?;
        read_ledger(site).await
    }
}

async fn read_ledger(site: &Site) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    ledger.follow(&site.repo, &write_tree(site).await?).await?;
    Ok(ledger)
}

async fn write_tree(site: &Site) -> Result<Oid> {
    Ok(line(&site.run(site.git("write-tree"), Vec::new()).await?).into())
}

/// Has git write what differs from `tree`, which `ledger` already follows.
async fn write_files(site: &Site, mut ledger: Ledger, tree: &Oid) -> Result<Ledger> {
    let ledger = site.blocking(move |site| {
        // Git would obey stray attributes, and take the files behind a link for a directory's own.
        let mut misleading: Vec<_> =
            ledger.strangers(site)?.into_iter().map(|it| it.path).collect();
        misleading.retain(|path| path.ends_with(".gitattributes") || ledger.tracks_dir(path));
        remove_all(site, &misleading)?;
        Ok(ledger)
    });
    let ledger = ledger.await?;
    let write = || site.run(site.git("read-tree --reset -u").arg(tree.as_str()), Vec::new());
    match write().await {
        Err(GitError::Failed { words, .. }) if words.contains("Permission denied") => {
            let permit = site.blocking(|site| {
                disk::permit_all(&site.root);
                Ok(())
            });
            permit.await?;
            write().await?
        }
        written => written?,
    };
    Ok(ledger)
}

/// Brings the index, which holds `old`, up to date, and returns its tree.
async fn update_index(
    site: &Site,
    old: &Oid,
    touched: BTreeMap<PathBuf, Touch>,
    new: &[PathBuf],
    moved_submodules: Vec<(PathBuf, Oid)>,
) -> Result<Oid> {
    let (mut entries, mut present) = (Vec::new(), new.to_vec());
    let removal = format!("0 {}\t", "0".repeat(old.len()));
    for (path, touch) in touched {
        if matches!(touch, Touch::Gone | Touch::Disguised) {
            push_record(&mut entries, &removal, &path);
        }
        if touch != Touch::Gone {
            present.push(path);
        }
    }
    for (path, commit) in moved_submodules {
        push_record(&mut entries, &format!("160000 {commit}\t"), &path);
    }
    if !entries.is_empty() {
        site.run(site.git("update-index -z --index-info"), entries).await?;
    }
    if !present.is_empty() {
        let paths = site.blocking(move |site| {
            let mut paths = Vec::new();
            for path in &present {
                site.permit(path);
                push_record(&mut paths, "", path);
            }
            Ok(paths)
        });
        let paths = paths.await?;
        site.run(site.git("update-index --add --remove --replace -z --stdin"), paths).await?;
    }
    write_tree(site).await
}

/// An earlier snapshot may have taken in build output that had no rule yet. It was never
/// committed, so the rule that an agent adds for it takes it out again.
async fn drop_newly_ignored(
    site: &Site,
    rules: &Rules,
    (head, indexed): (&Oid, &Oid),
    touched: &mut BTreeMap<PathBuf, Touch>,
    new: &[PathBuf],
) -> Result<()> {
    let edited = touched.iter().filter(|(_, touch)| **touch != Touch::Unknown).map(|it| it.0);
    if !edited.chain(new).any(|path| path.ends_with(IGNORE_FILE)) {
        return Ok(());
    }
    let mut added = site.repo.changes(head, indexed).await?;
    added.retain(|it| it.kind == ChangeKind::Added && touched.get(&it.path) != Some(&Touch::Gone));
    let paths: Vec<&Path> = added.iter().map(|change| change.path.as_path()).collect();
    let ignored = rules.matches(|words| site.git(words), &paths).await?;
    let dropped = added.into_iter().zip(ignored).filter(|(_, ignored)| *ignored);
    touched.extend(dropped.map(|(change, _)| (change.path, Touch::Gone)));
    Ok(())
}

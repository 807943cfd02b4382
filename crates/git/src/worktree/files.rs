//! Turning a tree into files, and files into a tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_object::Kind;
use ralph_model::Oid;

use super::ledger::{Ledger, Survey, Touch};
use super::site::{Owner, Place, Site};
use super::strays::{Found, IGNORE_FILE, NewRules, Strays, remove_all};
use super::submodule::Submodules;
use super::{Snapshot, index};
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
        let (touched, mut strangers);
        (ledger, Survey { touched, strangers }) = survey(&site, ledger).await?;
        if !touched.is_empty() || ledger.tree() != Some(tree) {
            ledger.follow(&site.repo, tree).await?;
            (ledger, strangers) = write_files(&site, ledger, touched, tree).await?;
        }
        if !strangers.is_empty() {
            let strays =
                Strays::find(&site, &mut ledger.rules, strangers, NewRules::Delete).await?;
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
        let (mut touched, strangers);
        (ledger, Survey { touched, strangers }) = survey(site, ledger).await?;
        let mut tree = ledger.tree().cloned().unwrap_or_default();
        let new = Strays::find(site, &mut ledger.rules, strangers, NewRules::Obey).await?.files;
        if let Some(head) = head {
            drop_newly_ignored(site, head, &tree, &mut touched, &new).await?;
        }
        let mut submodules = ledger.submodules();
        submodules.retain(|path, _| site.owner == Owner::Ralph && !touched.contains_key(path));
        let (moved, mut left_out) = self.submodules.capture(site, &tree, submodules).await?;

        if touched.is_empty() && new.is_empty() && moved.is_empty() {
            // Fails if it has been pruned since.
            site.repo.fetch_object(&tree, Kind::Tree).await?;
        } else {
            tree = index::update(site, &tree, touched, &new, moved).await?;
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
        let has_index = site.blocking(|site| site.make_root().map(|()| disk::exists(&site.index)));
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
    ledger.follow(&site.repo, &index::tree(site).await?).await?;
    Ok(ledger)
}

async fn survey(site: &Site, mut ledger: Ledger) -> Result<(Ledger, Survey)> {
    site.blocking(move |site| {
        site.make_root()?;
        ledger.survey(site).map(|survey| (ledger, survey))
    })
    .await
}

/// Has git write what differs from `tree`, which `ledger` already follows. Returns the strangers.
async fn write_files(
    site: &Site,
    mut ledger: Ledger,
    mut touched: BTreeMap<PathBuf, Touch>,
    tree: &Oid,
) -> Result<(Ledger, Vec<Found>)> {
    let prepare = site.blocking(move |site| {
        // Git cannot mistake a missing file for an unchanged one.
        touched.retain(|_, touch| matches!(touch, Touch::Edited | Touch::Disguised));
        remove_all(site, touched.keys())?;
        // Git would obey stray attributes, and take the files behind a link for a directory's own.
        let strangers = ledger.strangers(site)?;
        let misleads =
            |path: &&PathBuf| path.ends_with(".gitattributes") || ledger.tracks_dir(path);
        remove_all(site, strangers.iter().map(|it| &it.path).filter(misleads))?;
        Ok(ledger)
    });
    let mut ledger = prepare.await?;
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
    site.blocking(move |site| {
        ledger.settle(site)?;
        ledger.strangers(site).map(|strangers| (ledger, strangers))
    })
    .await
}

/// An earlier snapshot may have taken in build output that had no rule yet. It was never
/// committed, so the rule that an agent adds for it takes it out again.
async fn drop_newly_ignored(
    site: &Site,
    head: &Oid,
    indexed: &Oid,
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
    let ignored = Rules::default().matches(|words| site.git(words), &paths).await?;
    let dropped = added.into_iter().zip(ignored).filter(|(_, ignored)| *ignored);
    touched.extend(dropped.map(|(change, _)| (change.path, Touch::Gone)));
    Ok(())
}

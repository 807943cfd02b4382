//! What the tracked files looked like when they last matched the index.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::site::Site;
use super::stamp::{Clock, Stamp, is_disguised};
use super::strays::{Found, IGNORE_FILE, list};
use crate::disk::is_absence;
use crate::error::{At, Result};
use crate::ignore::Rules;
use crate::os::{Dir, Shape, Stat};
use crate::repo::Repo;
use crate::tree::Entry;

/// Fewer directories than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 128;
const MOST_THREADS: usize = 8;

#[derive(Default)]
pub(super) struct Ledger {
    /// The directories of one tree. Each sorts just before those beneath it.
    folders: BTreeMap<PathBuf, Folder>,
    /// Renewed whenever a file of rules may have changed.
    pub rules: Rules,
    /// The root's inode and the stamp of `info/exclude`, on which `rules` rest too.
    footing: (Option<u64>, Option<Stamp>),
}

#[derive(Default)]
struct Folder {
    tree: Oid,
    /// Sorted by name.
    files: Vec<(OsString, Option<Stamp>)>,
    folders: Vec<OsString>,
    submodules: Vec<(OsString, Oid)>,
    ignore_file: Option<Oid>,
    /// Whether it was last seen as a directory, with no link on the way to it.
    is_present: bool,
    /// What else was in it, while the directory itself had this stamp.
    strangers: Option<(Stamp, Vec<Found>)>,
}

/// How the files differ from the ledger.
pub(super) struct Survey {
    /// Tracked paths that may no longer match the index.
    pub touched: BTreeMap<PathBuf, Touch>,
    /// What lies in the tracked directories and is not tracked.
    pub strangers: Vec<Found>,
}

/// Why a tracked path needs git's attention.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Touch {
    /// There is no such file, link or submodule any more.
    Gone,
    Edited,
    /// Edited in a way that git may not notice.
    Disguised,
    /// It has no stamp.
    Unknown,
}

impl Ledger {
    pub fn tree(&self) -> Option<&Oid> {
        self.folders.get(Path::new("")).map(|root| &root.tree)
    }

    pub fn tracks(&self, path: &Path) -> bool {
        let Some((dir, name)) = path.parent().zip(path.file_name()) else { return false };
        let folder = self.folders.get(dir);
        folder.is_some_and(|it| it.files.binary_search_by(|file| (*file.0).cmp(name)).is_ok())
    }

    pub fn tracks_dir(&self, path: &Path) -> bool {
        self.folders.contains_key(path)
    }

    pub fn submodules(&self) -> BTreeMap<PathBuf, Oid> {
        let mut all = BTreeMap::new();
        for (dir, folder) in &self.folders {
            all.extend(folder.submodules.iter().map(|(name, oid)| (dir.join(name), oid.clone())));
        }
        all
    }

    /// Turns to another tree. The directories that differ lose their stamps.
    pub async fn follow(&mut self, repo: &Repo, tree: &Oid) -> Result<()> {
        let mut pending = vec![(PathBuf::new(), tree.clone())];
        while let Some((dir, tree)) = pending.pop() {
            if self.folders.get(&dir).is_some_and(|folder| folder.tree == tree) {
                continue;
            }
            let entries = repo.read_tree(&tree).await?;
            let ignore_file = entries.get(OsStr::new(IGNORE_FILE)).map(Entry::oid);
            let mut old = self.folders.remove(&dir).unwrap_or_default();
            old.folders.retain(|name| !entries.get(name).is_some_and(Entry::is_dir));
            old.folders.iter().for_each(|name| self.forget(&dir.join(name)));
            if old.ignore_file != ignore_file || !old.folders.is_empty() {
                self.rules = Rules::default();
            }
            let mut folder = Folder { tree, ignore_file, ..Folder::default() };
            for (name, entry) in entries.iter() {
                if entry.is_dir() {
                    pending.push((dir.join(name), entry.oid()));
                    folder.folders.push(name.clone());
                } else if entry.mode.is_commit() {
                    folder.submodules.push((name.clone(), entry.oid()));
                } else {
                    folder.files.push((name.clone(), None));
                }
            }
            self.folders.insert(dir, folder);
        }
        Ok(())
    }

    /// Looks at every tracked path. Those that were touched lose their stamps. Blocks.
    pub fn survey(&mut self, site: &Site) -> Result<Survey> {
        let strangers = self.strangers(site)?;
        let touched = self.touched(site)?;
        let exclude = site.repo.common_dir().join("info/exclude");
        let footing = (inode(&site.root), Stamp::at(&exclude));
        if footing != self.footing || touched.keys().any(|path| path.ends_with(IGNORE_FILE)) {
            (self.footing, self.rules) = (footing, Rules::default());
        }
        Ok(Survey { touched, strangers })
    }

    /// Looks at the directories only, and lists those that changed. Blocks.
    pub fn strangers(&mut self, site: &Site) -> Result<Vec<Found>> {
        let (mut clock, mut all) = (Clock::new(site), Vec::new());
        let mut gone: Option<&Path> = None;
        for (dir, folder) in &mut self.folders {
            folder.is_present = false;
            if gone.is_some_and(|gone| dir.starts_with(gone)) {
                continue;
            }
            let path: PathBuf = site.root.join(dir).components().collect();
            let stat = found(Stat::at(&path)).at(&path)?;
            let Some(stat) = stat.filter(|stat| stat.shape == Shape::Dir) else {
                gone = Some(dir);
                continue;
            };
            folder.is_present = true;
            let (stamp, strangers) = match folder.strangers.take() {
                Some((stamp, strangers)) if stamp == Stamp::of(&stat) => (Some(stamp), strangers),
                _ => {
                    site.permit(dir);
                    (clock.stamp(&stat)?, folder.pick_strangers(&path, list(site, dir)?))
                }
            };
            all.extend(strangers.iter().filter(|it| it.path != Path::new(".git")).cloned());
            folder.strangers = stamp.map(|stamp| (stamp, strangers));
        }
        Ok(all)
    }

    /// Stamps the files that have no stamp, now that all match the index. Blocks.
    pub fn settle(&mut self, site: &Site) -> Result<()> {
        let mut clock = Clock::new(site);
        for (dir, folder) in &mut self.folders {
            if folder.files.iter().all(|(_, stamp)| stamp.is_some()) {
                continue;
            }
            let handle = open(site, dir)?;
            for (name, stamp) in folder.files.iter_mut().filter(|(_, stamp)| stamp.is_none()) {
                if let Some(stat) = look(handle.as_ref(), name).at(dir)? {
                    *stamp = clock.stamp(&stat)?;
                }
            }
        }
        Ok(())
    }

    fn touched(&mut self, site: &Site) -> Result<BTreeMap<PathBuf, Touch>> {
        let index = Stat::at(&site.index).at(&site.index)?;
        let look_through = |share: &mut [(&PathBuf, &mut Folder)]| {
            let mut touched = Vec::new();
            for (dir, folder) in share {
                folder.find_touched(site, dir, &index, &mut touched)?;
            }
            Ok(touched)
        };
        let mut folders: Vec<_> = self.folders.iter_mut().collect();
        let size = folders.len().div_ceil(MOST_THREADS).max(FOLDERS_PER_THREAD);
        std::thread::scope(|scope| {
            let mut shares = folders.chunks_mut(size);
            let own = shares.next().unwrap_or_default();
            let threads: Vec<_> = shares.map(|share| scope.spawn(|| look_through(share))).collect();
            let own: Result<_> = look_through(own);
            let mut touched = BTreeMap::from_iter(own?);
            for thread in threads {
                touched.extend(thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it))?);
            }
            Ok(touched)
        })
    }

    fn forget(&mut self, dir: &Path) {
        let beneath = self.folders.range(dir.to_owned()..).map(|(path, _)| path);
        for path in beneath.take_while(|it| it.starts_with(dir)).cloned().collect::<Vec<_>>() {
            self.folders.remove(&path);
        }
    }
}

impl Folder {
    fn find_touched(
        &mut self,
        site: &Site,
        dir: &Path,
        index: &Stat,
        touched: &mut Vec<(PathBuf, Touch)>,
    ) -> Result<()> {
        let handle = if self.is_present { open(site, dir)? } else { None };
        for (name, stamp) in &mut self.files {
            let stat = look(handle.as_ref(), name).at(dir)?;
            let touch = match stat.filter(|stat| stat.shape == Shape::File) {
                None => Touch::Gone,
                Some(stat) if *stamp == Some(Stamp::of(&stat)) => continue,
                Some(stat) if is_disguised(&stat, index) => Touch::Disguised,
                Some(_) if stamp.is_some() => Touch::Edited,
                Some(_) => Touch::Unknown,
            };
            *stamp = None;
            touched.push((dir.join(name), touch));
        }
        for (name, _) in &self.submodules {
            if look(handle.as_ref(), name).at(dir)?.is_none_or(|it| it.shape != Shape::Dir) {
                touched.push((dir.join(name), Touch::Gone));
            }
        }
        Ok(())
    }

    fn pick_strangers(&self, path: &Path, mut listing: Vec<Found>) -> Vec<Found> {
        let files = self.files.iter().map(|(name, _)| (name.as_os_str(), Shape::File));
        let dirs = self.folders.iter().chain(self.submodules.iter().map(|(name, _)| name));
        let mut unlisted: HashMap<_, _> = files.chain(dirs.map(|it| (&**it, Shape::Dir))).collect();
        listing.retain(|found| unlisted.remove(found.name()) != Some(found.shape));
        // A disk that folds case or accents may list a tracked name in another spelling.
        let respelt: HashSet<_> = unlisted.keys().filter_map(|it| inode(&path.join(it))).collect();
        if !respelt.is_empty() {
            listing
                .retain(|it| inode(&path.join(it.name())).is_none_or(|it| !respelt.contains(&it)));
        }
        listing
    }
}

fn open(site: &Site, dir: &Path) -> Result<Option<Dir>> {
    let path = site.root.join(dir);
    found(Dir::open(&path)).at(&path)
}

fn look(dir: Option<&Dir>, name: &OsStr) -> io::Result<Option<Stat>> {
    dir.map_or(Ok(None), |dir| found(dir.stat(name)))
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absence(&error) => Ok(None),
        result => result.map(Some),
    }
}

fn inode(path: &Path) -> Option<u64> {
    Stat::at(path).ok().map(|stat| stat.inode)
}

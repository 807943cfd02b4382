//! The metadata of the tracked files when they last matched the index.
//!
//! Git's index holds much the same. This cache lets a checkout with nothing to do start no process,
//! lists only the directories that changed, and catches the forged mtimes that git misses.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use super::fingerprint::{FileSystemClock, Fingerprint, is_backdated};
use super::spelling::{Rename, find_renames};
use super::untracked::{DirEntry, IGNORE_FILE, list};
use super::work_dir::LockedWorkDir;
use crate::disk::{self, is_not_found};
use crate::error::{IoContext, Result};
use crate::ignore::IgnoreRules;
use crate::os::{Dir, FileKind, Stat};
use crate::repo::Repo;
use crate::tree::Entry;

/// Fewer directories than this are not worth a thread.
const MIN_DIRS_PER_THREAD: usize = 128;
const MAX_THREADS: usize = 8;
const MAX_RENAME_DEPTH: usize = 16;

#[derive(Default)]
pub(super) struct StatCache {
    /// The directories of one tree. Each sorts just before those beneath it.
    dirs: BTreeMap<PathBuf, CachedDir>,
    /// Replaced whenever an ignore file may have changed.
    pub rules: IgnoreRules,
    /// The root's inode and the fingerprint of `info/exclude`. If either changes, `rules` is stale.
    ignore_inputs: (Option<u64>, Option<Fingerprint>),
}

#[derive(Default)]
struct CachedDir {
    tree: Oid,
    /// Sorted by name.
    files: Vec<(OsString, Option<Fingerprint>)>,
    subdirs: Vec<OsString>,
    submodules: Vec<(OsString, Oid)>,
    ignore_file: Option<Oid>,
    /// Whether the last scan found a directory here, with no symlink on the way to it.
    is_present: bool,
    /// Its untracked entries, valid while the directory has this fingerprint.
    untracked_entries: Option<(Fingerprint, Vec<DirEntry>)>,
    /// What it held under a name in another case, when it was last listed.
    renames: Vec<Rename>,
}

/// How the files differ from the cache.
pub(super) struct Scan {
    /// Tracked paths that may no longer match the index.
    pub dirty: BTreeMap<PathBuf, FileStatus>,
    /// The untracked entries directly inside tracked directories.
    pub untracked: Vec<DirEntry>,
}

/// How a tracked path differs from the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FileStatus {
    /// There is no such file, link or submodule any more.
    Deleted,
    Modified,
    /// Modified with its mtime set back, so that git may not notice.
    Backdated,
    /// There is no fingerprint to compare with.
    Unknown,
}

impl StatCache {
    pub fn tree(&self) -> Option<&Oid> {
        self.dirs.get(Path::new("")).map(|root| &root.tree)
    }

    pub fn tracks(&self, path: &Path) -> bool {
        let Some((dir, name)) = path.parent().zip(path.file_name()) else { return false };
        let cached = self.dirs.get(dir);
        cached.is_some_and(|it| it.files.binary_search_by(|file| (*file.0).cmp(name)).is_ok())
    }

    pub fn tracks_dir(&self, path: &Path) -> bool {
        self.dirs.contains_key(path)
    }

    pub fn submodules(&self) -> BTreeMap<PathBuf, Oid> {
        let mut all = BTreeMap::new();
        for (dir, cached) in &self.dirs {
            all.extend(cached.submodules.iter().map(|(name, oid)| (dir.join(name), oid.clone())));
        }
        all
    }

    /// Switches to another tree. The files of each directory that differs lose their fingerprints.
    pub async fn set_tree(&mut self, repo: &Repo, tree: &Oid) -> Result<()> {
        let mut pending = vec![(PathBuf::new(), tree.clone())];
        while let Some((dir, tree)) = pending.pop() {
            if self.dirs.get(&dir).is_some_and(|cached| cached.tree == tree) {
                continue;
            }
            let entries = repo.read_tree(&tree).await?;
            let ignore_file = entries.get(OsStr::new(IGNORE_FILE)).map(Entry::oid);
            let mut old = self.dirs.remove(&dir).unwrap_or_default();
            old.subdirs.retain(|name| !entries.get(name).is_some_and(Entry::is_dir));
            old.subdirs.iter().for_each(|name| self.remove_subtree(&dir.join(name)));
            if old.ignore_file != ignore_file || !old.subdirs.is_empty() {
                self.rules = IgnoreRules::default();
            }
            let mut cached = CachedDir { tree, ignore_file, ..CachedDir::default() };
            for (name, entry) in entries.iter() {
                if entry.is_dir() {
                    pending.push((dir.join(name), entry.oid()));
                    cached.subdirs.push(name.clone());
                } else if entry.mode.is_commit() {
                    cached.submodules.push((name.clone(), entry.oid()));
                } else {
                    cached.files.push((name.clone(), None));
                }
            }
            self.dirs.insert(dir, cached);
        }
        Ok(())
    }

    /// Whether it tracks nothing, as in a new worktree.
    pub fn is_empty(&self) -> bool {
        self.dirs.values().all(|dir| dir.files.is_empty())
    }

    /// Stats every tracked path, and clears the fingerprints of the dirty ones. Blocks.
    pub fn scan(&mut self, work_dir: &LockedWorkDir) -> Result<Scan> {
        let untracked = self.untracked_entries(work_dir)?;
        let dirty = self.dirty_paths(work_dir)?;
        for (dir, name) in dirty.keys().filter_map(|path| path.parent().zip(path.file_name())) {
            if let Some(cached) = self.dirs.get_mut(dir)
                && let Ok(at) = cached.files.binary_search_by(|file| (*file.0).cmp(name))
            {
                cached.files[at].1 = None;
            }
        }
        let exclude = work_dir.repo.common_dir().join("info/exclude");
        let ignore_inputs = (inode(&work_dir.root), Fingerprint::at(&exclude));
        if ignore_inputs != self.ignore_inputs
            || dirty.keys().any(|path| path.ends_with(IGNORE_FILE))
        {
            (self.ignore_inputs, self.rules) = (ignore_inputs, IgnoreRules::default());
        }
        Ok(Scan { dirty, untracked })
    }

    /// The tracked paths that may have changed. It lists no directory and clears no fingerprint, so
    /// the next scan finds them as dirty as they are. Blocks.
    pub fn peek(&mut self, work_dir: &LockedWorkDir) -> Result<BTreeMap<PathBuf, FileStatus>> {
        let mut missing: Option<&Path> = None;
        for (dir, cached) in &mut self.dirs {
            cached.is_present = !missing.is_some_and(|missing| dir.starts_with(missing));
            if cached.is_present {
                let path: PathBuf = work_dir.root.join(dir).components().collect();
                cached.is_present = disk::is_dir(&path);
                if cached.is_present {
                    disk::restore_permissions(&path)
                } else {
                    missing = Some(dir)
                }
            }
        }
        self.dirty_paths(work_dir)
    }

    /// The untracked entries of all tracked directories. Only the directories that changed are read
    /// again. Blocks.
    pub fn untracked_entries(&mut self, work_dir: &LockedWorkDir) -> Result<Vec<DirEntry>> {
        let (mut clock, mut all) = (FileSystemClock::new(work_dir), Vec::new());
        let (mut missing, mut renamed) = (None::<&Path>, Vec::new());
        for (dir, cached) in &mut self.dirs {
            cached.is_present = false;
            if renamed.contains(dir) {
                missing = Some(dir);
            }
            if missing.is_some_and(|missing| dir.starts_with(missing)) {
                continue;
            }
            let path: PathBuf = work_dir.root.join(dir).components().collect();
            let stat = none_if_missing(Stat::at(&path)).with_path(&path)?;
            let Some(stat) = stat.filter(|stat| stat.kind == FileKind::Dir) else {
                missing = Some(dir);
                continue;
            };
            cached.is_present = true;
            let (fingerprint, entries) = match cached.untracked_entries.take() {
                Some((old, entries)) if old == Fingerprint::of(&stat) => (Some(old), entries),
                _ => {
                    work_dir.restore_permissions(dir);
                    let fingerprint = clock.fingerprint(&stat)?;
                    (fingerprint, cached.filter_untracked(&path, list(work_dir, dir)?))
                }
            };
            renamed.extend(cached.renames.iter().map(|it| dir.join(&it.tracked)));
            all.extend(entries.iter().filter(|it| it.path != Path::new(".git")).cloned());
            cached.untracked_entries = fingerprint.map(|fingerprint| (fingerprint, entries));
        }
        Ok(all)
    }

    /// Gives each tracked path that is listed in another case its own name back. Blocks.
    pub fn undo_renames(&mut self, work_dir: &LockedWorkDir) -> Result<()> {
        // What lies in a renamed directory is seen only once that has its name.
        for _ in 0..MAX_RENAME_DEPTH {
            self.untracked_entries(work_dir)?;
            let mut is_settled = true;
            for (dir, cached) in self.dirs.iter_mut().filter(|(_, cached)| cached.is_present) {
                for rename in std::mem::take(&mut cached.renames) {
                    rename.undo(&work_dir.root.join(dir))?;
                    (cached.untracked_entries, is_settled) = (None, false);
                }
            }
            if is_settled {
                break;
            }
        }
        Ok(())
    }

    /// Records the missing fingerprints. Call it only when all files match the index. Blocks.
    pub fn mark_clean(&mut self, work_dir: &LockedWorkDir) -> Result<()> {
        let mut clock = FileSystemClock::new(work_dir);
        for (dir, cached) in &mut self.dirs {
            if cached.files.iter().all(|(_, fingerprint)| fingerprint.is_some()) {
                continue;
            }
            let handle = open(work_dir, dir)?;
            for (name, fingerprint) in &mut cached.files {
                if fingerprint.is_none()
                    && let Some(stat) = stat_in(handle.as_ref(), name).with_path(dir)?
                {
                    *fingerprint = clock.fingerprint(&stat)?;
                }
            }
        }
        Ok(())
    }

    fn dirty_paths(&self, work_dir: &LockedWorkDir) -> Result<BTreeMap<PathBuf, FileStatus>> {
        let index = Stat::at(&work_dir.index).with_path(&work_dir.index)?;
        let scan_chunk = |chunk: &[(&PathBuf, &CachedDir)]| {
            let mut dirty = Vec::new();
            for (dir, cached) in chunk {
                cached.find_dirty(work_dir, dir, &index, &mut dirty)?;
            }
            Ok(dirty)
        };
        let dirs: Vec<_> = self.dirs.iter().collect();
        let size = dirs.len().div_ceil(MAX_THREADS).max(MIN_DIRS_PER_THREAD);
        std::thread::scope(|scope| {
            let mut chunks = dirs.chunks(size);
            let own = chunks.next().unwrap_or_default();
            let threads: Vec<_> = chunks.map(|chunk| scope.spawn(|| scan_chunk(chunk))).collect();
            let own: Result<_> = scan_chunk(own);
            let mut dirty = BTreeMap::from_iter(own?);
            for thread in threads {
                dirty.extend(thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it))?);
            }
            Ok(dirty)
        })
    }

    fn remove_subtree(&mut self, dir: &Path) {
        let beneath = self.dirs.range(dir.to_owned()..).map(|(path, _)| path);
        for path in beneath.take_while(|it| it.starts_with(dir)).cloned().collect::<Vec<_>>() {
            self.dirs.remove(&path);
        }
    }
}

impl CachedDir {
    fn find_dirty(
        &self,
        work_dir: &LockedWorkDir,
        dir: &Path,
        index: &Stat,
        dirty: &mut Vec<(PathBuf, FileStatus)>,
    ) -> Result<()> {
        let handle = if self.is_present { open(work_dir, dir)? } else { None };
        for (name, fingerprint) in &self.files {
            let stat = stat_in(handle.as_ref(), name).with_path(dir)?;
            let status = match stat.filter(|stat| stat.kind == FileKind::File) {
                None => FileStatus::Deleted,
                Some(_) if self.renames.iter().any(|it| it.tracked == *name) => FileStatus::Deleted,
                Some(stat) if *fingerprint == Some(Fingerprint::of(&stat)) => continue,
                Some(stat) if is_backdated(&stat, index) => FileStatus::Backdated,
                Some(_) if fingerprint.is_some() => FileStatus::Modified,
                Some(_) => FileStatus::Unknown,
            };
            dirty.push((dir.join(name), status));
        }
        for (name, _) in &self.submodules {
            let stat = stat_in(handle.as_ref(), name).with_path(dir)?;
            if stat.is_none_or(|stat| stat.kind != FileKind::Dir) {
                dirty.push((dir.join(name), FileStatus::Deleted));
            }
        }
        Ok(())
    }

    fn filter_untracked(&mut self, path: &Path, mut listing: Vec<DirEntry>) -> Vec<DirEntry> {
        #[cfg(test)]
        super::spelling::fold(path, &mut listing);
        let files = self.files.iter().map(|(name, _)| (name.as_os_str(), FileKind::File));
        let dirs = self.subdirs.iter().chain(self.submodules.iter().map(|(name, _)| name));
        let mut unlisted: HashMap<_, _> =
            files.chain(dirs.map(|it| (&**it, FileKind::Dir))).collect();
        listing.retain(|entry| unlisted.remove(entry.name()) != Some(entry.kind));
        self.renames = find_renames(path, unlisted.into_keys(), &mut listing);
        listing
    }
}

fn open(work_dir: &LockedWorkDir, dir: &Path) -> Result<Option<Dir>> {
    let path = work_dir.root.join(dir);
    none_if_missing(Dir::open(&path)).with_path(&path)
}

fn stat_in(dir: Option<&Dir>, name: &OsStr) -> io::Result<Option<Stat>> {
    dir.map_or(Ok(None), |dir| none_if_missing(dir.stat(name)))
}

fn none_if_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_not_found(&error) => Ok(None),
        result => result.map(Some),
    }
}

fn inode(path: &Path) -> Option<u64> {
    Stat::at(path).ok().map(|stat| stat.inode)
}

//! What the tracked files looked like when they last matched the index.
//!
//! Git compares times to the second, and needs a process to do so. The ledger compares them to
//! the nanosecond. No program can set a file's change time back, so an equal stamp is proof.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_model::Oid;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat, Timespec, Timestamps};
use rustix::io::Errno;

use super::site::Site;
use super::strays::{Found, Shape, list};
use crate::error::{At, Result};
use crate::repo::Repo;

const SECOND: i128 = 1_000_000_000;
/// How long to wait for the disk's clock to tick. If it is slower, git is asked every time.
const TICK_PATIENCE: (u32, Duration) = (12, Duration::from_millis(1));

/// A digest of all that `stat` tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(u64);

/// The directories of one tree. Each sorts just before those beneath it.
#[derive(Default)]
pub(super) struct Ledger(BTreeMap<PathBuf, Folder>);

#[derive(Default)]
struct Folder {
    tree: Oid,
    /// Sorted by name.
    files: Vec<(OsString, Option<Stamp>)>,
    folders: Vec<OsString>,
    submodules: Vec<(OsString, Oid)>,
    /// What else was in it, while the directory itself had this stamp.
    strangers: Option<(Stamp, Vec<Found>)>,
}

/// Why a tracked path needs git's attention.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Touch {
    /// There is no such file, link or submodule any more.
    Gone,
    Edited,
    /// It was backdated within the second in which the index was written, so git may not notice.
    Disguised,
    /// It has no stamp.
    Unknown,
}

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let mut hasher = DefaultHasher::new();
        (changed(stat), modified(stat), stat.st_ino, stat.st_size, stat.st_mode).hash(&mut hasher);
        Self(hasher.finish())
    }
}

impl Ledger {
    pub fn tree(&self) -> Option<&Oid> {
        self.0.get(Path::new("")).map(|root| &root.tree)
    }

    pub fn tracks(&self, path: &Path) -> bool {
        let Some((dir, name)) = path.parent().zip(path.file_name()) else { return false };
        let folder = self.0.get(dir);
        folder.is_some_and(|it| it.files.binary_search_by(|file| (*file.0).cmp(name)).is_ok())
    }

    pub fn tracks_dir(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub fn submodules(&self) -> BTreeMap<PathBuf, Oid> {
        let folders = self.0.iter();
        folders
            .flat_map(|(dir, it)| {
                it.submodules.iter().map(|(name, oid)| (dir.join(name), oid.clone()))
            })
            .collect()
    }

    /// Turns to another tree. The directories that differ lose their stamps.
    pub async fn follow(&mut self, repo: &Repo, tree: &Oid) -> Result<()> {
        let mut pending = vec![(PathBuf::new(), tree.clone())];
        while let Some((dir, tree)) = pending.pop() {
            if self.0.get(&dir).is_some_and(|folder| folder.tree == tree) {
                continue;
            }
            let entries = repo.read_tree(&tree).await?;
            let mut dropped = self.0.remove(&dir).unwrap_or_default().folders;
            dropped.retain(|name| !entries.get(name).is_some_and(|entry| entry.is_dir()));
            dropped.iter().for_each(|name| self.forget(&dir.join(name)));
            let mut folder = Folder { tree, ..Folder::default() };
            for (name, entry) in entries {
                if entry.is_dir() {
                    pending.push((dir.join(&name), entry.oid));
                    folder.folders.push(name);
                } else if entry.is_submodule() {
                    folder.submodules.push((name, entry.oid));
                } else {
                    folder.files.push((name, None));
                }
            }
            self.0.insert(dir, folder);
        }
        Ok(())
    }

    /// The tracked paths that may no longer match the index. They lose their stamps. Blocks.
    pub fn touched(&mut self, site: &Site) -> Result<Vec<(PathBuf, Touch)>> {
        let indexed = rustix::fs::stat(&site.index).map_or(0, |index| modified(&index));
        let this_second = indexed - indexed % SECOND..indexed - indexed % SECOND + SECOND;
        let is_disguised = |it: &Stat| {
            (indexed..this_second.end).contains(&changed(it)) && modified(it) < this_second.start
        };
        let mut touched = Vec::new();
        self.visit(site, |dir, folder, handle| {
            for (name, stamp) in &mut folder.files {
                let stat = look(handle, name).at(dir)?;
                let touch = match stat.filter(|it| shape(it) == Shape::File) {
                    None => Touch::Gone,
                    Some(stat) if *stamp == Some(Stamp::of(&stat)) => continue,
                    Some(stat) if is_disguised(&stat) => Touch::Disguised,
                    Some(_) if stamp.is_some() => Touch::Edited,
                    Some(_) => Touch::Unknown,
                };
                *stamp = None;
                touched.push((dir.join(name), touch));
            }
            for (name, _) in &folder.submodules {
                if look(handle, name).at(dir)?.is_none_or(|it| shape(&it) != Shape::Dir) {
                    touched.push((dir.join(name), Touch::Gone));
                }
            }
            Ok(())
        })?;
        Ok(touched)
    }

    /// What lies in the tracked directories and is not tracked. Blocks.
    pub fn strangers(&mut self, site: &Site) -> Result<Vec<Found>> {
        let now = clock(site)?;
        let mut all = Vec::new();
        self.visit(site, |dir, folder, handle| {
            let Some(handle) = handle else { return Ok(()) };
            let stat = rustix::fs::fstat(handle).at(dir)?;
            let strangers = match folder.strangers.take() {
                Some((stamp, strangers)) if stamp == Stamp::of(&stat) => strangers,
                _ => folder.pick_strangers(handle, list(site, dir)?),
            };
            all.extend(strangers.iter().cloned());
            folder.strangers = (changed(&stat) < now).then(|| (Stamp::of(&stat), strangers));
            Ok(())
        })?;
        all.retain(|found| found.path != Path::new(".git"));
        Ok(all)
    }

    /// Stamps the files that have no stamp, now that all match the index. Blocks.
    pub fn settle(&mut self, site: &Site) -> Result<()> {
        let (mut now, (mut tries, pause)) = (None, TICK_PATIENCE);
        for (dir, folder) in &mut self.0 {
            if folder.files.iter().all(|(_, stamp)| stamp.is_some()) {
                continue;
            }
            let handle = open(site, dir)?;
            for (name, stamp) in folder.files.iter_mut().filter(|(_, stamp)| stamp.is_none()) {
                let Some(stat) = look(handle.as_ref(), name).at(dir)? else { continue };
                // A second write within the same tick would leave the same stamp.
                let is_past = |now: Option<i128>| now.is_some_and(|now| changed(&stat) < now);
                while !is_past(now) && tries > 0 {
                    if now.is_some() {
                        std::thread::sleep(pause);
                    }
                    (now, tries) = (Some(clock(site)?), tries - 1);
                }
                *stamp = is_past(now).then(|| Stamp::of(&stat));
            }
        }
        Ok(())
    }

    fn forget(&mut self, dir: &Path) {
        let beneath = self.0.range(dir.to_owned()..).map(|(path, _)| path);
        for path in beneath.take_while(|it| it.starts_with(dir)).cloned().collect::<Vec<_>>() {
            self.0.remove(&path);
        }
    }

    /// Opens each directory in turn, never through a link.
    fn visit(
        &mut self,
        site: &Site,
        mut visitor: impl FnMut(&Path, &mut Folder, Option<&OwnedFd>) -> Result<()>,
    ) -> Result<()> {
        let mut gone: Option<&Path> = None;
        for (dir, folder) in &mut self.0 {
            if gone.is_some_and(|gone| dir.starts_with(gone)) {
                visitor(dir, folder, None)?;
                continue;
            }
            let handle = open(site, dir)?;
            gone = handle.is_none().then_some(dir);
            visitor(dir, folder, handle.as_ref())?;
        }
        Ok(())
    }
}

impl Folder {
    fn pick_strangers(&self, handle: &OwnedFd, mut listing: Vec<Found>) -> Vec<Found> {
        let files = self.files.iter().map(|(name, _)| (name.as_os_str(), Shape::File));
        let dirs = self.folders.iter().chain(self.submodules.iter().map(|(name, _)| name));
        let mut unseen: HashMap<_, _> = files.chain(dirs.map(|it| (&**it, Shape::Dir))).collect();
        listing.retain(|found| {
            let name = found.path.file_name().unwrap_or_default();
            unseen.get(name) != Some(&found.shape) || unseen.remove(name).is_none()
        });
        // A disk that folds case or accents may list a tracked name in another spelling.
        let identity = |name: &OsStr| Some((look(Some(handle), name).ok()??).st_ino);
        let listed: HashSet<_> = listing.iter().filter_map(|it| it.path.file_name()).collect();
        let unlisted = unseen.into_keys().filter(|name| !listed.contains(name));
        let respelt: HashSet<_> = unlisted.filter_map(identity).collect();
        if !respelt.is_empty() {
            let inode = |found: &Found| identity(found.path.file_name()?);
            listing.retain(|found| inode(found).is_none_or(|inode| !respelt.contains(&inode)));
        }
        listing
    }
}

fn open(site: &Site, dir: &Path) -> Result<Option<OwnedFd>> {
    let path: PathBuf = site.root.join(dir).components().collect();
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let open = || rustix::fs::open(&path, flags, Mode::empty());
    let is_usable =
        |it: &OwnedFd| rustix::fs::fstat(it).is_ok_and(|it| it.st_mode & 0o700 == 0o700);
    match open() {
        Ok(handle) if is_usable(&handle) => Ok(Some(handle)),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        _ => {
            site.permit(dir);
            open().map(Some).at(&path)
        }
    }
}

fn look(dir: Option<&OwnedFd>, name: &OsStr) -> Result<Option<Stat>, Errno> {
    match dir.map(|dir| rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW)) {
        Some(Err(Errno::NOENT)) => Ok(None),
        stat => stat.transpose(),
    }
}

/// The time by the disk's own clock, which may lag behind the system's.
fn clock(site: &Site) -> Result<i128> {
    let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
    let read = || {
        rustix::fs::futimens(
            site.lock.file(),
            &Timestamps { last_access: now, last_modification: now },
        )?;
        rustix::fs::fstat(site.lock.file())
    };
    // Linux gives the exact time to a file whose time was just looked at.
    Ok(changed(&read().and_then(|_| read()).at(&site.index)?))
}

fn shape(stat: &Stat) -> Shape {
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile | FileType::Symlink => Shape::File,
        FileType::Directory => Shape::Dir,
        _ => Shape::Special,
    }
}

fn changed(stat: &Stat) -> i128 {
    i128::from(stat.st_ctime) * SECOND + i128::from(stat.st_ctime_nsec)
}

fn modified(stat: &Stat) -> i128 {
    i128::from(stat.st_mtime) * SECOND + i128::from(stat.st_mtime_nsec)
}

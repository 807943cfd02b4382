//! Moving the user's branch forward, without harm to anything that they have not committed.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use gix_object::bstr::ByteSlice;
use ralph_model::Oid;
use tokio::time::timeout;

use crate::checked_out::Checkout;
use crate::command::{GIT_TIMEOUT, Git, failure, path_from};
use crate::diff::{Change, ChangeKind};
use crate::disk::{self, blocking};
use crate::error::{GitError, IoContext, Result};
use crate::journal::Journal;
use crate::lock::Lock;
use crate::object::checked_oid;
use crate::os::Stat;
use crate::refs::{branch_ref, checked_ref};
use crate::repo::Repo;
use crate::status::status_records;

/// For each unfinished operation, the file that marks it in a git directory, and its description.
const OPERATIONS: &[(&str, &str)] = &[
    ("rebase-apply/applying", "a `git am`"),
    ("rebase-apply", "a rebase"),
    ("rebase-merge", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a cherry-pick or revert"),
    ("BISECT_START", "a bisection"),
];

/// How long to wait for another git's lock. An editor's `git status` holds the index's briefly.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_LOG_BYTES: u64 = 1 << 20;

/// The outcome of [`Repo::fast_forward`]. Unless it is `Done`, nothing was changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FastForward {
    /// The branch has moved, or was there already.
    Done {
        /// The checkout whose files moved with it.
        checkout: Option<PathBuf>,
    },
    /// The branch is no longer where it was.
    Moved,
    /// Its checkout is in the middle of this, such as "a merge".
    Busy(String),
    /// A git that may be the user's holds this lock file.
    Locked(PathBuf),
    /// These files of the user's would be overwritten.
    WouldOverwrite(Vec<PathBuf>),
}

/// Returns once no git that [`Repo::fast_forward`] started with this file is running.
pub async fn wait_for_fast_forward(lock_file: &Path) -> Result<()> {
    Lock::acquire(lock_file).await.map(drop)
}

impl Repo {
    /// Moves `branch` from `from` to its descendant `to`, with its files wherever it is checked
    /// out. The git that does it holds a lock on `lock_file`, and finishes even if we do not.
    pub async fn fast_forward(
        &self,
        branch: &str,
        from: &Oid,
        to: &Oid,
        lock_file: &Path,
    ) -> Result<FastForward> {
        let lock = Lock::acquire(lock_file).await?;
        let name = branch_ref(branch);
        let tip = self.resolve(checked_ref(&name)?).await?;
        let checkout = self.checkout_of(branch).await?;
        if tip.as_ref() == Some(to) {
            return Ok(FastForward::Done { checkout: checkout.map(|it| it.root) });
        }
        if tip.as_ref() != Some(from) {
            return Ok(FastForward::Moved);
        }
        if !self.is_ancestor(from, to).await? {
            return Err(GitError::Refused(format!("{to} does not descend from {branch}")));
        }
        let Some(checkout) = checkout else {
            let moved = self.swap_ref(&name, Some(from), Some(to)).await?;
            return Ok(if moved {
                FastForward::Done { checkout: None }
            } else {
                FastForward::Moved
            });
        };
        self.undo_fast_forward(&checkout).await?;
        if let Some(blocker) = self.find_blocker(&checkout, &name, from, to).await? {
            return Ok(blocker);
        }
        // Check again: the user may have switched branches meanwhile, and `git merge` moves
        // whichever one is checked out.
        let is_still_here =
            self.checkout_of(branch).await?.is_some_and(|it| it.git_dir == checkout.git_dir);
        if !is_still_here || self.resolve(&name).await?.as_ref() != Some(from) {
            return Ok(FastForward::Moved);
        }
        let merge = self
            .git_in(&checkout, "merge --quiet --ff-only --no-overwrite-ignore --no-autostash")
            .args(["--no-verify-signatures", checked_oid(to)?])
            .named_setting(&format!("branch.{branch}.mergeOptions"), "")
            .env("GIT_REFLOG_ACTION", "ralph");
        let journal = Journal::path(&checkout);
        let (path, span) = (journal.clone(), (branch.to_owned(), from.clone(), to.clone()));
        let record = blocking(move || Journal::begin(&path, &span.0, &span.1, &span.2)).await?;
        let merge = merge.env("GIT_TRACE2_EVENT", &journal);
        let (status, stderr) = run_detached(merge, lock, record, &checkout.git_dir).await?;
        let overwritten = named_as_overwritten(&stderr);
        if status.success() || !overwritten.is_empty() {
            blocking(move || disk::remove(&journal)).await?;
        } else {
            self.undo_fast_forward(&checkout).await?;
        }
        match self.resolve(&name).await? {
            tip if status.success() || tip.as_ref() == Some(to) => {
                Ok(FastForward::Done { checkout: Some(checkout.root) })
            }
            tip if tip.as_ref() != Some(from) => Ok(FastForward::Moved),
            _ if !overwritten.is_empty() => Ok(FastForward::WouldOverwrite(overwritten)),
            _ => (self.operation_in_progress(&checkout, &name).await?)
                .ok_or_else(|| failure("merge", status, &stderr)),
        }
    }

    pub(crate) fn git_in(&self, checkout: &Checkout, command_line: &'static str) -> Git {
        self.git(command_line).env("GIT_DIR", &checkout.git_dir).work_tree(&checkout.root)
    }

    async fn find_blocker(
        &self,
        checkout: &Checkout,
        name: &str,
        from: &Oid,
        to: &Oid,
    ) -> Result<Option<FastForward>> {
        if let Some(blocker) = self.operation_in_progress(checkout, name).await? {
            return Ok(Some(blocker));
        }
        let status = "status --porcelain -z --no-renames -uno --ignore-submodules=all";
        let listed = self.git_in(checkout, status).run().await?;
        let is_unmerged = |code: &[u8]| code.contains(&b'U') || code == b"AA" || code == b"DD";
        if status_records(&listed).any(|(code, _)| is_unmerged(code)) {
            return Ok(Some(FastForward::Busy("an unresolved conflict".to_owned())));
        }
        let modified: Vec<_> = status_records(&listed).map(|(_, path)| path).collect();
        let (root, changes) = (checkout.root.clone(), self.changes(from, to).await?);
        let paths = blocking(move || Ok(in_the_way(&root, &changes, modified))).await?;
        Ok((!paths.is_empty()).then_some(FastForward::WouldOverwrite(paths)))
    }

    /// An unfinished operation or a held lock that would block a merge in `checkout`.
    async fn operation_in_progress(
        &self,
        checkout: &Checkout,
        name: &str,
    ) -> Result<Option<FastForward>> {
        let (root, git_dir) = (checkout.root.clone(), checkout.git_dir.clone());
        let in_checkout = ["index", "HEAD", "ORIG_HEAD"].map(|it| git_dir.join(it));
        let shared = [name, "reftable/tables.list"].map(|it| self.common_dir().join(it));
        let locks = in_checkout.iter().chain(&shared).map(|it| it.with_added_extension("lock"));
        let locks: Vec<PathBuf> = locks.collect();
        blocking(move || {
            if !disk::exists(&root.join(".git")) {
                let gone = format!("a checkout that is not at {}", root.display());
                return Ok(Some(FastForward::Busy(gone)));
            }
            if let Some((_, it)) = OPERATIONS.iter().find(|it| disk::exists(&git_dir.join(it.0))) {
                return Ok(Some(FastForward::Busy((*it).to_owned())));
            }
            let held = || locks.iter().find(|lock| disk::exists(lock));
            let started = Instant::now();
            while held().is_some() && started.elapsed() < LOCK_TIMEOUT {
                std::thread::sleep(LOCK_POLL_INTERVAL);
            }
            Ok(held().cloned().map(FastForward::Locked))
        })
        .await
    }
}

/// The user's files that `changes` would overwrite: edited, staged, untracked or ignored. Blocks.
fn in_the_way(root: &Path, changes: &[Change], modified: Vec<PathBuf>) -> Vec<PathBuf> {
    let changed: BTreeSet<&Path> = changes.iter().map(|change| change.path.as_path()).collect();
    let collides = |path: &PathBuf| {
        let next = changed.range(path.as_path()..).next();
        next.is_some_and(|it| it.starts_with(path))
            || path.ancestors().any(|it| changed.contains(it))
    };
    let mut found: BTreeSet<PathBuf> = modified.into_iter().filter(collides).collect();
    // Where the disk folds case, a file whose name only changes case is not in its own way.
    let identity = |path: &Path| {
        let inode = Stat::at(&root.join(path)).ok()?.inode;
        Some((inode, path.to_string_lossy().to_lowercase()))
    };
    let of_kind = |kind| changes.iter().filter(move |change| change.kind == kind);
    let leaving: HashSet<_> =
        of_kind(ChangeKind::Deleted).filter_map(|it| identity(&it.path)).collect();
    for change in of_kind(ChangeKind::Added) {
        if identity(&change.path).is_some_and(|it| leaving.contains(&it)) {
            continue;
        }
        let ancestors: Vec<_> = change.path.ancestors().collect();
        match ancestors
            .into_iter()
            .rev()
            .skip(1)
            .find(|ancestor| !disk::is_dir(&root.join(ancestor)))
        {
            Some(ancestor) if !disk::exists(&root.join(ancestor)) => {}
            Some(ancestor) if ancestor != change.path && changed.contains(ancestor) => {}
            Some(ancestor) => _ = found.insert(ancestor.to_owned()),
            None => {
                let inside = disk::descendants(&root.join(&change.path));
                let inside = inside.iter().filter_map(|path| path.strip_prefix(root).ok());
                found.extend(inside.filter(|it| !changed.contains(it)).map(Path::to_owned));
            }
        }
    }
    found.into_iter().collect()
}

/// Files that only git finds in the way, such as an edited one marked `assume-unchanged`.
fn named_as_overwritten(stderr: &[u8]) -> Vec<PathBuf> {
    if !stderr.contains_str("would be overwritten") {
        return Vec::new();
    }
    stderr.lines().filter_map(|line| line.strip_prefix(b"\t")).map(path_from).collect()
}

/// Runs a git that must not be interrupted, and returns its status and stderr. It has no pipe to
/// us, so it survives our exit, and it is not killed on a timeout or a drop.
/// As its stdin and stdout, `lock` and `journal` stay locked while it lives.
async fn run_detached(
    git: Git,
    lock: Lock,
    journal: File,
    scratch: &Path,
) -> Result<(ExitStatus, Vec<u8>)> {
    let dir = scratch.to_owned();
    let (stdin, stderr, mut log) = blocking(move || {
        let log = tempfile::tempfile_in(&dir).with_path(&dir)?;
        Ok((lock.share(&[])?, log.try_clone().with_path(&dir)?, log))
    })
    .await?;
    let mut child = git.spawn(stdin.into(), journal.into(), stderr.into())?;
    let timed_out = GitError::TimedOut { command: git.name, limit: GIT_TIMEOUT };
    let status =
        timeout(GIT_TIMEOUT, child.wait()).await.map_err(|_| timed_out)?.with_path(scratch)?;
    blocking(move || {
        let mut stderr = Vec::new();
        // If the log cannot be read, the exit status still reports the failure.
        _ = log.rewind().and_then(|()| log.take(MAX_LOG_BYTES).read_to_end(&mut stderr));
        Ok((status, stderr))
    })
    .await
}

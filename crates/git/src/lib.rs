//! Worktrees, trees, commits and refs, through the git executable.
//!
//! A [`Repo`] is a checkout of the user's. Its objects and refs go through a few long-lived git
//! processes, so most calls start none. A [`Worktree`] is a worker's copy, which is read and
//! written through an index that no agent can reach.
//!
//! # Cancellation
//!
//! Any future may be dropped at any await. Its git gets SIGTERM, as does all that git started, and
//! SIGKILL a second later. The operation may or may not have happened, and the next call sees
//! which. After a dropped [`Worktree::checkout`], the files are undefined until the next one. The
//! one exception is [`Repo::fast_forward`], whose git finishes once it has started.

mod batch;
mod checked_out;
mod command;
mod commit;
mod damage;
mod diff;
mod disk;
mod error;
mod forward;
mod hooks;
mod identity;
mod ignore;
mod journal;
mod lfs;
mod lock;
mod merge;
mod mirror;
mod object;
mod os;
mod pack;
mod refs;
mod remains;
mod remote;
mod repo;
mod revert;
mod status;
mod submodules;
#[cfg(test)]
mod tests;
mod tree;
mod version;
mod worktree;

pub use commit::{Authored, CommitPurpose, LogEntry};
pub use diff::{Change, ChangeKind};
pub use error::{GitError, Result};
pub use forward::{FastForward, wait_for_fast_forward};
pub use lfs::LfsId;
pub use merge::{Merged, Replayed};
pub use mirror::MirrorSetup;
pub use pack::MAX_UNTRUSTED_BYTES;
pub use refs::branch_ref;
pub use remote::RefSwap;
pub use repo::Repo;
pub use revert::Revert;
pub use status::Status;
pub use submodules::Submodule;
pub use tree::Edit;
pub use version::find_git;
pub use worktree::{
    IsWanted, Litter, LitterKind, MAX_NEW_FILE_BYTES, OwnChange, RefusedFiles, Snapshot, Worktree,
};

//! Work that starts from a remote's branch, and work that one machine hands to another. The rules
//! of `record.rs` hold here too.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Oid, Task, TaskProgress, Usage};

/// A plan's target is a branch of the remote, and not one of the user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RemoteTarget {
    pub branch: String,
    /// Where that was when the plan was submitted.
    pub commit: Oid,
    /// The issue that the plan is for.
    pub issue: Option<u64>,
    /// What an earlier try at that issue left on the plan's branch there. Only Ralph wrote it.
    pub replaces: Option<Oid>,
}

/// A delivered plan, as far as another machine needs it to follow its pull request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    pub title: String,
    pub pull_request: String,
    /// The last head that passed the final recheck.
    pub head: Oid,
    /// The target's commit that the head is based on.
    pub base: Oid,
    pub has_others_commits: bool,
    /// The project's checks.
    pub checks: Vec<String>,
    pub spend: BTreeMap<String, Usage>,
    pub tasks: Vec<(Task, TaskProgress)>,
}

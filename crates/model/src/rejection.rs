//! What the engine remembers in order to take a task's work out again. The rules of `record.rs`
//! hold here too.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Oid;

/// A commit of a task's, as it first landed. A replay gives it a new hash, and may leave part of
/// its change to a repair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// The id of the attempt that made it.
    pub attempt: String,
    pub commit: Oid,
}

/// The user does not want a task's work. Only a retry undoes that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rejection {
    pub removal: Removal,
    /// The commits that have been taken out, which no other task may bring back.
    pub commits: Vec<Oid>,
    /// Its work that was rejected before it landed, which no other task may land either.
    pub unlanded: Option<Oid>,
    /// What of its work could not be taken out, and is left to the user.
    pub leftover: Option<String>,
    /// The keys of the tasks after it that the user has let go on without it.
    pub released: BTreeSet<u32>,
    /// Whether the user has let all of them go on.
    pub releases_all: bool,
}

/// How far rejected work is from being gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    /// The next sync takes it out.
    #[default]
    Pending,
    /// The last sync could not, for this reason.
    Blocked(String),
    /// It is out of the plan's branch, and the user's branch has it until the next delivery.
    Undelivered,
    /// It is in neither.
    Done,
}

impl Removal {
    /// Whether a sync has still to take the work out.
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending | Self::Blocked(_))
    }
}

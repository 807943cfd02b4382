//! What differs between systems. Each gives the same names.

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "macos/mod.rs"]
mod system;

use rustix::process::Pid;
pub(crate) use system::{
    Events, Mark, Sandbox, become_keeper, close_on_exec_from, close_range, end_tree, lineage,
    sample, shed_memory, sleep_inhibitor,
};
#[cfg(test)]
#[cfg(target_os = "linux")]
pub(crate) use system::{has_blocked_reader, kill_children_by_search};

/// A process's place in the tree.
pub(crate) struct Lineage {
    pub parent: Option<Pid>,
    /// To be believed only of our own children.
    pub is_keeper: bool,
}

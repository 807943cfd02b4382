//! Telling a worker from the user, by whether the process descends from the supervisor.
//!
//! Each child of the engine runs under a keeper that adopts its orphans, so neither a double fork
//! nor a new session takes a process out of the tree.

use crate::os::parent;

/// An ancestor may exit during a walk up the tree, so the walk is retried.
const MAX_WALKS: usize = 5;
const MAX_DEPTH: usize = 4096;

/// Who a caller is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallerKind {
    /// It was not started by this supervisor.
    User,
    /// It is an agent, a check, or something that one of them started.
    Worker,
    /// Its ancestry cannot be traced, so it is treated as a worker.
    Unknown,
}

/// Classifies the process `pid`. Blocks, as it reads the process table.
pub(crate) fn classify(pid: u32) -> CallerKind {
    trace(pid, std::process::id(), parent)
}

fn trace(pid: u32, supervisor: u32, mut parent: impl FnMut(u32) -> Option<u32>) -> CallerKind {
    let mut walk = || {
        let mut current = pid;
        for _ in 0..MAX_DEPTH {
            current = parent(current)?;
            match current {
                0 => return Some(CallerKind::User),
                _ if current == supervisor => return Some(CallerKind::Worker),
                _ => {}
            }
        }
        None
    };
    (0..MAX_WALKS).find_map(|_| walk()).unwrap_or(CallerKind::Unknown)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_caller_is_classified_by_all_its_ancestors() {
        let parents =
            HashMap::from([(1, 0), (5, 1), (10, 5), (11, 10), (12, 11), (20, 5), (30, 31)]);
        let classify = |pid| trace(pid, 10, |pid| parents.get(&pid).copied());
        assert_eq!(classify(12), CallerKind::Worker);
        assert_eq!(classify(20), CallerKind::User);
        assert_eq!(classify(5), CallerKind::User);
        assert_eq!(classify(30), CallerKind::Unknown);
        assert_eq!(classify(99), CallerKind::Unknown);
    }

    #[test]
    fn an_ancestor_that_exits_meanwhile_changes_nothing() {
        let mut answers = [Some(11), None, Some(10)].into_iter();
        assert_eq!(trace(12, 10, |_| answers.next().unwrap()), CallerKind::Worker);
    }

    #[test]
    fn real_processes_are_classified() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        assert_eq!(classify(child.id()), CallerKind::Worker);
        assert_eq!(classify(std::process::id()), CallerKind::User);
        child.wait().unwrap();
    }
}

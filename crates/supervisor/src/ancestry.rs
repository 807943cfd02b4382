//! Telling a worker from a person, by whether its process descends from the supervisor.
//!
//! Each child of the engine runs under a keeper that adopts its orphans, so neither a double fork
//! nor a new session takes a process out of the tree.

use crate::os::parent;

/// An ancestor may exit during a walk, and the next walk then takes the new path.
const WALKS: usize = 5;
const DEEPEST: usize = 4096;

/// Where a caller stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// It was not started by this supervisor.
    Outside,
    /// It is an agent, a check, or something that one of them started.
    Inside,
    /// It cannot be traced, and is trusted no more than one inside.
    Unknown,
}

/// Places the process `pid`. Reads the process table, and so blocks.
pub(crate) fn place(pid: u32) -> Place {
    trace(pid, std::process::id(), parent)
}

fn trace(pid: u32, supervisor: u32, mut parent: impl FnMut(u32) -> Option<u32>) -> Place {
    let mut walk = || {
        let mut current = pid;
        for _ in 0..DEEPEST {
            current = parent(current)?;
            match current {
                0 => return Some(Place::Outside),
                _ if current == supervisor => return Some(Place::Inside),
                _ => {}
            }
        }
        None
    };
    (0..WALKS).find_map(|_| walk()).unwrap_or(Place::Unknown)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_caller_is_placed_by_its_whole_line() {
        let parents =
            HashMap::from([(1, 0), (5, 1), (10, 5), (11, 10), (12, 11), (20, 5), (30, 31)]);
        let place = |pid| trace(pid, 10, |pid| parents.get(&pid).copied());
        assert_eq!(place(12), Place::Inside);
        assert_eq!(place(20), Place::Outside);
        assert_eq!(place(5), Place::Outside);
        assert_eq!(place(30), Place::Unknown);
        assert_eq!(place(99), Place::Unknown);
    }

    #[test]
    fn an_ancestor_that_exits_meanwhile_changes_nothing() {
        let mut answers = [Some(11), None, Some(10)].into_iter();
        assert_eq!(trace(12, 10, |_| answers.next().unwrap()), Place::Inside);
    }

    #[test]
    fn real_processes_are_placed() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        assert_eq!(place(child.id()), Place::Inside);
        assert_eq!(place(std::process::id()), Place::Outside);
        child.wait().unwrap();
    }
}

//! The speculative merge queue.
//!
//! Each entry is merged onto the commit of the one ahead and checked there at once, on the bet that
//! the one ahead will land. A failure counts only if it happened on the landed tip. Until then the
//! entry keeps its place, and those behind it merge as if it were not there.

use std::collections::VecDeque;

use super::TaskKey;

/// Names one try at one entry, so that the late result of an earlier try is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

/// What the queue wants done. `C` is a commit, and `E` is why a try failed.
#[derive(Debug, PartialEq)]
pub(super) enum QueueAction<C, E> {
    /// Merge the task's work onto this commit, and check the result.
    Try { task: TaskKey, onto: C, ticket: Ticket },
    /// That try is based on a commit that will not land.
    Cancel(Ticket),
    /// Move the branch to the last of these commits.
    Land(Vec<(TaskKey, C)>),
    /// The task failed on the landed tip, and has left the queue.
    Reject(TaskKey, E),
}

struct Try<C, E> {
    ticket: Ticket,
    onto: C,
    commit: Option<C>,
    result: Option<Result<(), E>>,
}

struct Entry<C, E> {
    task: TaskKey,
    current: Option<Try<C, E>>,
}

pub(super) struct MergeQueue<C, E> {
    entries: VecDeque<Entry<C, E>>,
    /// How many entries at the front are being landed.
    landing: usize,
    last_ticket: u64,
}

impl<C, E> Default for MergeQueue<C, E> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), landing: 0, last_ticket: 0 }
    }
}

impl<C: Clone + PartialEq, E> MergeQueue<C, E> {
    pub(super) fn tasks(&self) -> impl Iterator<Item = TaskKey> {
        self.entries.iter().map(|entry| entry.task)
    }

    pub(super) fn contains(&self, task: TaskKey) -> bool {
        self.tasks().any(|it| it == task)
    }

    pub(super) fn push(&mut self, task: TaskKey) {
        self.entries.push_back(Entry { task, current: None });
    }

    /// Takes a task out, unless it is being landed. Returns whether it is out.
    pub(super) fn withdraw(&mut self, task: TaskKey) -> bool {
        match self.entries.iter().position(|entry| entry.task == task) {
            Some(place) if place < self.landing => false,
            Some(place) => self.entries.remove(place).is_some(),
            None => true,
        }
    }

    /// A try has made its commit, so the next entry can merge onto that.
    pub(super) fn on_committed(&mut self, ticket: Ticket, commit: C) {
        if let Some(current) = self.find(ticket) {
            current.commit = Some(commit);
        }
    }

    /// A try is over. Returns whether it was still its entry's current one.
    pub(super) fn on_tried(&mut self, ticket: Ticket, result: Result<(), E>) -> bool {
        self.find(ticket).map(|current| current.result = Some(result)).is_some()
    }

    /// A try ended with no result, and must be made again.
    pub(super) fn on_aborted(&mut self, ticket: Ticket) {
        for entry in &mut self.entries {
            entry.current.take_if(|current| current.ticket == ticket);
        }
    }

    /// The last [`QueueAction::Land`] is over. If the branch `moved`, returns what has landed.
    pub(super) fn on_landed(&mut self, moved: bool) -> Vec<(TaskKey, C)> {
        let count = std::mem::take(&mut self.landing);
        let landed = self.entries.drain(..if moved { count } else { 0 });
        landed.filter_map(|entry| Some((entry.task, entry.current?.commit?))).collect()
    }

    /// What to do now that `tip` has landed and `free` more tries may run.
    pub(super) fn advance(&mut self, tip: &C, mut free: usize) -> Vec<QueueAction<C, E>> {
        let mut actions = Vec::new();
        let mut landable = Vec::new();
        let mut at_front = self.landing == 0;
        // `None` once an entry ahead has no commit yet.
        let mut onto = Some(tip.clone());
        self.entries.retain_mut(|entry| {
            // Cancel a try whose base is no longer the commit ahead.
            if let Some(stale) = entry.current.take_if(|it| Some(&it.onto) != onto.as_ref()) {
                actions.extend(stale.result.is_none().then_some(QueueAction::Cancel(stale.ticket)));
            }
            // Reject a failure that no entry ahead can be to blame for.
            let failed_on_tip =
                |it: &mut Try<C, E>| it.onto == *tip && matches!(it.result, Some(Err(_)));
            if let Some(Try { result: Some(Err(why)), .. }) = entry.current.take_if(failed_on_tip) {
                actions.push(QueueAction::Reject(entry.task, why));
                return false;
            }
            match &entry.current {
                // Those behind a failure merge as if it were not there.
                Some(Try { result: Some(Err(_)), .. }) => at_front = false,
                // Land a pass, if all ahead of it have passed too.
                Some(Try { result, commit, .. }) => {
                    at_front &= result.is_some();
                    if at_front {
                        landable.extend(commit.clone().map(|commit| (entry.task, commit)));
                    }
                    onto.clone_from(commit);
                }
                // Start a try, once there is a commit to merge onto.
                None => {
                    at_front = false;
                    if let Some(onto) = onto.take()
                        && free > 0
                    {
                        free -= 1;
                        self.last_ticket += 1;
                        let (task, ticket) = (entry.task, Ticket(self.last_ticket));
                        actions.push(QueueAction::Try { task, onto: onto.clone(), ticket });
                        entry.current = Some(Try { ticket, onto, commit: None, result: None });
                    }
                }
            }
            true
        });
        if !landable.is_empty() {
            self.landing = landable.len();
            actions.push(QueueAction::Land(landable));
        }
        actions
    }

    fn find(&mut self, ticket: Ticket) -> Option<&mut Try<C, E>> {
        let mut tries = self.entries.iter_mut().filter_map(|entry| entry.current.as_mut());
        tries.find(|current| current.ticket == ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::QueueAction::{Land, Reject, Try};
    use super::*;

    const A: TaskKey = TaskKey(1);
    const B: TaskKey = TaskKey(2);

    /// Both tasks being checked on the tip `t`, as `ta` and `tab`.
    fn two_merged() -> MergeQueue<&'static str, ()> {
        let mut queue = MergeQueue::default();
        queue.push(A);
        queue.push(B);
        assert_eq!(queue.advance(&"t", 2), [Try { task: A, onto: "t", ticket: Ticket(1) }]);
        queue.on_committed(Ticket(1), "ta");
        assert_eq!(queue.advance(&"t", 1), [Try { task: B, onto: "ta", ticket: Ticket(2) }]);
        queue.on_committed(Ticket(2), "tab");
        queue
    }

    #[test]
    fn a_pass_waits_for_the_one_ahead_and_lands_with_it() {
        let mut queue = two_merged();
        queue.on_tried(Ticket(2), Ok(()));
        assert_eq!(queue.advance(&"t", 1), []);
        queue.on_tried(Ticket(1), Ok(()));
        assert_eq!(queue.advance(&"t", 2), [Land(vec![(A, "ta"), (B, "tab")])]);
    }

    #[test]
    fn a_failure_behind_a_failure_is_tried_again() {
        let mut queue = two_merged();
        queue.on_tried(Ticket(2), Err(()));
        assert_eq!(queue.advance(&"t", 1), []);
        queue.on_tried(Ticket(1), Err(()));
        let again = Try { task: B, onto: "t", ticket: Ticket(3) };
        assert_eq!(queue.advance(&"t", 2), [Reject(A, ()), again]);
    }

    #[test]
    fn a_failure_counts_once_its_base_has_landed() {
        let mut queue = two_merged();
        queue.on_tried(Ticket(2), Err(()));
        queue.on_tried(Ticket(1), Ok(()));
        assert_eq!(queue.advance(&"t", 2), [Land(vec![(A, "ta")])]);
        assert_eq!(queue.on_landed(true), [(A, "ta")]);
        assert_eq!(queue.advance(&"ta", 2), [Reject(B, ())]);
    }
}

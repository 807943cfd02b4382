//! The speculative landing queue.
//!
//! Each candidate is merged onto the commit of the one ahead and checked there at once, on the bet
//! that the one ahead will land. A failure counts only if it happened on the landed tip; until
//! then it keeps its place, and those behind it stack as if it were not there.

use std::collections::VecDeque;

/// Names one try at one candidate, so that a late result of an earlier try is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

/// What the queue wants done.
#[derive(Debug, PartialEq)]
pub(crate) enum Order<C> {
    /// Merge the task's work onto this commit, and check the result.
    Try { task: u32, onto: C, ticket: Ticket },
    /// That try stands on a commit that will not land.
    Cancel(Ticket),
    /// Move the branch to the last of these commits.
    Land(Vec<(u32, C)>),
    /// The task failed on the landed tip, and has left the queue.
    Reject(u32),
}

#[derive(Debug)]
struct Try<C> {
    ticket: Ticket,
    onto: C,
    commit: Option<C>,
    passed: Option<bool>,
}

#[derive(Debug)]
struct Entry<C> {
    task: u32,
    attempt: Option<Try<C>>,
}

/// The candidates of one plan, by their task's key, over commits of type `C`.
#[derive(Debug, Default)]
pub(crate) struct Queue<C> {
    entries: VecDeque<Entry<C>>,
    /// How many entries at the front are being landed.
    landing: usize,
    tickets: u64,
}

impl<C: Clone + PartialEq> Queue<C> {
    pub(crate) fn contains(&self, task: u32) -> bool {
        self.entries.iter().any(|entry| entry.task == task)
    }

    pub(crate) fn is_landing(&self) -> bool {
        self.landing > 0
    }

    pub(crate) fn push(&mut self, task: u32) {
        self.entries.push_back(Entry { task, attempt: None });
    }

    /// Takes a task out, unless it is being landed. Returns whether it is out.
    pub(crate) fn withdraw(&mut self, task: u32) -> bool {
        match self.entries.iter().position(|entry| entry.task == task) {
            Some(place) if place < self.landing => false,
            Some(place) => self.entries.remove(place).is_some(),
            None => true,
        }
    }

    /// A try has made its commit, so the next candidate can stack on it.
    pub(crate) fn stacked(&mut self, ticket: Ticket, commit: C) {
        if let Some(attempt) = self.current(ticket) {
            attempt.commit = Some(commit);
        }
    }

    /// A try is over. Returns whether it still counts.
    pub(crate) fn judged(&mut self, ticket: Ticket, passed: bool) -> bool {
        self.current(ticket).map(|attempt| attempt.passed = Some(passed)).is_some()
    }

    /// A try ended with no verdict, and must be made again.
    pub(crate) fn abandoned(&mut self, ticket: Ticket) {
        for entry in &mut self.entries {
            entry.attempt.take_if(|attempt| attempt.ticket == ticket);
        }
    }

    /// The last [`Order::Land`] is over.
    pub(crate) fn landed(&mut self, moved: bool) {
        let count = std::mem::take(&mut self.landing);
        if moved {
            self.entries.drain(..count);
        }
    }

    /// What to do now that `tip` has landed and `free` more tries may run.
    pub(crate) fn advance(&mut self, tip: &C, mut free: usize) -> Vec<Order<C>> {
        let mut orders = Vec::new();
        let mut landable = Vec::new();
        let mut at_front = self.landing == 0;
        // `None` once a candidate ahead has no commit yet.
        let mut onto = Some(tip.clone());
        self.entries.retain_mut(|entry| {
            if let Some(stale) = entry.attempt.take_if(|it| Some(&it.onto) != onto.as_ref()) {
                orders.extend(stale.passed.is_none().then_some(Order::Cancel(stale.ticket)));
            }
            match &entry.attempt {
                Some(Try { passed: Some(false), onto: tried, .. }) => {
                    if tried == tip {
                        orders.push(Order::Reject(entry.task));
                        return false;
                    }
                    at_front = false;
                }
                Some(Try { passed, commit, .. }) => {
                    at_front &= *passed == Some(true);
                    landable.extend(commit.clone().filter(|_| at_front).map(|it| (entry.task, it)));
                    onto.clone_from(commit);
                }
                None => {
                    at_front = false;
                    if let Some(onto) = onto.take().filter(|_| free > 0) {
                        free -= 1;
                        self.tickets += 1;
                        let ticket = Ticket(self.tickets);
                        orders.push(Order::Try { task: entry.task, onto: onto.clone(), ticket });
                        entry.attempt = Some(Try { ticket, onto, commit: None, passed: None });
                    }
                }
            }
            true
        });
        if !landable.is_empty() {
            self.landing = landable.len();
            orders.push(Order::Land(landable));
        }
        orders
    }

    fn current(&mut self, ticket: Ticket) -> Option<&mut Try<C>> {
        let mut attempts = self.entries.iter_mut().filter_map(|entry| entry.attempt.as_mut());
        attempts.find(|attempt| attempt.ticket == ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tasks 1 and 2 under way on the tip `t`, as `t1` and `t12`.
    fn two_stacked() -> Queue<&'static str> {
        let mut queue = Queue::default();
        queue.push(1);
        queue.push(2);
        assert_eq!(queue.advance(&"t", 2), [Order::Try { task: 1, onto: "t", ticket: Ticket(1) }]);
        queue.stacked(Ticket(1), "t1");
        assert_eq!(queue.advance(&"t", 1), [Order::Try { task: 2, onto: "t1", ticket: Ticket(2) }]);
        queue.stacked(Ticket(2), "t12");
        queue
    }

    #[test]
    fn a_pass_waits_for_the_one_ahead_and_lands_with_it() {
        let mut queue = two_stacked();
        queue.judged(Ticket(2), true);
        assert_eq!(queue.advance(&"t", 1), []);
        queue.judged(Ticket(1), true);
        assert_eq!(queue.advance(&"t", 2), [Order::Land(vec![(1, "t1"), (2, "t12")])]);
    }

    #[test]
    fn a_failure_behind_a_failure_is_tried_again() {
        let mut queue = two_stacked();
        queue.judged(Ticket(2), false);
        assert_eq!(queue.advance(&"t", 1), []);
        queue.judged(Ticket(1), false);
        let again = Order::Try { task: 2, onto: "t", ticket: Ticket(3) };
        assert_eq!(queue.advance(&"t", 2), [Order::Reject(1), again]);
    }

    #[test]
    fn a_failure_counts_once_what_it_stood_on_has_landed() {
        let mut queue = two_stacked();
        queue.judged(Ticket(2), false);
        queue.judged(Ticket(1), true);
        assert_eq!(queue.advance(&"t", 2), [Order::Land(vec![(1, "t1")])]);
        queue.landed(true);
        assert_eq!(queue.advance(&"t1", 2), [Order::Reject(2)]);
    }
}

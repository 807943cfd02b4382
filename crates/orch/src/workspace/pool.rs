//! Lending a project's workspaces, each to one step at a time.

use std::collections::BTreeSet;
use std::sync::mpsc;

use ralph_git::Worktree;

#[derive(Default)]
pub(super) struct Slot {
    number: u32,
    pub(super) worktree: Option<Worktree>,
}

/// A numbered workspace, which goes back to its pool when it is dropped.
pub(crate) struct Workspace {
    pub(super) slot: Slot,
    /// It uses a worktree of its own, made for it alone, and not the slot's warm one.
    pub(super) fresh: bool,
    pub(super) throwaway: Option<Worktree>,
    /// It is a plain directory, with no repository and no set-up.
    pub(crate) is_bare: bool,
    pool: Option<mpsc::Sender<Slot>>,
}

impl Workspace {
    pub(super) fn unpooled(number: u32, fresh: bool) -> Self {
        Self {
            slot: Slot { number, worktree: None },
            fresh,
            throwaway: None,
            is_bare: false,
            pool: None,
        }
    }

    pub(crate) fn number(&self) -> u32 {
        self.slot.number
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            let _ = pool.send(std::mem::take(&mut self.slot));
        }
    }
}

/// One project's workspaces. It grows as needed; the limits on agents and checks bound it.
pub(crate) struct Pool {
    /// The most recently used is last.
    idle: Vec<Slot>,
    lent: BTreeSet<u32>,
    returns: (mpsc::Sender<Slot>, mpsc::Receiver<Slot>),
}

impl Default for Pool {
    fn default() -> Self {
        Self { idle: Vec::new(), lent: BTreeSet::new(), returns: mpsc::channel() }
    }
}

impl Pool {
    /// The warmest free workspace: `preferred` if it is free, else the last one used.
    pub(crate) fn warm(&mut self, preferred: Option<u32>) -> Workspace {
        self.take_back();
        let by_warmth = |slot: &&Slot| (Some(slot.number) == preferred, slot.worktree.is_some());
        let number = self.idle.iter().max_by_key(by_warmth).map(|slot| slot.number);
        self.lend(number, false)
    }

    /// A workspace that nothing has used, leaving the warm ones to those who gain from them.
    pub(crate) fn fresh(&mut self) -> Workspace {
        self.take_back();
        let cold = self.idle.iter().find(|slot| slot.worktree.is_none());
        self.lend(cold.map(|slot| slot.number), true)
    }

    /// The workspace that an earlier process left a turn's files in.
    pub(crate) fn reclaim(&mut self, number: u32) -> Workspace {
        self.take_back();
        self.lend(Some(number), false)
    }

    pub(crate) fn is_unused(&mut self) -> bool {
        self.take_back();
        self.lent.is_empty()
    }

    fn lend(&mut self, number: Option<u32>, fresh: bool) -> Workspace {
        let is_new =
            |it: &u32| !self.lent.contains(it) && self.idle.iter().all(|slot| slot.number != *it);
        let number = number.or_else(|| (0..).find(is_new)).unwrap_or_default();
        let mut workspace = Workspace::unpooled(number, fresh);
        if let Some(place) = self.idle.iter().position(|slot| slot.number == number) {
            workspace.slot = self.idle.remove(place);
        }
        workspace.pool = Some(self.returns.0.clone());
        self.lent.insert(number);
        workspace
    }

    fn take_back(&mut self) {
        for slot in self.returns.1.try_iter() {
            self.lent.remove(&slot.number);
            self.idle.push(slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_is_lent_twice_and_a_free_one_is_used_again() {
        let mut pool = Pool::default();
        let lent = [pool.reclaim(1), pool.warm(None), pool.warm(Some(1)), pool.fresh()];
        assert_eq!(lent.each_ref().map(Workspace::number), [1, 0, 2, 3]);
        assert!(!pool.is_unused());
        drop(lent);
        assert!(pool.is_unused());
        assert_eq!(pool.warm(Some(2)).number(), 2);
    }
}

//! Which of a project's workspaces are in use. A slot is a workspace's number, as in `RALPH_SLOT`.

use std::collections::BTreeMap;

/// It grows as needed; the limits on agents and checks bound it.
#[derive(Default)]
pub(super) struct Slots {
    /// How many holders each busy slot has: its job, and an attempt whose files are only there.
    busy: BTreeMap<u32, u32>,
    /// The slots that have a worktree with build output in it, the most recently used last.
    warm: Vec<u32>,
}

impl Slots {
    /// The warmest free slot: `preferred` if it is free, else the one used last.
    pub(super) fn pick_warm(&mut self, preferred: Option<u32>) -> u32 {
        let free = self.warm.iter().copied().filter(|slot| !self.busy.contains_key(slot));
        let slot = free.max_by_key(|slot| Some(*slot) == preferred);
        let slot = slot.unwrap_or_else(|| self.pick_cold());
        self.mark_warm(slot);
        slot
    }

    /// A free slot for a throwaway workspace, which leaves the warm ones to jobs that gain from them.
    pub(super) fn pick_cold(&self) -> u32 {
        let is_cold = |slot: &u32| !self.busy.contains_key(slot) && !self.warm.contains(slot);
        (0..).find(is_cold).unwrap_or_default()
    }

    pub(super) fn mark_warm(&mut self, slot: u32) {
        self.warm.retain(|it| *it != slot);
        self.warm.push(slot);
    }

    pub(super) fn acquire(&mut self, slot: u32) {
        *self.busy.entry(slot).or_default() += 1;
    }

    pub(super) fn release(&mut self, slot: u32) {
        let Some(holders) = self.busy.get_mut(&slot) else { return };
        *holders -= 1;
        if *holders == 0 {
            self.busy.remove(&slot);
            if self.warm.contains(&slot) {
                self.mark_warm(slot);
            }
        }
    }

    pub(super) fn is_unused(&self) -> bool {
        self.busy.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_slot_is_never_picked_and_a_free_one_is_reused() {
        let mut slots = Slots::default();
        slots.acquire(1);
        let mut take = |preferred| {
            let slot = slots.pick_warm(preferred);
            slots.acquire(slot);
            slot
        };
        assert_eq!([take(None), take(Some(1))], [0, 2]);
        assert_eq!(slots.pick_cold(), 3);
        [1, 2, 0].into_iter().for_each(|slot| slots.release(slot));
        assert!(slots.is_unused());
        assert_eq!([slots.pick_warm(None), slots.pick_warm(Some(2))], [0, 2]);
    }
}

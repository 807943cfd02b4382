//! The last runs of a plan's test commands, so that one task's result is the next one's baseline.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ralph_model::Oid;
use tokio::sync::{OnceCell, RwLock};

use crate::state::Checked;

/// Each may hold the name of every test. One that is forgotten is run again.
const MAX_RUNS: usize = 24;

/// Which files a command ran on.
#[derive(Clone, PartialEq)]
pub(crate) enum Files {
    Tree(Oid),
    /// In place: before any work.
    Base,
    /// In place: with the last task that landed.
    Landed,
    /// In place: with the task that is being checked.
    Work,
}

/// A job that needs a run which another has begun waits for that one.
pub(crate) type Slot = Arc<OnceCell<Arc<Checked>>>;

#[derive(Default)]
pub(crate) struct History {
    /// The most recently used last.
    runs: Mutex<VecDeque<(Files, String, Slot)>>,
    /// Every check holds it shared. To hold it alone is to run with no other check of the plan.
    pub(crate) turnstile: RwLock<()>,
}

impl History {
    fn runs(&self) -> MutexGuard<'_, VecDeque<(Files, String, Slot)>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn slot(&self, files: Files, command: &str) -> Slot {
        self.replace(files, command, Option::unwrap_or_default)
    }

    pub(crate) fn get(&self, files: Files, command: &str) -> Option<Arc<Checked>> {
        self.slot(files, command).get().cloned()
    }

    pub(crate) fn put(&self, files: Files, command: &str, run: Arc<Checked>) {
        self.replace(files, command, |_| Arc::new(OnceCell::new_with(Some(run))));
    }

    /// In place, the work that was checked last has landed.
    pub(crate) fn on_landed(&self) {
        let runs = self.runs().clone();
        for (_, command, slot) in runs.into_iter().filter(|run| run.0 == Files::Work) {
            self.replace(Files::Landed, &command, |_| slot);
        }
    }

    fn replace(&self, files: Files, command: &str, new: impl FnOnce(Option<Slot>) -> Slot) -> Slot {
        let mut runs = self.runs();
        let at = runs.iter().position(|run| run.0 == files && run.1 == command);
        let slot = new(at.and_then(|at| runs.remove(at)).map(|run| run.2));
        if runs.len() == MAX_RUNS {
            runs.pop_front();
        }
        runs.push_back((files, command.to_owned(), slot.clone()));
        slot
    }
}

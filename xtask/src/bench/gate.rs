//! A barrier at which agents wait, using no CPU, until they are all released at once.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;

use super::world::World;

/// Dropping it opens it.
pub(super) struct Gate {
    name: &'static str,
    arrivals: PathBuf,
    _lock: File,
}

impl Gate {
    pub(super) fn new(world: &World, name: &'static str) -> Result<Self> {
        let arrivals = world.scratch().join(name);
        fs::create_dir(&arrivals)?;
        let lock = File::open(&arrivals)?;
        lock.lock()?;
        Ok(Self { name, arrivals, _lock: lock })
    }

    /// What an agent runs to wait here.
    pub(super) fn script(&self) -> String {
        let dir = format!("\"$SCRATCH/{}\"", self.name);
        format!(": > {dir}/$RALPH_TASK_ID; flock --shared {dir} true")
    }

    /// How many agents have come.
    pub(super) fn arrivals(&self) -> Result<usize> {
        Ok(fs::read_dir(&self.arrivals)?.count())
    }
}

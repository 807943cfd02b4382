//! The files that tell npm what to install, and the stamp of a directory that has it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::workspace::root;

pub(crate) const NPM_FILES: [&str; 2] = ["package.json", "package-lock.json"];
const STAMP: &str = "installed";

pub(crate) struct Pins {
    files: Vec<(&'static str, Vec<u8>)>,
    stamp: Vec<u8>,
}

impl Pins {
    pub(crate) fn new(files: Vec<(&'static str, Vec<u8>)>) -> Self {
        let stamp = files.iter().flat_map(|(_, bytes)| bytes).copied().collect();
        Self { files, stamp }
    }

    /// Reads them from the project's `folder`.
    pub(crate) fn read(folder: &str, names: &[&'static str]) -> Result<Self> {
        let read = |&name| Ok((name, fs::read(root().join(folder).join(name)).context(name)?));
        Ok(Self::new(names.iter().map(read).collect::<Result<_>>()?))
    }

    /// The same, with the version of something that npm does not install.
    pub(crate) fn with(mut self, version: &str) -> Self {
        self.stamp.extend(version.as_bytes());
        self
    }

    pub(crate) fn are_installed(&self, dir: &Path) -> bool {
        fs::read(dir.join(STAMP)).is_ok_and(|stamp| stamp == self.stamp)
    }

    /// Leaves `dir` with these files and nothing else.
    pub(crate) fn reset(&self, dir: &Path) -> Result<()> {
        if dir.exists() {
            fs::remove_dir_all(dir)?;
        }
        fs::create_dir_all(dir)?;
        for (name, bytes) in &self.files {
            fs::write(dir.join(name), bytes)?;
        }
        Ok(())
    }

    pub(crate) fn mark_installed(&self, dir: &Path) -> Result<()> {
        Ok(fs::write(dir.join(STAMP), &self.stamp)?)
    }
}

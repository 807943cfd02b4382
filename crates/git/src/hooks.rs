//! The hooks that the user's own git would run.

use std::path::PathBuf;

use crate::command::{fields, path_from};
use crate::error::Result;
use crate::repo::Repo;

impl Repo {
    /// The directory in which the user's git looks for hooks.
    pub async fn hooks_dir(&self) -> Result<PathBuf> {
        let listed = self.git("config --path --get-all -z core.hooksPath").run_optional().await?;
        let listed = listed.unwrap_or_default();
        // The last is our own, which turns them off.
        let configured = fields(&listed).rev().nth(1).map(|it| self.root().join(path_from(it)));
        Ok(configured.unwrap_or_else(|| self.common_dir().join("hooks")))
    }
}

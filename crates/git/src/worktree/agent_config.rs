//! The configuration of the agent's repository. It names the user's files and copies no value from
//! them, since a value may be a credential.

use std::path::{Path, PathBuf};

use ralph_model::Oid;

use crate::command::{fields, path_from, quoted};
use crate::error::Result;
use crate::repo::Repo;

/// These come last, so that they win. Ralph needs the reflog to tell which commits the agent made.
const OVERRIDES: &str = "[core]\nbare = false\nlogAllRefUpdates = true\nsparseCheckout = false\n\
    [gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// The files to include, in order.
#[derive(Clone)]
pub(super) struct AgentConfig(Vec<PathBuf>);

impl AgentConfig {
    /// The repository's own file, and those that an `includeIf "gitdir:…"` brings in for it. That
    /// condition would not hold where the agent's repository is.
    pub async fn read(repo: &Repo) -> Result<Self> {
        let listed =
            repo.git("config --list --name-only --show-scope --show-origin -z").run().await?;
        let fields: Vec<_> = fields(&listed).collect();
        let entries = fields.as_chunks::<3>().0;
        let own = repo.common_dir().join("config");
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for (at, [scope, origin, _]) in entries.iter().enumerate().skip(1) {
            let [last_scope, _, last_key] = &entries[at - 1];
            // Git lists what a file holds straight after the line that includes it.
            if last_key.starts_with(b"includeif.gitdir")
                && scope == last_scope
                && entries[..at].iter().all(|[_, earlier, _]| earlier != origin)
                && let Some(file) = origin.strip_prefix(b"file:")
            {
                let files = if *scope == b"local" { &mut after } else { &mut before };
                files.push(repo.root().join(path_from(file)));
            }
        }
        Ok(Self([before, vec![own], after].concat()))
    }

    /// For a repository whose ids are like `head`.
    pub fn text(&self, head: &Oid) -> Vec<u8> {
        // Git takes a repository's format only from this file, and never from an included one.
        let format = if head.len() == 64 {
            "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
        } else {
            "[core]\nrepositoryFormatVersion = 0\n"
        };
        let include = |file: &Path| [b"[include]\npath = ", &*quoted(file), b"\n"].concat();
        let includes = self.0.iter().flat_map(|file| include(file));
        format.bytes().chain(includes).chain(OVERRIDES.bytes()).collect()
    }
}

//! Copying the user's refs into the agent's repository, which always keeps refs as files.

use std::path::Path;

use super::fingerprint::Fingerprint;
use super::layout::{Item, Layout};
use crate::command::path_from;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::repo::Repo;
use crate::tree::valid_components;

/// Above all, the stash is not among these.
const COPIED: [&str; 5] =
    ["refs/heads/", "refs/notes/", "refs/remotes/", "refs/replace/", "refs/tags/"];
const PACKED: &str = "packed-refs";

/// The fingerprints of the user's `packed-refs` and of our copy, which may be too large to copy
/// for each checkout.
#[derive(Clone, Default)]
pub(super) struct AgentRefs {
    source: Option<Fingerprint>,
    copy: Option<Fingerprint>,
}

impl AgentRefs {
    /// A line of `ID NAME [TARGET]` for each ref, if only git can read them.
    pub async fn list_reftable(repo: &Repo) -> Result<Option<Vec<u8>>> {
        if !repo.0.has_reftable {
            return Ok(None);
        }
        let git = repo.git("for-each-ref").arg("--format=%(objectname) %(refname) %(symref)");
        git.args(COPIED).run().await.map(Some)
    }

    /// Adds to `layout` the refs that are `listed`, or else those in the git directory `users`.
    /// Blocks.
    pub fn plan(
        &mut self,
        users: &Path,
        agents: &Path,
        listed: Option<Vec<u8>>,
        layout: &mut Layout,
    ) -> Result<()> {
        layout.put("refs/heads", Item::Dir);
        if let Some(listed) = listed {
            put_listed(&listed, layout);
            return Ok(());
        }
        // Loose ones first: `git pack-refs` removes them only once it has packed them.
        for file in COPIED.iter().flat_map(|dir| disk::descendants(&users.join(dir))) {
            if file.extension().is_none_or(|it| it != "lock")
                && let (Ok(name), Some(value)) =
                    (file.strip_prefix(users), disk::read_small_file(&file))
            {
                layout.put(name, Item::line(&value));
            }
        }
        let packed = users.join(PACKED);
        let found = (Fingerprint::at(&packed), Fingerprint::at(&agents.join(PACKED)));
        match found {
            (None, _) => {}
            (_, Some(_)) if found == (self.source, self.copy) => layout.put(PACKED, Item::Kept),
            _ => {
                let all = std::fs::read(&packed).with_path(&packed)?;
                layout.put(PACKED, Item::File(only_copied(&all)));
            }
        }
        self.source = found.0;
        Ok(())
    }

    /// Blocks.
    pub fn mark_written(&mut self, agents: &Path) {
        self.copy = Fingerprint::at(&agents.join(PACKED));
    }
}

fn put_listed(listed: &[u8], layout: &mut Layout) {
    let mut packed = Vec::new();
    for line in listed.split(|&byte| byte == b'\n') {
        match line.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [id, name, b""] => packed.extend([id, b" ", name, b"\n"].concat()),
            [_, name, target] if valid_components(&path_from(name)).is_some() => {
                layout.put(path_from(name), Item::line(&[b"ref: ", target].concat()));
            }
            _ => {}
        }
    }
    layout.put(PACKED, Item::File(packed));
}

fn only_copied(packed: &[u8]) -> Vec<u8> {
    let (mut kept, mut keeps) = (Vec::new(), false);
    for line in packed.split_inclusive(|&byte| byte == b'\n') {
        // A line that starts with `^` belongs to the tag before it.
        if !line.starts_with(b"^") {
            let name = line.splitn(2, |&byte| byte == b' ').nth(1).unwrap_or_default();
            keeps =
                line.starts_with(b"#") || COPIED.iter().any(|it| name.starts_with(it.as_bytes()));
        }
        if keeps {
            kept.extend(line);
        }
    }
    kept
}

//! What in a repository can instruct an agent.

use std::sync::LazyLock;

use crate::{acp, agents};

/// The names of the files and directories by which a repository configures any agent that Ralph
/// knows. A name may have several parts, as `.github/hooks` does.
pub fn configuration_names() -> &'static [&'static str] {
    static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let over_acp = acp::KNOWN.iter().flat_map(|agent| agent.configuration);
        let shipped = agents::AGENTS.iter().flat_map(|agent| agent.configuration);
        let mut names: Vec<_> = shipped.chain(over_acp).copied().collect();
        names.sort_unstable();
        names.dedup();
        names
    });
    &NAMES
}

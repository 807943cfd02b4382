//! What a turn's output tells of its session.

use ralph_model::{AgentSession, Category, Usage};

use crate::fault::Fault;
use crate::session::is_id;

#[derive(Default)]
pub(crate) struct Session {
    /// What follows the id in its name; `None` if the agent does not save it.
    suffix: Option<String>,
    /// The id of the one that the agent was told to continue.
    pub(super) resumed: Option<String>,
    /// What that had consumed before this turn.
    earlier: Usage,
    id: Option<String>,
    /// The agent has begun a new one in place of that.
    pub(super) is_replaced: bool,
}

impl Session {
    pub(crate) fn new(suffix: Option<String>, resumed: Option<(&str, Usage)>) -> Self {
        let (resumed, earlier) = resumed.map(|(id, usage)| (id.to_owned(), usage)).unzip();
        Self { suffix, resumed, earlier: earlier.unwrap_or_default(), ..Self::default() }
    }

    pub(super) fn replaced() -> Fault {
        Fault::new(Category::AgentError, "it began another session")
    }

    /// The first id counts. Later ones may be those of subagents.
    pub(super) fn name(&mut self, id: &str) {
        if self.id.is_none() && is_id(id) {
            self.id = Some(id.to_owned());
        }
    }

    /// This turn's share of the agent's `total`, of which it has been seen to use `counted`.
    pub(super) fn share(&mut self, total: Usage, counted: Usage) -> Usage {
        // Not every release carries its totals over, and none does from a run that was killed.
        let (all, earlier) = (total.tokens(), self.earlier.tokens());
        if all > 0 && (all < earlier || all.saturating_sub(counted.tokens()) < earlier / 2) {
            self.earlier = Usage::default();
        }
        let earlier = self.earlier;
        Usage::new(
            total.input_tokens.saturating_sub(earlier.input_tokens),
            total.cached_tokens.saturating_sub(earlier.cached_tokens),
            total.output_tokens.saturating_sub(earlier.output_tokens),
            total.cost_usd.map(|cost| (cost - earlier.cost_usd.unwrap_or_default()).max(0.0)),
        )
    }

    /// What a later turn can continue, once this one has consumed `usage`.
    pub(super) fn saved(&self, provider: &str, usage: Usage) -> Option<AgentSession> {
        // One that failed before the agent named it is still there.
        let id = self.id.as_ref().or(self.resumed.as_ref())?;
        Some(AgentSession {
            provider: provider.to_owned(),
            id: format!("{id}{}", self.suffix.as_ref()?),
            usage: [self.earlier, usage].into_iter().sum(),
        })
    }
}

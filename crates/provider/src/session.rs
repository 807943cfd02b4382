//! The sessions that agents save: how one is named, and how it is continued.

use std::path::Path;

use ralph_model::AgentSession;

use crate::{Invocation, TurnRequest};

const MAX_ID: usize = 128;

/// How an agent keeps its sessions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sessions {
    /// Adds the arguments that continue the session with this id, after the binding's own. With
    /// them the agent must fail if it has no such session.
    pub resume: fn(&str, &TurnRequest<'_>, &mut Invocation),
    /// It saves one only if it is given a directory for that.
    pub needs_dir: bool,
    /// A session runs its tools where it began, wherever the agent is started.
    pub stays_in_place: bool,
}

impl Sessions {
    /// What follows the id in the name of a session that begins in `dir`.
    pub(crate) fn suffix(&self, dir: &Path) -> String {
        if self.stays_in_place { format!(" in {}", dir.display()) } else { String::new() }
    }

    /// The id by which `session` is continued in `dir`, or why it cannot be.
    pub(crate) fn id_of<'a>(
        &self,
        session: &'a AgentSession,
        dir: &Path,
    ) -> Result<&'a str, &'static str> {
        match session.id.strip_suffix(&self.suffix(dir)) {
            Some(id) if is_id(id) => Ok(id),
            Some(_) => Err("its id cannot be used"),
            None => Err("it is tied to the directory in which it began"),
        }
    }
}

/// An agent chooses its ids, and must not get one read as a flag or a path.
pub(crate) fn is_id(text: &str) -> bool {
    text.len() <= MAX_ID
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
}

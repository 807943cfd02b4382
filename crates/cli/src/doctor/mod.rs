//! `doctor`: what would stop a run on this machine, and how to fix it.

mod agents;
mod finding;
mod machine;
mod probe;
mod settings;
mod state;

use std::path::PathBuf;

use ralph_client::{CommandError, Exit, Session};

pub(crate) use self::finding::Diagnosis;

/// Look for what would stop a run here, and say how to fix it
///
/// It looks at git, the agents, containment, the settings, the state directory, the database, the
/// supervisor and the disk. It spends no token and starts no supervisor. It exits 1 if it finds a
/// problem, and 0 for warnings alone.
#[derive(clap::Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let (git, location) = machine::git(session).await;
        let (database, stored) = state::database(session, &location).await;
        let (about_settings, settings) = settings::check(session, &stored);

        let mut findings = git;
        findings.extend(agents::check(session, &settings, &location, &stored.providers).await);
        findings.push(machine::containment(session, &settings, &location));
        findings.extend(about_settings);
        findings.extend([state::directory(session), database]);
        findings.push(state::supervisor(session, stored.active_plans).await);
        findings.extend(machine::disk(session, &location));

        let (ui, diagnosis) = (session.ui(), Diagnosis::new(findings));
        if self.json { ui.json(&diagnosis) } else { ui.show(diagnosis.lines()) }?;
        Ok(if diagnosis.ok { Exit::Done } else { Exit::Incomplete })
    }
}

/// Where the command was called.
struct Location {
    /// The top of the work tree, or outside git the current directory.
    checkout: PathBuf,
    /// The project's root, which for a linked worktree is the main one's.
    root: PathBuf,
    is_repository: bool,
}

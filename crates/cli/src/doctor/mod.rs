//! `doctor`: what would stand in a run's way on this machine, and the mend for each.

mod agents;
mod ask;
mod finding;
mod machine;
mod settings;
mod state;

use std::path::PathBuf;

use ralph_client::{CommandError, Exit, Session};

pub(crate) use self::finding::Diagnosis;

/// Look for what would stop a run here, and say how to mend it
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
        let (git, place) = machine::git(session).await;
        let (database, stored) = state::database(session, &place).await;
        let (about_settings, settings) = settings::look(session, &stored);

        let mut findings = git;
        findings.extend(agents::look(session, &settings, &place, &stored.providers).await);
        findings.push(machine::containment(session, &settings, &place));
        findings.extend(about_settings);
        findings.extend([state::directory(session), database]);
        findings.push(state::supervisor(session, stored.active_plans).await);
        findings.extend(machine::disk(session, &place));

        let (ui, diagnosis) = (session.ui(), Diagnosis::new(findings));
        if self.json { ui.json(&diagnosis) } else { ui.show(diagnosis.lines()) }?;
        Ok(if diagnosis.ok { Exit::Done } else { Exit::Short })
    }
}

/// Where the command was called.
struct Place {
    /// The top of the work tree, or outside git the current directory.
    checkout: PathBuf,
    /// The project's root, which for a linked worktree is the main one's.
    root: PathBuf,
    is_repository: bool,
}

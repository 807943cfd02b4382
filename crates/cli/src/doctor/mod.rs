//! `doctor`: what would stop a run on this machine, and how to fix it.

mod agents;
mod finding;
mod machine;
mod settings;
mod state;
mod workspace;

use std::path::PathBuf;

use ralph_client::{CommandError, Exit, Interrupts, Session};

pub(crate) use self::finding::Diagnosis;

/// Look for what would stop a run here, and say how to fix it
///
/// It looks at git, the agents, containment, the settings, the state directory, the database, the
/// supervisor and the disk. It spends no token and starts no supervisor. It exits 1 if it finds a
/// problem, and 0 for warnings alone.
#[derive(clap::Args)]
pub struct Doctor {
    /// Also make one workspace, and run the project's set-up and its checks or its suite there. With a
    /// remote executor, that starts a worker and looks for the agents on it
    #[arg(long)]
    workspace: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self, session: &Session) -> Result<Exit, CommandError> {
        let (git, location) = machine::git(session).await;
        let (database, mut stored) = state::database(session, &location).await;
        // What keeps git from reading it is among the findings on git.
        let team = ralph_orch::host::team_file(&session.dir, &session.env).await;
        stored.settings.team = team.unwrap_or_default();
        let (about_settings, settings) = settings::check(session, &stored);

        let mut findings = git;
        if !settings.executor.is_remote() {
            findings.extend(agents::check(session, &settings, &location, &stored.providers).await);
            findings.push(machine::containment(session, &settings, &location));
        } else if !self.workspace {
            let message = format!(
                "agents run on workers ({}); `radioactive_ralph doctor --workspace` starts one, \
                 and looks for them there",
                settings.executor.kind
            );
            findings.push(finding::Finding::note(agents::AGENT, message));
        }
        findings.extend(about_settings);
        findings.extend([state::directory(session), database]);
        findings.push(state::supervisor(session, stored.active_plans).await);
        findings.extend(machine::disk(session, &location));
        findings.extend(workspace::set_aside(session));
        if self.workspace {
            // The trial must get to remove its workspace, and its Job.
            let (mut interrupts, mut is_interrupted) = (Interrupts::catch()?, false);
            let interrupted = async {
                is_interrupted = interrupts.unless(std::future::pending::<()>()).await.is_none();
            };
            findings.extend(workspace::try_one(session, settings, &location, interrupted).await);
            if is_interrupted {
                return Ok(Exit::Interrupted);
            }
        }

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

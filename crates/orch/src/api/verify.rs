//! Running a plan's checks on the user's own checkout, with no agent and no engine.

use std::path::Path;

use ralph_agent_pty::{Launcher, Secrets};
use ralph_model::{Environment, Failure, Plan, Refusal, Settings, TaskId};

use crate::checks::Checker;
use crate::control::JobControl;
use crate::executor::environment::{restore_terminal, unattended};
use crate::identity::Caller;
use crate::layout::random_id;
use crate::shell::Shell;
use crate::state::{Check, Checked};

/// How one check went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verified {
    /// Its task; `None` for one of the project's.
    pub task: Option<TaskId>,
    /// The command, or `accept-file: PATH`.
    pub command: String,
    /// Why it failed.
    pub failure: Option<Failure>,
}

/// Runs each task's checks, and then the project's, in the checkout that holds `dir`. They are the
/// user's own commands on the user's own files, so they are not contained.
pub async fn verify(
    dir: &Path,
    env: &Environment,
    plan: &Plan,
    settings: &Settings,
    mut each: impl FnMut(Verified) + Send,
) -> Result<(), Refusal> {
    ralph_model::platform::require_unix("running checks")?;
    let caller = Caller::at(dir, env.clone()).await?;
    // No later process needs to wait for these keepers, so their lock needs no name.
    let lock =
        Path::new(env.get("TMPDIR").unwrap_or("/tmp")).join(format!("ralph-{}.lock", random_id()));
    let launcher = Launcher::open(&lock).await.map_err(Refusal::failed)?;
    tokio::fs::remove_file(lock).await.map_err(Refusal::failed)?;

    let (control, secrets, dir) =
        (JobControl::default(), Secrets::of(env), caller.checkout().to_owned());
    let mut env = unattended(env, settings, &dir);
    restore_terminal(&mut env, &caller.env);
    let shell = Shell {
        launcher: &launcher,
        control: &control,
        secrets: &secrets,
        settings,
        dir,
        env,
        writable: None,
        hidden: Vec::new(),
    };
    let mut checker =
        Checker { shell, commit: None, label: "check", job: None, retries: settings.check_retries };
    let mut checks: Vec<_> =
        plan.tasks.iter().map(|task| (Some(task.id.clone()), Check::of(task))).collect();
    checks.push((None, Check::commands(&settings.checks)));
    for (task, checks) in checks {
        checker.shell.env.set("RALPH_TASK_ID", task.as_deref().unwrap_or_default());
        for check in checks {
            let mut checked = Checked::default();
            checker.run(std::slice::from_ref(&check), &mut checked).await?;
            let failure = checked.failure;
            each(Verified { task: task.clone(), command: check.to_string(), failure });
        }
    }
    Ok(())
}

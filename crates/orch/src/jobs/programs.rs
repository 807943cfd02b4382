//! Telling a program that this machine lacks from one that a task is to make.

use std::collections::BTreeSet;
use std::path::Path;

use ralph_model::{Oid, Task};

use super::session::Session;
use crate::error::{Result, StepError};
use crate::executor::CheckRequest;
use crate::executor::environment::within;
use crate::state::{Check, Checked};

/// The programs that the checks of `task` need, and that are not there before its turn.
pub(super) async fn missing_before(
    session: &Session<'_>,
    task: &Task,
    precheck: Option<&Checked>,
) -> Result<BTreeSet<String>> {
    let mut missing = BTreeSet::from_iter(precheck.and_then(|checked| checked.absent.clone()));
    // The precheck stops at its first failure, and leaves out the project's checks.
    let commands = task.accept.iter().chain(&session.job.cx.settings().checks);
    for program in commands.flat_map(|it| ralph_proof::programs(it)).collect::<BTreeSet<_>>() {
        if !session.workspace.has_program(&program).await? {
            missing.insert(program);
        }
    }
    missing.retain(|program| !may_make(session, task, program));
    Ok(missing)
}

/// Pauses the plan if the check that has just failed lacks a program, which the work has not taken
/// away, and which `task` is not there to make. More turns would fail alike.
pub(super) async fn require(
    session: &mut Session<'_>,
    task: &Task,
    base: Option<&Oid>,
    checked: &Checked,
) -> Result<()> {
    let (Some(program), Some(failure), Some(run)) =
        (&checked.absent, &checked.failure, checked.runs.last())
    else {
        return Ok(());
    };
    // The command of a test that an agent wrote first is that agent's to get right.
    let is_users =
        task.accept.iter().chain(&session.job.cx.settings().checks).any(|it| *it == run.command);
    if !is_users || may_make(session, task, program) {
        return Ok(());
    }
    let is_called = ralph_proof::programs(&run.command).contains(program);
    let was_missing = match base {
        Some(base) => {
            session.reset_to_base(base).await?;
            let (checks, mut before) = (&[Check::parse(&run.command)], Checked::default());
            let request = CheckRequest {
                checks,
                commit: Some(base),
                label: "check on the base",
                retry: false,
            };
            session.run(request, &mut before).await?;
            before.absent == checked.absent
                || is_called && !session.workspace.has_program(program).await?
        }
        // In place there is no base to ask, and a script of the agent's may be what calls it.
        None => is_called || ralph_proof::is_tool(program),
    };
    if !was_missing {
        return Ok(());
    }
    session.workspace.forget_setup().await?;
    Err(StepError::ProgramMissing { program: program.clone(), failure: failure.clone() })
}

fn may_make(session: &Session<'_>, task: &Task, program: &str) -> bool {
    let (cx, path) = (&session.job.cx, Path::new(program));
    if program.contains('/') {
        let is_installed =
            path.iter().any(|part| [".venv", "venv", "node_modules"].iter().any(|it| part == *it));
        return path.is_relative() && !is_installed;
    }
    // A project's own program is found only where `PATH` leads into the project.
    let mut dirs = std::env::split_paths(cx.env.get("PATH").unwrap_or_default());
    let can_be_found = !cx.plan.setup.python.is_empty()
        || dirs.any(|dir| dir.is_relative() || within(&dir, &cx.checkout).is_some());
    let mut words = task.text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    can_be_found && !ralph_proof::is_tool(program) && words.any(|word| word == program)
}

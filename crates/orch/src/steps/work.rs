//! The turn that does a task: an agent with its brief, or the task's own command.

use std::path::Path;

use ralph_model::text::{head, one_line, tail};
use ralph_model::{Category, LoopState, TaskId, TaskRecord, TurnKind, TurnSite};

use super::goal::turns::round_prompt;
use super::turn::{Assignee, Question, Served, ask};
use crate::checks::Check;
use crate::context::{Context, Job};
use crate::files::{blocking, read_plain};
use crate::prompt::{Sections, bullets, fenced, fill};
use crate::setback::Setback;
use crate::shell::Timeout;
use crate::workspace::Workspace;

pub(super) const CONTEXT_LIMIT: usize = 64 << 10;
const LESSONS_LIMIT: usize = 8 << 10;

/// What a worker is told.
pub(crate) struct Brief {
    pub(crate) task: TaskRecord,
    pub(crate) site: TurnSite,
    pub(crate) protect: Vec<String>,
    /// The user's guidance for the whole plan.
    pub(crate) notes: Vec<String>,
    pub(crate) handovers: Vec<(TaskId, String)>,
    /// How far the loop has come, if the task is a round.
    pub(crate) round: Option<LoopState>,
}

/// The workspace comes back whatever happens, as it may hold work.
pub(crate) async fn work(
    job: Job,
    workspace: Workspace,
    agent: Option<Assignee>,
    brief: Brief,
) -> (Workspace, Result<Served, Setback>) {
    let served = match (&agent, &brief.task.spec.run) {
        (Some(agent), _) => by_agent(&job, &workspace, agent, &brief).await,
        (None, command) => {
            by_command(&job, &workspace, command.as_deref().unwrap_or_default()).await
        }
    };
    (workspace, served)
}

async fn by_command(job: &Job, workspace: &Workspace, command: &str) -> Result<Served, Setback> {
    let name = one_line(command, 200);
    job.leash.doing(format!("run: {name}"));
    job.leash.log.heading(format!("run: {name}")).await;
    workspace.clear_outbox(&job.cx).await?;
    let shell = workspace.shell(job, TurnKind::Work);
    let ran = shell.sh(command, Timeout::Turn, |_| {}).await?;
    let mut served = Served::default();
    served.summary.failure =
        shell.failure(&format!("the command `{name}`"), &ran, Category::AgentError);
    Ok(served)
}

async fn by_agent(
    job: &Job,
    workspace: &Workspace,
    agent: &Assignee,
    brief: &Brief,
) -> Result<Served, Setback> {
    let cx = &*job.cx;
    let mut lessons = String::new();
    if let Some(file) = cx.progress_file() {
        let root =
            if cx.plan.setup.commits_progress { workspace.dir(cx) } else { cx.checkout.clone() };
        lessons =
            blocking(move || Ok(read_plain(&root.join(file), 8 << 20))).await?.unwrap_or_default();
    }
    let prompt = prompt(cx, brief, &tail(&lessons, LESSONS_LIMIT), &workspace.report_file(cx));
    let kind = if brief.round.is_some() { TurnKind::Round } else { TurnKind::Work };
    ask(job, workspace, agent, Question { kind, prompt, schema: None }).await
}

fn prompt(cx: &Context, brief: &Brief, lessons: &str, report: &Path) -> String {
    let (TaskRecord { spec, progress, .. }, setup) = (&brief.task, &cx.plan.setup);
    let mut sections = Sections::default();
    sections
        .add("The part of the plan that it belongs to", spec.group.as_deref().unwrap_or_default());
    sections.add_numbered("Criteria that a reviewer will verify", &spec.criteria);
    let checks = Check::of(spec).into_iter().chain(Check::commands(&setup.settings.checks));
    sections.add_list(
        "Checks that must pass",
        checks.map(|check| match check {
            Check::Command(command) => format!("`` {command} ``"),
            Check::Verifier(name) => format!("`{name}`, which only Ralph can run"),
            Check::File(path) => format!("the file `{path}` exists, and git does not ignore it"),
        }),
    );
    sections.add_list("Protected: do not change, delete or rename these", &brief.protect);
    sections.add_list("Its inputs", spec.inputs.iter().map(|input| &input.path));
    sections.add_list("Its outputs", &spec.outputs);
    sections.add_list("Guidance from the user", brief.notes.iter().chain(&progress.note));
    sections.add("So far", &history(brief));
    if !brief.site.conflicted.is_empty() {
        let how = "This work conflicts with what has landed since it began, in the files below. Resolve \
                   each so that both sides' intent survives, and leave no conflict marker. A file with no markers \
                   is binary, or was deleted or renamed on one side: see `git log -p HEAD -- FILE`.";
        sections.add("Conflicts", &format!("{how}\n\n{}", bullets(&brief.site.conflicted)));
    }
    if brief.round.is_none() {
        sections.add("The plan's context", &head(&setup.outline.context, CONTEXT_LIMIT));
    }
    let given = setup.reading.iter().map(|path| path.display().to_string());
    let edited = setup.edited.iter().map(|path| {
        format!("{} (newer than your copy of {})", cx.checkout.join(path).display(), path.display())
    });
    let outside = cx.plan.file.as_deref().filter(|file| file.is_absolute()).and_then(Path::parent);
    let beside = outside
        .map(|folder| format!("what the plan names may lie beside it, in {}", folder.display()));
    sections.add_list(
        "The user's uncommitted files: read them, but do not change them",
        given.chain(edited).chain(beside),
    );
    let handovers = brief.handovers.iter().map(|(task, text)| format!("{task}: {text}"));
    sections.add_list("Handed over by the tasks before this one", handovers);
    sections.add("Lessons so far, from progress.txt", &fenced(lessons));

    let place = if cx.in_place() {
        "You work in the user's own directory. Leave their other changes alone, and do not commit."
    } else {
        "You work in a git worktree of your own. Ralph commits whatever you leave in it, so you need \
         not, and should leave no scratch files. Do not push, stash or switch branch."
    };
    if let Some(state) = &brief.round {
        return round_prompt(cx, state, &sections, place, report);
    }
    let values = [
        ("plan", title(cx)),
        ("id", &spec.id),
        ("task", &spec.text),
        ("sections", sections.as_str()),
        ("place", place),
        ("report", &report.to_string_lossy()),
    ];
    fill(include_str!("../../prompts/work.md"), &values)
}

pub(super) fn title(cx: &Context) -> &str {
    Some(&cx.plan.setup.outline.title).filter(|title| !title.is_empty()).unwrap_or(&cx.plan.slug)
}

/// What earlier turns at this task left, and why that was not enough.
fn history(brief: &Brief) -> String {
    let progress = &brief.task.progress;
    let mut text = String::new();
    if progress.work.is_some() {
        text += "An earlier turn's files are still in your workspace. Go on from them.\n\n";
    }
    let previous =
        progress.attempts.iter().rev().nth(1).and_then(|attempt| attempt.failure.as_ref());
    let first_checks = progress.failure.as_ref().filter(|it| it.category == Category::CheckFailed);
    if let Some(failure) = previous {
        text +=
            &format!("The last attempt failed as `{}`: {}\n\n", failure.category, failure.message);
    } else if let Some(failure) = first_checks {
        text += &format!("As things stand, {}\n\n", failure.message);
    }
    text + &previous.or(first_checks).map(|failure| fenced(&failure.output)).unwrap_or_default()
}

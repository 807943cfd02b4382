//! One turn of one agent, whatever it is asked.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{Timestamp, ZonedDateTime};
use ralph_agent_pty::{Ending, Secrets, Spawn, Stdout};
use ralph_model::text::{one_line, tail};
use ralph_model::{Routing, Settings, TurnKind, TurnSummary, Usage};
use ralph_provider::{Exit, Provider, TurnEnd, TurnRequest};
use serde_json::Value;

use super::embedded_turn;
use super::listener::Listener;
use crate::context::Job;
use crate::files::{at, blocking, read_plain};
use crate::report;
use crate::setback::Setback;
use crate::shell::{SANDBOX_HINT, Shell, Timeout};
use crate::tee::Tee;
use crate::workspace::Workspace;

/// An agent, and what to ask of it.
#[derive(Clone, Debug)]
pub(crate) struct Assignee {
    pub(crate) provider: Provider,
    pub(crate) model: Option<String>,
    pub(crate) effort: Option<String>,
    /// What is left of the plan's budget.
    pub(crate) budget_usd: Option<f64>,
}

impl Assignee {
    /// `provider`, in a plan whose first choice is `first`.
    pub(crate) fn new(
        provider: Provider,
        first: Option<&String>,
        routing: &Routing,
        settings: &Settings,
    ) -> Self {
        let shipped_kind = |name: &str| {
            let kind =
                settings.bindings.get(name).and_then(|it| it.kind.as_deref()).unwrap_or(name);
            ralph_provider::shipped().find(|shipped| *shipped == kind)
        };
        // One vendor's model means nothing to the agent that stands in for it.
        let kinds = shipped_kind(provider.name()).zip(first.and_then(|name| shipped_kind(name)));
        let general =
            settings.model.as_ref().filter(|_| kinds.is_none_or(|(own, first)| own == first));
        let binding = settings.bindings.get(provider.name());
        let model = routing.model.as_ref().or(binding.and_then(|it| it.model.as_ref())).or(general);
        let effort = routing.effort.as_ref().or(binding.and_then(|it| it.effort.as_ref()));
        let (model, effort) = (model.cloned(), effort.or(settings.effort.as_ref()).cloned());
        Self { provider, model, effort, budget_usd: None }
    }
}

pub(crate) struct Question {
    pub(crate) kind: TurnKind,
    pub(crate) prompt: String,
    pub(crate) schema: Option<Value>,
}

/// What came of a turn.
#[derive(Debug, Default)]
pub(crate) struct Served {
    /// `None` if a command stood in for the agent.
    pub(crate) provider: Option<String>,
    pub(crate) summary: TurnSummary,
    pub(crate) usage: Usage,
    /// When a limit that it met is lifted.
    pub(crate) retry_at: Option<Timestamp>,
    pub(crate) over_budget: bool,
    pub(crate) report: Option<Value>,
}

impl Served {
    /// Takes the report from its file, else from the structured output, else from the last message.
    pub(super) fn hear(
        &mut self,
        secrets: &Secrets,
        written: Option<String>,
        structured: Option<Value>,
        last_message: &str,
    ) {
        let last_message = secrets.redact(last_message);
        self.report = ([written, structured.map(|value| value.to_string())].into_iter().flatten())
            .find_map(|text| report::object(&secrets.redact(&text)))
            .or_else(|| report::in_message(&last_message));
        self.summary.last_message = tail(last_message.trim(), 2000);
    }
}

pub(crate) async fn ask(
    job: &Job,
    workspace: &Workspace,
    agent: &Assignee,
    question: Question,
) -> Result<Served, Setback> {
    job.leash.log.heading(format!("{} by {}", question.kind, agent.provider.name())).await;
    let served = if agent.provider.is_embedded() {
        embedded_turn::ask(job, workspace, agent, question).await?
    } else {
        ask_child(job, workspace, agent, question).await?
    };
    if let Some(failure) = &served.summary.failure {
        job.leash.log.heading(format!("{}: {}", failure.category, failure.message)).await;
    }
    Ok(served)
}

async fn ask_child(
    job: &Job,
    workspace: &Workspace,
    agent: &Assignee,
    question: Question,
) -> Result<Served, Setback> {
    let (cx, name) = (&*job.cx, agent.provider.name());
    let mut served = Served { provider: Some(name.to_owned()), ..Served::default() };
    let shell = workspace.shell(job, question.kind);
    let result_file = workspace.outbox(cx).join("result");
    let spawn = match launch(job, workspace, &shell, agent, question, &result_file).await {
        Err(Setback::Failed(failure)) => {
            served.summary.failure = Some(failure);
            return Ok(served);
        }
        other => other?,
    };
    job.leash.go_on()?;
    let child = shell.launcher.spawn(spawn);
    let child =
        child.map_err(|error| Setback::environment(format!("{name} cannot start: {error}")))?;

    let mut listener = Listener::new(job, format!("{name} is starting"));
    let mut decoder = agent.provider.decoder();
    let ending = listener.follow(Tee::new(child, &shell), &mut decoder).await;

    let report_file = workspace.report_file(cx);
    let read = move || Ok([report_file, result_file].map(|it| read_plain(&it, report::LIMIT)));
    let [written, result] = blocking(read).await?;
    let exit = match ending {
        Ending::Exited(code) => Exit::Code(code),
        Ending::Signalled(signal) => Exit::Signal(signal),
        _ => Exit::EndedByRalph,
    };
    let mut events = Vec::new();
    let end = TurnEnd { exit, result_file: result.as_deref(), now: ZonedDateTime::now() };
    let mut outcome = decoder.finish(end, &mut events);
    listener.transcribe(events).await;

    served.hear(&cx.secrets, written, outcome.structured.take(), &outcome.last_message);
    served.summary.denied =
        outcome.denied.iter().take(8).map(|it| one_line(&cx.secrets.redact(it), 200)).collect();
    if let Some(line) = listener.denial.take().filter(|_| shell.writable.is_some()) {
        served.summary.denied.push(format!("{line} ({SANDBOX_HINT})"));
    }
    served.usage = outcome.usage;
    served.retry_at = outcome.retry_at;
    served.over_budget = outcome.over_budget;
    let was_stopped = matches!(ending, Ending::Stopped) && !listener.hopeless && !outcome.finished;
    served.summary.interrupted = was_stopped || outcome.over_budget;
    if !served.summary.interrupted {
        served.summary.failure = listener.failure(&shell, name, &ending, outcome);
    }
    Ok(served)
}

/// Writes the turn's files, and describes the child that takes it.
async fn launch(
    job: &Job,
    workspace: &Workspace,
    shell: &Shell<'_>,
    agent: &Assignee,
    question: Question,
    result_file: &Path,
) -> Result<Spawn, Setback> {
    let cx = &*job.cx;
    let [prompt_file, schema_file] =
        ["prompt.md", "schema.json"].map(|it| workspace.private(cx).join(it));
    let schema = question.schema.map(|schema| schema.to_string());
    let read_only = cx.in_place() && !matches!(question.kind, TurnKind::Work | TurnKind::Round);
    let mut writable = shell.writable.clone();
    if read_only {
        if let Some(paths) = &mut writable {
            paths.retain(|path| *path != cx.checkout);
        }
        // Ours cannot shield a checkout that lies under a writable path, but the agent's own may.
        let is_exposed =
            |paths: &mut Vec<PathBuf>| paths.iter().any(|path| cx.checkout.starts_with(path));
        writable.take_if(|paths| is_exposed(paths) && agent.provider.sandboxes_read_only_turns());
    }
    let invocation = agent.provider.invocation(&TurnRequest {
        kind: question.kind,
        prompt: &question.prompt,
        prompt_file: &prompt_file,
        working_dir: &shell.dir,
        model: agent.model.as_deref(),
        effort: agent.effort.as_deref(),
        schema: schema.as_deref(),
        schema_file: &schema_file,
        result_file,
        budget_usd: agent.budget_usd,
        read_only,
        contained: writable.is_some(),
        sandbox: workspace.writable(cx).as_deref(),
        is_root: ralph_agent_pty::is_root(),
        env: &shell.env,
    })?;

    let mut spawn = shell.spawn(invocation.program, invocation.args, Timeout::Turn);
    let own_state = agent.provider.state_paths(&invocation.env);
    spawn.writable = writable.map(|paths| [paths, own_state.clone()].concat());
    spawn.env = invocation.env;
    spawn.stdin = invocation.prompt_on_stdin.then(|| prompt_file.clone());
    spawn.output_is_progress = false;
    spawn.stdout = match invocation.stdout {
        ralph_provider::Stdout::Pipe => Stdout::Pipe,
        ralph_provider::Stdout::Pty => Stdout::Pty,
        ralph_provider::Stdout::OwnPty => Stdout::OwnPty,
    };

    workspace.clear_outbox(cx).await?;
    blocking(move || {
        // The agent says better than we could what it lacks without them.
        own_state.iter().for_each(|dir| drop(fs::create_dir_all(dir)));
        if invocation.needs_files {
            fs::write(&schema_file, schema.as_deref().unwrap_or("{}")).map_err(at(&schema_file))?;
        }
        fs::write(&prompt_file, question.prompt).map_err(at(&prompt_file))
    })
    .await?;
    Ok(spawn)
}

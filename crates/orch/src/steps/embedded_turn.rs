//! One turn of an agent that is a Rust value.

use ralph_agent_pty::Ending;
use ralph_model::text::{head, one_line};
use ralph_model::{Category, Failure, Usage};
use tokio::sync::mpsc;

use super::turn::{Assignee, Question, Served};
use crate::context::Job;
use crate::embedded::{BoxError, Call, Outcome, Turn};
use crate::files::{blocking, read_plain};
use crate::report;
use crate::setback::Setback;
use crate::shell::Timeout;
use crate::workspace::Workspace;

pub(super) async fn ask(
    job: &Job,
    workspace: &Workspace,
    agent: &Assignee,
    question: Question,
) -> Result<Served, Setback> {
    let (cx, name) = (&*job.cx, agent.provider.name());
    let gone = || Setback::environment(format!("this engine has no agent called `{name}`"));
    let function = cx.host.embedded.agent(name).ok_or_else(gone)?;
    workspace.clear_outbox(cx).await?;
    job.leash.go_on()?;
    job.leash.doing(format!("{name} is starting"));

    let shell = workspace.shell(job, question.kind);
    let (transcript, mut said) = mpsc::channel(64);
    let call = Call::start(function(Turn {
        kind: question.kind,
        plan: cx.plan.slug.clone(),
        task: job.task.clone(),
        attempt: job.attempt,
        prompt: question.prompt,
        schema: question.schema,
        dir: shell.dir.clone(),
        env: shell.env.clone(),
        model: agent.model.clone(),
        effort: agent.effort.clone(),
        budget_usd: agent.budget_usd,
        transcript,
    }));
    let mut finish =
        std::pin::pin!(call.finish(cx.settings().turn_timeout.get(), &job.leash.cancel));
    let outcome = loop {
        tokio::select! {
            outcome = &mut finish => break outcome,
            Some(text) = said.recv() => transcribe(job, &text).await,
        }
    };
    said.close();
    while let Some(text) = said.recv().await {
        transcribe(job, &text).await;
    }

    let mut served = Served { provider: Some(name.to_owned()), ..Served::default() };
    match outcome {
        Outcome::Returned(reply) => {
            transcribe(job, &reply.message).await;
            let file = workspace.report_file(cx);
            let written = blocking(move || Ok(read_plain(&file, report::LIMIT))).await?;
            served.hear(&cx.secrets, written, reply.report, &reply.message);
            let Usage { input_tokens, cached_tokens, output_tokens, cost_usd, .. } = reply.usage;
            served.usage = Usage::new(input_tokens, cached_tokens, output_tokens, cost_usd);
        }
        Outcome::Failed(error) => served.summary.failure = Some(failure(job, name, &error)),
        Outcome::TimedOut => {
            served.summary.failure = shell.watchdog_failure(name, &Ending::TimedOut, Timeout::Turn);
        }
        Outcome::Stopped => served.summary.interrupted = true,
    }
    Ok(served)
}

async fn transcribe(job: &Job, text: &str) {
    let text = job.cx.secrets.redact(text.trim_end());
    if !text.is_empty() {
        job.leash.doing(one_line(&text, 160));
        job.leash.log.say(text + "\n").await;
    }
}

/// An agent may say what is wrong with its provider, but not what only Ralph can judge.
fn failure(job: &Job, name: &str, error: &BoxError) -> Failure {
    use Category::{AgentError, Auth, ContextOverflow, RateLimited, Unavailable};
    let told = error.downcast_ref::<Failure>().map(|failure| failure.category);
    let category =
        told.filter(|it| matches!(it, RateLimited | Unavailable | Auth | ContextOverflow));
    let message = head(&job.cx.secrets.redact(&error.to_string()), 1000);
    Failure::new(category.unwrap_or(AgentError), format!("{name} failed: {message}"))
}

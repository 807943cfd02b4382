//! One turn of an agent that is a Rust value.

use ralph_agent_pty::Ending;
use ralph_model::text::{head, one_line};
use ralph_model::{Category, Failure, Refusal, Usage};
use tokio::sync::mpsc;

use super::turn::read_answer;
use super::workspace::LocalWorkspace;
use crate::context::JobContext;
use crate::embedded::{BoxError, Call, Outcome, Turn};
use crate::error::{Result, StepError};
use crate::executor::TurnSpec;
use crate::shell::Timeout;
use crate::state::{AgentChoice, TurnEnd, TurnResult};

pub(super) async fn run(
    workspace: &LocalWorkspace,
    agent: &AgentChoice,
    spec: TurnSpec,
) -> Result<TurnResult> {
    let (job, cx, name) = (&workspace.job, workspace.cx(), &agent.provider);
    let unknown = || Refusal::invalid(format!("this engine has no agent called `{name}`"));
    let function = cx.services.embedded.agent(name).ok_or_else(|| StepError::Missing(unknown()))?;
    job.control.check_cancelled()?;
    job.control.doing(format!("{name} is starting"));

    let shell = workspace.shell(spec.kind);
    let (transcript, mut said) = mpsc::channel(64);
    let call = Call::start(function(Turn {
        kind: spec.kind,
        plan: cx.plan.slug.clone(),
        task: job.subject.name().into(),
        attempt: job.attempt,
        prompt: spec.prompt,
        schema: spec.schema,
        dir: shell.dir.clone(),
        env: shell.env.clone(),
        model: agent.model.clone(),
        effort: agent.effort.clone(),
        budget_usd: agent.budget_usd,
        transcript,
    }));
    let mut finish =
        std::pin::pin!(call.finish(cx.settings().turn_timeout.get(), &job.control.cancel));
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

    let end = match outcome {
        Outcome::Returned(reply) => {
            transcribe(job, &reply.message).await;
            let Usage { input_tokens, cached_tokens, output_tokens, cost_usd, .. } = reply.usage;
            let usage = Usage::new(input_tokens, cached_tokens, output_tokens, cost_usd);
            let answer = read_answer(workspace, reply.report, &reply.message).await?;
            return Ok(TurnResult { usage, ..answer });
        }
        Outcome::Failed(error) => TurnEnd::of(Some(failure(job, name, &error)), None),
        Outcome::TimedOut => {
            TurnEnd::of(shell.watchdog_failure(name, &Ending::TimedOut, Timeout::Turn), None)
        }
        Outcome::Stopped => TurnEnd::Interrupted,
    };
    Ok(TurnResult { end, ..TurnResult::default() })
}

async fn transcribe(job: &JobContext, text: &str) {
    let text = job.cx.secrets.redact(text.trim_end());
    if !text.is_empty() {
        job.control.doing(one_line(&text, 160));
        job.control.log.write(text + "\n").await;
    }
}

/// An agent may choose a category that is about its provider. Any other is Ralph's to give.
fn failure(job: &JobContext, name: &str, error: &BoxError) -> Failure {
    use Category::{AgentError, Auth, ContextOverflow, RateLimited, Unavailable};
    let reported = error.downcast_ref::<Failure>().map(|failure| failure.category);
    let category =
        reported.filter(|it| matches!(it, RateLimited | Unavailable | Auth | ContextOverflow));
    let message = head(&job.cx.secrets.redact(&error.to_string()), 1000);
    Failure::new(category.unwrap_or(AgentError), format!("{name} failed: {message}"))
}

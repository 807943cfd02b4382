//! A check by one of the embedding program's verifiers.

use ralph_agent_pty::Ending;
use ralph_model::text::{one_line, tail};
use ralph_model::{Category, Failure};

use crate::context::{JobContext, Subject};
use crate::embedded::{Call, Embedded, Outcome, Work};
use crate::error::{Result, StepError};
use crate::shell::{MAX_OUTPUT_BYTES, Shell, Timeout};

/// Why the verifier `name` does not pass what is in the shell's directory.
pub(super) async fn run(
    shell: &Shell<'_>,
    job: Option<&JobContext>,
    name: &str,
) -> Result<Option<Failure>> {
    let Some(job) = job else {
        return Err(StepError::Missing(Embedded::default().no_verifier(name)));
    };
    let verifier = job.cx.services.embedded.verifier(name).map_err(StepError::Missing)?;
    shell.control.check_cancelled()?;
    let call = Call::start(verifier(Work {
        plan: job.cx.plan.slug.clone(),
        task: if let Subject::Task(id) = &job.subject { Some(id.clone()) } else { None },
        dir: shell.dir.clone(),
        env: shell.env.clone(),
    }));
    let what = format!("the verifier `{name}`");
    match call.finish(shell.settings.check_timeout.get(), &shell.control.cancel).await {
        Outcome::Returned(()) => Ok(None),
        Outcome::Failed(error) => {
            let why = shell.secrets.redact(&error.to_string());
            let message = format!("{what} refused it: {}", one_line(&why, 300));
            Ok(Some(
                Failure::new(Category::CheckFailed, message)
                    .with_output(tail(&why, MAX_OUTPUT_BYTES)),
            ))
        }
        Outcome::TimedOut => Ok(shell.watchdog_failure(&what, &Ending::TimedOut, Timeout::Check)),
        Outcome::Stopped => Err(StepError::Cancelled),
    }
}

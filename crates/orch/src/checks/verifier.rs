//! A check by one of the embedding program's verifiers.

use ralph_agent_pty::Ending;
use ralph_model::text::{one_line, tail};
use ralph_model::{Category, Failure};

use crate::context::Job;
use crate::embedded::{Call, Embedded, Outcome, Work};
use crate::setback::Setback;
use crate::shell::{OUTPUT_LIMIT, Shell, Timeout};

/// Why the verifier `name` does not pass what is in the shell's directory.
pub(super) async fn run(
    shell: &Shell<'_>,
    job: Option<&Job>,
    name: &str,
) -> Result<Option<Failure>, Setback> {
    let none = Embedded::default();
    let verifier = job.map_or(&none, |job| &job.cx.host.embedded).verifier(name);
    let verifier = verifier.map_err(|refusal| Setback::environment(refusal.to_string()))?;
    shell.leash.go_on()?;
    let call = Call::start(verifier(Work {
        plan: job.map(|job| job.cx.plan.slug.clone()).unwrap_or_default(),
        task: job.filter(|job| job.is_for_task).map(|job| job.task.clone()),
        dir: shell.dir.clone(),
        env: shell.env.clone(),
    }));
    let what = format!("the verifier `{name}`");
    match call.finish(shell.settings.check_timeout.get(), &shell.leash.cancel).await {
        Outcome::Returned(()) => Ok(None),
        Outcome::Failed(error) => {
            let why = shell.secrets.redact(&error.to_string());
            let message = format!("{what} refused it: {}", one_line(&why, 300));
            Ok(Some(
                Failure::new(Category::CheckFailed, message).with_output(tail(&why, OUTPUT_LIMIT)),
            ))
        }
        Outcome::TimedOut => Ok(shell.watchdog_failure(&what, &Ending::TimedOut, Timeout::Check)),
        Outcome::Stopped => Err(Setback::Cancelled),
    }
}

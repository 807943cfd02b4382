//! Running the user's kubectl, and telling from its errors whether waiting will help.

use std::sync::Arc;
use std::time::Duration;

use ralph_model::Refusal;
use ralph_model::text::one_line;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::context::PlanContext;
use crate::executor::remote::launch::{self, StartError};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Each takes tens of megabytes, and forty workers may start at once. The queue is fair, so a lease
/// is still renewed in time.
static PERMITS: Semaphore = Semaphore::const_new(16);

#[derive(Clone)]
pub(super) struct Kubectl(pub(super) Arc<PlanContext>);

impl Kubectl {
    pub(super) fn command(&self, args: &[&str]) -> Result<Command, StartError> {
        let executor = &self.0.settings().executor;
        let mut words = vec!["kubectl".to_owned()];
        words.extend(executor.context.iter().map(|it| format!("--context={it}")));
        words.extend(executor.namespace.iter().map(|it| format!("--namespace={it}")));
        words.extend(args.iter().map(|it| it.to_string()));
        launch::command(&self.0, &words).map_err(StartError::Refused)
    }

    /// Its stdout.
    pub(super) async fn run(
        &self,
        args: &[&str],
        input: Option<&Value>,
    ) -> Result<Vec<u8>, StartError> {
        let (mut command, _permit) = (self.command(args)?, PERMITS.acquire().await);
        let run = async {
            let mut child = command.spawn()?;
            if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
                // If it has ended already, its stderr says why.
                _ = stdin.write_all(input.to_string().as_bytes()).await;
            }
            child.wait_with_output().await
        };
        match timeout(TIMEOUT, run).await {
            Ok(Ok(output)) if output.status.success() => Ok(output.stdout),
            Ok(Ok(output)) => {
                let stderr = String::from_utf8_lossy(&output.stderr);
                // Its own log lines, which begin as `E0102 15:04:05`, repeat the error at length.
                let is_log =
                    |line: &&str| line.get(1..5).is_some_and(|it| it.parse::<u16>().is_ok());
                Err(classify(
                    &stderr.lines().filter(|line| !is_log(line)).collect::<Vec<_>>().join(" "),
                ))
            }
            Ok(Err(error)) => Err(classify(&format!("kubectl cannot start: {error}"))),
            Err(_) => Err(classify(&format!(
                "`kubectl {}` did not answer within {} s",
                args[0],
                TIMEOUT.as_secs()
            ))),
        }
    }

    pub(super) async fn list(&self, kind: &str, selector: &str) -> Result<Vec<Value>, StartError> {
        let listed = self.run(&["get", kind, selector, "--output=json"], None).await?;
        let listed = serde_json::from_slice::<Value>(&listed).ok();
        let items = listed.and_then(|it| it.get("items")?.as_array().cloned());
        items.ok_or_else(|| classify(&format!("`kubectl get {kind}` printed no list")))
    }
}

/// What an error of the cluster's means for a worker's start.
pub(in crate::executor::remote) fn classify(said: &str) -> StartError {
    let refusal = Refusal::failed(one_line(said, 600));
    let has = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    if has(&["exceeded quota"]) {
        StartError::NoRoom(
            refusal.hint("raise the namespace's quota, or ask for less in `executor.pod`"),
        )
    } else if has(&[
        "cannot create resource",
        "cannot get resource",
        "cannot list resource",
        "cannot patch resource",
    ]) {
        StartError::Refused(
            refusal.hint("bind the Role of docs/examples/kubernetes/role.yaml to that user"),
        )
    } else if has(&["is forbidden", "is invalid", "(BadRequest)", "denied the request"]) {
        StartError::Refused(
            refusal.hint("correct `executor.pod`, or choose another `executor.namespace`"),
        )
    } else {
        StartError::Unreachable(refusal.hint("see that `kubectl get jobs` works with your `executor.context` and `executor.namespace`"))
    }
}

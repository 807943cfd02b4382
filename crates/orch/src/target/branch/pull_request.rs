//! Pushing a plan's branch, and keeping its one draft pull request up to date.

use std::ffi::OsString;
use std::fs;

use ralph_model::Category;
use ralph_model::text::{head, one_line};

use crate::context::JobContext;
use crate::error::{DeliveryError, Result};
use crate::failpoint;
use crate::files::{at, blocking};
use crate::layout::plan_refs;
use crate::shell::{Shell, Timeout};

/// Pushes the plan's branch, and opens or updates its one draft. Returns the draft's URL.
pub(crate) async fn publish(job: &JobContext, summary: String) -> Result<Option<String>> {
    let (cx, setup) = (&*job.cx, &job.cx.plan.setup);
    let (branch, target) = (super::name(cx), setup.target.as_deref());
    job.control.doing(format!("pushing {branch}"));
    let last_pushed_ref = format!("{}pushed", plan_refs(&cx.plan.id));
    let pushed = cx.repo()?.push(branch, target, &last_pushed_ref).await;
    failpoint::pass("after the push");
    pushed.map_err(DeliveryError::Git)?;

    let body = cx.services.layout.plan_logs(&cx.plan.id).join("pull-request.md");
    let file = body.clone();
    blocking(move || {
        fs::create_dir_all(file.parent().unwrap_or(&file))?;
        // GitHub refuses a body beyond 65,536 characters.
        fs::write(&file, head(&summary, 60_000)).map_err(at(&file))
    })
    .await?;
    let body = format!("--body-file={}", body.display());
    let head = format!("--head={branch}");
    let open =
        gh(job, &["pr", "list", &head, "--state=open", "--json=url", "--jq=.[].url"]).await?;
    if let Some(url) = open {
        gh(job, &["pr", "edit", &url, &body]).await?;
        return Ok(Some(url));
    }
    let title = format!("--title={}", one_line(cx.title(), 200));
    let base = target.map(|target| format!("--base={target}"));
    let create =
        ["pr", "create", "--draft", &head, &title, &body].into_iter().chain(base.as_deref());
    let url = gh(job, &create.collect::<Vec<_>>()).await;
    failpoint::pass("after the draft is opened");
    url
}

/// Runs `gh` as the user would, with their token. Returns the last URL that it printed.
async fn gh(job: &JobContext, args: &[&str]) -> Result<Option<String>> {
    let cx = &*job.cx;
    let mut env = cx.env.clone();
    ralph_agent_pty::never_ask(&mut env);
    env.set("GH_PROMPT_DISABLED", "1");
    env.set("GH_NO_UPDATE_NOTIFIER", "1");
    let shell = Shell {
        launcher: &cx.services.launcher,
        control: &job.control,
        secrets: &cx.secrets,
        settings: cx.settings(),
        dir: cx.checkout.clone(),
        env,
        writable: None,
    };
    let what = format!("`gh {}`", args[..2].join(" "));
    job.control.restart_limit();
    job.control.doing(format!("waiting for {what}"));
    job.control.log.heading(&what).await;
    let mut url = None;
    let note_url = |line: &str| {
        if line.starts_with("http") {
            url = Some(line.trim().to_owned());
        }
        true
    };
    let args = args.iter().map(OsString::from).collect();
    let ran = shell.run("gh".into(), args, Timeout::Check, note_url).await?;
    match shell.failure(&what, &ran, Category::AgentError) {
        Some(failure) => Err(DeliveryError::Forge(failure).into()),
        None => Ok(url),
    }
}

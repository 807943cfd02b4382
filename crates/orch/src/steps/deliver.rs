//! Handing a plan's landed work to the user: onto their branch, on its own, or as a pull request.

use std::ffi::OsString;
use std::fs;

use ralph_git::Forward;
use ralph_model::text::{head, list, one_line};
use ralph_model::{Category, Deliver, Oid};

use super::land::require_unused_branch;
use super::ledger::Ledger;
use super::with_last_words;
use super::work::title;
use crate::context::Job;
use crate::failpoint;
use crate::files::{at, blocking};
use crate::setback::Setback;
use crate::shell::Shell;

pub(crate) struct Parcel {
    /// The base and the tip; `None` in place.
    pub(crate) span: Option<(Oid, Oid)>,
    pub(crate) ledger: Ledger,
    /// The run's summary, in Markdown.
    pub(crate) summary: String,
}

#[derive(Debug, Default)]
pub(crate) struct Delivered {
    /// The work is on the user's branch.
    pub(crate) merged: bool,
    pub(crate) pull_request: Option<String>,
    /// The keys of the tasks that the user's file now has marked done.
    pub(crate) ticked: Vec<u32>,
}

/// `None` says that the target has moved again. It heeds no call to stop, as it is soon over.
pub(crate) async fn deliver(job: Job, parcel: Parcel) -> Result<Option<Delivered>, Setback> {
    let (cx, setup) = (&*job.cx, &job.cx.plan.setup);
    let mut delivered = Delivered::default();
    job.leash.doing("delivering");
    match (&parcel.span, setup.deliver, &setup.target) {
        (Some((base, tip)), Deliver::Merge, Some(target)) => {
            require_unused_branch(cx).await?;
            if base != tip && !fast_forward(&job, target, base, tip).await? {
                return Ok(None);
            }
            delivered.merged = true;
        }
        (Some((base, tip)), Deliver::Pr, _) if base != tip => {
            delivered.pull_request = publish(&job, parcel.summary).await?;
        }
        _ => {}
    }
    delivered.ticked = parcel.ledger.in_checkout(cx).await?;
    Ok(Some(delivered))
}

async fn fast_forward(job: &Job, target: &str, from: &Oid, to: &Oid) -> Result<bool, Setback> {
    let repo = job.cx.repo()?;
    if repo.resolve(&crate::layout::branch_ref(target)).await?.is_none() {
        let message = format!(
            "the branch {target} is gone; run the plan again from the branch that should get it"
        );
        return Err(Setback::undeliverable(message));
    }
    failpoint::pass("before the fast-forward");
    let forward = repo.fast_forward(target, from, to, &job.cx.host.layout.delivery_lock()).await;
    failpoint::pass("after the fast-forward");
    let obstacle = match forward {
        Ok(Forward::Done { .. }) => return Ok(true),
        Ok(Forward::Moved) => return Ok(false),
        Ok(Forward::Busy(what)) => format!("{target} is busy with {what}; finish that"),
        Ok(Forward::InTheWay(paths)) => format!(
            "delivery would overwrite your uncommitted {}; commit or move what is in the way",
            list(paths.iter().map(|path| path.display()))
        ),
        Err(error) if error.is_disk_full() => return Err(error.into()),
        Err(error) => error.to_string(),
    };
    Err(Setback::undeliverable(obstacle))
}

/// Pushes the plan's branch, and opens or updates its one draft. Returns the draft's URL.
pub(crate) async fn publish(job: &Job, summary: String) -> Result<Option<String>, Setback> {
    let (cx, setup) = (&*job.cx, &job.cx.plan.setup);
    let (branch, target) = (cx.branch(), setup.target.as_deref());
    job.leash.doing(format!("pushing {branch}"));
    let pushed = cx.repo()?.push(branch, target).await;
    pushed.map_err(|error| Setback::undeliverable(cx.secrets.redact(&error.to_string())))?;

    let body = cx.host.layout.plan_logs(&cx.plan.id).join("pull-request.md");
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
    let title = format!("--title={}", one_line(title(cx), 200));
    let base = target.map(|target| format!("--base={target}"));
    let create =
        ["pr", "create", "--draft", &head, &title, &body].into_iter().chain(base.as_deref());
    gh(job, &create.collect::<Vec<_>>()).await
}

/// Runs `gh` as the user would, with their token. Returns the last URL that it printed.
async fn gh(job: &Job, args: &[&str]) -> Result<Option<String>, Setback> {
    let cx = &*job.cx;
    let mut env = cx.env.clone();
    ralph_agent_pty::never_ask(&mut env);
    env.set("GH_PROMPT_DISABLED", "1");
    env.set("GH_NO_UPDATE_NOTIFIER", "1");
    let shell = Shell {
        launcher: &cx.host.launcher,
        leash: &job.leash,
        secrets: &cx.secrets,
        settings: cx.settings(),
        dir: cx.checkout.clone(),
        env,
        writable: None,
    };
    let what = format!("`gh {}`", args[..2].join(" "));
    job.leash.log.heading(&what).await;
    let mut url = None;
    let note_url = |line: &str| {
        if line.starts_with("http") {
            url = Some(line.trim().to_owned());
        }
    };
    let args = args.iter().map(OsString::from).collect();
    let ran = shell.run("gh".into(), args, shell.settings.check_timeout, note_url).await?;
    match shell.failure(&what, &ran, Category::AgentError) {
        Some(failure) => Err(Setback::undeliverable(with_last_words(&failure))),
        None => Ok(url),
    }
}

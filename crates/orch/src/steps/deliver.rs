//! Handing a plan's landed work to the user: onto their branch, on its own, or as a pull request.

use std::ffi::OsString;
use std::fs;

use ralph_git::{Forward, Purpose};
use ralph_model::text::{head, list, one_line};
use ralph_model::{Category, Deliver, Mark, Oid, TaskId};

use super::land::{move_branch, require_unused_branch};
use super::ledger::{Ledger, without_ledger};
use super::with_last_words;
use super::work::title;
use crate::context::{Context, Job};
use crate::failpoint;
use crate::files::{LEAST_ROOM, at, blocking, room};
use crate::layout::{branch_ref, plan_refs};
use crate::setback::Setback;
use crate::shell::{Shell, Timeout};

pub(crate) struct Parcel {
    /// The base and the tip; `None` in place.
    pub(crate) span: Option<(Oid, Oid)>,
    pub(crate) ledger: Ledger,
    /// The run's summary, in Markdown.
    pub(crate) summary: String,
}

#[derive(Debug, Default)]
pub(crate) struct Delivered {
    /// The commit that the user's branch is now at, if the work went there.
    pub(crate) merged: Option<Oid>,
    pub(crate) pull_request: Option<String>,
    /// What the user's file now says of the ledger's tasks.
    pub(crate) marks: Vec<(TaskId, Mark)>,
}

/// `None` says that the target has moved again. It heeds no call to stop, as it is soon over.
pub(crate) async fn deliver(job: Job, parcel: Parcel) -> Result<Option<Delivered>, Setback> {
    let (cx, setup) = (&*job.cx, &job.cx.plan.setup);
    let mut delivered = Delivered::default();
    let mut has_work = cx.in_place();
    if !cx.in_place() {
        job.leash.doing("delivering");
    }
    match (&parcel.span, setup.deliver, &setup.target) {
        (Some((base, tip)), Deliver::Merge, Some(target)) => {
            require_unused_branch(cx).await?;
            let Some(tip) = merge(&job, target, base, tip.clone()).await? else { return Ok(None) };
            delivered.merged = Some(tip);
            has_work = cx.repo()?.current_branch().await?.as_ref() == Some(target);
        }
        (Some((base, tip)), Deliver::Pr, _) if base != tip => {
            delivered.pull_request = publish(&job, parcel.summary).await?;
        }
        _ => {}
    }
    delivered.marks = parcel.ledger.in_checkout(cx, has_work).await?;
    Ok(Some(delivered))
}

/// Fast-forwards `target` from `base`. Returns where it is now; `None` if it had moved.
async fn merge(job: &Job, target: &str, base: &Oid, mut tip: Oid) -> Result<Option<Oid>, Setback> {
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    if *base == tip {
        return Ok(Some(tip));
    }
    if repo.resolve(&branch_ref(target)).await?.is_none() {
        let message = format!(
            "the branch {target} is gone; run the plan again from the branch that should get it"
        );
        return Err(Setback::undeliverable(message));
    }
    require_room(cx, base, &tip).await?;
    let mut forward = fast_forward(cx, target, base, &tip).await?;
    if matches!(&forward, Forward::InTheWay(paths) if cx.terms().is_none() && paths.iter().all(|it| cx.is_ledger(it)))
    {
        // The user is editing the plan, so its marks go onto their text, and not into its history.
        let tree = without_ledger(repo, &cx.plan, base, &tip).await?;
        let message =
            format!("Leave the done marks to the edited plan\n\nRalph-Plan: {}\n", cx.plan.slug);
        let unmarked = repo.commit(&tree, Some(&tip), &message, Purpose::Landing).await?;
        if !move_branch(cx, Some(&tip), &unmarked).await? {
            return Ok(None);
        }
        tip = unmarked;
        forward = fast_forward(cx, target, base, &tip).await?;
    }
    match forward {
        Forward::Done { .. } => Ok(Some(tip)),
        Forward::Moved => Ok(None),
        Forward::Busy(what) => {
            Err(Setback::undeliverable(format!("{target} is busy with {what}; finish that")))
        }
        Forward::InTheWay(paths) => Err(Setback::undeliverable(format!(
            "delivery would overwrite your uncommitted {}; commit or move what is in the way",
            list(paths.iter().map(|path| path.display()))
        ))),
    }
}

/// A fast-forward that runs out of room leaves half a checkout.
async fn require_room(cx: &Context, from: &Oid, to: &Oid) -> Result<(), Setback> {
    const PLENTY: u64 = 1 << 30;
    let (room, repo) = (room(&cx.checkout), cx.repo()?);
    if room < PLENTY {
        let mut needed = LEAST_ROOM;
        for change in repo.changes(from, to).await? {
            needed +=
                4096 + repo.read(to, &change.path).await?.map_or(0, |bytes| bytes.len() as u64);
        }
        if room < needed {
            return Err(Setback::disk_full());
        }
    }
    Ok(())
}

async fn fast_forward(
    cx: &Context,
    target: &str,
    from: &Oid,
    to: &Oid,
) -> Result<Forward, Setback> {
    failpoint::pass("before the fast-forward");
    let forward = cx.repo()?.fast_forward(target, from, to, &cx.host.layout.delivery_lock()).await;
    failpoint::pass("after the fast-forward");
    forward.map_err(|error| {
        if error.is_disk_full() { error.into() } else { Setback::undeliverable(error.to_string()) }
    })
}

/// Pushes the plan's branch, and opens or updates its one draft. Returns the draft's URL.
pub(crate) async fn publish(job: &Job, summary: String) -> Result<Option<String>, Setback> {
    let (cx, setup) = (&*job.cx, &job.cx.plan.setup);
    let (branch, target) = (cx.branch(), setup.target.as_deref());
    job.leash.doing(format!("pushing {branch}"));
    let memory = format!("{}pushed", plan_refs(&cx.plan.id));
    let pushed = cx.repo()?.push(branch, target, &memory).await;
    failpoint::pass("after the push");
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
    let url = gh(job, &create.collect::<Vec<_>>()).await;
    failpoint::pass("after the draft is opened");
    url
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
    let ran = shell.run("gh".into(), args, Timeout::Check, note_url).await?;
    match shell.failure(&what, &ran, Category::AgentError) {
        Some(failure) => Err(Setback::undeliverable(with_last_words(&failure))),
        None => Ok(url),
    }
}

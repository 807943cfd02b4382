//! A plan's branch and its target on the remote: what has changed there, and pushing over none of it.

use ralph_git::{GitError, Replayed, Repo};
use ralph_model::{Deliver, Oid};

use super::name;
use crate::context::{JobContext, PlanContext};
use crate::error::{DeliveryError, Result};
use crate::layout::{branch_ref, plan_refs};
use crate::state::SyncSpec;
use crate::{failpoint, remotes};

fn pushed_ref(cx: &PlanContext) -> String {
    format!("{}pushed", plan_refs(&cx.plan.id))
}

/// Where the plan's target is.
pub(super) async fn target(job: &JobContext, spec: &SyncSpec) -> Result<Option<Oid>> {
    let (setup, repo) = (&job.cx.plan.setup, job.cx.repo()?);
    let Some(target) = &setup.target else { return Ok(None) };
    if setup.remote.is_none() && spec.followed_head.is_none() {
        return Ok(repo.resolve(&branch_ref(target)).await?);
    }
    // A conflict is repaired against the commit that it was found with.
    let (base, start) =
        (spec.span.as_ref().map(|it| &it.0), setup.remote.as_ref().map(|it| &it.commit));
    match (&spec.rebase, base) {
        (Some(rebase), _) => return Ok(Some(rebase.onto.clone())),
        (None, None) => return Ok(start.cloned()),
        (None, Some(_)) => {}
    }
    let fetch = async {
        let remote = remotes::of_plan(repo, setup).await?.base.name;
        repo.fetch_branch(&remote, target, base).await
    };
    Ok(fetched(job, spec, fetch).await?.or(base.cloned()))
}

/// What others have pushed to the plan's pull request.
pub(super) struct Theirs {
    /// The plan's branch with their commits.
    pub(super) joined: Replayed,
    /// The last commit that both sides had.
    pub(super) fork: Oid,
}

/// `None` if there is nothing but what Ralph pushed. `base` and `tip` are the plan's.
pub(super) async fn theirs(
    job: &JobContext,
    spec: &SyncSpec,
    (base, tip): (&Oid, &Oid),
) -> Result<Option<Theirs>> {
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    if cx.plan.setup.deliver != Deliver::Pr {
        return Ok(None);
    }
    let mut own = repo.pushed(&pushed_ref(cx)).await?;
    own.extend(spec.followed_head.clone());

    let mut confirmed = repo.resolve(&pushed_ref(cx)).await?;
    if let (Some(pushed), Some(head)) = (&confirmed, &spec.followed_head)
        && !repo.is_ancestor(head, pushed).await?
    {
        // Another machine has had the plan since.
        confirmed = None;
    }
    // Until a push is known to have arrived, a branch of that name may be anyone's.
    let Some(last) = &confirmed.or(spec.followed_head.clone()) else { return Ok(None) };
    let fetch = async {
        let remote = remotes::of_plan(repo, &cx.plan.setup).await?.push.name;
        repo.fetch_branch(&repo.pushed_at(&remote).await?, name(cx), Some(last)).await
    };
    let head = fetched(job, spec, fetch).await?.filter(|head| !own.contains(head));
    let Some(head) = head else { return Ok(None) };

    let is_plain = repo.is_ancestor(last, tip).await? && repo.is_ancestor(base, last).await?;
    let has_them = repo.is_ancestor(&head, tip).await?;
    let (joined, fork) = if is_plain && (!has_them || repo.is_ancestor(&head, last).await?) {
        // This also follows a branch that its reviewer has rewritten or reset.
        (repo.replay(last, tip, &head).await?, last.clone())
    } else if has_them {
        (Replayed { head: tip.clone(), conflicts: Vec::new() }, head)
    } else {
        let message = format!("Merge what was pushed to {}\n", name(cx));
        let fork = repo.merge_base(tip, &head).await?.unwrap_or(base.clone());
        (repo.merge_commit(tip, &head, &message).await?, fork)
    };
    Ok(Some(Theirs { joined, fork }))
}

/// A repair must start from the pull request as it is. Other work can go on through an outage.
async fn fetched(
    job: &JobContext,
    spec: &SyncSpec,
    fetch: impl Future<Output = Result<Option<Oid>, GitError>>,
) -> Result<Option<Oid>> {
    match job.control.doing_if_slow("fetching", fetch).await {
        Ok(commit) => Ok(commit),
        Err(error) if spec.followed_head.is_some() => Err(DeliveryError::Git(error).into()),
        Err(error) => {
            job.control.log.heading(format!("it goes on without a fetch: {error}")).await;
            Ok(None)
        }
    }
}

/// Returns false if someone else has pushed to its pull request since the last sync.
pub(super) async fn push(cx: &PlanContext, remote: &str) -> Result<bool> {
    let (repo, pushed_ref) = (cx.repo()?, pushed_ref(cx));
    if let Some(replaced) = cx.plan.setup.remote.as_ref().and_then(|it| it.replaces.as_ref()) {
        repo.swap_ref(&pushed_ref, None, Some(replaced)).await?;
    }
    let pushed = repo.push(name(cx), remote, &pushed_ref).await;
    failpoint::pass("after the push");
    match pushed {
        Ok(()) => Ok(true),
        Err(_) if is_ahead(repo, remote, name(cx), &pushed_ref).await == Some(true) => Ok(false),
        Err(error) => Err(DeliveryError::Git(error).into()),
    }
}

/// Whether a branch that Ralph has pushed now has a commit of someone else's that ours lacks.
async fn is_ahead(repo: &Repo, remote: &str, branch: &str, pushed_ref: &str) -> Option<bool> {
    repo.resolve(pushed_ref).await.ok()??;
    let head =
        repo.fetch_branch(&repo.pushed_at(remote).await.ok()?, branch, None).await.ok()??;
    let tip = repo.resolve(&branch_ref(branch)).await.ok()??;
    let is_own = repo.pushed(pushed_ref).await.ok()?.contains(&head);
    Some(!is_own && !repo.is_ancestor(&head, &tip).await.ok()?)
}

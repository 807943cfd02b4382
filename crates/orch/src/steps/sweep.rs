//! Leaving nothing behind when a plan ends.

use ralph_model::Oid;

use crate::context::Job;
use crate::files::{blocking, remove};
use crate::layout::{branch_ref, plan_refs};
use crate::setback::Setback;
use crate::workspace::discard_all;

pub(crate) struct Leftovers {
    /// The project's worktrees, which no other plan is using.
    pub(crate) worktrees: bool,
    /// The plan's branch, if it is still at this commit, which holds nothing that the user lacks.
    pub(crate) branch: Option<Oid>,
    /// The plan's logs, and the attempts that it kept.
    pub(crate) history: bool,
}

pub(crate) async fn sweep(job: Job, leftovers: Leftovers) -> Result<(), Setback> {
    let cx = job.cx.clone();
    job.leash.doing("cleaning up");
    if leftovers.worktrees {
        discard_all(&job).await?;
    }
    if let Some(repo) = cx.repo.as_ref().filter(|_| !cx.in_place()) {
        if let Some(tip) = &leftovers.branch
            && repo.checked_out_at(cx.branch()).await?.is_none()
        {
            repo.swap_ref(&branch_ref(cx.branch()), Some(tip), None).await?;
            repo.delete_refs(&format!("{}replay", plan_refs(&cx.plan.id))).await?;
        }
        if leftovers.history {
            repo.delete_refs(&plan_refs(&cx.plan.id)).await?;
        }
    }
    if leftovers.history {
        drop(job);
        cx.host.scribe.settle().await;
        let logs = cx.host.layout.plan_logs(&cx.plan.id);
        blocking(move || remove(&logs)).await?;
    }
    Ok(())
}

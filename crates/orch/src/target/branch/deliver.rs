//! Handing a plan's landed work to the user: onto their branch, on its own, or as a pull request.

use ralph_git::{FastForward, GitError};
use ralph_model::{Deliver, Oid};

use super::{move_branch, name, pull_request, require_not_checked_out, signed_commit};
use crate::context::{JobContext, PlanContext};
use crate::control::Shield;
use crate::error::{DeliveryError, Result, StepError};
use crate::failpoint;
use crate::files::{MIN_FREE_BYTES, free_bytes};
use crate::layout::branch_ref;
use crate::source::plan_file;
use crate::state::{DeliverSpec, Delivered};

/// With this much free space, the size of a delivery is not worth working out.
const PLENTY_OF_BYTES: u64 = 1 << 30;

/// `None` if the target has moved, or the plan's branch.
pub(super) async fn deliver(job: &JobContext, spec: DeliverSpec) -> Result<Option<Delivered>> {
    let (cx, setup) = (&*job.cx, &job.cx.plan.setup);
    let (base, tip) = spec.span.ok_or(StepError::NoCommit)?;
    job.control.doing("delivering");
    if !cx.repo()?.is_whole(&[&tip], &base).await? {
        return Err(StepError::BranchDamaged(name(cx).into()));
    }
    // The user may have reverted something there since the sync.
    if cx.repo()?.resolve(&branch_ref(name(cx))).await?.is_some_and(|found| found != tip) {
        return Ok(None);
    }
    let (mut delivered, mut checkout_has_work) = (Delivered::default(), false);
    // Once the user's branch has moved, the job must get to report it.
    let mut _shield = None;
    match (setup.deliver, &setup.target, spec.pull) {
        (Deliver::Merge, Some(target), _) => {
            require_not_checked_out(cx).await?;
            if base == tip {
                delivered.merged = Some(tip);
            } else {
                delivered.commits = cx.repo()?.log(Some(&base), &tip).await?.len();
                let Some((tip, shield)) = advance_user_branch(job, target, &base, tip).await?
                else {
                    return Ok(None);
                };
                (delivered.merged, _shield) = (Some(tip), Some(shield));
            }
            checkout_has_work = cx.repo()?.current_branch().await?.as_ref() == Some(target);
        }
        (.., Some(pull)) if base != tip => {
            delivered.checked_head = pull.is_ready.then_some(tip);
            delivered.pull_request = pull_request::publish(job, *pull).await?;
            if delivered.pull_request.is_none() {
                return Ok(None);
            }
        }
        _ => {}
    }
    delivered.marks = plan_file::edit_checkout(cx, spec.marks, checkout_has_work).await?;
    Ok(Some(delivered))
}

/// Fast-forwards `target` from `base`. Returns where it is now; `None` if it had moved.
async fn advance_user_branch(
    job: &JobContext,
    target: &str,
    base: &Oid,
    mut tip: Oid,
) -> Result<Option<(Oid, Shield)>> {
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    if repo.resolve(&branch_ref(target)).await?.is_none() {
        return Err(DeliveryError::TargetGone(target.into()).into());
    }
    require_space(cx, base, &tip).await?;
    let mut result = fast_forward(job, target, base, &tip).await?;
    let plan_files = plan_file::paths(&cx.plan);
    if matches!(&result.0, FastForward::WouldOverwrite(paths) if paths.iter().all(|it| plan_files.contains(it)))
    {
        drop(result);
        // The user's plan file has uncommitted edits. Add a commit that reverts our done marks, so
        // that the fast-forward leaves the file alone. The marks are written into it afterwards.
        let tree = plan_file::revert(repo, &cx.plan, base, &tip).await?;
        let message =
            format!("Leave the done marks to the edited plan\n\nRalph-Plan: {}\n", cx.plan.slug);
        let unmarked = signed_commit(job, &tree, &tip, &message).await?;
        if !move_branch(cx, Some(&tip), &unmarked).await? {
            return Ok(None);
        }
        tip = unmarked;
        result = fast_forward(job, target, base, &tip).await?;
    }
    match result {
        (FastForward::Done { .. }, shield) => Ok(Some((tip, shield))),
        (FastForward::Moved, _) => Ok(None),
        (FastForward::Busy(operation), _) => {
            Err(DeliveryError::TargetBusy { target: target.into(), operation }.into())
        }
        (FastForward::Locked(lock), _) => Err(DeliveryError::Git(GitError::Locked(lock)).into()),
        (FastForward::WouldOverwrite(paths), _) => Err(DeliveryError::WouldOverwrite(paths).into()),
    }
}

/// A fast-forward that runs out of space leaves half a checkout.
async fn require_space(cx: &PlanContext, from: &Oid, to: &Oid) -> Result<()> {
    let (free, repo) = (free_bytes(&cx.checkout), cx.repo()?);
    if free >= PLENTY_OF_BYTES {
        return Ok(());
    }
    let mut needed = MIN_FREE_BYTES;
    for change in repo.changes(from, to).await? {
        needed += 4096 + repo.read(to, &change.path).await?.map_or(0, |bytes| bytes.len() as u64);
    }
    if free < needed { Err(StepError::DiskFull) } else { Ok(()) }
}

/// It can be cancelled while it waits for an earlier fast-forward, but not once it has begun.
async fn fast_forward(
    job: &JobContext,
    target: &str,
    from: &Oid,
    to: &Oid,
) -> Result<(FastForward, Shield)> {
    let lock = job.cx.services.layout.delivery_lock();
    ralph_git::wait_for_fast_forward(&lock).await?;
    job.control.check_cancelled()?;
    let shield = job.control.shield();
    failpoint::pass("before the fast-forward");
    let forward = job.cx.repo()?.fast_forward(target, from, to, &lock).await;
    failpoint::pass("after the fast-forward");
    Ok((forward.map_err(DeliveryError::Git)?, shield))
}

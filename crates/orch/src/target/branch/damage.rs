//! Finding what of a plan's work has lost objects, as it does to a `git gc --prune=now` during a run.

use ralph_model::Oid;

use super::name;
use crate::context::PlanContext;
use crate::error::Result;
use crate::layout::{branch_ref, plan_refs};
use crate::state::{SyncSpec, TaskKey};

#[derive(Default)]
pub(super) struct Sound {
    /// The last commit of the plan's branch that is whole; `None` if not even its base is left.
    pub(super) tip: Option<Oid>,
    /// The tasks whose saved work is not whole.
    pub(super) damaged: Vec<TaskKey>,
}

/// Deletes the plan's damaged refs, takes a damaged replay out of `spec`, and says what is left.
pub(super) async fn clear(cx: &PlanContext, spec: &mut SyncSpec) -> Result<Sound> {
    let (repo, Some((base, known_tip))) = (cx.repo()?, &spec.span) else {
        return Ok(Sound::default());
    };
    let tip = repo.resolve(&branch_ref(name(cx))).await?.unwrap_or(known_tip.clone());
    let replay = spec.rebase.as_ref().map(|rebase| &rebase.head);
    let all: Vec<&Oid> = spec.saved.iter().map(|it| &it.1).chain(replay).chain([&tip]).collect();
    let mut sound = Sound { tip: Some(tip.clone()), damaged: Vec::new() };
    if !repo.is_whole(&all, base).await? {
        sound.tip = Some(repo.last_whole_commit(base, &tip, &spec.landed).await?);
        for (task, commit) in &spec.saved {
            if !sound.damaged.contains(task) && !repo.is_whole(&[commit], base).await? {
                sound.damaged.push(*task);
            }
        }
        delete_refs(cx, base).await?;
        if !repo.is_whole(replay.as_slice(), base).await? {
            spec.rebase = None;
        }
    }
    if sound.tip.as_ref() == Some(base) && repo.resolve(base).await?.is_none() {
        sound.tip = None;
    }
    Ok(sound)
}

/// A ref that leads to a missing object would stop the user's own `git gc`.
pub(super) async fn delete_refs(cx: &PlanContext, base: &Oid) -> Result<()> {
    let own = [branch_ref(name(cx)), plan_refs(&cx.plan.id)];
    Ok(cx.repo()?.delete_damaged_refs(&own, base).await.map(drop)?)
}

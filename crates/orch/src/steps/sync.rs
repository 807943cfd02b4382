//! Reading from git where a plan's branch stands, and replaying it onto a target that has moved.

use std::path::PathBuf;

use ralph_git::{LogEntry, Purpose, Repo};
use ralph_model::{Graft, LoopState, Oid};

use super::goal::record::{STATE, VERSION, parse_state};
use super::land::move_branch;
use super::ledger::Ledger;
use crate::context::{Context, Job};
use crate::layout::{branch_ref, plan_refs, random_id};
use crate::setback::Setback;

/// Where the database has the plan.
pub(crate) struct Position {
    /// The base and the tip; `None` before the first run.
    pub(crate) span: Option<(Oid, Oid)>,
    pub(crate) graft: Option<Graft>,
    /// List the branch's commits even if it has not moved.
    pub(crate) reread: bool,
    /// All that is done, in case a replay loses its marks.
    pub(crate) ledger: Ledger,
}

pub(crate) struct Synced {
    pub(crate) base: Oid,
    pub(crate) tip: Oid,
    /// The branch's commits, if it is not where the database had it.
    pub(crate) commits: Vec<LogEntry>,
    pub(crate) replay: Replay,
    /// Someone has moved the branch, so it may have lost commits.
    pub(crate) was_moved: bool,
    /// What a loop's record at the tip says.
    pub(crate) recorded: Option<LoopState>,
}

pub(crate) enum Replay {
    Needless,
    Done,
    /// The target has all the work already, as after a squash.
    Absorbed,
    /// The same conflict as before, whose repair is still to land.
    Awaited,
    Conflicts {
        onto: Oid,
        head: Oid,
        paths: Vec<PathBuf>,
    },
}

/// Waits for what a crashed engine left running, and clears its locks.
pub(crate) async fn take_over(cx: &Context) -> Result<(), Setback> {
    if !cx.in_place() {
        ralph_git::wait_for_fast_forward(&cx.host.layout.delivery_lock()).await?;
        cx.repo()?.clear_stale_locks(&[branch_ref(cx.branch()), plan_refs(&cx.plan.id)]).await?;
    }
    Ok(())
}

pub(crate) async fn sync(job: Job, position: Position) -> Result<Synced, Setback> {
    let mut synced = follow_target(&job, position).await?;
    if job.cx.terms().is_some() {
        synced.recorded =
            match job.cx.repo()?.read(&synced.tip, &job.cx.record().join(STATE)).await? {
                Some(bytes) => parse_state(&bytes).ok(),
                None => Some(LoopState { version: VERSION, ..LoopState::default() }),
            };
    }
    Ok(synced)
}

async fn follow_target(job: &Job, position: Position) -> Result<Synced, Setback> {
    let (cx, repo) = (&*job.cx, job.cx.repo()?);
    let found = repo.resolve(&branch_ref(cx.branch())).await?;
    let target = match &cx.plan.setup.target {
        Some(target) => repo.resolve(&branch_ref(target)).await?,
        None => None,
    };
    let Some((known_base, known_tip)) = position.span else {
        return start(cx, found, target).await;
    };
    if found.is_none() && repo.resolve(&known_tip).await?.is_none() {
        if known_base == known_tip {
            return start(cx, found, target).await;
        }
        return Err(Setback::environment(format!(
            "{} and its commits are gone; start again with --fresh",
            cx.branch()
        )));
    }
    let tip = found.clone().unwrap_or_else(|| known_tip.clone());
    let mut synced = Synced {
        base: known_base.clone(),
        tip,
        commits: Vec::new(),
        replay: Replay::Needless,
        recorded: None,
        was_moved: false,
    };

    synced.was_moved = synced.tip != known_tip;

    if let Some(target) = target.filter(|target| *target != known_base) {
        synced.base = fork_point(repo, &known_base, &synced.tip, &target).await?;
        if position.graft.is_some_and(|graft| graft.onto == target) && synced.tip == known_tip {
            synced.replay = Replay::Awaited;
        } else if synced.base == synced.tip {
            synced.base = target.clone();
            synced.tip = target;
        } else if synced.base != target {
            job.leash.doing("replaying onto the moved branch");
            replay(cx, &mut synced, target, &position.ledger).await?;
        }
    }
    if !move_branch(cx, found.as_ref(), &synced.tip).await? {
        return Err(Setback::undeliverable(format!("something else keeps moving {}", cx.branch())));
    }
    if synced.tip != known_tip || position.reread && known_tip != known_base {
        synced.commits = repo.log(Some(&known_base), &synced.tip).await?;
    }
    Ok(synced)
}

async fn start(cx: &Context, found: Option<Oid>, target: Option<Oid>) -> Result<Synced, Setback> {
    let repo = cx.repo()?;
    let start = match target {
        Some(target) => target,
        None => {
            repo.resolve("HEAD").await?.ok_or_else(|| Setback::environment("HEAD has no commit"))?
        }
    };
    if let Some(earlier) = found.as_ref().filter(|found| **found != start) {
        // `--fresh` forgets progress, but throws no work away.
        repo.set_ref(&format!("{}earlier-{}", plan_refs(&cx.plan.id), random_id()), earlier)
            .await?;
    }
    if !move_branch(cx, found.as_ref(), &start).await? {
        return Err(Setback::undeliverable(format!(
            "something else has made the branch {}",
            cx.branch()
        )));
    }
    Ok(Synced {
        base: start.clone(),
        tip: start,
        commits: Vec::new(),
        replay: Replay::Needless,
        recorded: None,
        was_moved: false,
    })
}

/// The commit after which all on the branch is the plan's own, and none of it is on the target.
async fn fork_point(repo: &Repo, base: &Oid, tip: &Oid, target: &Oid) -> Result<Oid, Setback> {
    let Some(common) = repo.merge_base(target, tip).await? else { return Ok(base.clone()) };
    // Where the user has dropped or amended commits, those are not the plan's to bring back.
    let rewritten = !repo.is_ancestor(base, &common).await? && repo.is_ancestor(base, tip).await?;
    Ok(if rewritten { base.clone() } else { common })
}

async fn replay(
    cx: &Context,
    synced: &mut Synced,
    onto: Oid,
    ledger: &Ledger,
) -> Result<(), Setback> {
    let repo = cx.repo()?;
    let whole = repo.merge(&synced.base, &onto, &synced.tip).await?;
    if whole.conflicts.is_empty() && whole.tree == repo.tree_of(&onto).await? {
        synced.base = onto.clone();
        synced.tip = onto;
        synced.replay = Replay::Absorbed;
        return Ok(());
    }
    let replayed = repo.replay(&synced.base, &synced.tip, &onto).await?;
    let (own, paths): (Vec<_>, Vec<_>) =
        replayed.conflicts.into_iter().partition(|it| cx.is_ledger(it));
    let mut head = replayed.head;
    if !own.is_empty() {
        let tree = repo.tree_of(&head).await?;
        let marked = ledger.in_tree(cx, tree.clone()).await?;
        if marked != tree {
            let message = format!("Mark the done tasks\n\nRalph-Plan: {}\n", cx.plan.slug);
            head = repo.commit(&marked, Some(&head), &message, Purpose::Landing).await?;
        }
    }
    if paths.is_empty() {
        synced.base = onto;
        synced.tip = head;
        synced.replay = Replay::Done;
    } else {
        repo.set_ref(&format!("{}replay", plan_refs(&cx.plan.id)), &head).await?;
        synced.replay = Replay::Conflicts { onto, head, paths };
    }
    Ok(())
}

//! The places where agents and checks work: a project's worktrees, or in place the checkout itself.

pub(crate) mod environment;
mod pool;
pub(crate) mod setup;

use std::fs;
use std::path::PathBuf;

use ralph_git::Worktree;
use ralph_model::{Oid, TurnKind};

pub(crate) use self::pool::{Pool, Workspace};
use crate::checks::Checker;
use crate::context::{Context, Job};
use crate::files::{at, blocking, remove};
use crate::setback::Setback;
use crate::shell::Shell;

impl Workspace {
    /// The directory that holds the worktree, and what belongs to it but must not lie in it.
    fn home(&self, cx: &Context) -> PathBuf {
        let name = format!("{}{}", if self.fresh { "fresh-" } else { "" }, self.number());
        cx.host.layout.pool(&cx.plan.project).join(name)
    }

    pub(crate) fn dir(&self, cx: &Context) -> PathBuf {
        if cx.in_place() && !self.is_bare {
            cx.checkout.clone()
        } else {
            self.home(cx).join("tree")
        }
    }

    /// For Ralph's own files, which a child may read but not write.
    pub(crate) fn private(&self, cx: &Context) -> PathBuf {
        self.home(cx).join("private")
    }

    /// For what a child hands back.
    pub(crate) fn outbox(&self, cx: &Context) -> PathBuf {
        self.home(cx).join("turn")
    }

    pub(crate) fn report_file(&self, cx: &Context) -> PathBuf {
        self.outbox(cx).join("report.json")
    }

    /// Makes the directories beside the worktree, with an empty outbox.
    pub(crate) async fn clear_outbox(&self, cx: &Context) -> Result<(), Setback> {
        let (private, outbox) = (self.private(cx), self.outbox(cx));
        let clear = move || {
            fs::create_dir_all(&private).map_err(at(&private))?;
            remove(&outbox)?;
            fs::create_dir(&outbox).map_err(at(&outbox))
        };
        Ok(blocking(clear).await?)
    }

    /// The worktree, with its files as they are.
    pub(crate) async fn worktree(&mut self, cx: &Context) -> Result<&mut Worktree, Setback> {
        let (dir, home) = (self.dir(cx), self.home(cx));
        let held = if self.fresh { &mut self.throwaway } else { &mut self.slot.worktree };
        if let Some(worktree) = held {
            return Ok(worktree);
        }
        if self.fresh {
            remove_home(cx, home.clone()).await?;
        }
        let worktree = Worktree::open(cx.repo()?, &dir, &home.join("git")).await?;
        let (is_new, private) = (worktree.is_new(), home.join("private"));
        blocking(move || {
            if is_new {
                remove(&private)?;
            }
            fs::create_dir_all(&private).map_err(at(&private))
        })
        .await?;
        Ok(held.insert(worktree))
    }

    /// Makes the files exactly `tree`, or else `head`'s, and has them copied to and set up.
    ///
    /// Returns whether that may have left files that git does not ignore.
    pub(crate) async fn reset(
        &mut self,
        job: &Job,
        head: &Oid,
        tree: Option<&Oid>,
    ) -> Result<bool, Setback> {
        job.leash.go_on()?;
        self.worktree(&job.cx).await?.checkout(head, tree).await?;
        setup::copy(&job.cx, self).await?;
        setup::run(job, self, tree.unwrap_or(head)).await
    }

    pub(crate) fn shell<'a>(&self, job: &'a Job, kind: TurnKind) -> Shell<'a> {
        let cx = &*job.cx;
        let dir = self.dir(cx);
        let mut env = environment::for_child(&cx.env, &cx.plan.setup, &cx.checkout, &dir);
        env.set("RALPH_PLAN", &cx.plan.slug);
        env.set("RALPH_TASK_ID", job.task.as_str());
        env.set("RALPH_ATTEMPT", job.attempt.to_string());
        env.set("RALPH_TURN", kind.as_str());
        env.set("RALPH_REPORT", self.report_file(cx).to_string_lossy());
        env.set("RALPH_SLOT", self.number().to_string());
        match job.round {
            Some(number) => env.set("RALPH_ROUND", number.to_string()),
            None => env.remove("RALPH_ROUND"),
        }
        if self.is_bare {
            env.set("GIT_CEILING_DIRECTORIES", self.home(cx).to_string_lossy());
        }
        Shell {
            launcher: &cx.host.launcher,
            leash: &job.leash,
            secrets: &cx.secrets,
            settings: cx.settings(),
            dir,
            env,
            writable: self.writable(cx).filter(|_| cx.host.can_contain),
        }
    }

    /// What a child here may write; `None` if containment is turned off.
    pub(crate) fn writable(&self, cx: &Context) -> Option<Vec<PathBuf>> {
        let worktree = if self.fresh { &self.throwaway } else { &self.slot.worktree };
        let git = worktree.iter().filter(|_| !cx.in_place()).flat_map(Worktree::writable);
        let own = [self.dir(cx), self.outbox(cx)].into_iter().chain(git);
        Some(cx.writable.clone()?.into_iter().chain(own).collect())
    }

    /// Runs checks here, on `commit` unless it is in place.
    pub(crate) fn checker<'a>(
        &self,
        job: &'a Job,
        commit: Option<&'a Oid>,
        label: &'a str,
    ) -> Checker<'a> {
        Checker {
            shell: self.shell(job, TurnKind::Work),
            commit: job.cx.repo.as_ref().zip(commit).filter(|_| !job.cx.in_place()),
            label,
            retries: job.cx.settings().check_retries,
            verifying: Some(job),
        }
    }

    /// Tears the worktree down, and removes it with all that belongs to it.
    pub(crate) async fn discard(mut self, job: &Job) -> Result<(), Setback> {
        if !job.cx.in_place() && !self.is_bare && self.dir(&job.cx).is_dir() {
            setup::tear_down(job, &self).await;
        }
        self.slot.worktree.take_if(|_| !self.fresh);
        self.throwaway = None;
        remove_home(&job.cx, self.home(&job.cx)).await
    }
}

async fn remove_home(cx: &Context, home: PathBuf) -> Result<(), Setback> {
    if let Some(repo) = cx.repo.as_ref().filter(|_| home.exists()) {
        Worktree::remove(repo, &home.join("tree"), &home.join("git")).await?;
    }
    Ok(blocking(move || remove(&home)).await?)
}

/// Discards every workspace that the project has on the disk, also those of an earlier process.
pub(crate) async fn discard_all(job: &Job) -> Result<(), Setback> {
    let pool = job.cx.host.layout.pool(&job.cx.plan.project);
    let listed = pool.clone();
    let homes = blocking(move || {
        Ok(fs::read_dir(listed).into_iter().flatten().flatten().collect::<Vec<_>>())
    });
    for name in homes.await?.iter().filter_map(|home| home.file_name().into_string().ok()) {
        if let Ok(number) = name.trim_start_matches("fresh-").parse() {
            Workspace::unpooled(number, name.starts_with("fresh-")).discard(job).await?;
        }
    }
    Ok(blocking(move || remove(&pool)).await?)
}

//! A workspace on a worker.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use ralph_git::{GitError, OwnChange, Snapshot};
use ralph_model::{Oid, Task};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

use super::pool::{Contents, Member};
use super::protocol::{self, Call, JobFacts, Opened, WorkspaceCall};
use super::{RemoteExecutor, untrusted};
use crate::context::JobContext;
use crate::copies::paths_to_copy;
use crate::error::{Result, StepError};
use crate::executor::local::aside;
use crate::executor::{CheckRequest, Files, TurnSpec, Workspace, WorkspaceId};
use crate::files::{FileEdit, at, blocking};
use crate::state::{AgentChoice, Checked, Progress, TurnEnd, TurnResult};

pub(super) struct RemoteWorkspace {
    executor: RemoteExecutor,
    job: JobContext,
    id: WorkspaceId,
    paths: Opened,
    /// `None` once it is lost.
    member: Mutex<Option<Member>>,
}

impl Drop for RemoteWorkspace {
    fn drop(&mut self) {
        if let Some(member) = self.member.get_mut().take() {
            self.executor.give_back(&self.job, self.id, member);
        }
    }
}

impl RemoteWorkspace {
    pub(super) async fn open(
        executor: &RemoteExecutor,
        job: &JobContext,
        (id, files): (WorkspaceId, Files),
        mut member: Member,
    ) -> Result<Self> {
        let (subject, attempt, round) = (job.subject.name().into(), job.attempt, job.round);
        let opened = async {
            executor.brief(&mut member.worker, job).await?;
            member
                .worker
                .call(job, Call::Open(JobFacts { workspace: id, files, subject, attempt, round }))
                .await
        };
        let paths = match opened.await {
            Ok(paths) => paths,
            Err(error) => {
                executor.give_back(job, id, member);
                return Err(error);
            }
        };
        job.control.report(Progress::Worker(member.worker.name.clone()));
        Ok(Self {
            executor: executor.clone(),
            job: job.clone(),
            id,
            paths,
            member: Mutex::new(Some(member)),
        })
    }

    /// Every use of the worker goes through here, so that one which is lost is let go of at once.
    async fn with<T>(&self, work: impl AsyncFnOnce(&mut Member) -> Result<T>) -> Result<T> {
        let mut held = self.member.lock().await;
        let member =
            held.as_mut().ok_or_else(|| StepError::WorkerLost("its worker is gone".into()))?;
        let result = work(member).await;
        if let Err(error @ StepError::WorkerLost(why)) = &result {
            self.job.control.log.heading(self.job.cx.secrets.redact(why)).await;
            self.executor.record_loss(&self.job, error);
            held.take().into_iter().for_each(|member| self.executor.pool.close(member));
        }
        result
    }

    async fn call<T: DeserializeOwned>(&self, call: WorkspaceCall) -> Result<T> {
        self.with(async |it| it.worker.call(&self.job, Call::Workspace(call)).await).await
    }

    async fn paths(&self, call: WorkspaceCall) -> Result<Vec<PathBuf>> {
        Ok(self.call::<Vec<OsString>>(call).await?.into_iter().map(PathBuf::from).collect())
    }

    async fn send(&self, commit: &Oid, tree: Option<&Oid>) -> Result<()> {
        self.with(async |Member { worker, mirror, contents, .. }| {
            mirror.send(worker, &self.job, commit, tree).await?;
            *contents = Contents::Checkout;
            Ok(())
        })
        .await
    }

    async fn send_files(&self, paths: Vec<PathBuf>) -> Result<()> {
        self.with(async |it| it.mirror.send_files(&mut it.worker, &self.job, paths).await).await
    }

    async fn fetch(&self, tree: &Oid) -> Result<()> {
        self.with(async |it| it.mirror.fetch(&mut it.worker, &self.job, tree).await).await
    }

    async fn fetch_snapshot(&self, snapshot: Snapshot) -> Result<Snapshot> {
        self.fetch(&snapshot.tree).await?;
        if let Some(refused) = &snapshot.refused {
            self.fetch(&refused.tree).await?;
        }
        Ok(untrusted::snapshot(snapshot))
    }

    /// A job's last call, which leaves `left` in the workspace. All that matters is here by then, so
    /// the loss of the worker is no error.
    async fn finish(&self, left: Contents, call: Call) -> Result<()> {
        let last = self.with(async |Member { worker, contents, .. }| {
            *contents = left;
            worker.call(&self.job, call).await
        });
        match last.await {
            Err(StepError::WorkerLost(_)) => Ok(()),
            finished => finished.inspect(|()| self.executor.forget_losses(&self.job)),
        }
    }

    /// A turn whose worker is lost was interrupted, and has cost what it last said.
    async fn turn(&self, provider: Option<&String>, call: WorkspaceCall) -> Result<TurnResult> {
        let mut usage = Default::default();
        let run = self.with(async |Member { worker, contents, .. }| {
            self.job.control.log.heading(format!("on {}", worker.name)).await;
            *contents = Contents::Unsaved;
            let turn = worker.call(&self.job, Call::Workspace(call)).await;
            usage = worker.usage;
            turn
        });
        let turn = match run.await {
            Err(StepError::WorkerLost(_)) => {
                TurnResult { end: TurnEnd::Interrupted, usage, ..TurnResult::default() }
            }
            turn => turn?,
        };
        Ok(untrusted::turn(turn, provider))
    }
}

#[async_trait]
impl Workspace for RemoteWorkspace {
    async fn reset(&mut self, commit: &Oid, tree: Option<&Oid>) -> Result<bool> {
        self.job.control.check_cancelled()?;
        self.send(commit, tree).await?;
        let cx = self.job.cx.clone();
        if !cx.settings().workspace.copy.is_empty() || !cx.plan.setup.generated.is_empty() {
            let list = move || {
                let copied = cx
                    .settings()
                    .workspace
                    .copy
                    .iter()
                    .flat_map(|it| paths_to_copy(&cx.checkout, it));
                Ok(copied.chain(cx.plan.setup.generated.clone()).collect())
            };
            self.send_files(blocking(list).await?).await?;
        }
        self.call(WorkspaceCall::Reset { commit: commit.clone(), tree: tree.cloned() }).await
    }

    async fn checkout(&mut self, commit: &Oid, tree: &Oid) -> Result<()> {
        self.send(commit, Some(tree)).await?;
        self.call(WorkspaceCall::Checkout { commit: commit.clone(), tree: tree.clone() }).await
    }

    /// A worker is never in the user's own directory.
    async fn prepare_in_place(&self) -> Result<Checked> {
        Ok(Checked::default())
    }

    async fn forget_setup(&self) -> Result<()> {
        self.call(WorkspaceCall::ForgetSetup).await
    }

    async fn snapshot(&mut self) -> Result<Option<Snapshot>> {
        match self.call(WorkspaceCall::Snapshot).await? {
            Some(snapshot) => self.fetch_snapshot(snapshot).await.map(Some),
            None => Ok(None),
        }
    }

    async fn snapshot_work(&mut self, task: &Task) -> Result<Snapshot> {
        self.fetch_snapshot(self.call(WorkspaceCall::SnapshotWork(task.clone().into())).await?)
            .await
    }

    async fn own_change(&mut self, files: &Oid) -> Result<OwnChange> {
        Ok(match self.call(WorkspaceCall::OwnChange(files.clone())).await? {
            protocol::OwnChange::All => OwnChange::All,
            protocol::OwnChange::Part { others, merged } => {
                self.fetch(&merged.tree).await?;
                OwnChange::Part { others, merged }
            }
            protocol::OwnChange::Unknown(why) => {
                OwnChange::Unknown(GitError::Refused(untrusted::text(&why)))
            }
        })
    }

    async fn edited(&mut self, commit: &Oid) -> Result<Vec<PathBuf>> {
        self.paths(WorkspaceCall::Edited(commit.clone())).await
    }

    async fn loss(&mut self) -> Result<Option<String>> {
        Ok(self.call::<Option<String>>(WorkspaceCall::Loss).await?.as_deref().map(untrusted::text))
    }

    async fn mark_saved(&self) -> Result<()> {
        self.finish(Contents::Checkout, Call::Workspace(WorkspaceCall::MarkSaved)).await
    }

    /// The worker will not last, so the files come here. They stay packed, as nothing vouches for them.
    async fn set_aside(&mut self, why: &str) -> Result<PathBuf> {
        let download = self.with(async |Member { worker, .. }| {
            let ((), archive) = worker.download(&self.job, Call::Archive).await?;
            archive.ok_or_else(|| worker.give_up("it sent no archive"))
        });
        let (mut archive, job) = (download.await?, self.job.clone());
        let keep = move || {
            let dir = aside::free_place(&job, &aside::turn_name(&job))?;
            let file = dir.join("files.tar");
            fs::create_dir(&dir)
                .and_then(|()| io::copy(&mut archive, &mut File::create(&file)?))
                .map_err(at(&file))?;
            Ok(file)
        };
        let _shield = self.job.control.shield();
        let file = blocking(keep).await?;
        aside::say_kept(&self.job, why, &file);
        Ok(file)
    }

    async fn has_program(&self, program: &str) -> Result<bool> {
        self.call(WorkspaceCall::HasProgram(program.into())).await
    }

    async fn ignored(&mut self) -> Result<Vec<PathBuf>> {
        self.paths(WorkspaceCall::Ignored).await
    }

    async fn read_file(&self, path: &Path, limit: u64) -> Result<Option<String>> {
        let text: Option<String> =
            self.call(WorkspaceCall::ReadFile { path: path.into(), limit }).await?;
        Ok(text.map(|text| ralph_model::text::head(&text, limit as usize)))
    }

    async fn sha256(&self, path: &Path) -> Result<Option<String>> {
        Ok(self
            .call::<Option<String>>(WorkspaceCall::Sha256(path.into()))
            .await?
            .as_deref()
            .map(untrusted::text))
    }

    async fn write_files(&self, edits: Vec<FileEdit>) -> Result<()> {
        self.call(WorkspaceCall::WriteFiles(
            edits.into_iter().map(|(path, bytes)| (path.into(), bytes)).collect(),
        ))
        .await
    }

    async fn copy_from_checkout(&self, paths: Vec<PathBuf>) -> Result<()> {
        self.send_files(paths.clone()).await?;
        self.call(WorkspaceCall::CopyFromCheckout(paths.into_iter().map(OsString::from).collect()))
            .await
    }

    async fn expose_checkout(&self, paths: &[PathBuf]) -> Result<PathBuf> {
        self.send_files(paths.into()).await?;
        Ok(self.paths.checkout.clone())
    }

    fn report_path(&self) -> String {
        self.paths.report_path.clone()
    }

    async fn read_report(&self) -> Result<Option<Value>> {
        Ok(untrusted::report(self.call(WorkspaceCall::ReadReport).await?))
    }

    async fn clear_report(&self) -> Result<()> {
        self.call(WorkspaceCall::ClearReport).await
    }

    fn set_attempt(&mut self, number: usize) {
        self.job.attempt = number;
    }

    async fn run_turn(&mut self, agent: &AgentChoice, spec: TurnSpec) -> Result<TurnResult> {
        let call = WorkspaceCall::RunTurn {
            agent: agent.clone(),
            spec: spec.into(),
            attempt: self.job.attempt,
        };
        self.turn(Some(&agent.provider), call).await
    }

    async fn run_command(&mut self, command: &str) -> Result<TurnResult> {
        self.turn(None, WorkspaceCall::RunCommand(command.into())).await
    }

    async fn run_checks(&self, request: CheckRequest<'_>, checked: &mut Checked) -> Result<()> {
        let CheckRequest { checks, commit, label, retry } = request;
        if checked.failure.is_some() || checks.is_empty() {
            return Ok(());
        }
        let call = WorkspaceCall::RunChecks {
            checks: checks.into(),
            commit: commit.cloned(),
            label: label.into(),
            retry,
        };
        self.with(async |Member { worker, mirror, .. }| {
            // A check for a file looks in the commit, which need not have been checked out.
            if let Some(commit) = commit {
                mirror.send_commit(worker, &self.job, commit).await?;
            }
            let ran = worker.call(&self.job, Call::Workspace(call)).await?;
            untrusted::add_checks(checked, checks, ran).map_err(|why| worker.give_up(why))
        })
        .await
    }

    async fn discard(mut self: Box<Self>) -> Result<()> {
        // The teardown is due however the job ended.
        self.job.control.cancel = Default::default();
        self.finish(Contents::Nothing, Call::Discard).await
    }
}

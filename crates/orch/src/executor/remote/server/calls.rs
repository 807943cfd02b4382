//! What a worker does for each call.
//!
//! Its directory holds `project` (the mirror, with the files that the user's checkout lends), `state`
//! (as an engine's, less the database) and perhaps `home`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_git::Repo;
use ralph_model::{Environment, PlanRecord};

use super::{Answer, json, machine, workspace};
use crate::context::{JobContext, PlanContext, Services, Subject};
use crate::control::JobControl;
use crate::error::Result;
use crate::executor::remote::archive;
use crate::executor::remote::channel::Attachment;
use crate::executor::remote::protocol::{Call, JobFacts, NAME, Opened, PlanFacts};
use crate::executor::{Executor, Workspace, WorkspaceId};
use crate::files::{at, blocking, remove};
use crate::layout::{FINAL, Layout};
use crate::state::target::TargetKind;
use crate::target;

pub(super) struct Server {
    dir: PathBuf,
    /// The worker's own variables.
    env: Environment,
    services: Arc<Services>,
    /// By a submodule's path, which is empty for the project itself.
    mirrors: HashMap<OsString, Repo>,
    cx: Option<Arc<PlanContext>>,
    open: Option<(WorkspaceId, Box<dyn Workspace>)>,
}

impl Server {
    pub(super) async fn open(dir: &Path, env: Environment) -> io::Result<Self> {
        let dir = dir.canonicalize().map_err(at(dir))?;
        let state = dir.join("state");
        crate::os::make_private_dir(&state).map_err(at(&state))?;
        let services = Services::start(Layout::new(state), Default::default(), None).await?;
        let env = machine::with_home(env, &dir)?;
        Ok(Self {
            dir,
            env,
            services: Arc::new(services),
            mirrors: HashMap::new(),
            cx: None,
            open: None,
        })
    }

    pub(super) async fn call(
        &mut self,
        call: Call,
        file: Attachment,
        control: &JobControl,
    ) -> Result<Answer> {
        let (project, attached) = (self.dir.join("project"), || file?.ok_or_else(out_of_order));
        match call {
            Call::CreateMirror { repo, setup } => {
                let _shield = control.shield();
                let mirror = Repo::create_mirror(&project.join(&repo), setup, &self.env).await?;
                self.mirrors.insert(repo, mirror);
                json(())
            }
            Call::AddObjects { repo, shallow } => {
                let mirror = self.mirror(repo)?;
                if let Some(commit) = shallow {
                    mirror.mark_shallow(&commit).await?;
                }
                json(mirror.unpack(attached()?).await?)
            }
            Call::AddFiles(names) => {
                let (_shield, mut archive) = (control.shield(), tar::Archive::new(attached()?));
                let replace = move || {
                    names.iter().try_for_each(|name| remove(&project.join(name)))?;
                    archive.unpack(project)
                };
                json(blocking(replace).await?)
            }
            Call::Pack { tree, have } => {
                let (mirror, pack) = (self.mirror("")?, tempfile::tempfile_in(&self.dir)?);
                let contents = mirror.lfs_contents(have.first(), &tree).await?;
                mirror.pack_plainly(&[tree], &have, &pack).await?;
                Ok((json(contents)?.0, Some(pack)))
            }
            Call::LfsContents(id) => {
                let path = self.mirror("")?.common_dir().join(id.path());
                Ok((json(())?.0, Some(File::open(&path).map_err(at(&path))?)))
            }
            Call::Connect(facts) => {
                let _shield = control.shield();
                let cx = self.connect(*facts, project).await?;
                json(machine::containment_remarks(&cx, &self.dir))
            }
            Call::Survey { agents, logins } => {
                json(machine::survey(&self.job(control.clone())?, agents, logins).await)
            }
            Call::Open(JobFacts { workspace: id, files, subject, attempt, round }) => {
                // The last job's workspace holds the worktree that this one is to get.
                self.open = None;
                let job = JobContext {
                    subject: Subject::Task(subject.into()),
                    attempt,
                    round,
                    ..self.job(control.clone())?
                };
                let workspace = self.services.local.open(&job, id, files).await?;
                let opened = Opened { report_path: workspace.report_path(), checkout: project };
                self.open = Some((id, workspace));
                json(opened)
            }
            Call::Workspace(call) => {
                let (cx, (_, open)) =
                    self.cx.as_ref().zip(self.open.as_mut()).ok_or_else(out_of_order)?;
                workspace::call(cx, &mut **open, call).await
            }
            Call::Archive => Ok((json(())?.0, Some(self.archive().await?))),
            Call::Discard => json(self.open.take().ok_or_else(out_of_order)?.1.discard().await?),
        }
    }

    async fn connect(&mut self, facts: PlanFacts, checkout: PathBuf) -> Result<Arc<PlanContext>> {
        let PlanFacts { id, project, slug, setup, env } = facts;
        let plan = PlanRecord { id, project, slug, setup: setup.into(), ..PlanRecord::default() };
        let (env, target) =
            (self.env.iter().chain(env.iter()).collect(), target::for_kind(TargetKind::Branch));
        let cx = PlanContext::open(self.services.clone(), plan, target, checkout, env).await?;
        Ok(self.cx.insert(Arc::new(cx)).clone())
    }

    /// The open workspace's files, less those that git ignores, if it can still tell.
    async fn archive(&mut self) -> Result<File> {
        let (cx, (id, open)) = self.cx.as_ref().zip(self.open.as_mut()).ok_or_else(out_of_order)?;
        let tree = self.services.layout.worktree(&cx.plan.project, *id);
        let ignored = open.ignored().await.unwrap_or_default().into_iter().chain([".git".into()]);
        let (left_out, file): (Vec<_>, _) =
            (ignored.map(|it| tree.join(it)).collect(), tempfile::tempfile_in(&self.dir)?);
        Ok(blocking(move || archive::write(file, &[(tree, "tree".into())], &left_out)).await?)
    }

    fn mirror(&self, path: impl Into<OsString>) -> io::Result<&Repo> {
        self.mirrors.get(&path.into()).ok_or_else(out_of_order)
    }

    fn job(&self, control: JobControl) -> io::Result<JobContext> {
        let cx = self.cx.clone().ok_or_else(out_of_order)?;
        Ok(JobContext::standalone(cx, FINAL, control))
    }

    /// Runs the teardown, and removes its files. Its shell tries that too, in case it is killed.
    pub(super) async fn close(mut self) {
        self.open = None;
        if let Ok(job) = self.job(JobControl::default()) {
            _ = self.services.local.remove_all(&job).await;
        }
        let clean = move || {
            let own = ["state", "project", "home", NAME];
            own.iter().try_for_each(|it| remove(&self.dir.join(it)))?;
            std::fs::remove_dir(&self.dir)
        };
        _ = blocking(clean).await;
    }
}

fn out_of_order() -> io::Error {
    io::Error::other("the worker was called out of order")
}

//! One invocation of the program, and the requests that most commands make.

use std::path::{Path, PathBuf};
use std::pin::Pin;

use ralph_ipc::{Connection, ProjectRequest, Request, Response, StateDir, start_supervisor};
use ralph_model::{
    Action, Answer, Environment, Project, ProjectId, Refusal, Scope, StoredSettings, Submission,
    Table,
};
use ralph_observe::{Overview, Snapshot};
use ralph_vconfig::Sources;

use crate::link::{Link, Responses, unexpected_response};
use crate::{CommandError, ConfigFiles, Ui};

/// A request that can be answered without a supervisor.
pub enum PreflightRequest {
    /// Preview a submission as a first run, with no stored state.
    FirstRun(Box<Submission>),
    /// Read the stored settings, or preview a submission, from an existing database.
    Stored(ProjectRequest),
    /// Read the team's settings from HEAD.
    TeamSettings,
}

/// Answers a request without a supervisor, given the directory and the environment. Returns
/// `Ok(None)` if it cannot. The `cli` crate's `preflight::of` makes it.
pub type Preflight = Box<
    dyn Fn(
        PathBuf,
        Environment,
        PreflightRequest,
    ) -> Pin<Box<dyn Future<Output = Result<Option<Response>, Refusal>>>>,
>;

/// What the program was called with.
pub struct Session {
    /// Its name, as it was called.
    pub name: String,
    /// Its executable, which is also the supervisor's.
    pub program: PathBuf,
    /// The current directory.
    pub dir: PathBuf,
    /// Its variables.
    pub env: Environment,
    /// Where the supervisor is found.
    pub state: StateDir,
    /// The settings files that it was given.
    pub files: ConfigFiles,
    /// Asked before a supervisor is started for a submission, so that a dry run and a wrong
    /// first `run` start nothing.
    pub preflight: Preflight,
}

impl Session {
    /// Its output.
    pub fn ui(&self) -> Ui {
        Ui::new(&self.name, &self.env)
    }

    /// A copy of this session for another directory, without the preflight.
    pub(crate) fn at(&self, dir: PathBuf) -> Self {
        Self {
            name: self.name.clone(),
            program: self.program.clone(),
            dir,
            env: self.env.clone(),
            state: self.state.clone(),
            files: self.files.clone(),
            preflight: Box::new(|_, _, _| Box::pin(async { Ok(None) })),
        }
    }

    pub(crate) fn link(&self) -> Link {
        Link { state: self.state.clone(), dir: self.dir.clone(), env: self.env.clone() }
    }

    /// A connection to the supervisor, which is started if none runs.
    pub(crate) async fn supervisor(&self) -> Result<Connection, CommandError> {
        if let Some(connection) = self.link().connect().await? {
            return Ok(connection);
        }
        let connection = start_supervisor(&self.program, &self.state, &self.env).await?;
        self.ui().status("Started the supervisor; `radioactive_ralph service stop` ends it.");
        Ok(connection)
    }

    pub(crate) async fn request(&self, ask: ProjectRequest) -> Result<Responses, CommandError> {
        self.link().request(self.supervisor().await?, ask).await
    }

    pub(crate) async fn act(&self, action: Action) -> Result<Answer, CommandError> {
        match self.request(ProjectRequest::Act(action)).await?.receive().await? {
            Response::Answer(answer) => Ok(answer),
            _ => Err(unexpected_response()),
        }
    }

    pub(crate) async fn snapshot(&self, scope: Scope) -> Result<Snapshot, CommandError> {
        match self.request(ProjectRequest::Snapshot(scope)).await?.receive().await? {
            Response::Snapshot(snapshot) => Ok(*snapshot),
            _ => Err(unexpected_response()),
        }
    }

    /// Every project. It registers none.
    pub(crate) async fn overview(&self) -> Result<Overview, CommandError> {
        let request = Request::Overview { follow: false };
        match Responses::to(self.supervisor().await?, &request).await?.receive().await? {
            Response::Overview(overview) => Ok(*overview),
            _ => Err(unexpected_response()),
        }
    }

    /// Registers the project, and gives the database's layers for the plan in `plan_file`.
    pub(crate) async fn stored_settings(
        &self,
        plan_file: Option<&Path>,
    ) -> Result<(Project, StoredSettings), CommandError> {
        let ask = ProjectRequest::Settings { plan_file: plan_file.map(Path::to_owned) };
        match self.request(ask).await?.receive().await? {
            Response::Settings { project, stored } => Ok((project, stored)),
            _ => Err(unexpected_response()),
        }
    }

    /// The defaults to use in place of [`Self::stored_settings`] without starting a supervisor.
    pub(crate) fn unregistered(&self) -> (Project, StoredSettings) {
        (Project::new(ProjectId::default(), self.checkout().to_owned()), StoredSettings::default())
    }

    /// Those defaults, with the team's settings as HEAD has them.
    pub(crate) async fn first_settings(&self) -> Result<(Project, StoredSettings), CommandError> {
        let (project, defaults) = self.unregistered();
        let request = PreflightRequest::TeamSettings;
        Ok(match (self.preflight)(self.dir.clone(), self.env.clone(), request).await? {
            Some(Response::Settings { stored, .. }) => (project, stored),
            _ => (project, defaults),
        })
    }

    /// The top of the git checkout that holds the current directory, or else that directory.
    pub(crate) fn checkout(&self) -> &Path {
        self.git_checkout().unwrap_or(&self.dir)
    }

    pub(crate) fn git_checkout(&self) -> Option<&Path> {
        let ceilings = self.env.get("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let is_ceiling = |dir: &Path| std::env::split_paths(ceilings).any(|it| it == dir);
        let mut searched =
            self.dir.ancestors().take_while(|dir| *dir == self.dir || !is_ceiling(dir));
        // Git ignores a `.git` that is not a repository, such as an empty one.
        searched.find(|dir| dir.join(".git").is_file() || dir.join(".git/HEAD").exists())
    }

    /// Replaces the project's stored layer, or the user's.
    pub(crate) async fn store_settings(
        &self,
        project: bool,
        table: Table,
    ) -> Result<(), CommandError> {
        match self
            .request(ProjectRequest::StoreSettings { project, table })
            .await?
            .receive()
            .await?
        {
            Response::End => Ok(()),
            _ => Err(unexpected_response()),
        }
    }

    /// The sources of settings that this call has, with `flags`.
    pub fn sources(&self, flags: Table) -> Sources {
        let ConfigFiles { config_file, user_config_file, project_config_file } = self.files.clone();
        Sources { config_file, user_config_file, project_config_file, env: self.env.clone(), flags }
    }

    /// A `PLAN` argument as the supervisor knows it: a slug, or a file's real path.
    pub(crate) fn plan_name(&self, name: Option<String>) -> Option<String> {
        let name = name?;
        let path = self.dir.join(&name);
        let path = match path.canonicalize() {
            Ok(real) if real.is_file() => real,
            // The plan can still be named by its path after the file is deleted.
            Err(_) if name.contains(['/', '.']) => path,
            _ => return Some(name),
        };
        Some(path.into_os_string().into_string().unwrap_or(name))
    }
}

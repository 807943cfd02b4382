//! One call of the program, and the questions that most commands ask.

use std::path::{Path, PathBuf};
use std::pin::Pin;

use ralph_ipc::{Ask, Connection, Response, StateDir, start_supervisor};
use ralph_model::{
    Action, Answer, Environment, Project, ProjectId, Refusal, Scope, StoredSettings, Submission,
    Table,
};
use ralph_observe::Snapshot;
use ralph_vconfig::Sources;

use crate::link::{Answers, Link, out_of_turn};
use crate::{CommandError, ConfigFiles, Ui};

/// What can be asked before there is a supervisor.
pub enum Inquiry {
    /// The preview of a submission, where there is no database that could know better.
    FirstRun(Box<Submission>),
    /// The stored settings, or a preview, where there is one.
    Stored(Ask),
}

/// Answers without a supervisor, given the directory and the variables. `Ok(None)` says that it
/// cannot.
pub type Preflight = Box<
    dyn Fn(
        PathBuf,
        Environment,
        Inquiry,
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

    /// The same call about another directory. Its preflight stays with `self`.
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
        self.ui().remark("Started the supervisor; `radioactive_ralph service stop` ends it.");
        Ok(connection)
    }

    pub(crate) async fn ask(&self, ask: Ask) -> Result<Answers, CommandError> {
        self.link().ask(self.supervisor().await?, ask).await
    }

    pub(crate) async fn act(&self, action: Action) -> Result<Answer, CommandError> {
        match self.ask(Ask::Act(action)).await?.expect().await? {
            Response::Answer(answer) => Ok(answer),
            _ => Err(out_of_turn()),
        }
    }

    pub(crate) async fn snapshot(&self, scope: Scope) -> Result<Snapshot, CommandError> {
        match self.ask(Ask::Snapshot(scope)).await?.expect().await? {
            Response::Snapshot(snapshot) => Ok(*snapshot),
            _ => Err(out_of_turn()),
        }
    }

    /// Registers the project, and gives the database's layers for the plan in `plan_file`.
    pub(crate) async fn stored_settings(
        &self,
        plan_file: Option<&Path>,
    ) -> Result<(Project, StoredSettings), CommandError> {
        let ask = Ask::Settings { plan_file: plan_file.map(Path::to_owned) };
        match self.ask(ask).await?.expect().await? {
            Response::Settings { project, stored } => Ok((project, stored)),
            _ => Err(out_of_turn()),
        }
    }

    /// What stands in for [`Self::stored_settings`] where no supervisor is to be started.
    pub(crate) fn unregistered(&self) -> (Project, StoredSettings) {
        (Project::new(ProjectId::default(), self.checkout().to_owned()), StoredSettings::default())
    }

    /// The top of the git checkout that holds the current directory, or else that directory.
    pub(crate) fn checkout(&self) -> &Path {
        let ceilings = self.env.get("GIT_CEILING_DIRECTORIES").unwrap_or_default();
        let is_ceiling = |dir: &Path| std::env::split_paths(ceilings).any(|it| it == dir);
        let mut searched =
            self.dir.ancestors().take_while(|dir| *dir == self.dir || !is_ceiling(dir));
        // Git passes over a `.git` that is no repository, such as an empty one.
        searched
            .find(|dir| dir.join(".git").is_file() || dir.join(".git/HEAD").exists())
            .unwrap_or(&self.dir)
    }

    /// Replaces the project's stored layer, or the user's.
    pub(crate) async fn store_settings(
        &self,
        project: bool,
        table: Table,
    ) -> Result<(), CommandError> {
        match self.ask(Ask::StoreSettings { project, table }).await?.expect().await? {
            Response::End => Ok(()),
            _ => Err(out_of_turn()),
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
            // A plan outlives its file.
            Err(_) if name.contains(['/', '.']) => path,
            _ => return Some(name),
        };
        Some(path.into_os_string().into_string().unwrap_or(name))
    }
}

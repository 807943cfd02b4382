//! What a stored command comes to today: its checkout, its settings and its forge.

use ralph_forge::{Connection, Remotes};
use ralph_git::Repo;
use ralph_model::{Environment, Oid, Refusal, Settings, TEAM_FILE};
use ralph_orch::host::remotes;
use ralph_orch::{Engine, ProjectHandle};
use ralph_vconfig::{Context, Resolved, Sources};

use super::error::Result;
use super::record::Call;

/// A command with the values of its variables.
#[derive(Clone)]
pub(super) struct Terms {
    pub call: Call,
    pub env: Environment,
    pub project: ProjectHandle,
    /// Without the team's, which are read from the commit that work starts at.
    pub settings: Settings,
}

impl Terms {
    pub(super) async fn open(engine: &Engine, call: Call, env: Environment) -> Result<Self> {
        let project = engine.project(&call.dir, env.clone()).await?;
        let mut terms = Self { call, env, project, settings: Settings::default() };
        terms.refresh().await?;
        Ok(terms)
    }

    /// Takes in what the user has changed in their file and with `config set`.
    pub(super) async fn refresh(&mut self) -> Result<()> {
        self.settings = self.resolve(None).await?.settings;
        Ok(())
    }

    /// With the team's settings as `commit` has them.
    pub(super) async fn at(&self, repo: &Repo, commit: &Oid) -> Result<Resolved> {
        self.resolve(repo.read(commit, TEAM_FILE.as_ref()).await?).await
    }

    async fn resolve(&self, team: Option<Vec<u8>>) -> Result<Resolved> {
        let mut stored = self.project.stored_layers().await?;
        (stored.flags, stored.team) = (self.call.options.flags.clone(), team);
        let project = Some(self.project.project());
        let context = Context { project, stored: &stored, front_matter: None };
        // The variables that are settings are among the call's layers already.
        let env = self.env.iter().filter(|(name, _)| *name == "HOME").collect();
        let sources = Sources { env, ..Sources::default() };
        let resolved =
            ralph_vconfig::resolve_again(&sources, &context, &self.call.options.call_layers);
        Ok(resolved.map_err(Refusal::from)?)
    }
}

/// A repository, here and on its forge.
pub(super) struct Link {
    pub repo: Repo,
    pub remotes: Remotes,
    pub connection: Connection,
}

impl Link {
    pub(super) async fn open(terms: &Terms) -> Result<Self> {
        let (repo, remotes) = Self::local(terms).await?;
        let connection = ralph_forge::connect(&terms.settings.forge, &remotes, &terms.env).await?;
        Ok(Self { repo, remotes, connection })
    }

    /// The part that needs no server.
    pub(super) async fn local(terms: &Terms) -> Result<(Repo, Remotes)> {
        let Call { dir, target, .. } = &terms.call;
        let repo = Repo::discover(dir, &terms.env).await?.ok_or_else(|| {
            Refusal::invalid(format!("{} is no git repository", dir.display()))
                .hint("run this in a clone of the repository that has the issues")
        })?;
        let remotes = remotes(&repo, &terms.settings.forge, target.as_deref()).await;
        Ok((repo, remotes.map_err(|error| Refusal::invalid(error.to_string()))?))
    }

    /// Where a branch that takes pull requests is now.
    pub(super) async fn fetch_base(&self, branch: &str, known: Option<&Oid>) -> Result<Oid> {
        let (remote, url) = (&self.remotes.base.name, &self.connection.url);
        let tip = self.repo.fetch_branch(remote, branch, known).await?;
        Ok(tip.ok_or_else(|| {
            Refusal::failed(format!("{url} has no branch {branch}")).hint("push it")
        })?)
    }

    /// Where a branch that Ralph pushes is now.
    pub(super) async fn fetch_own(&self, branch: &str) -> Result<Option<Oid>> {
        let source = self.repo.pushed_at(&self.remotes.push.name).await?;
        Ok(self.repo.fetch_branch(&source, branch, None).await?)
    }
}

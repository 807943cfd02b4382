//! Tests against the git on PATH, each in a repository and home of its own.

mod agents;
mod cancellation;
mod crashes;
mod damage;
mod delivery;
mod edited;
mod history;
mod litter;
mod merging;
mod own_change;
mod packs;
mod processes;
mod remains;
mod repository;
mod submodules;
mod worktrees;

use std::path::{Path, PathBuf};
use std::process::Command;

use ralph_model::{Environment, Oid};
use tempfile::TempDir;

use crate::{ChangeKind, CommitPurpose, Repo, Worktree};

const GITCONFIG: &str = "[user]\nname = Ada\nemail = ada@example.com\n\
    [init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n\
    [maintenance]\nauto = false\n";

/// `save` commits all that is there.
const PRELUDE: &str =
    "set -e; save() { git add -A; git commit -q --allow-empty -m \"${1:-save}\"; }";

/// Turns signing on, with a `gpg` that signs anything.
const FAKE_SIGNER: &str = r#"printf '%s\n' '#!/bin/sh' \
        'cat >/dev/null; printf "\n[GNUPG:] SIG_CREATED \n" >&2' \
        'printf -- "-----BEGIN PGP SIGNATURE-----\n-----END PGP SIGNATURE-----\n"' >~/gpg
    chmod +x ~/gpg; git config gpg.program ~/gpg; git config commit.gpgsign true"#;

/// A directory that holds `home`, the user's `project`, and Ralph's `state`.
struct Fixture {
    _dir: TempDir,
    base: PathBuf,
    env: Environment,
    repo: Repo,
}

impl Fixture {
    /// A project whose first commit holds what `script` makes.
    async fn new(script: &str) -> Self {
        Self::raw(&format!("git init -q\n{script}\nsave first")).await
    }

    /// `script` has to make the repository too.
    async fn raw(script: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let base = dir.path().canonicalize().unwrap();
        for name in ["home", "project"] {
            std::fs::create_dir(base.join(name)).unwrap();
        }
        std::fs::write(base.join("home/.gitconfig"), GITCONFIG).unwrap();
        let env = Environment::from_iter([
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", base.join("home").display().to_string()),
            ("BASE", base.display().to_string()),
            ("GIT_CEILING_DIRECTORIES", base.display().to_string()),
            ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
            ("LC_ALL", "C".to_owned()),
        ]);
        shell(&base.join("project"), &env, script);
        let repo = Repo::discover(&base.join("project"), &env).await.unwrap().unwrap();
        Self { _dir: dir, base, env, repo }
    }

    /// Runs a script as the user, and returns what it printed.
    fn sh(&self, script: &str) -> String {
        shell(self.repo.root(), &self.env, script)
    }

    /// Runs a script as an agent.
    fn agent(&self, worktree: &Worktree, script: &str) -> String {
        shell(worktree.path(), &self.env, script)
    }

    fn oid(&self, revision: &str) -> Oid {
        self.sh(&format!("git rev-parse '{revision}'")).into()
    }

    /// A commit on top of `base` that no branch has, made away from the user's checkout.
    fn commit_on(&self, base: &str, script: &str) -> Oid {
        let add = format!("git worktree add -q --detach ../side {base}");
        let made = format!("(cd ../side; {script}; save; git rev-parse HEAD)");
        self.sh(&format!("{add}; {made}; git worktree remove -f ../side")).into()
    }

    async fn discover(&self, dir: &str) -> Repo {
        Repo::discover(&self.base.join(dir), &self.env).await.unwrap().unwrap()
    }

    fn worktree_paths(&self, name: &str) -> (PathBuf, PathBuf) {
        (self.base.join("state/work").join(name), self.base.join("state/private").join(name))
    }

    async fn open(&self, name: &str) -> Worktree {
        let (path, private) = self.worktree_paths(name);
        Worktree::open(&self.repo, &path, &private).await.unwrap()
    }

    /// A worktree at the user's HEAD.
    async fn worktree(&self) -> Worktree {
        let mut worktree = self.open("w").await;
        worktree.checkout(&self.oid("HEAD"), None).await.unwrap();
        worktree
    }

    /// How a snapshot differs from the user's HEAD, such as `A new, M old`.
    async fn work(&self, worktree: &mut Worktree) -> String {
        let snapshot = worktree.snapshot().await.unwrap();
        assert_eq!(snapshot.warnings, [""; 0]);
        self.changes(&self.oid("HEAD"), &snapshot.tree).await
    }

    async fn changes(&self, from: &Oid, to: &Oid) -> String {
        let changes = self.repo.changes(from, to).await.unwrap();
        let lines = changes.iter().map(|change| {
            let letter = match change.kind {
                ChangeKind::Added => 'A',
                ChangeKind::Modified => 'M',
                ChangeKind::Deleted => 'D',
            };
            format!("{letter} {}", change.path.display())
        });
        lines.collect::<Vec<_>>().join(", ")
    }

    async fn land(&self, worktree: &mut Worktree, parent: &Oid) -> Oid {
        let tree = worktree.snapshot().await.unwrap().tree;
        self.repo.commit(&tree, Some(parent), "Land", CommitPurpose::Landing).await.unwrap()
    }

    /// Checks out the user's HEAD again, and has the agent's own git confirm that it is clean.
    async fn reset(&self, worktree: &mut Worktree) {
        let head = self.oid("HEAD");
        worktree.checkout(&head, None).await.unwrap();
        let state = "git status --porcelain; git ls-files -v | grep -v '^H' || :; \
            git symbolic-ref -q HEAD || git rev-parse HEAD";
        assert_eq!(self.agent(worktree, state), head.as_str());
    }

    /// Every name in a worktree.
    fn names(&self, worktree: &Worktree) -> String {
        let names = self.agent(worktree, "find . ! -name . ! -path ./.git | cut -c3- | sort");
        names.replace('\n', " ")
    }

    fn assert_healthy(&self) {
        let check = "git fsck --strict --no-dangling --no-progress 2>&1";
        assert_eq!(self.sh(&format!("{check}; git gc -q --prune=now 2>&1; {check}")), "");
    }
}

fn shell(dir: &Path, env: &Environment, script: &str) -> String {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{PRELUDE}\n{script}")).current_dir(dir);
    let output = command.env_clear().envs(env.iter()).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

fn paths(names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(PathBuf::from).collect()
}

//! Making commits, and reading history.

use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use gix_actor::SignatureRef;
use gix_object::bstr::{BStr, BString};
use gix_object::{CommitRef, Kind};
use ralph_model::Oid;

use crate::command::line;
use crate::error::{GitError, Result};
use crate::object::{checked_oid, parse_oid};
use crate::os;
use crate::repo::Repo;

/// Long enough to touch a hardware key, yet an unattended run does not hang on a prompt.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(60);

/// What a commit is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitPurpose {
    /// It may reach the user's branch, so it is signed if `commit.gpgsign` is set.
    Landing,
    /// It only holds a tree, and is never signed.
    Scratch,
}

/// A commit that landed a task, with the values of its trailers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogEntry {
    /// The commit.
    pub commit: Oid,
    /// `Ralph-Plan`; empty if it has none.
    pub plan: String,
    /// `Ralph-Task`; empty if it has none.
    pub task: String,
    /// `Ralph-Grade`.
    pub grade: String,
    /// `Ralph-Attempt`.
    pub attempt: String,
}

/// Who wrote a commit, and what they said.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authored {
    /// Its `author` header: a name, an address and a time. `None` means the user, now.
    pub author: Option<String>,
    /// Its whole message.
    pub message: String,
}

impl<T: Into<String>> From<T> for Authored {
    fn from(message: T) -> Self {
        Self { author: None, message: message.into() }
    }
}

/// The parts of a commit that a replay carries over. Its text stays bytes, because git allows
/// any encoding and does not check it.
pub(crate) struct Commit {
    pub tree: Oid,
    /// The first parent.
    pub parent: Option<Oid>,
    /// The second parent of a merge that is to be written. Reading leaves it out.
    pub merged: Option<Oid>,
    /// The `author` header. `None` means the user, at the current time.
    pub author: Option<BString>,
    /// The `encoding` header. `None` means UTF-8.
    pub encoding: Option<BString>,
    pub message: BString,
}

impl Repo {
    /// Makes a commit in the user's name, or Ralph's if git knows none. No hook runs.
    pub async fn commit(
        &self,
        tree: &Oid,
        parent: Option<&Oid>,
        message: impl Into<Authored>,
        purpose: CommitPurpose,
    ) -> Result<Oid> {
        let Authored { author, message } = message.into();
        let tree = self.tree_of(tree).await?;
        let parent = match parent {
            Some(parent) => Some(self.object(parent, Kind::Commit).await?.oid),
            None => None,
        };
        let message = format!("{}\n", message.replace('\0', "").trim_end()).into();
        let commit = Commit {
            tree,
            parent,
            merged: None,
            author: author.map(BString::from),
            encoding: None,
            message,
        };
        self.write_commit(commit, purpose).await
    }

    /// Makes a commit with no file and no parent, which only holds `message`.
    pub async fn note(&self, message: &str) -> Result<Oid> {
        let tree = self.write_tree(&crate::tree::Tree::new()).await?;
        self.commit(&tree, None, message, CommitPurpose::Scratch).await
    }

    /// A commit's whole message.
    pub async fn message(&self, commit: &Oid) -> Result<String> {
        Ok(self.read_commit(commit).await?.text())
    }

    /// The commits that `to` has and none of `after` does, oldest first, without the merges.
    pub async fn authored(&self, after: &[&Oid], to: &Oid) -> Result<Vec<Authored>> {
        let mut all = Vec::new();
        for oid in self.commits_between(after, to, &["--no-merges"]).await? {
            let commit = self.read_commit(&oid).await?;
            let decode = |it: &BString| {
                commit.text_encoding().decode_without_bom_handling(it).0.into_owned()
            };
            let (author, message) = (commit.author.as_ref().map(decode), decode(&commit.message));
            all.push(Authored { author, message });
        }
        Ok(all)
    }

    /// The commits in `after..to` that have a `Ralph-Attempt` trailer, oldest first.
    pub async fn log(&self, after: Option<&Oid>, to: &Oid) -> Result<Vec<LogEntry>> {
        let filter = ["--fixed-strings", "--grep=Ralph-Attempt:"];
        let mut entries = Vec::new();
        for oid in self.commits_between(after.as_slice(), to, &filter).await? {
            entries.extend(self.log_entry(&oid).await?);
        }
        Ok(entries)
    }

    /// Whether the plan `slug` made every commit in `after..to`, and nobody else has amended one.
    pub async fn is_only_of_plan(&self, after: &Oid, to: &Oid, slug: &str) -> Result<bool> {
        let format = "--format=%ae%x00%ce%x00%(trailers:key=Ralph-Plan,valueonly,separator=%x2C)";
        let range = format!("{}..{}", checked_oid(after)?, checked_oid(to)?);
        let listed = line(
            &self.git("rev-list --no-commit-header").args([format, &range, "--"]).run().await?,
        );
        Ok(listed.lines().all(|it| matches!(it.split('\0').collect::<Vec<_>>()[..], [author, committer, plan] if author == committer && plan == slug)))
    }

    /// `None` unless the commit has a `Ralph-Attempt` trailer.
    pub async fn log_entry(&self, oid: &Oid) -> Result<Option<LogEntry>> {
        let commit = self.read_commit(oid).await?;
        let trailer = |key| commit.trailer(key).unwrap_or_default();
        Ok(commit.attempt().map(|attempt| LogEntry {
            commit: oid.clone(),
            plan: trailer("Ralph-Plan"),
            task: trailer("Ralph-Task"),
            grade: trailer("Ralph-Grade"),
            attempt,
        }))
    }

    /// The commits without a parent in HEAD's history, sorted; none before the first commit.
    pub async fn root_commits(&self) -> Result<Vec<Oid>> {
        let listed = self.git("rev-list --max-parents=0 --ignore-missing HEAD --").run().await?;
        let mut roots: Vec<Oid> = line(&listed).lines().filter_map(parse_oid).collect();
        roots.sort();
        Ok(roots)
    }

    /// Whether `of` is `ancestor`, or descends from it.
    pub async fn is_ancestor(&self, ancestor: &Oid, of: &Oid) -> Result<bool> {
        let git =
            self.git("merge-base --is-ancestor").args([checked_oid(ancestor)?, checked_oid(of)?]);
        Ok(ancestor == of || git.run_optional().await?.is_some())
    }

    /// The latest commit that both descend from.
    pub async fn merge_base(&self, a: &Oid, b: &Oid) -> Result<Option<Oid>> {
        let base =
            self.git("merge-base").args([checked_oid(a)?, checked_oid(b)?]).run_optional().await?;
        Ok(base.map(|base| line(&base).into()))
    }

    /// Oldest first.
    pub(crate) async fn commits_between(
        &self,
        after: &[&Oid],
        to: &Oid,
        options: &[&str],
    ) -> Result<Vec<Oid>> {
        let mut git =
            self.git("rev-list --reverse --topo-order").args(options).arg(checked_oid(to)?);
        for oid in after {
            git = git.arg(format!("^{}", checked_oid(oid)?));
        }
        Ok(line(&git.arg("--").run().await?).lines().filter_map(parse_oid).collect())
    }

    pub(crate) async fn read_commit(&self, oid: &Oid) -> Result<Commit> {
        let object = self.object(oid, Kind::Commit).await?;
        let commit = CommitRef::from_bytes(&object.bytes, object.hash_kind())
            .map_err(|error| object.corrupt(error))?;
        Ok(Commit {
            tree: commit.tree.to_string().into(),
            parent: commit.parents.first().map(|parent| parent.to_string().into()),
            merged: None,
            author: Some(commit.author.into()),
            encoding: commit.encoding.map(BString::from),
            message: commit.message.into(),
        })
    }

    pub(crate) async fn write_commit(&self, commit: Commit, purpose: CommitPurpose) -> Result<Oid> {
        let config = self.commit_config().await?;
        // The `encoding` header covers the names as well as the message.
        let encoding = commit.text_encoding();
        let author = commit.author.unwrap_or_else(|| config.author.header_now(encoding));
        let committer = config.committer.header_now(encoding);
        let parents = commit.parent.iter().chain(&commit.merged).map(checked_oid);
        let parents = parents.collect::<Result<Vec<_>>>()?;
        let commit = CommitRef {
            tree: checked_oid(&commit.tree)?.into(),
            parents: parents.into_iter().map(BStr::new).collect(),
            author: author.as_ref(),
            committer: committer.as_ref(),
            encoding: commit.encoding.as_ref().map(BStr::new),
            message: commit.message.as_ref(),
            extra_headers: Vec::new(),
        };
        if purpose == CommitPurpose::Scratch || !config.signs {
            return self.write_encoded(&commit).await;
        }
        // If signing fails or is cancelled, the user may turn it off before the next try.
        let stale_on_drop = config.stale.drop_guard();
        let signed = self.write_signed(&commit).await?;
        stale_on_drop.disarm();
        Ok(signed)
    }

    /// Leaves signing to git, which knows the user's key and signing program. Like `git rebase`,
    /// it converts text from Latin-1 if that is neither UTF-8 nor declared as something else.
    async fn write_signed(&self, commit: &CommitRef<'_>) -> Result<Oid> {
        let parse = |header| {
            SignatureRef::from_bytes(header)
                .map_err(|error| GitError::Encode { kind: "commit", source: error.into() })
        };
        let (author, committer) = (parse(commit.author)?, parse(commit.committer)?);
        let encoding = commit.encoding.map_or("UTF-8".to_owned(), BStr::to_string);
        let git = self
            .git("commit-tree -S")
            .named_setting("i18n.commitEncoding", &encoding)
            .args(commit.parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]))
            .arg(commit.tree.to_string())
            .env("GIT_AUTHOR_NAME", os::name_from(author.name))
            .env("GIT_AUTHOR_EMAIL", os::name_from(author.email))
            .env("GIT_AUTHOR_DATE", format!("@{}", author.time))
            .env("GIT_COMMITTER_NAME", os::name_from(committer.name))
            .env("GIT_COMMITTER_EMAIL", os::name_from(committer.email))
            .input(commit.message.to_vec())
            .timeout(SIGNING_TIMEOUT);
        Ok(line(&git.run().await?).into())
    }
}

impl Commit {
    pub fn attempt(&self) -> Option<String> {
        self.trailer("Ralph-Attempt")
    }

    /// Its message.
    pub fn text(&self) -> String {
        self.text_encoding().decode_without_bom_handling(&self.message).0.into_owned()
    }

    /// Only the last paragraph counts, so a task's own text cannot pose as a trailer.
    fn trailer(&self, key: &str) -> Option<String> {
        let message = self.text();
        let (_, trailers) = message.trim_end().rsplit_once("\n\n")?;
        let value = trailers.lines().rev().find_map(|it| it.strip_prefix(key)?.strip_prefix(':'));
        value.map(|value| value.trim().to_owned())
    }

    /// The declared encoding, or UTF-8 if that is unknown or could not hold git's ASCII headers.
    fn text_encoding(&self) -> &'static Encoding {
        let declared = self.encoding.as_ref().and_then(|label| Encoding::for_label(label));
        declared.filter(|encoding| encoding.is_ascii_compatible()).unwrap_or(UTF_8)
    }
}

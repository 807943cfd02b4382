//! Making commits, and reading history.

use std::time::{Duration, Instant, SystemTime};

use ralph_model::Oid;
use tokio::sync::Mutex;

use crate::command::{OUTPUT_LIMIT, line};
use crate::error::Result;
use crate::helper::FRESH_FOR;
use crate::object::{Kind, checked, parse_oid};
use crate::repo::Repo;

/// Who commits where git knows nobody.
const FALLBACK: &str = "Ralph <ralph@localhost> 0 +0000";
/// Time to touch a hardware key, but not to wait for someone who has gone to bed.
const SIGNING_TIMEOUT: Duration = Duration::from_secs(60);

/// What a commit is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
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

pub(crate) struct Commit {
    pub tree: Oid,
    pub parent: Option<Oid>,
    /// `None` stands for the user, now.
    pub author: Option<Person>,
    pub message: String,
}

/// Someone, at some time.
#[derive(Clone, Default)]
pub(crate) struct Person {
    name: String,
    email: String,
    seconds: String,
    zone: String,
}

#[derive(Clone)]
pub(crate) struct Committer {
    author: Person,
    committer: Person,
    signs: bool,
    asked: Instant,
}

pub(crate) type CommitterCache = Mutex<Option<Committer>>;

impl Repo {
    /// Makes a commit in the user's name, or Ralph's if git knows none. No hook runs.
    pub async fn commit(
        &self,
        tree: &Oid,
        parent: Option<&Oid>,
        message: &str,
        purpose: Purpose,
    ) -> Result<Oid> {
        let tree = self.tree_of(tree).await?;
        let parent = match parent {
            Some(parent) => Some(self.object(parent, Kind::Commit).await?.oid),
            None => None,
        };
        let message = format!("{}\n", message.replace('\0', "").trim_end());
        self.write_commit(Commit { tree, parent, author: None, message }, purpose).await
    }

    /// The commits in `after..to` that have a `Ralph-Attempt` trailer, oldest first.
    pub async fn log(&self, after: Option<&Oid>, to: &Oid) -> Result<Vec<LogEntry>> {
        let filter = ["--fixed-strings", "--grep=Ralph-Attempt:"];
        let mut entries = Vec::new();
        for oid in self.commits_between(after.as_slice(), to, &filter).await? {
            let commit = self.read_commit(&oid).await?;
            let trailer = |key| commit.trailer(key).map(str::to_owned);
            entries.extend(commit.attempt().map(|attempt| LogEntry {
                commit: oid,
                plan: trailer("Ralph-Plan").unwrap_or_default(),
                task: trailer("Ralph-Task").unwrap_or_default(),
                grade: trailer("Ralph-Grade").unwrap_or_default(),
                attempt: attempt.to_owned(),
            }));
        }
        Ok(entries)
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
        let git = self.git("merge-base --is-ancestor").args([checked(ancestor)?, checked(of)?]);
        Ok(ancestor == of || git.ask().await?.is_some())
    }

    /// The latest commit that both descend from.
    pub async fn merge_base(&self, a: &Oid, b: &Oid) -> Result<Option<Oid>> {
        let base = self.git("merge-base").args([checked(a)?, checked(b)?]).ask().await?;
        Ok(base.map(|base| line(&base).into()))
    }

    /// Oldest first.
    pub(crate) async fn commits_between(
        &self,
        after: &[&Oid],
        to: &Oid,
        options: &[&str],
    ) -> Result<Vec<Oid>> {
        let mut git = self.git("rev-list --reverse --topo-order").args(options).arg(checked(to)?);
        for oid in after {
            git = git.arg(format!("^{}", checked(oid)?));
        }
        Ok(line(&git.arg("--").run().await?).lines().filter_map(parse_oid).collect())
    }

    pub(crate) async fn read_commit(&self, oid: &Oid) -> Result<Commit> {
        let bytes = self.object(oid, Kind::Commit).await?.bytes;
        let text = String::from_utf8_lossy(&bytes);
        let (headers, message) = text.split_once("\n\n").unwrap_or((&text, ""));
        let header = |key: &str| headers.lines().find_map(|line| line.strip_prefix(key));
        Ok(Commit {
            tree: header("tree ").unwrap_or_default().into(),
            parent: header("parent ").map(Oid::from),
            author: header("author ").and_then(Person::parse),
            message: message.to_owned(),
        })
    }

    pub(crate) async fn write_commit(&self, commit: Commit, purpose: Purpose) -> Result<Oid> {
        let user = self.committer().await?;
        let author = commit.author.unwrap_or_else(|| user.author.now());
        let committer = user.committer.now();
        if purpose == Purpose::Scratch || !user.signs {
            let parent = commit.parent.map(|it| format!("parent {it}\n")).unwrap_or_default();
            let (tree, message) = (commit.tree, commit.message);
            let text =
                format!("tree {tree}\n{parent}author {author}\ncommitter {committer}\n\n{message}");
            return self.write_object(Kind::Commit, text.into_bytes()).await;
        }
        let signed = self
            .git("commit-tree -S")
            .settings(&["i18n.commitEncoding=UTF-8"])
            .args(commit.parent.iter().flat_map(|parent| ["-p", parent]))
            .arg(checked(&commit.tree)?)
            .env("GIT_AUTHOR_NAME", author.name)
            .env("GIT_AUTHOR_EMAIL", author.email)
            .env("GIT_AUTHOR_DATE", format!("@{} {}", author.seconds, author.zone))
            .env("GIT_COMMITTER_NAME", committer.name)
            .env("GIT_COMMITTER_EMAIL", committer.email)
            .input(commit.message.into_bytes())
            .timeout(SIGNING_TIMEOUT)
            .run()
            .await;
        if signed.is_err() {
            // The user may mend it by turning signing off.
            *self.0.committer.lock().await = None;
        }
        Ok(line(&signed?).into())
    }

    async fn committer(&self) -> Result<Committer> {
        let mut cache = self.0.committer.lock().await;
        if let Some(user) = cache.as_ref().filter(|user| user.asked.elapsed() < FRESH_FOR) {
            return Ok(user.clone());
        }
        let (author, committer, signs) = tokio::try_join!(
            self.person("var GIT_AUTHOR_IDENT"),
            self.person("var GIT_COMMITTER_IDENT"),
            self.git("config --type=bool commit.gpgsign").ask(),
        )?;
        let signs = signs.is_some_and(|value| line(&value) == "true");
        Ok(cache.insert(Committer { author, committer, signs, asked: Instant::now() }).clone())
    }

    async fn person(&self, question: &'static str) -> Result<Person> {
        let answer = self.git(question).output(OUTPUT_LIMIT).await?.stdout;
        Ok(Person::parse(&line(&answer)).or_else(|| Person::parse(FALLBACK)).unwrap_or_default())
    }
}

impl Commit {
    pub fn attempt(&self) -> Option<&str> {
        self.trailer("Ralph-Attempt")
    }

    /// Only the last paragraph counts, so a task's own text cannot pose as a trailer.
    fn trailer(&self, key: &str) -> Option<&str> {
        let (_, trailers) = self.message.trim_end().rsplit_once("\n\n")?;
        let value = trailers.lines().rev().find_map(|it| it.strip_prefix(key)?.strip_prefix(':'));
        value.map(str::trim)
    }
}

impl Person {
    fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once(" <")?;
        let (email, date) = rest.rsplit_once("> ")?;
        let (seconds, zone) = date.split_once(' ')?;
        let [name, email, seconds, zone] = [name, email, seconds, zone].map(str::to_owned);
        Some(Self { name, email, seconds, zone })
    }

    fn now(self) -> Self {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Self { seconds: seconds.to_string(), ..self }
    }
}

impl std::fmt::Display for Person {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} <{}> {} {}", self.name, self.email, self.seconds, self.zone)
    }
}

//! Talking to the supervisor, on a thread of its own. Each piece of news wakes the window.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use ralph_ipc::{Ask, ConnectError, Connection, Request, Response, WireError, start_supervisor};
use ralph_model::{Action, Project, Refusal, Scope};
use ralph_observe::Update;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use crate::Launch;

/// The longest wait between two knocks, while there is no supervisor that could push.
const KNOCK: Duration = Duration::from_secs(1);

/// Never used twice, so that what a feed sent before it was ended reaches no other.
pub(crate) type FeedId = u64;

pub(crate) enum News {
    /// A supervisor is there, and these are its projects.
    Projects(Vec<Project>),
    /// There is none to be used.
    Absent(Absence),
    /// The project at this root has changed.
    Update(PathBuf, Update),
    /// The project at this root cannot be followed.
    Closed(PathBuf, Refusal),
    /// More of a log or a diff, or why there is none.
    Text(FeedId, Result<Vec<u8>, Refusal>),
    /// What came of a button.
    Outcome(Result<String, Refusal>),
    /// What came of an import into this directory.
    Imported(PathBuf, Result<String, Refusal>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Absence {
    NotRunning,
    /// One is there, and this is what is wrong with it.
    Unusable(String),
}

impl From<ConnectError> for Absence {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::NotRunning => Self::NotRunning,
            other => Self::Unusable(other.to_string()),
        }
    }
}

/// A plan file to hand over.
pub(crate) struct Import {
    pub(crate) dir: PathBuf,
    pub(crate) file: PathBuf,
    pub(crate) staged: bool,
}

/// The fetching of a text, which ends when this is dropped.
pub(crate) struct Feed(AbortHandle);

impl Drop for Feed {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// The window's end. Its thread ends when it is dropped.
pub(crate) struct Link {
    runtime: Handle,
    errands: Arc<Errands>,
    news: mpsc::Receiver<News>,
    last_feed: FeedId,
    _alive: oneshot::Sender<()>,
}

impl Link {
    pub(crate) fn open(launch: Launch, window: egui::Context) -> io::Result<Self> {
        let (sender, news) = mpsc::channel(1024);
        let errands = Arc::new(Errands { launch, window, news: sender, look: Notify::new() });
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, (_alive, dropped)) = (runtime.handle().clone(), oneshot::channel());
        handle.spawn(errands.clone().watch());
        std::thread::Builder::new().spawn(move || runtime.block_on(dropped))?;
        Ok(Self { runtime: handle, errands, news, last_feed: 0, _alive })
    }

    /// The news that has come, and none that comes meanwhile, so that a flood cannot hold a frame.
    pub(crate) fn news(&mut self) -> Vec<News> {
        (0..self.news.len()).map_while(|_| self.news.try_recv().ok()).collect()
    }

    /// Asks anew which projects there are. That alone is not pushed.
    pub(crate) fn look_for_projects(&self) {
        self.errands.look.notify_one();
    }

    pub(crate) fn start_supervisor(&self) {
        let it = self.errands.clone();
        self.runtime.spawn(async move {
            let Launch { program, state, env, .. } = &it.launch;
            let started = start_supervisor(program, state, env).await.map_err(Refusal::from);
            it.look.notify_one();
            let words = "Started the supervisor; `radioactive_ralph service stop` ends it.";
            it.tell(News::Outcome(started.map(|_| words.to_owned()))).await;
        });
    }

    pub(crate) fn act(&self, root: PathBuf, action: Action) {
        let it = self.errands.clone();
        self.runtime
            .spawn(async move { it.tell(News::Outcome(it.act(&root, action).await)).await });
    }

    pub(crate) fn import(&self, import: Import) {
        let it = self.errands.clone();
        self.runtime.spawn(async move {
            let outcome = it.import(&import).await;
            it.look.notify_one();
            it.tell(News::Imported(import.dir, outcome)).await;
        });
    }

    pub(crate) fn fetch(&mut self, root: PathBuf, ask: Ask) -> (FeedId, Feed) {
        self.last_feed += 1;
        let (id, it) = (self.last_feed, self.errands.clone());
        let feed = self.runtime.spawn(async move {
            let last = it.fetch(id, &root, ask).await.map(|()| Vec::new());
            it.tell(News::Text(id, last)).await;
        });
        (id, Feed(feed.abort_handle()))
    }
}

/// The thread's end.
struct Errands {
    launch: Launch,
    window: egui::Context,
    news: mpsc::Sender<News>,
    look: Notify,
}

impl Errands {
    async fn tell(&self, news: News) {
        // The receiver goes only together with this thread.
        let _ = self.news.send(news).await;
        self.window.request_repaint();
    }

    /// Follows every project through any number of supervisors.
    async fn watch(self: Arc<Self>) {
        let mut told = None;
        loop {
            let pause = match self.clone().attend().await {
                Ok(()) => {
                    told = None;
                    KNOCK / 20
                }
                Err(absence) => {
                    if told.replace(absence.clone()) != told {
                        self.tell(News::Absent(absence)).await;
                    }
                    KNOCK
                }
            };
            let _ = tokio::time::timeout(pause, self.look.notified()).await;
        }
    }

    /// Follows the projects of one supervisor, until it goes.
    async fn attend(self: Arc<Self>) -> Result<(), Absence> {
        let (mut followers, mut followed) = (JoinSet::new(), Vec::new());
        loop {
            let projects = projects(Connection::open(&self.launch.state).await?).await?;
            let roots: Vec<PathBuf> = projects.iter().map(|it| it.root.clone()).collect();
            self.tell(News::Projects(projects)).await;
            for root in roots {
                if !followed.contains(&root) {
                    followed.push(root.clone());
                    followers.spawn(self.clone().follow(root));
                }
            }
            loop {
                tokio::select! {
                    () = self.look.notified() => break,
                    Some(Ok(closed)) = followers.join_next() => match closed {
                        Some(root) => followed.retain(|it| *it != root),
                        None => return Ok(()),
                    },
                }
            }
        }
    }

    /// Gives `root` back if it was refused, and `None` if the supervisor has gone.
    async fn follow(self: Arc<Self>, root: PathBuf) -> Option<PathBuf> {
        let ask = Ask::Follow { scope: Scope::All, lend_environment: false };
        let mut updates = self.ask(&root, ask).await.ok()?;
        loop {
            match updates.receive().await.ok()?? {
                Response::Update(update) => self.tell(News::Update(root.clone(), update)).await,
                Response::Refused(refusal) => {
                    self.tell(News::Closed(root.clone(), refusal)).await;
                    return Some(root);
                }
                _ => return None,
            }
        }
    }

    async fn ask(&self, root: &Path, ask: Ask) -> Result<Connection, Refusal> {
        let mut connection = Connection::open(&self.launch.state).await?;
        let request = Request::Project { dir: root.to_owned(), env: self.launch.env.clone(), ask };
        connection.send(&request).await.map_err(Refusal::failed)?;
        Ok(connection)
    }

    async fn act(&self, root: &Path, action: Action) -> Result<String, Refusal> {
        match next(&mut self.ask(root, Ask::Act(action)).await?).await? {
            Response::Answer(answer) => Ok(answer.message),
            _ => Err(Refusal::failed("the supervisor answered another question")),
        }
    }

    async fn fetch(&self, id: FeedId, root: &Path, ask: Ask) -> Result<(), Refusal> {
        let mut pieces = self.ask(root, ask).await?;
        while let Response::Bytes(bytes) = next(&mut pieces).await? {
            self.tell(News::Text(id, Ok(bytes))).await;
        }
        Ok(())
    }

    /// Reading a plan and its settings is the command line's job, so it is asked to.
    async fn import(&self, Import { dir, file, staged }: &Import) -> Result<String, Refusal> {
        let mut command = tokio::process::Command::new(&self.launch.program);
        command.args(["plan", "import"]).args(staged.then_some("--staged")).arg(dir.join(file));
        command.env_clear().envs(self.launch.env.iter());
        command.env(ralph_ipc::StateDir::VARIABLE, self.launch.state.path());
        let output = command.current_dir(dir).stdin(Stdio::null()).output().await;
        let output = output.map_err(|error| {
            Refusal::invalid(format!("cannot import in {}: {error}", dir.display()))
        })?;
        let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if output.status.success() { Ok(said) } else { Err(Refusal::invalid(said)) }
    }
}

async fn projects(mut connection: Connection) -> Result<Vec<Project>, Absence> {
    let unusable = |error: WireError| Absence::Unusable(error.to_string());
    connection.send(&Request::Projects).await.map_err(unusable)?;
    match connection.receive().await.map_err(unusable)? {
        Some(Response::Projects(projects)) => Ok(projects),
        Some(Response::Refused(refusal)) => Err(Absence::Unusable(refusal.message)),
        _ => Err(Absence::NotRunning),
    }
}

async fn next(connection: &mut Connection) -> Result<Response, Refusal> {
    match connection.receive().await.map_err(Refusal::failed)? {
        Some(Response::Refused(refusal)) => Err(refusal),
        Some(response) => Ok(response),
        None => Err(Refusal::failed("the supervisor went away before it had answered")),
    }
}

//! Each attempt's two logs: a transcript for people, and the bytes as they were printed.
//!
//! One thread writes them all, so a slow disk holds up no async thread. Writers wait only when
//! they are a few megabytes ahead of it.

mod archive;
mod capped;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak, mpsc};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot};

pub(crate) use self::archive::{compress, open, prune};
use self::capped::CappedFile;

const BYTES_IN_FLIGHT: usize = 4 << 20;

/// The file of the log at `stem`.
pub(crate) fn file(stem: &Path, raw: bool) -> PathBuf {
    stem.with_extension(if raw { "raw" } else { "log" })
}

enum Order {
    Write { path: Arc<Path>, bytes: Vec<u8>, _room: Option<OwnedSemaphorePermit> },
    Close(Arc<Path>),
    Watch(PathBuf, Weak<Notify>),
    Confirm(oneshot::Sender<()>),
}

/// The thread that writes logs.
#[derive(Clone)]
pub(crate) struct Scribe {
    orders: mpsc::Sender<Order>,
    room: Arc<Semaphore>,
}

impl Scribe {
    pub(crate) fn start() -> io::Result<Self> {
        let (orders, inbox) = mpsc::channel();
        std::thread::Builder::new().name("ralph-logs".into()).spawn(move || serve(&inbox))?;
        Ok(Self { orders, room: Arc::new(Semaphore::new(BYTES_IN_FLIGHT)) })
    }

    /// The log at `stem`, to be added to.
    pub(crate) fn log(&self, stem: &Path) -> Log {
        let (transcript, raw) = (file(stem, false).into(), file(stem, true).into());
        Log(Some(Arc::new(Files { scribe: self.clone(), transcript, raw })))
    }

    /// Tells `waker` of each write to `path`, for as long as it lives.
    pub(crate) fn watch(&self, path: PathBuf, waker: &Arc<Notify>) {
        self.send(Order::Watch(path, Arc::downgrade(waker)));
    }

    /// Returns once all that was logged before is in its file.
    pub(crate) async fn settle(&self) {
        let (confirm, confirmed) = oneshot::channel();
        self.send(Order::Confirm(confirm));
        let _ = confirmed.await;
    }

    /// Takes `bytes` only once there is room for them, so that a cancelled call loses none.
    async fn write(&self, path: &Arc<Path>, bytes: &mut Vec<u8>) {
        if !bytes.is_empty() {
            let size = bytes.capacity().clamp(256, BYTES_IN_FLIGHT) as u32;
            let _room = self.room.clone().acquire_many_owned(size).await.ok();
            self.send(Order::Write { path: path.clone(), bytes: std::mem::take(bytes), _room });
        }
    }

    fn send(&self, order: Order) {
        // The thread ends only after its last sender.
        let _ = self.orders.send(order);
    }
}

fn serve(inbox: &mpsc::Receiver<Order>) {
    let mut open: HashMap<Arc<Path>, CappedFile> = HashMap::new();
    let mut watchers: Vec<(PathBuf, Weak<Notify>)> = Vec::new();
    for order in inbox {
        let changed = match order {
            Order::Write { path, bytes, .. } => {
                open.entry(path.clone()).or_insert_with(|| CappedFile::open(&path)).write(&bytes);
                path
            }
            Order::Close(path) => {
                if let Some(file) = open.remove(&path) {
                    file.close();
                }
                path
            }
            Order::Watch(path, waker) => {
                watchers.retain(|(_, waker)| waker.strong_count() > 0);
                watchers.push((path, waker));
                continue;
            }
            Order::Confirm(confirm) => {
                let _ = confirm.send(());
                continue;
            }
        };
        let concerned = watchers.iter().filter(|(path, _)| **path == *changed);
        concerned.filter_map(|(_, waker)| waker.upgrade()).for_each(|waker| waker.notify_one());
    }
}

struct Files {
    scribe: Scribe,
    transcript: Arc<Path>,
    raw: Arc<Path>,
}

/// One step's way into a log. The default one keeps nothing.
#[derive(Clone, Default)]
pub(crate) struct Log(Option<Arc<Files>>);

impl Log {
    /// Starts a part of the transcript, in Ralph's own voice.
    pub(crate) async fn heading(&self, text: impl AsRef<str>) {
        self.say(format!("── {}\n", text.as_ref())).await;
    }

    pub(crate) async fn say(&self, text: String) {
        if let Some(files) = &self.0 {
            files.scribe.write(&files.transcript, &mut text.into_bytes()).await;
        }
    }

    /// Moves `bytes` to the raw log.
    pub(crate) async fn raw(&self, bytes: &mut Vec<u8>) {
        match &self.0 {
            Some(files) => files.scribe.write(&files.raw, bytes).await,
            None => bytes.clear(),
        }
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        self.scribe.send(Order::Close(self.transcript.clone()));
        self.scribe.send(Order::Close(self.raw.clone()));
    }
}

//! Noticing that the socket is gone, after which no client could reach or stop this supervisor.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The file that this supervisor's socket was bound to.
#[derive(Clone)]
pub(crate) struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

fn identity(metadata: Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

impl SocketFile {
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), identity: identity(path.metadata()?) })
    }

    fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| identity(metadata) == self.identity)
    }

    /// Removes the file, unless the path has come to mean another supervisor's.
    pub fn remove(&self) {
        if self.is_in_place() {
            std::fs::remove_file(&self.path).ok();
        }
    }

    /// Returns once the file or its directory has been deleted or moved; never, if the system
    /// cannot tell.
    pub async fn gone(&self) {
        let (tell, told) = tokio::sync::oneshot::channel();
        let file = self.clone();
        // A thread of its own, as the runtime would wait for one of its pool to return.
        let watcher = std::thread::Builder::new().name("socket-watch".into());
        let outcome = match watcher.spawn(move || tell.send(file.wait_until_gone())) {
            Ok(_) => told.await.map_err(io::Error::other).flatten(),
            Err(error) => Err(error),
        };
        if let Err(error) = outcome {
            tracing::info!("a deleted state directory will go unnoticed: {error}");
            std::future::pending().await
        }
    }

    #[cfg(target_os = "linux")]
    fn wait_until_gone(&self) -> io::Result<()> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        let events = inotify::init(CreateFlags::CLOEXEC)?;
        let removals = WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        let watched = inotify::add_watch(&events, self.path.with_file_name(""), removals);
        while self.is_in_place() {
            watched?;
            rustix::io::retry_on_intr(|| rustix::io::read(&events, &mut [0; 4096]))?;
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn wait_until_gone(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

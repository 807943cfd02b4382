//! Noticing that the socket is gone, after which no client could reach or stop this supervisor.

use std::io;
use std::path::{Path, PathBuf};

use crate::os::{identity, watch_while};

/// The file that this supervisor's socket was bound to.
#[derive(Clone)]
pub(crate) struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

impl SocketFile {
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), identity: identity(path.metadata()?) })
    }

    fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|metadata| identity(metadata) == self.identity)
    }

    /// Removes the file, unless another supervisor has replaced it.
    pub fn remove(&self) {
        if self.is_in_place() {
            std::fs::remove_file(&self.path).ok();
        }
    }

    /// Returns once the file or its directory has been deleted or moved; never, if the system
    /// cannot tell.
    pub async fn gone(&self) {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let file = self.clone();
        // Not on the blocking pool, which the runtime would wait for at shutdown.
        let watcher = std::thread::Builder::new().name("socket-watch".into());
        let wait = move || watch_while(&file.path.with_file_name(""), || file.is_in_place());
        let outcome = match watcher.spawn(move || sender.send(wait())) {
            Ok(_) => receiver.await.map_err(io::Error::other).flatten(),
            Err(error) => Err(error),
        };
        if let Err(error) = outcome {
            tracing::info!("a deleted state directory will go unnoticed: {error}");
            std::future::pending().await
        }
    }
}

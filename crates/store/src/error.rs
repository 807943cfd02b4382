//! What can go wrong with the database.

use std::path::PathBuf;

use rusqlite::ErrorCode;

/// Why the database could not be opened, read or written.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "the database {} is damaged ({cause}), and was left as it is; move it away with its -wal and \
         -shm files, and put the newest file of {} in its place, or start without one",
        .path.display(), .backups.display()
    )]
    Damaged { path: PathBuf, backups: PathBuf, cause: String },
    #[error(
        "the database {} was written by a newer Ralph (schema {found}, and this one knows {known}), \
         and was left as it is; upgrade Ralph, or set RALPH_STATE_DIR to another directory",
        .path.display()
    )]
    Newer { path: PathBuf, found: i64, known: i64 },
    #[error("the database could not be migrated: {0}")]
    Migration(#[from] refinery::Error),
    #[error("the database failed: {0}")]
    Sql(#[from] rusqlite::Error),
    #[error("{}: {source}", .path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("the database is closed")]
    Closed,
}

impl StoreError {
    /// Whether the cause is a full disk.
    pub fn is_disk_full(&self) -> bool {
        match self {
            Self::Sql(error) => error.sqlite_error_code() == Some(ErrorCode::DiskFull),
            Self::Io { source, .. } => source.kind() == std::io::ErrorKind::StorageFull,
            _ => false,
        }
    }
}

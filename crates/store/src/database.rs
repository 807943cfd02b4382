//! The thread that owns the connection.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction};
use tokio::sync::oneshot;

use crate::StoreError;
use crate::backup::Backups;

mod embedded {
    refinery::embed_migrations!("migrations");
}

pub(crate) type Result<T> = std::result::Result<T, StoreError>;
type Query = Box<dyn FnOnce(&mut Database) + Send>;

/// The database. Clones share one connection, which closes when the last of them is dropped.
#[derive(Clone)]
pub struct Store {
    queries: mpsc::Sender<Query>,
}

impl Store {
    /// Opens the database at `path`, creating or migrating it. One that is damaged, or from a newer
    /// version, is refused and left as it is.
    pub async fn open(path: PathBuf) -> Result<Self> {
        Self::serve(path, Database::open).await
    }

    /// Opens a database that exists, only to read it, whether or not an engine has it open. It is
    /// refused as by [`open`](Self::open). `None` if it has yet to be migrated.
    pub async fn open_read_only(path: PathBuf) -> Result<Option<Self>> {
        let store = Self::serve(path, Database::open_read_only).await?;
        Ok((store.read(schema).await? == known_schema()).then_some(store))
    }

    async fn serve(path: PathBuf, open: fn(&Path) -> Result<Database>) -> Result<Self> {
        let (queries, inbox) = mpsc::channel::<Query>();
        let (opened, result) = oneshot::channel();
        let file = path.clone();
        let serve = move || match open(&file) {
            Ok(mut database) => {
                let _ = opened.send(Ok(()));
                inbox.into_iter().for_each(|query| query(&mut database));
            }
            Err(error) => drop(opened.send(Err(error))),
        };
        (std::thread::Builder::new().name("ralph-store".into()).spawn(serve))
            .map_err(|source| StoreError::Io { path, source })?;
        result.await.map_err(|_| StoreError::Closed)??;
        Ok(Self { queries })
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_thread(|database| query(&database.connection)).await
    }

    /// Runs `change` as one transaction.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.on_thread(|database| {
            database.backups.daily(&database.connection, jiff::ZonedDateTime::now().date());
            let transaction = database.connection.transaction()?;
            let value = change(&transaction)?;
            transaction.commit().map(|()| value)
        })
        .await
    }

    async fn on_thread<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Database) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let query = Box::new(move |database: &mut Database| drop(reply.send(query(database))));
        self.queries.send(query).map_err(|_| StoreError::Closed)?;
        Ok(answer.await.map_err(|_| StoreError::Closed)??)
    }
}

struct Database {
    connection: Connection,
    backups: Backups,
}

impl Database {
    /// Opens the database without writing, and returns it with its schema version. Fails if it is
    /// damaged or newer.
    fn open_checked(path: &Path, flags: OpenFlags) -> Result<(Self, i64)> {
        let backups = Backups::beside(path);
        let damaged = |cause| StoreError::Damaged {
            path: path.to_owned(),
            backups: backups.dir().to_owned(),
            cause,
        };
        let connection = Connection::open_with_flags(path, flags)?;
        // Closing would otherwise checkpoint the WAL into a file that we promise not to change.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let found = match inspect(&connection) {
            Ok((health, schema)) if health == "ok" => schema,
            Ok((health, _)) => return Err(damaged(health.replace('\n', " "))),
            Err(error) if is_damage(&error) => return Err(damaged(error.to_string())),
            Err(error) => return Err(error.into()),
        };
        let known = known_schema();
        if found > known {
            return Err(StoreError::Newer { path: path.to_owned(), found, known });
        }
        Ok((Self { connection, backups }, found))
    }

    fn open_read_only(path: &Path) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Ok(Self::open_checked(path, flags)?.0)
    }

    fn open(path: &Path) -> Result<Self> {
        let (Self { mut connection, backups }, found) =
            Self::open_checked(path, OpenFlags::default())?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        // In WAL mode NORMAL survives any crash of ours. A power cut may cost the last commits,
        // and what landed is then read back from git.
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        connection.pragma_update(None, "foreign_keys", true)?;
        if found < known_schema() {
            if found > 0 {
                backups.before_migration(&connection, found)?;
            }
            embedded::migrations::runner().set_grouped(true).run(&mut connection)?;
        }
        Ok(Self { connection, backups })
    }
}

/// The result of SQLite's `quick_check`, and the schema version. It writes nothing.
fn inspect(db: &Connection) -> rusqlite::Result<(String, i64)> {
    Ok((db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?, schema(db)?))
}

fn schema(db: &Connection) -> rusqlite::Result<i64> {
    if !db.table_exists(None::<&str>, "refinery_schema_history")? {
        return Ok(0);
    }
    db.query_row("SELECT coalesce(max(version), 0) FROM refinery_schema_history", [], |row| {
        row.get(0)
    })
}

fn known_schema() -> i64 {
    let migrations = embedded::migrations::runner();
    migrations.get_migrations().iter().map(|it| i64::from(it.version())).max().unwrap_or(0)
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

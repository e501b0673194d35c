//! The store as one SQLite file. Threads that write at once share one commit, and so one fsync.

use super::backend::{Backend, Event, FORMAT, NO_STORE, NOT_A_STORE, Transaction, Work};
use super::backend::{check_format, locate, sql_limit};
use super::private_file::sync_folder;
use crate::threads::lock;
use crate::{Error, Result, ensure, error};
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

/// "PUFS", in the file's header.
const APPLICATION_ID: i32 = 0x5055_4653;
const SCHEMA: &str = "
    CREATE TABLE chips (id TEXT PRIMARY KEY NOT NULL, record BLOB NOT NULL) STRICT;
    CREATE TABLE nonces (id TEXT, nonce BLOB, PRIMARY KEY (id, nonce)) STRICT, WITHOUT ROWID;
    CREATE TABLE log (
        number INTEGER PRIMARY KEY,
        time INTEGER NOT NULL, id TEXT NOT NULL, event TEXT NOT NULL, detail TEXT NOT NULL
    ) STRICT;";
/// Every commit is synced, and pages that held a model are wiped when they are freed.
const SETTINGS: &str = "
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY; PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4000;";

/// Bounds how long other processes are kept waiting.
const MAX_BATCH: usize = 128;
const BUSY_PAUSE: Duration = Duration::from_micros(250);
/// About a minute.
const BUSY_TRIES: i32 = 200_000;

pub struct Sqlite {
    path: PathBuf,
    writer: Mutex<Writer>,
    /// Threads waiting for `writer`. While there are any, the commit is left to them.
    queued: AtomicUsize,
    reader: Mutex<Connection>,
}

struct Writer {
    connection: Connection,
    /// Writes in the open transaction, and where they will learn whether it committed.
    batch: usize,
    outcome: Arc<OnceLock<Result<()>>>,
}

fn fault(cause: rusqlite::Error) -> Error {
    error!(Store, "the store failed: {cause}")
}

fn run(connection: &Connection, statement: &str) -> Result<()> {
    connection.prepare_cached(statement).and_then(|mut s| s.execute([])).map(drop).map_err(fault)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    // SQLite's own handler backs off to long sleeps, which starves a process among busy ones.
    connection.busy_handler(Some(|tries| {
        std::thread::sleep(BUSY_PAUSE);
        tries < BUSY_TRIES
    }))?;
    connection.execute_batch(SETTINGS)?;
    Ok(connection)
}

fn initialise(path: &Path) -> rusqlite::Result<()> {
    let connection = connect(path)?;
    connection.execute_batch(&format!(
        "BEGIN IMMEDIATE; {SCHEMA} PRAGMA application_id = {APPLICATION_ID};
         PRAGMA user_version = {FORMAT}; COMMIT; PRAGMA journal_mode = WAL;"
    ))
}

/// Builds the store aside, owner-only, so that no process ever sees half of one.
fn create(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let io = |cause| error!(Store, "cannot create the store: {cause}");
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(io)?.into_temp_path();
    initialise(&draft).map_err(fault)?;
    match draft.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != std::io::ErrorKind::AlreadyExists => Err(io(lost.error)),
        _ => sync_folder(folder).map_err(io),
    }
}

/// A store that was copied or restored may have lost its mode. SQLite gives the main file's mode
/// to the side files that it makes from then on.
#[cfg(unix)]
fn make_private(path: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    for suffix in ["", "-wal", "-shm"] {
        let mut file = path.canonicalize()?.into_os_string();
        file.push(suffix);
        if std::fs::metadata(&file).is_ok_and(|found| found.permissions().mode() & 0o077 != 0) {
            std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o600))?;
        }
    }
    Ok(())
}

impl Sqlite {
    pub fn open(path: &Path, may_create: bool) -> Result<Self> {
        // An absolute path is never read as `:memory:` or a URI.
        let absolute = std::path::absolute(path).map_err(|cause| error!(Usage, "{cause}"));
        let opened = absolute.and_then(|absolute| Self::open_absolute(absolute, may_create));
        opened.map_err(|error| error.at(path.display()))
    }

    fn open_absolute(path: PathBuf, may_create: bool) -> Result<Self> {
        match std::fs::metadata(&path) {
            Ok(found) if found.len() > 0 => {}
            _ if !may_create => crate::bail!(Store, "{NO_STORE}"),
            // An empty file, as `mktemp` leaves. If another process got there first, all is well.
            Ok(_) => drop(initialise(&path)),
            Err(_) => create(&path)?,
        }
        let connection = connect(&path).map_err(fault)?;
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
        let ours = pragma("application_id").map_err(fault)? == APPLICATION_ID;
        ensure!(ours, Store, "{NOT_A_STORE}");
        check_format(pragma("user_version").map_err(fault)?)?;
        #[cfg(unix)]
        make_private(&path).map_err(|cause| error!(Store, "cannot make it owner-only: {cause}"))?;
        // A backup made by VACUUM INTO comes back in rollback mode.
        connection.execute_batch("PRAGMA journal_mode = WAL").map_err(fault)?;
        let reader = Mutex::new(connect(&path).map_err(fault)?);
        let writer = Mutex::new(Writer { connection, batch: 0, outcome: Arc::default() });
        Ok(Self { path, writer, queued: AtomicUsize::new(0), reader })
    }
}

impl Writer {
    /// The outer result is the transaction's, and the inner one is the work's.
    fn apply(&mut self, work: Work) -> Result<Result<()>> {
        self.batch += 1;
        if self.batch == 1 {
            run(&self.connection, "BEGIN IMMEDIATE")?;
        }
        run(&self.connection, "SAVEPOINT work")?;
        let done = Error::catch(|| work(&mut Sql(&self.connection)));
        // After some faults, such as a full disk, SQLite has rolled everything back by itself.
        if self.connection.is_autocommit() {
            return Err(done.err().unwrap_or_else(|| error!(Store, "the transaction was lost")));
        }
        if done.is_err() {
            run(&self.connection, "ROLLBACK TO work")?;
        }
        run(&self.connection, "RELEASE work").map(|()| done)
    }

    fn end_batch(&mut self, sound: Result<()>) {
        let committed = sound.and_then(|()| run(&self.connection, "COMMIT"));
        if !self.connection.is_autocommit() {
            // The first fault is the one to report.
            drop(run(&self.connection, "ROLLBACK"));
        }
        self.batch = 0;
        std::mem::take(&mut self.outcome).get_or_init(|| committed);
    }
}

impl Backend for Sqlite {
    fn write(&self, work: Work) -> Result<()> {
        self.queued.fetch_add(1, SeqCst);
        let mut writer = lock(&self.writer);
        self.queued.fetch_sub(1, SeqCst);
        let (applied, outcome) = (writer.apply(work), Arc::clone(&writer.outcome));
        if applied.is_err() || writer.batch >= MAX_BATCH || self.queued.load(SeqCst) == 0 {
            writer.end_batch(applied.clone().map(drop));
        }
        drop(writer);
        outcome
            .wait()
            .clone()
            .and(applied)
            .flatten()
            .map_err(|error| locate(error, self.path.display()))
    }

    fn read(&self, work: Work) -> Result<()> {
        let connection = lock(&self.reader);
        let done = run(&connection, "BEGIN").and_then(|()| {
            let done = Error::catch(|| work(&mut Sql(&connection)));
            done.and(run(&connection, "ROLLBACK"))
        });
        done.map_err(|error| locate(error, self.path.display()))
    }
}

struct Sql<'a>(&'a Connection);

impl Sql<'_> {
    fn change(&self, statement: &str, values: impl rusqlite::Params) -> Result<usize> {
        self.0.prepare_cached(statement).and_then(|mut s| s.execute(values)).map_err(fault)
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut query = self.0.prepare_cached(query).map_err(fault)?;
        query.query_map(values, read).and_then(Iterator::collect).map_err(fault)
    }
}

impl Transaction for Sql<'_> {
    fn record(&mut self, id: &str) -> Result<Option<Vec<u8>>> {
        let query = self.0.prepare_cached("SELECT record FROM chips WHERE id = ?1");
        query
            .and_then(|mut query| query.query_row([id], |row| row.get(0)).optional())
            .map_err(fault)
    }

    fn put_record(&mut self, id: &str, record: &[u8]) -> Result<()> {
        let upsert = "INSERT INTO chips VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2";
        self.change(upsert, (id, record)).map(drop)
    }

    fn ids(&mut self, after: &str, limit: usize) -> Result<Vec<String>> {
        let query = "SELECT id FROM chips WHERE id > ?1 ORDER BY id LIMIT ?2";
        self.rows(query, (after, sql_limit(limit)), |row| row.get(0))
    }

    fn add_nonce(&mut self, id: &str, nonce: &[u8]) -> Result<bool> {
        Ok(self.change("INSERT INTO nonces VALUES (?1, ?2) ON CONFLICT DO NOTHING", (id, nonce))?
            == 1)
    }

    fn nonces(&mut self, id: &str) -> Result<Vec<u8>> {
        let query = "SELECT nonce FROM nonces WHERE id = ?1";
        Ok(self.rows(query, [id], |row| row.get::<_, Vec<u8>>(0))?.concat())
    }

    fn log(&mut self, Event { time, id, event, detail }: &Event) -> Result<()> {
        let insert = "INSERT INTO log (time, id, event, detail) VALUES (?1, ?2, ?3, ?4)";
        self.change(insert, (*time as i64, id, event, detail)).map(drop)
    }

    fn events(&mut self, id: Option<&str>, limit: usize) -> Result<Vec<Event>> {
        let query = "SELECT time, id, event, detail FROM log WHERE ?1 IS NULL OR id = ?1
                     ORDER BY number DESC LIMIT ?2";
        let mut events = self.rows(query, (id, sql_limit(limit)), |row| {
            let time = row.get::<_, i64>(0)? as u64;
            Ok(Event { time, id: row.get(1)?, event: row.get(2)?, detail: row.get(3)? })
        })?;
        events.reverse();
        Ok(events)
    }
}

//! The master's SQLite store: what it knows of each minion, and each job with its results.
//!
//! Every write is a [`Change`]. One master applies its own; a cluster puts them in one order, and each master applies
//! them all to its own store. Whatever may hold a secret is sealed with a key that is kept in `pki_dir`.

mod change;
mod read;
mod repair;
mod troubles;
mod vault;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use change::{Change, Fact, KeyFile, Request, Standing, StoredJob};
use natron_data::{Diagnostic, error};
use natron_ipc::JobState;
pub use read::Reader;
pub(crate) use read::Seen;
use rusqlite::{Connection, ErrorCode, OpenFlags};
pub use troubles::Trouble;
pub(crate) use write::{Effect, Writer};

/// The version of the tables below.
const FORMAT: i64 = 2;

/// The version in which nothing is sealed. The master converts it as it starts.
const PLAIN_FORMAT: i64 = 1;

/// `seal` has one sealed value, which shows whether a key is the store's. `targets` keeps its row ids: without them the
/// results would be in the index, and SQLite reads all of an entry to compare its key.
const TABLES: &str = "
    CREATE TABLE facts (kind TEXT NOT NULL, id TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, id));
    CREATE TABLE jobs (
        jid TEXT PRIMARY KEY, is_held INTEGER NOT NULL, deadline INTEGER NOT NULL, once TEXT UNIQUE, job BLOB NOT NULL
    );
    CREATE INDEX jobs_by_deadline ON jobs (deadline);
    CREATE TABLE targets (
        jid TEXT NOT NULL, id TEXT NOT NULL, state INTEGER NOT NULL, reason TEXT,
        shows_pillar INTEGER NOT NULL DEFAULT 0, result BLOB, PRIMARY KEY (jid, id)
    );
    CREATE INDEX open_targets ON targets (jid) WHERE state < 4;
    CREATE INDEX pillar_results ON targets (id) WHERE shows_pillar;
    CREATE TABLE requests (
        id TEXT NOT NULL, session INTEGER NOT NULL, time INTEGER NOT NULL, nonce TEXT NOT NULL,
        PRIMARY KEY (id, session, time, nonce)
    ) WITHOUT ROWID;
    CREATE TABLE positions (stream TEXT PRIMARY KEY, position INTEGER NOT NULL);
    CREATE TABLE seal (value BLOB NOT NULL);";

/// A minion's requests are remembered for this many seconds before its newest, by its own clock.
const REQUEST_MEMORY: i64 = 600;

pub(crate) fn directory(cachedir: &Path) -> PathBuf {
    cachedir.join("natron")
}

fn path(cachedir: &Path) -> PathBuf {
    directory(cachedir).join("store.db")
}

fn is_corruption(cause: &rusqlite::Error) -> bool {
    matches!(cause.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn failed(cause: rusqlite::Error) -> Diagnostic {
    let problem = error!("the master's store failed: {cause}");
    if is_corruption(&cause) { problem.hint("restart salt-master, which repairs it") } else { problem }
}

/// Opens the file, and gives its format: 0 if it is empty.
fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<(Connection, i64)> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok((connection, format))
}

fn too_new(path: &Path, format: i64) -> Diagnostic {
    error!("{} has format {format}, and this Natron reads {FORMAT}", path.display())
        .hint("a later release wrote it; run that one, or move the file aside")
}

#[cfg(test)]
mod tests;

//! The master's SQLite store: what it knows of each minion, and each job with its results.
//!
//! Every write is a [`Change`]. One master applies its own; a cluster puts them in one order, and each master applies
//! them all to its own store.

mod change;
mod read;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use change::{Change, Fact, Job, State};
use natron_data::{Diagnostic, Result, error};
pub use read::{Progress, Reader};
use rusqlite::{Connection, OpenFlags};
pub(crate) use write::{Effect, Writer};

/// The version of the tables below.
const FORMAT: i64 = 1;

const TABLES: &str = "
    CREATE TABLE facts (kind TEXT NOT NULL, id TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (kind, id));
    CREATE TABLE jobs (jid TEXT PRIMARY KEY, job BLOB NOT NULL, deadline INTEGER NOT NULL, once TEXT UNIQUE);
    CREATE INDEX jobs_by_deadline ON jobs (deadline);
    CREATE TABLE targets (
        jid TEXT NOT NULL, id TEXT NOT NULL, state INTEGER NOT NULL, reason TEXT, result BLOB, PRIMARY KEY (jid, id)
    ) WITHOUT ROWID;
    CREATE INDEX open_targets ON targets (jid) WHERE state < 4;
    CREATE TABLE positions (stream TEXT PRIMARY KEY, position INTEGER NOT NULL);";

fn path(cachedir: &Path) -> PathBuf {
    cachedir.join("natron/store.db")
}

fn failed(cause: rusqlite::Error) -> Diagnostic {
    error!("the master's store failed: {cause}")
}

/// Opens the file, and gives its format: 0 if it is empty.
fn connect(path: &Path, flags: OpenFlags) -> Result<(Connection, i64)> {
    let open = || {
        let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        Ok::<_, rusqlite::Error>((connection, format))
    };
    match open().map_err(crate::cannot("open the store", path))? {
        (_, format) if format > FORMAT => {
            Err(error!("{} has format {format}, and this Natron reads {FORMAT}", path.display())
                .hint("a later release wrote it; run that one, or move the file aside"))
        }
        opened => Ok(opened),
    }
}

#[cfg(test)]
mod tests;

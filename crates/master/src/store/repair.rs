//! Makes the store fit for use as the master starts. One that is of the first format, or is damaged, is copied row by
//! row into a new file, which then takes its place.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use natron_data::Result;
use natron_data::msgpack::Packed;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, params};

use super::vault::Vault;
use super::{Change, FORMAT, Fact, PLAIN_FORMAT, StoredJob, TABLES, connect, failed, is_corruption, too_new};
use crate::{cannot, pki};

/// Returns whether there was no store.
pub(super) fn prepare(path: &Path, vault: &Vault) -> Result<bool> {
    let (old, format) = match connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE) {
        Ok((connection, format)) => (Some(connection), format),
        Err(cause) if is_damage(&cause) => (None, FORMAT),
        Err(cause) => return Err(cannot("open the store", path)(cause)),
    };
    if format > FORMAT {
        return Err(too_new(path, format));
    }
    let damage = match &old {
        Some(connection) => find_damage(connection, format, vault).map_err(failed)?,
        None => Some("it is not a database".to_owned()),
    };
    if format == FORMAT && damage.is_none() {
        return Ok(false);
    }

    let draft = path.with_extension("db-new");
    remove(&draft)?;
    let source = old.map(|connection| Source { connection, format, is_damaged: damage.is_some() });
    write_draft(&draft, source, vault).inspect_err(|_| _ = fs::remove_file(&draft)).map_err(failed)?;
    // One of the first format holds pillar in the clear, so it is not kept.
    let aside = (damage.is_some() && format != PLAIN_FORMAT).then(|| path.with_extension("db.damaged"));
    replace(path, &draft, aside.as_deref())?;
    if let Some(damage) = &damage {
        let kept = aside.map(|aside| format!(" The old file is {}, which may be deleted.", aside.display()));
        tracing::error!(
            "{} is damaged ({damage}), so what could be read of it is in a new one. Jobs, held ones too, and their \
             results may be missing. Minions sign in again, and send their grains and mine.{}",
            path.display(),
            kept.unwrap_or_default()
        );
    }
    Ok(format == 0 && damage.is_none())
}

/// Besides corruption, a table that is not there, or a header that names another format of SQLite's.
fn is_damage(cause: &rusqlite::Error) -> bool {
    is_corruption(cause) || matches!(cause.sqlite_error_code(), None | Some(ErrorCode::Unknown))
}

fn find_damage(store: &Connection, format: i64, vault: &Vault) -> rusqlite::Result<Option<String>> {
    let examine = || {
        // The quick check does not compare indexes with their tables, and a wrong index gives wrong answers.
        let verdict: String = store.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Ok(verdict.lines().last().map(str::to_owned));
        } else if format == PLAIN_FORMAT {
            return Ok(None);
        } else if format != FORMAT {
            let has_tables = store.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
            return Ok(has_tables.then(|| "its format is unknown".to_owned()));
        }
        store.prepare("SELECT 1 FROM facts, jobs, targets, requests, positions")?;
        let fits = store.query_row("SELECT value FROM seal", [], |row| Ok(vault.open_column(row, 0).is_some()))?;
        Ok((!fits).then(|| "it is not sealed with the store.key that is in `pki_dir`".to_owned()))
    };
    match examine() {
        Err(cause) if is_damage(&cause) => Ok(Some(cause.to_string())),
        found => found,
    }
}

struct Source {
    connection: Connection,
    format: i64,
    is_damaged: bool,
}

impl Source {
    /// Of a damaged table, it reads from each end as far as it can.
    fn copy(
        &self,
        select: &str,
        key: &[&str],
        write: impl Fn(&Row<'_>) -> Option<rusqlite::Result<usize>>,
    ) -> rusqlite::Result<()> {
        for direction in ["ASC", "DESC"] {
            let order: Vec<_> = key.iter().map(|column| format!("{column} {direction}")).collect();
            let read = || {
                let mut statement = self.connection.prepare(&format!("{select} ORDER BY {}", order.join(", ")))?;
                let mut rows = statement.query([])?;
                while let Some(row) = rows.next()? {
                    write(row).transpose()?;
                }
                Ok(())
            };
            match read() {
                Err(cause) if self.is_damaged && is_damage(&cause) => {}
                outcome => return outcome,
            }
        }
        Ok(())
    }

    fn copy_all(&self, draft: &Connection, vault: &Vault) -> rusqlite::Result<()> {
        let old = if self.format == PLAIN_FORMAT { &Vault::Plain } else { vault };
        let text = |row: &Row<'_>, column| row.get::<_, String>(column).ok();
        let number = |row: &Row<'_>, column| row.get::<_, i64>(column).ok();
        self.copy("SELECT kind, id, value FROM facts", &["rowid"], |row| {
            // Without the record of its requests, a session would let them be replayed.
            let fact = Fact::named(&text(row, 0)?).filter(|fact| !self.is_damaged || *fact != Fact::Session)?;
            let value = vault.for_fact(fact).seal(&old.for_fact(fact).open_column(row, 2)?);
            Some(
                draft.execute(
                    "INSERT OR IGNORE INTO facts VALUES (?, ?, ?)",
                    params![fact.name(), text(row, 1)?, value],
                ),
            )
        })?;
        let key: &[&str] = if self.format == PLAIN_FORMAT { &["jid", "id"] } else { &["rowid"] };
        self.copy("SELECT jid, id, state, reason, result FROM targets", key, |row| {
            let result = old.open_column(row, 4);
            let shows_pillar = result.as_ref().is_some_and(|result| Change::shows_pillar(result.view()));
            let sealed = result.map(|result| vault.seal(&result));
            let values = params![text(row, 0)?, text(row, 1)?, number(row, 2)?, text(row, 3), shows_pillar, sealed];
            Some(draft.execute("INSERT OR IGNORE INTO targets VALUES (?, ?, ?, ?, ?, ?)", values))
        })?;
        self.copy("SELECT job, once FROM jobs", &["rowid"], |row| {
            let mut job = StoredJob::unpack(old.open_column(row, 0)?.view())?;
            let mut waiting = draft.prepare_cached("SELECT 1 FROM targets WHERE jid = ? AND state = 0").ok()?;
            job.is_held |= waiting.exists([&job.jid]).ok()?;
            let values = params![job.jid, job.is_held, job.deadline, text(row, 1), vault.seal(&job.pack())];
            Some(draft.execute("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, ?)", values))
        })?;
        draft.execute("DELETE FROM targets WHERE jid NOT IN (SELECT jid FROM jobs)", [])?;
        // With no positions, a master reads its cluster's streams again, which gives back what was damaged.
        if !self.is_damaged {
            self.copy("SELECT stream, position FROM positions", &["rowid"], |row| {
                Some(draft.execute("INSERT INTO positions VALUES (?, ?)", params![text(row, 0)?, number(row, 1)?]))
            })?;
        }
        Ok(())
    }
}

fn write_draft(path: &Path, source: Option<Source>, vault: &Vault) -> rusqlite::Result<()> {
    let draft = Connection::open(path)?;
    draft.execute_batch(&format!("PRAGMA journal_mode = OFF; BEGIN; {TABLES} PRAGMA user_version = {FORMAT};"))?;
    draft.execute("INSERT INTO seal VALUES (?)", [vault.seal(&Packed::of(FORMAT))])?;
    if let Some(source) = source.filter(|source| source.format != 0 || source.is_damaged) {
        source.copy_all(&draft, vault)?;
        // The log is about to go, and a loss of power may yet leave the old file in place.
        _ = source.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    }
    draft.execute_batch("COMMIT")
}

fn replace(path: &Path, draft: &Path, aside: Option<&Path>) -> Result<()> {
    fs::File::open(draft).and_then(|file| file.sync_all()).map_err(cannot("sync", draft))?;
    if let Some(aside) = aside {
        remove(aside)?;
        fs::hard_link(path, aside).or_else(|_| fs::rename(path, aside)).map_err(cannot("move", path))?;
    }
    // SQLite would apply the old file's log to the new one.
    remove(&path.with_extension("db-wal"))?;
    remove(&path.with_extension("db-shm"))?;
    pki::sync_parent(path)?;
    fs::rename(draft, path).map_err(cannot("replace", path))?;
    pki::sync_parent(path)
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cannot("delete", path)(cause)),
        _ => Ok(()),
    }
}

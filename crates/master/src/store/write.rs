//! Applies changes.

use std::fs::File;
use std::path::{Path, PathBuf};

use natron_data::Result;
use natron_data::msgpack::Packed;
use rusqlite::{Connection, OpenFlags, Params, params};

use super::{Change, FORMAT, Job, State, TABLES, connect, failed};
use crate::clock::Micros;
use crate::{cannot, pki};

pub(crate) struct Writer {
    connection: Connection,
    path: PathBuf,
    pub is_new: bool,
}

/// What came of a change.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Effect {
    /// It was applied, or had been before.
    pub holds: bool,
    /// The minions whose state it moved.
    pub moved: Vec<String>,
}

impl Writer {
    pub fn open(cachedir: &Path) -> Result<Self> {
        let path = super::path(cachedir);
        pki::private_folder(path.parent().unwrap_or(cachedir))?;
        let (connection, format) = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216;";
        connection.execute_batch(settings).map_err(failed)?;
        if format == 0 {
            connection
                .execute_batch(&format!("BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"))
                .map_err(failed)?;
        }
        Ok(Self { connection, path, is_new: format == 0 })
    }

    /// Applies all of the changes or none, and notes how far in a cluster's streams they reach. They then outlast the
    /// process; after [`Self::sync`], they outlast the machine's power too.
    pub fn apply<'a>(
        &mut self,
        changes: impl Iterator<Item = &'a Change>,
        positions: &[(String, u64)],
    ) -> Result<Vec<Effect>> {
        let apply = || {
            let transaction = self.connection.unchecked_transaction()?;
            let effects = changes.map(|change| self.one(change)).collect::<Result<_, _>>()?;
            for (stream, position) in positions {
                self.run("INSERT OR REPLACE INTO positions VALUES (?, ?)", params![stream, position.cast_signed()])?;
            }
            transaction.commit().map(|()| effects)
        };
        apply().map_err(failed)
    }

    /// SQLite's own syncing would hold back the news of a commit, which need not wait for the disk.
    pub fn sync(&self) -> Result<()> {
        let log = self.path.with_extension("db-wal");
        File::open(&log).and_then(|log| log.sync_data()).map_err(cannot("sync", &log))
    }

    /// Deletes some of the finished jobs whose deadline is before a time. Returns whether there may be more.
    pub fn expire(&mut self, before: Micros) -> Result<bool> {
        const MOST_ROWS: usize = 20_000;
        let expire = || {
            let transaction = self.connection.unchecked_transaction()?;
            let oldest = "SELECT jid FROM jobs WHERE deadline < ? AND NOT EXISTS
                (SELECT 1 FROM targets WHERE targets.jid = jobs.jid AND state < 4) ORDER BY deadline LIMIT 500";
            let jids: Vec<String> = self
                .connection
                .prepare_cached(oldest)?
                .query_map([before], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            let mut rows = 0;
            for jid in &jids {
                rows += self.run("DELETE FROM targets WHERE jid = ?", [jid])?
                    + self.run("DELETE FROM jobs WHERE jid = ?", [jid])?;
                if rows > MOST_ROWS {
                    break;
                }
            }
            transaction.commit().map(|()| !jids.is_empty())
        };
        expire().map_err(failed)
    }

    fn run(&self, statement: &str, params: impl Params) -> rusqlite::Result<usize> {
        self.connection.prepare_cached(statement)?.execute(params)
    }

    fn exists(&self, query: &str, params: impl Params) -> rusqlite::Result<bool> {
        self.connection.prepare_cached(query)?.exists(params)
    }

    fn one(&self, change: &Change) -> rusqlite::Result<Effect> {
        let moved = |ids: Vec<String>| Ok(Effect { holds: true, moved: ids });
        match change {
            Change::Fact { fact, id, value } => {
                match value {
                    Some(value) => self.run(
                        "INSERT OR REPLACE INTO facts VALUES (?, ?, ?)",
                        params![fact.name(), id, value.bytes()],
                    )?,
                    None => self.run("DELETE FROM facts WHERE kind = ? AND id = ?", [fact.name(), id])?,
                };
                moved(Vec::new())
            }
            Change::Job { job, .. } if !self.add_job(job, None)? => {
                let holds =
                    self.exists("SELECT 1 FROM jobs WHERE jid = ? AND job = ?", params![job.jid, job.pack().bytes()])?;
                Ok(Effect { holds, moved: Vec::new() })
            }
            Change::Job { job, targets } => {
                targets.iter().try_for_each(|(id, state)| self.add_target(&job.jid, id, *state))?;
                moved(targets.iter().map(|(id, _)| id.clone()).collect())
            }
            Change::Mark { jid, ids, state, reason } => {
                let ((first, last), mut changed) = (state.sources(), Vec::new());
                let update =
                    "UPDATE targets SET state = ?, reason = ? WHERE jid = ? AND id = ? AND state BETWEEN ? AND ?";
                for id in ids {
                    if self.run(update, params![*state as i64, reason, jid, id, first as i64, last as i64])? > 0 {
                        changed.push(id.clone());
                    }
                }
                moved(changed)
            }
            Change::Result { jid, id, result } => self.add_result(jid, id, result),
            Change::Report { job, id, once, result } => {
                let once = format!("{id}/{once}");
                if !self.add_job(job, Some(&once))? {
                    return Ok(Effect {
                        holds: self.exists("SELECT 1 FROM jobs WHERE once = ?", [once])?,
                        moved: Vec::new(),
                    });
                }
                self.add_target(&job.jid, id, State::Running)?;
                self.add_result(&job.jid, id, result)
            }
        }
    }

    fn add_job(&self, job: &Job, once: Option<&str>) -> rusqlite::Result<bool> {
        Ok(self.run(
            "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?)",
            params![job.jid, job.pack().bytes(), job.deadline, once],
        )? > 0)
    }

    fn add_target(&self, jid: &str, id: &str, state: State) -> rusqlite::Result<()> {
        self.run("INSERT OR IGNORE INTO targets (jid, id, state) VALUES (?, ?, ?)", params![jid, id, state as i64])
            .map(drop)
    }

    /// A result that comes after its job was given up for lost still counts.
    fn add_result(&self, jid: &str, id: &str, result: &Packed) -> rusqlite::Result<Effect> {
        let (state, reason) = Change::ending(result.view());
        let update = "UPDATE targets SET state = ?, reason = ?, result = ?
            WHERE jid = ? AND id = ? AND result IS NULL AND state IN (1, 2, 3, 6)";
        if self.run(update, params![state as i64, reason, result.bytes(), jid, id])? > 0 {
            return Ok(Effect { holds: true, moved: vec![id.to_owned()] });
        }
        let holds = self.exists("SELECT 1 FROM targets WHERE jid = ? AND id = ? AND result IS NOT NULL", [jid, id])?;
        Ok(Effect { holds, moved: Vec::new() })
    }
}

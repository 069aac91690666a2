//! Applies changes.

use std::fs::File;
use std::path::{Path, PathBuf};

use natron_data::Result;
use natron_data::msgpack::Packed;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, params};

use super::vault::Vault;
use super::{
    Change, Fact, JobState, KeyFile, REQUEST_MEMORY, Request, Standing, StoredJob, connect, failed, repair, troubles,
};
use crate::clock::Micros;
use crate::{cannot, pki};

pub(crate) struct Writer {
    connection: Connection,
    path: PathBuf,
    vault: Vault,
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
    /// Only one process may call it at a time.
    pub fn open(cachedir: &Path, pki_dir: &Path) -> Result<Self> {
        let path = super::path(cachedir);
        pki::private_directory(&super::directory(cachedir))?;
        let vault = Vault::load_or_create(pki_dir)?;
        let is_new = repair::prepare(&path, &vault)?;
        let (connection, _) = connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(failed)?;
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216;";
        connection.execute_batch(settings).map_err(failed)?;
        // The first read makes the log, whose name must last as what is synced to it does.
        connection.execute_batch("SELECT 1 FROM seal WHERE 0").map_err(failed)?;
        pki::sync_parent(&path)?;
        Ok(Self { connection, path, vault, is_new })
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

    /// Empties the log, which still has the pages of what has been deleted.
    pub fn erase_log(&self) -> Result<()> {
        self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").map_err(failed)
    }

    /// Deletes some of the finished jobs whose deadline is before a time, and gives each with whether it was held.
    /// Unless it gives none, there may be more.
    pub fn expire(&mut self, before: Micros) -> Result<Vec<(String, bool)>> {
        const MOST_ROWS: usize = 20_000;
        let expire = || {
            let transaction = self.connection.unchecked_transaction()?;
            let oldest = "SELECT jid, is_held FROM jobs WHERE deadline < ? AND NOT EXISTS
                (SELECT 1 FROM targets WHERE targets.jid = jobs.jid AND state < 4) ORDER BY deadline LIMIT 500";
            let jobs: Vec<(String, bool)> = self
                .connection
                .prepare_cached(oldest)?
                .query_map([before], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect::<Result<_, _>>()?;
            let mut rows = 0;
            let mut expired = Vec::new();
            for (jid, is_held) in jobs {
                rows += self.run("DELETE FROM targets WHERE jid = ?", [&jid])?
                    + self.run("DELETE FROM jobs WHERE jid = ?", [&jid])?;
                expired.push((jid, is_held));
                if rows > MOST_ROWS {
                    break;
                }
            }
            transaction.commit().map(|()| expired)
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
                Ok(Effect { holds: self.set_fact(*fact, id, value.as_ref())?, moved: Vec::new() })
            }
            Change::Request(request) => Ok(Effect { holds: self.add_request(request)?, moved: Vec::new() }),
            Change::Restated { job, targets } => {
                let mut changed = Vec::new();
                if self.add_job(job, None)? || self.has_job(job)? {
                    for target in targets {
                        changed.extend(self.advance(&job.jid, target)?.then(|| target.id.clone()));
                    }
                }
                moved(changed)
            }
            Change::Joined { jid, .. } if !self.exists("SELECT 1 FROM jobs WHERE jid = ?", [jid])? => {
                Ok(Effect::default())
            }
            Change::Joined { jid, targets } => {
                let mut changed = Vec::new();
                for target in targets {
                    changed.extend(self.join(jid, target)?.then(|| target.id.clone()));
                }
                moved(changed)
            }
            Change::Job { job, .. } if !self.add_job(job, None)? => {
                Ok(Effect { holds: self.has_job(job)?, moved: Vec::new() })
            }
            Change::Job { job, targets } => {
                targets.iter().try_for_each(|(id, state)| self.add_target(&job.jid, id, *state))?;
                moved(targets.iter().map(|(id, _)| id.clone()).collect())
            }
            Change::Mark { jid, ids, state, reason } => {
                let (first, last) = state.sources();
                let mut changed = Vec::new();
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
                // A job of `salt-ssh` has a report from each host.
                if !self.add_job(job, Some(&once))? && !self.has_job(job)? {
                    return Ok(Effect {
                        holds: self.exists("SELECT 1 FROM jobs WHERE once = ?", [once])?,
                        moved: Vec::new(),
                    });
                }
                self.add_target(&job.jid, id, JobState::Running)?;
                self.add_result(&job.jid, id, result)
            }
        }
    }

    fn stored(&self, vault: &Vault, query: &str, params: impl Params) -> rusqlite::Result<Option<Packed>> {
        let mut statement = self.connection.prepare_cached(query)?;
        Ok(statement.query_row(params, |row| Ok(vault.open_column(row, 0))).optional()?.flatten())
    }

    /// Returns false for a version of a key file that a later one has replaced.
    fn set_fact(&self, fact: Fact, id: &str, value: Option<&Packed>) -> rusqlite::Result<bool> {
        let vault = self.vault.for_fact(fact);
        if let (Fact::Keys, Some(value)) = (fact, value) {
            let stored = self.stored(vault, "SELECT value FROM facts WHERE kind = ? AND id = ?", [fact.name(), id])?;
            if stored.is_some_and(|stored| KeyFile::unpack(stored.view()).is_later_than(&KeyFile::unpack(value.view())))
            {
                return Ok(false);
            }
        }
        let write = || match value {
            Some(value) => {
                self.run("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", params![fact.name(), id, vault.seal(value)])
            }
            None => self.forget_fact(fact, id),
        };
        if fact == Fact::Pillar {
            // Overwriting what is freed costs too much for every job that expires.
            self.connection.pragma_update(None, "secure_delete", true)?;
            write()?;
            self.connection.pragma_update(None, "secure_delete", false)?;
        } else {
            write()?;
        }
        if matches!(fact, Fact::Highstate | Fact::Drift) {
            let query = "SELECT value FROM facts WHERE kind = ? AND id = ?";
            let known = self.stored(&self.vault, query, [Fact::Troubles.name(), id])?.unwrap_or_default();
            if let Some(now) = troubles::after(known.view(), fact, value, crate::clock::now()) {
                self.set_fact(Fact::Troubles, id, Some(&now).filter(|now| now.view().is_truthy()))?;
            }
        }
        Ok(true)
    }

    fn forget_fact(&self, fact: Fact, id: &str) -> rusqlite::Result<usize> {
        if fact == Fact::Session {
            self.run("DELETE FROM requests WHERE id = ?", [id])?;
        } else if fact == Fact::Pillar {
            let erase = "UPDATE targets SET result = NULL, shows_pillar = 0, reason = ? WHERE id = ? AND shows_pillar";
            self.run(erase, ["The result was deleted with the minion's pillar", id])?;
        }
        self.run("DELETE FROM facts WHERE kind = ? AND id = ?", [fact.name(), id])
    }

    fn add_request(&self, Request { id, session, time, nonce }: &Request) -> rusqlite::Result<bool> {
        self.run(
            "DELETE FROM requests WHERE id = ? AND (session, time) < (?, ?)",
            params![id, session, time - REQUEST_MEMORY],
        )?;
        Ok(self.run("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?)", params![id, session, time, nonce])? > 0)
    }

    fn add_job(&self, job: &StoredJob, once: Option<&str>) -> rusqlite::Result<bool> {
        let values = params![job.jid, job.is_held, job.deadline, once, self.vault.seal(&job.pack())];
        Ok(self.run("INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, ?)", values)? > 0)
    }

    /// Whether the job with that id is this one, and not another master's.
    fn has_job(&self, job: &StoredJob) -> rusqlite::Result<bool> {
        let stored = self.stored(&self.vault, "SELECT job FROM jobs WHERE jid = ?", [&job.jid])?;
        let stored = stored.and_then(|stored| StoredJob::unpack(stored.view()));
        Ok(stored.is_some_and(|stored| stored.load == job.load && stored.deadline == job.deadline))
    }

    /// A job that has ended here stays as it is, and one that has been sent does not expire.
    fn advance(&self, jid: &str, target: &Standing) -> rusqlite::Result<bool> {
        let upsert = "INSERT INTO targets (jid, id, state, reason) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET state = ?3, reason = ?4 WHERE state < min(4, ?3) AND (?3 != 5 OR state = 0)";
        Ok(self.run(upsert, params![jid, target.id, target.state as i64, target.reason])? > 0)
    }

    /// A minion that one syndic could not reach, or that did not match there, may have the job through another.
    fn join(&self, jid: &str, target: &Standing) -> rusqlite::Result<bool> {
        let upsert = "INSERT INTO targets (jid, id, state, reason) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET state = ?3, reason = ?4 WHERE state < min(4, ?3) OR (state IN (5, 7) AND ?3 < 4)";
        Ok(self.run(upsert, params![jid, target.id, target.state as i64, target.reason])? > 0)
    }

    fn add_target(&self, jid: &str, id: &str, state: JobState) -> rusqlite::Result<()> {
        self.run("INSERT OR IGNORE INTO targets (jid, id, state) VALUES (?, ?, ?)", params![jid, id, state as i64])
            .map(drop)
    }

    /// A result that comes after its job was given up for lost still counts.
    fn add_result(&self, jid: &str, id: &str, result: &Packed) -> rusqlite::Result<Effect> {
        let (state, reason) = Change::ending(result.view());
        let update = "UPDATE targets SET state = ?, reason = ?, shows_pillar = ?, result = ?
            WHERE jid = ? AND id = ? AND result IS NULL AND state IN (1, 2, 3, 6)";
        if self.run(
            update,
            params![state as i64, reason, Change::shows_pillar(result.view()), self.vault.seal(result), jid, id],
        )? > 0
        {
            return Ok(Effect { holds: true, moved: vec![id.to_owned()] });
        }
        let holds = self.exists(
            "SELECT 1 FROM targets WHERE jid = ? AND id = ? AND (state = 4 OR result IS NOT NULL)",
            [jid, id],
        )?;
        Ok(Effect { holds, moved: Vec::new() })
    }
}

//! Reads the store, whether or not the master is running.

use std::path::Path;

use natron_data::Result;
use natron_data::msgpack::{Packed, View};
use natron_ipc::Progress;
use rusqlite::{Connection, OpenFlags, Params, Row, params};

use super::vault::Vault;
use super::{
    Change, FORMAT, Fact, JobState, KeyFile, PLAIN_FORMAT, REQUEST_MEMORY, Request, Standing, StoredJob, TABLES,
    connect, failed, too_new,
};

pub struct Reader {
    connection: Connection,
    vault: Vault,
}

/// Whether a request has been acted on.
#[derive(Debug, PartialEq)]
pub(crate) enum Seen {
    Never,
    Before,
    /// It is older than those that are remembered.
    Perhaps,
}

impl Reader {
    /// A master that has never run has an empty store.
    pub fn open(cachedir: &Path, pki_dir: &Path) -> Result<Self> {
        let path = super::path(cachedir);
        if path.try_exists().map_err(crate::cannot("open the store", &path))?
            && let (connection, format @ 1..) = connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?
        {
            let vault = match format {
                PLAIN_FORMAT => Vault::Plain,
                FORMAT => Vault::load(pki_dir)?,
                _ => return Err(too_new(&path, format)),
            };
            connection.execute_batch("PRAGMA cache_size = -256").map_err(failed)?;
            return Ok(Self { connection, vault });
        }
        let connection = Connection::open_in_memory().map_err(failed)?;
        connection.execute_batch(TABLES).map_err(failed)?;
        Ok(Self { connection, vault: Vault::Plain })
    }

    /// `read` gives `None` for a row that is damaged, which must not keep the others from being read.
    fn rows<T>(&self, query: &str, params: impl Params, mut read: impl FnMut(&Row<'_>) -> Option<T>) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(query).map_err(failed)?;
        let mut found = Vec::new();
        for row in statement.query_map(params, |row| Ok(read(row))).map_err(failed)? {
            match row.map_err(failed)? {
                Some(value) => found.push(value),
                None => tracing::error!("a record in the master's store is damaged, and is left out"),
            }
        }
        Ok(found)
    }

    fn exists(&self, query: &str, params: impl Params) -> Result<bool> {
        self.connection.prepare_cached(query).and_then(|mut statement| statement.exists(params)).map_err(failed)
    }

    fn job_in(&self, row: &Row<'_>) -> Option<StoredJob> {
        StoredJob::unpack(self.vault.open_column(row, 0)?.view())
    }

    /// Has all that `read` does see one state of the store, which is also quicker.
    pub fn at_once<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _transaction = self.connection.unchecked_transaction().map_err(failed)?;
        read()
    }

    pub fn with_fact<T>(&self, fact: Fact, id: &str, read: impl Fn(View<'_>) -> T) -> Result<Option<T>> {
        Ok(self.fact(fact, id)?.map(|value| read(value.view())))
    }

    pub fn fact(&self, fact: Fact, id: &str) -> Result<Option<Packed>> {
        let query = "SELECT value FROM facts WHERE kind = ? AND id = ?";
        Ok(self.rows(query, [fact.name(), id], |row| self.vault.for_fact(fact).open_column(row, 0))?.pop())
    }

    pub(crate) fn key_file(&self, path: &str) -> Result<Option<KeyFile>> {
        self.with_fact(Fact::Keys, path, KeyFile::unpack)
    }

    pub(crate) fn has_fact_over(&self, fact: Fact, id: &str, bytes: usize) -> Result<bool> {
        let query = "SELECT 1 FROM facts WHERE kind = ? AND id = ? AND length(value) > ?";
        self.exists(query, params![fact.name(), id, bytes as i64])
    }

    /// The minions of which a kind of fact is known, sorted.
    pub fn ids_with(&self, fact: Fact) -> Result<Vec<String>> {
        self.rows("SELECT id FROM facts WHERE kind = ? ORDER BY id", [fact.name()], |row| row.get(0).ok())
    }

    /// Shows `see` each fact of a kind that is in a later row than this one, with its id and its row.
    pub fn each_fact_after(&self, fact: Fact, first: i64, mut see: impl FnMut(&str, i64, View<'_>)) -> Result<()> {
        let read = |row: &Row<'_>| {
            let value = self.vault.for_fact(fact).open_column(row, 2)?;
            see(row.get_ref(0).ok()?.as_str().ok()?, row.get(1).ok()?, value.view());
            Some(())
        };
        let query = "SELECT id, rowid, value FROM facts WHERE kind = ? AND +rowid > ? ORDER BY id";
        self.rows(query, params![fact.name(), first], read).map(drop)
    }

    /// The sum of the rows of a kind of fact. Each write makes a new row, so it differs once one is written or forgotten,
    /// unless the newest row of all is forgotten and then written again. Only the index is read.
    pub fn stamp_of(&self, fact: Fact) -> Result<i64> {
        let query = "SELECT ifnull(sum(rowid), 0) FROM facts WHERE kind = ?";
        Ok(self.rows(query, [fact.name()], |row| row.get(0).ok())?.pop().unwrap_or(0))
    }

    /// Differs from this reader's last answer if anything has been stored since.
    pub fn version(&self) -> Result<i64> {
        self.connection.pragma_query_value(None, "data_version", |row| row.get(0)).map_err(failed)
    }

    /// Shows `see` each job from a row on, with its row. Rows are in the order in which their jobs were stored.
    pub fn each_job_from(&self, first: i64, mut see: impl FnMut(i64, StoredJob)) -> Result<()> {
        let read = |row: &Row<'_>| {
            see(row.get(1).ok()?, self.job_in(row)?);
            Some(())
        };
        self.rows("SELECT job, rowid FROM jobs WHERE rowid >= ? ORDER BY rowid", [first], read).map(drop)
    }

    pub fn jid_in_row(&self, row: i64) -> Result<Option<String>> {
        Ok(self.rows("SELECT jid FROM jobs WHERE rowid = ?", [row], |row| row.get(0).ok())?.pop())
    }

    /// The ids of the jobs that some minion has yet to finish, from the oldest.
    pub fn open_jids(&self) -> Result<Vec<String>> {
        self.rows("SELECT DISTINCT jid FROM targets WHERE state < 4 ORDER BY jid", [], |row| row.get(0).ok())
    }

    pub(crate) fn ids_with_pillar_results(&self) -> Result<Vec<String>> {
        self.rows("SELECT DISTINCT id FROM targets WHERE shows_pillar", [], |row| row.get(0).ok())
    }

    pub fn job(&self, jid: &str) -> Result<Option<StoredJob>> {
        Ok(self.rows("SELECT job FROM jobs WHERE jid = ?", [jid], |row| self.job_in(row))?.pop())
    }

    pub(crate) fn is_held(&self, jid: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM jobs WHERE jid = ? AND is_held", [jid])
    }

    pub fn has_target(&self, jid: &str, id: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM targets WHERE jid = ? AND id = ?", [jid, id])
    }

    /// Every job id, from the oldest.
    pub fn jids(&self) -> Result<Vec<String>> {
        self.rows("SELECT jid FROM jobs ORDER BY jid", [], |row| row.get(0).ok())
    }

    pub(crate) fn newest_jid(&self) -> Result<Option<String>> {
        Ok(self.rows("SELECT jid FROM jobs ORDER BY jid DESC LIMIT 1", [], |row| row.get(0).ok())?.pop())
    }

    /// The jobs that some minion has yet to finish.
    pub fn open_jobs(&self) -> Result<Vec<StoredJob>> {
        self.rows(
            "SELECT job FROM jobs WHERE jid IN (SELECT jid FROM targets WHERE state < 4) ORDER BY jid",
            [],
            |row| self.job_in(row),
        )
    }

    /// Each of a job's minions, by id, without their results.
    pub fn states(&self, jid: &str) -> Result<Vec<Progress>> {
        self.rows("SELECT id, state, reason FROM targets WHERE jid = ? ORDER BY id", [jid], |row| {
            let state = JobState::numbered(row.get(1).ok()?)?;
            let reason = row.get::<_, Option<String>>(2).ok()?.unwrap_or_else(|| state.usual_reason().to_owned());
            Some(Progress { jid: jid.to_owned(), id: row.get(0).ok()?, state, reason, result: None })
        })
    }

    pub fn state(&self, jid: &str, id: &str) -> Result<Option<JobState>> {
        let query = "SELECT state FROM targets WHERE jid = ? AND id = ?";
        Ok(self.rows(query, [jid, id], |row| JobState::numbered(row.get(0).ok()?))?.pop())
    }

    pub fn result(&self, jid: &str, id: &str) -> Result<Option<Packed>> {
        let query = "SELECT result FROM targets WHERE jid = ? AND id = ? AND result IS NOT NULL";
        Ok(self.rows(query, [jid, id], |row| self.vault.open_column(row, 0))?.pop())
    }

    /// Each result of a job, by id.
    pub fn results(&self, jid: &str) -> Result<Vec<(String, Packed)>> {
        let query = "SELECT id, result FROM targets WHERE jid = ? AND result IS NOT NULL ORDER BY id";
        self.rows(query, [jid], |row| Some((row.get(0).ok()?, self.vault.open_column(row, 1)?)))
    }

    /// The changes that give another store a job as this one has it. Its results are read one at a time.
    pub fn restate_job<'a>(&'a self, jid: &'a str) -> Result<impl Iterator<Item = Result<Change>> + 'a> {
        let query = "SELECT id, state, reason, result IS NOT NULL FROM targets WHERE jid = ? ORDER BY id";
        let mut with_results = Vec::new();
        let targets = self.rows(query, [jid], |row| {
            let id: String = row.get(0).ok()?;
            if row.get(3).ok()? {
                // Its result is what ends it.
                with_results.push(id.clone());
                return Some(Standing { id, state: JobState::Running, reason: None });
            }
            Some(Standing { id, state: JobState::numbered(row.get(1).ok()?)?, reason: row.get(2).ok()? })
        })?;
        let job = self.job(jid)?.map(|job| Ok(Change::Restated { job, targets }));
        let results = with_results.into_iter().filter_map(move |id| {
            let result = self.result(jid, &id).transpose()?;
            Some(result.map(|result| Change::Result { jid: jid.to_owned(), id, result }))
        });
        Ok(job.into_iter().chain(results))
    }

    pub(crate) fn seen(&self, Request { id, session, time, nonce }: &Request) -> Result<Seen> {
        let same = "SELECT 1 FROM requests WHERE id = ? AND session = ? AND time = ? AND nonce = ?";
        let much_later = "SELECT 1 FROM requests WHERE id = ? AND session = ? AND time > ?";
        Ok(if self.exists(same, params![id, session, time, nonce])? {
            Seen::Before
        } else if self.exists(much_later, params![id, session, time + REQUEST_MEMORY])? {
            Seen::Perhaps
        } else {
            Seen::Never
        })
    }

    /// How far in one of a cluster's streams the store has come.
    pub(crate) fn position(&self, stream: &str) -> Result<Option<u64>> {
        let query = "SELECT position FROM positions WHERE stream = ?";
        Ok(self.rows(query, params![stream], |row| row.get::<_, i64>(0).ok().map(i64::cast_unsigned))?.pop())
    }
}

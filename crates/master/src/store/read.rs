//! Reads the store, whether or not the master is running.

use std::path::Path;

use natron_data::msgpack::{Packed, View};
use natron_data::{Result, error, packed};
use rusqlite::{Connection, OpenFlags, Params, Row, params};

use super::{Fact, Job, State, TABLES, connect, failed};

pub struct Reader(Connection);

/// Where a job stands on one minion.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub jid: String,
    pub id: String,
    pub state: State,
    pub reason: String,
    /// The minion's whole answer: `return`, `retcode`, `out` and the rest.
    pub result: Option<Packed>,
}

impl Progress {
    pub(crate) fn pack(jid: &str, id: &str, state: State, reason: Option<&str>, result: Option<&Packed>) -> Packed {
        packed! { "progress" => state as i64, "jid" => jid, "id" => id, "reason" => reason, "result" => result }
    }

    pub(crate) fn unpack(fields: View<'_>) -> Option<Self> {
        let state = State::numbered(fields.get("progress")?.as_int()?)?;
        Some(Self {
            jid: fields.text("jid")?.to_owned(),
            id: fields.text("id")?.to_owned(),
            state,
            reason: fields.text("reason").unwrap_or(state.usual_reason()).to_owned(),
            result: fields.get("result").filter(|result| result.is_map()).map(View::to_packed),
        })
    }
}

fn view<'a>(row: &'a Row<'_>, column: usize) -> Option<View<'a>> {
    View::parse(row.get_ref(column).ok()?.as_blob().ok()?).ok()
}

fn job(row: &Row<'_>) -> Option<Job> {
    Job::unpack(view(row, 0)?)
}

impl Reader {
    /// A master that has never run has an empty store.
    pub fn open(cachedir: &Path) -> Result<Self> {
        let path = super::path(cachedir);
        if path.try_exists().map_err(crate::cannot("open the store", &path))?
            && let (connection, 1..) = connect(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?
        {
            connection.execute_batch("PRAGMA cache_size = -256").map_err(failed)?;
            return Ok(Self(connection));
        }
        let connection = Connection::open_in_memory().map_err(failed)?;
        connection.execute_batch(TABLES).map(|()| Self(connection)).map_err(failed)
    }

    /// `read` gives `None` for a row that is damaged.
    fn rows<T>(&self, query: &str, params: impl Params, mut read: impl FnMut(&Row<'_>) -> Option<T>) -> Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(query).map_err(failed)?;
        let rows = statement.query_map(params, |row| Ok(read(row))).map_err(failed)?;
        rows.map(|row| row.map_err(failed)?.ok_or_else(|| error!("a record in the master's store is damaged")))
            .collect()
    }

    /// Has all that `read` does see one state of the store, which is also quicker.
    pub fn at_once<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let _transaction = self.0.unchecked_transaction().map_err(failed)?;
        read()
    }

    pub fn with_fact<T>(&self, fact: Fact, id: &str, read: impl Fn(View<'_>) -> T) -> Result<Option<T>> {
        let query = "SELECT value FROM facts WHERE kind = ? AND id = ?";
        Ok(self.rows(query, [fact.name(), id], |row| view(row, 0).map(&read))?.pop())
    }

    pub fn fact(&self, fact: Fact, id: &str) -> Result<Option<Packed>> {
        self.with_fact(fact, id, |value| value.to_packed())
    }

    /// The minions of which a kind of fact is known, sorted.
    pub fn ids_with(&self, fact: Fact) -> Result<Vec<String>> {
        self.rows("SELECT id FROM facts WHERE kind = ? ORDER BY id", [fact.name()], |row| row.get(0).ok())
    }

    pub fn job(&self, jid: &str) -> Result<Option<Job>> {
        Ok(self.rows("SELECT job FROM jobs WHERE jid = ?", [jid], job)?.pop())
    }

    /// Every job id, from the oldest.
    pub fn jids(&self) -> Result<Vec<String>> {
        self.rows("SELECT jid FROM jobs ORDER BY jid", [], |row| row.get(0).ok())
    }

    pub(crate) fn newest_jid(&self) -> Result<Option<String>> {
        Ok(self.rows("SELECT jid FROM jobs ORDER BY jid DESC LIMIT 1", [], |row| row.get(0).ok())?.pop())
    }

    /// The jobs that some minion has yet to finish.
    pub fn open_jobs(&self) -> Result<Vec<Job>> {
        self.rows("SELECT job FROM jobs WHERE jid IN (SELECT jid FROM targets WHERE state < 4) ORDER BY jid", [], job)
    }

    /// Each of a job's minions, by id, without their results.
    pub fn states(&self, jid: &str) -> Result<Vec<Progress>> {
        self.rows("SELECT id, state, reason FROM targets WHERE jid = ? ORDER BY id", [jid], |row| {
            let state = State::numbered(row.get(1).ok()?)?;
            let reason = row.get::<_, Option<String>>(2).ok()?.unwrap_or_else(|| state.usual_reason().to_owned());
            Some(Progress { jid: jid.to_owned(), id: row.get(0).ok()?, state, reason, result: None })
        })
    }

    pub fn result(&self, jid: &str, id: &str) -> Result<Option<Packed>> {
        let query = "SELECT result FROM targets WHERE jid = ? AND id = ? AND result IS NOT NULL";
        Ok(self.rows(query, [jid, id], |row| view(row, 0).map(View::to_packed))?.pop())
    }

    /// Each result of a job, by id.
    pub fn results(&self, jid: &str) -> Result<Vec<(String, Packed)>> {
        let query = "SELECT id, result FROM targets WHERE jid = ? AND result IS NOT NULL ORDER BY id";
        self.rows(query, [jid], |row| Some((row.get(0).ok()?, view(row, 1)?.to_packed())))
    }

    /// How far in one of a cluster's streams the store has come.
    pub(crate) fn position(&self, stream: &str) -> Result<Option<u64>> {
        let query = "SELECT position FROM positions WHERE stream = ?";
        Ok(self.rows(query, params![stream], |row| row.get::<_, i64>(0).ok().map(i64::cast_unsigned))?.pop())
    }
}

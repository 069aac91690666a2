//! One file for each job that a master above may still be owed something of.
//!
//! It is named by the job's id here. Its first line is the id that the master gave, and each other line is a minion
//! whose result that master has stored.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use natron_data::Result;
use natron_host::failure;
use natron_session::backlog::names_in;

use crate::store;

pub(super) struct Records(PathBuf);

pub(super) struct Record {
    pub jid: String,
    pub upper_jid: String,
    pub delivered: HashSet<String>,
}

impl Records {
    pub fn open(directory: &Path, master: &str) -> Result<Self> {
        let directory = directory.join("relayed").join(master);
        store::private_directory(&directory).map(|()| Self(directory))
    }

    pub fn all(&self) -> Vec<Record> {
        let read = |jid: String| {
            let text = String::from_utf8_lossy(&fs::read(self.0.join(&jid)).ok()?).into_owned();
            // A line that was cut short may be the start of another minion's id.
            let mut lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(str::to_owned);
            Some(Record { upper_jid: lines.next().unwrap_or_else(|| jid.clone()), delivered: lines.collect(), jid })
        };
        names_in(&self.0).into_iter().filter_map(read).collect()
    }

    pub fn create(&self, jid: &str, upper_jid: &str) -> Result<()> {
        store::replace(&self.0.join(jid), format!("{upper_jid}\n").as_bytes(), 0o600)
    }

    /// If this is lost, the results are only sent again.
    pub fn add_delivered<'a>(&self, jid: &str, ids: impl Iterator<Item = &'a String>) {
        let lines = String::from_iter(ids.flat_map(|id| [id, "\n"]));
        _ = File::options().append(true).open(self.0.join(jid)).and_then(|mut file| file.write_all(lines.as_bytes()));
    }

    pub fn remove(&self, jid: &str) {
        let path = self.0.join(jid);
        match fs::remove_file(&path) {
            Err(cause) if path.exists() => tracing::error!("{}", failure("remove", &path, &cause)),
            _ => {}
        }
    }
}

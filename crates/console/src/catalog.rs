//! An index of the stored jobs. The store seals each job, so it cannot search them itself.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use natron_data::msgpack::View;
use natron_data::{Result, glob};
use natron_master::store::{Reader, StoredJob};

use crate::lock;

/// A longer target is cut short.
const LONGEST_TARGET: usize = 200;
/// How often the jobs that have expired are dropped.
const PRUNING: Duration = Duration::from_secs(600);

pub(crate) struct Entry {
    /// Empty for a job that a minion began.
    pub user: Arc<str>,
    pub function: Arc<str>,
    pub target: Box<str>,
    reach: Reach,
}

/// What the target says of the ids that it can mean.
enum Reach {
    Glob,
    List,
    Unknown,
}

/// A job's `fun` or `tgt`, which is a word or a list of them.
pub(crate) fn words(field: View<'_>) -> String {
    field.as_str().map_or_else(|| Vec::from_iter(field.texts()).join(","), str::to_owned)
}

impl Entry {
    pub fn may_reach(&self, id: &str) -> bool {
        match self.reach {
            Reach::Glob => *self.target == *id || glob::matches(&self.target, id),
            Reach::List => self.target.contains(id),
            Reach::Unknown => true,
        }
    }

    /// What programs ask in order to show something, and the steps of a rollout. They would crowd out what people did,
    /// so a list has them only when it is searched.
    pub fn is_routine(&self) -> bool {
        matches!(&*self.function, "saltutil.find_job" | "state.history" | "schedule.list")
            || self.function.starts_with("rollout.")
    }
}

#[derive(Default)]
struct Index {
    entries: BTreeMap<Box<str>, Entry>,
    names: HashSet<Arc<str>>,
    /// The last row that was read, and its job.
    last: Option<(i64, String)>,
    pruned: Option<Instant>,
}

impl Index {
    fn name(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }

    fn add(&mut self, row: i64, job: StoredJob) {
        let load = job.load.view();
        let target = words(load.field("tgt"));
        let reach = match load.text("tgt_type") {
            _ if target.len() > LONGEST_TARGET => Reach::Unknown,
            Some("glob") => Reach::Glob,
            Some("list") => Reach::List,
            _ => Reach::Unknown,
        };
        let user = self.name(load.text("user").unwrap_or_default());
        let function = self.name(&format!("{:.LONGEST_TARGET$}", words(load.field("fun"))));
        let target = format!("{target:.LONGEST_TARGET$}").into();
        self.entries.insert(job.jid.as_str().into(), Entry { user, function, target, reach });
        self.last = Some((row, job.jid));
    }

    fn update(&mut self, store: &Reader) -> Result<()> {
        // SQLite uses the number of its last row again once that has been deleted.
        if let Some((row, jid)) = &self.last
            && store.jid_in_row(*row)?.as_ref() != Some(jid)
        {
            *self = Self::default();
        }
        store.each_job_from(self.last.as_ref().map_or(0, |(row, _)| row + 1), |row, job| self.add(row, job))?;
        if self.pruned.get_or_insert_with(Instant::now).elapsed() > PRUNING {
            let kept = store.jids()?;
            self.entries.retain(|jid, _| kept.binary_search_by(|own| own.as_str().cmp(jid)).is_ok());
            self.names.retain(|name| Arc::strong_count(name) > 1);
            self.pruned = None;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Catalog(Mutex<Index>);

impl Catalog {
    pub fn update(&self, store: &Reader) -> Result<()> {
        lock(&self.0).update(store)
    }

    /// The newest jobs that are wanted, of those before a job id unless that is empty.
    pub fn find(
        &self,
        store: &Reader,
        before: &str,
        most: usize,
        mut is_wanted: impl FnMut(&str, &Entry) -> Result<bool>,
    ) -> Result<Vec<StoredJob>> {
        let (mut index, mut found) = (lock(&self.0), Vec::new());
        index.update(store)?;
        let end = if before.is_empty() { Bound::Unbounded } else { Bound::Excluded(before) };
        for (jid, entry) in index.entries.range::<str, _>((Bound::Unbounded, end)).rev() {
            if found.len() == most {
                break;
            } else if is_wanted(jid, entry)? {
                found.extend(store.job(jid)?);
            }
        }
        Ok(found)
    }
}

//! Answers that take a pass over the whole fleet, kept while what they came from stays the same.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use natron_data::Result;
use natron_data::msgpack::View;
use natron_master::store::{Fact, Reader};

use crate::lock;

/// Some answers also depend on what has no stamp, such as a range server.
const LONGEST: Duration = Duration::from_secs(120);
const MOST: usize = 32;

struct Kept<T> {
    stamps: Vec<i64>,
    made: Instant,
    answer: Arc<T>,
}

pub(crate) struct Memo<T>(Mutex<HashMap<String, Kept<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Memo<T> {
    pub fn get(&self, question: &str, stamps: &[i64], work: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let is_good = |kept: &&Kept<T>| kept.stamps == stamps && kept.made.elapsed() < LONGEST;
        if let Some(kept) = lock(&self.0).get(question).filter(is_good) {
            return Ok(kept.answer.clone());
        }
        let answer = Arc::new(work()?);
        let mut all = lock(&self.0);
        all.insert(question.to_owned(), Kept { stamps: stamps.to_vec(), made: Instant::now(), answer: answer.clone() });
        if let Some(oldest) = all.values().map(|kept| kept.made).min().filter(|_| all.len() > MOST) {
            all.retain(|_, kept| kept.made > oldest);
        }
        Ok(answer)
    }
}

/// Something from each fact of a kind, by id.
pub(crate) struct Facts<T>(BTreeMap<Arc<str>, (i64, Arc<T>)>);

impl<T> Facts<T> {
    pub fn get(&self, id: &str) -> Option<&T> {
        self.0.get(id).map(|(_, own)| &**own)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(id, (_, own))| (&**id, &**own))
    }

    fn rows(&self) -> impl Iterator<Item = i64> {
        self.0.values().map(|(row, _)| *row)
    }

    fn with_later(mut self, store: &Reader, fact: Fact, read: &impl Fn(View<'_>) -> T) -> Result<Self> {
        let last = self.rows().max().unwrap_or(0);
        store
            .each_fact_after(fact, last, |id, row, value| _ = self.0.insert(id.into(), (row, Arc::new(read(value)))))?;
        Ok(self)
    }
}

impl<T> Memo<Facts<T>> {
    /// Some minion's fact is always new in a large fleet, so only those that are new are read, unless some have gone.
    pub fn facts(
        &self,
        question: &str,
        store: &Reader,
        fact: Fact,
        read: impl Fn(View<'_>) -> T,
    ) -> Result<Arc<Facts<T>>> {
        store.at_once(|| {
            let stamp = store.stamp_of(fact)?;
            self.get(question, &[stamp], || {
                let known = lock(&self.0).get(question).map(|kept| Facts(kept.answer.0.clone()));
                match known.map(|known| known.with_later(store, fact, &read)).transpose()? {
                    Some(all) if all.rows().sum::<i64>() == stamp => Ok(all),
                    _ => Facts(BTreeMap::new()).with_later(store, fact, &read),
                }
            })
        })
    }
}

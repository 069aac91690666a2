//! Answers that take a pass over the whole fleet, kept while what they came from stays the same.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use natron_data::Result;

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

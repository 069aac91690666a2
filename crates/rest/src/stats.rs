//! What `/stats` reports, under CherryPy's names, which front ends read.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use natron_data::{Dict, dict};
use natron_ipc::clock::{self, Micros};

pub(crate) struct Stats {
    began: Micros,
    begun: AtomicU64,
    answered: AtomicU64,
    micros: AtomicU64,
    read: AtomicU64,
    written: AtomicU64,
}

/// A request that is being answered. It is over when this is dropped, even if its client has left.
pub(crate) struct Counted<'a> {
    stats: &'a Stats,
    began: Micros,
}

impl Stats {
    pub fn new() -> Self {
        let [begun, answered, micros, read, written] = Default::default();
        Self { began: clock::now(), begun, answered, micros, read, written }
    }

    pub fn begin(&self) -> Counted<'_> {
        self.begun.fetch_add(1, Relaxed);
        Counted { stats: self, began: clock::now() }
    }

    pub fn report(&self) -> Dict {
        let seconds = |micros: Micros| micros as f64 / 1e6;
        let count = |counter: &AtomicU64| counter.load(Relaxed) as i64;
        let (now, answered, begun) = (clock::now(), count(&self.answered), count(&self.begun));
        let uptime = seconds((now - self.began).max(1));
        let totals = dict! {
            "Enabled" => true,
            "Start Time" => seconds(self.began),
            "Current Time" => seconds(now),
            "Uptime" => uptime,
            "Current Requests" => begun - answered,
            "Total Requests" => begun,
            "Requests/Second" => begun as f64 / uptime,
            "Total Time" => seconds(count(&self.micros)),
            "Total Bytes Read" => count(&self.read),
            "Total Bytes Written" => count(&self.written),
        };
        dict! { "CherryPy Applications" => totals }
    }
}

impl Counted<'_> {
    pub fn read(&self, body: &[u8]) {
        self.stats.read.fetch_add(body.len() as u64, Relaxed);
    }

    pub fn wrote(&self, body: &[u8]) {
        self.stats.written.fetch_add(body.len() as u64, Relaxed);
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.stats.micros.fetch_add((clock::now() - self.began).max(0) as u64, Relaxed);
        self.stats.answered.fetch_add(1, Relaxed);
    }
}

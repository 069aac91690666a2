//! The minions to compile for, and sharing them out among the cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use natron_api::Job as _;
use natron_data::{Dict, LineMap, Result, error, json};

use crate::Configure;
use crate::job::Site;
use crate::live::Mine;

/// As for the main thread: templates recurse up to their stated limits.
const STACK_SIZE: usize = 256 << 20;

/// A minion that need not be running.
#[derive(Clone)]
pub struct Minion {
    pub id: String,
    /// As JSON, which can go from thread to thread.
    grains: String,
    /// Its grains are those of the machine that this runs on, which may be no minion at all.
    pub(crate) is_local: bool,
    pub(crate) mine: Option<Mine>,
}

impl Minion {
    pub fn new(id: &str, grains: &Dict) -> Result<Self> {
        let grains = grains.shallow_copy();
        grains.insert("id", id);
        let grains = json::dump(&grains.into(), &json::DumpOptions { repr_others: true, ..Default::default() })?;
        Ok(Self { id: id.to_owned(), grains, is_local: false, mine: None })
    }

    pub fn with_mine(self, mine: Option<Mine>) -> Self {
        Self { mine, ..self }
    }

    /// This machine, under the configured id.
    pub fn local(configure: Configure<'_>) -> Result<Self> {
        let site = Site::open(configure)?;
        let grains = site.job_of(&site.config.id, None).session.grains();
        Ok(Self { is_local: true, ..Self::new(&site.config.id, &grains)? })
    }

    pub(crate) fn grains(&self) -> Dict {
        json::load(&self.grains, &LineMap::NONE).ok().and_then(|grains| grains.as_dict().cloned()).unwrap_or_default()
    }
}

/// Is told how many minions have been started, of how many, and which is next.
pub type Progress<'a> = &'a (dyn Fn(usize, usize, &str) + Sync);

/// Runs `worker` on each core, with minions to draw on until none is left, each with its place among them.
pub(crate) fn share_out<T: Send>(
    minions: &[Minion],
    progress: Progress<'_>,
    worker: impl Fn(&mut dyn Iterator<Item = (usize, &Minion)>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let draw = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        minions.get(index).inspect(|minion| progress(index, minions.len(), &minion.id)).map(|minion| (index, minion))
    };
    let work = || worker(&mut std::iter::from_fn(draw));
    let threads = thread::available_parallelism().map_or(1, usize::from).min(minions.len());
    thread::scope(|scope| {
        // The work is done all the same if a thread cannot be started.
        let start = |_| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        let join = |other: thread::ScopedJoinHandle<'_, _>| {
            other.join().unwrap_or_else(|_| Err(error!("Natron stopped on a bug of its own")))
        };
        [work()].into_iter().chain(others.into_iter().map(join)).collect()
    })
}

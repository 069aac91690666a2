//! Threads for work that would hold up the sockets. Each kind has its own share, so that none starves another.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use natron_api::Files;
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use tokio::sync::Semaphore;

use crate::revision;
use crate::store::Reader;

/// Targets and values recurse up to their stated limits. Only the pages that are touched cost memory.
pub(super) const STACK_SIZE: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) enum Lane {
    /// RSA for minions that have an accepted key, or claim one.
    SignIn,
    /// RSA for anyone else.
    Unaccepted,
    /// RSA for minions that have proved who they are.
    Signing,
    /// Files, the mine and targets, for minions.
    Minions,
    /// Targets and results, for local programs.
    Local,
    /// Syncing key files.
    Disk,
}

pub(super) struct Pools {
    opts: Arc<Packed>,
    lanes: [Arc<Semaphore>; 6],
}

/// What a thread needs of the master. Values cannot move between threads, so each makes its own.
pub(super) struct ThreadContext {
    pub config: MasterConfig,
    pub store: Reader,
    pub files: Rc<dyn Files>,
    /// Those of the plan that was last asked for.
    revision: RefCell<Option<(String, Rc<dyn Files>)>>,
}

fn file_server(config: &MasterConfig) -> Result<Rc<dyn Files>> {
    natron_git::file_server(config.for_minion(&config.id)?.file_roots, &config.opts)
}

impl ThreadContext {
    fn new(opts: &Packed) -> Result<Self> {
        let config = MasterConfig::from_opts(opts.view().dict())?;
        let (store, files) = (Reader::open(&config.cachedir, &config.pki_dir)?, file_server(&config)?);
        Ok(Self { store, config, files, revision: RefCell::default() })
    }

    /// The tree that an environment is in, and its name there.
    pub fn tree<'a>(&self, environment: &'a str) -> Result<(Rc<dyn Files>, &'a str)> {
        let Some((name, plan)) = revision::split(environment) else { return Ok((self.files.clone(), environment)) };
        let kept =
            self.revision.take().filter(|(own, _)| own == plan && revision::directory(&self.config, plan).exists());
        let files = kept.map_or_else(|| file_server(&revision::config(&self.config, plan)?), |(_, files)| Ok(files))?;
        self.revision.replace(Some((plan.to_owned(), files.clone())));
        Ok((files, name))
    }
}

impl Pools {
    pub fn new(opts: Packed) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            opts: Arc::new(opts),
            lanes: [cores, 1, cores, cores.max(4), 8, 1].map(|size| Arc::new(Semaphore::new(size))),
        }
    }

    /// Finds a fault in the options now, and not at a minion's first request.
    pub async fn check(&self) -> Result<()> {
        self.with_context(Lane::Local, |_| Ok(())).await
    }

    /// Waits its turn. Work that is cancelled before then is never done.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.lanes[lane as usize].clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), turn).0).await;
        done.unwrap_or_else(|_| Err(error!("the master stopped this request on a bug of its own")))
    }

    pub async fn with_context<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&ThreadContext) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        thread_local!(static CONTEXT: OnceCell<ThreadContext> = const { OnceCell::new() });
        let opts = self.opts.clone();
        self.run(lane, move || {
            CONTEXT.with(|context| match context.get() {
                Some(context) => work(context),
                None => ThreadContext::new(&opts).and_then(|made| work(context.get_or_init(|| made))),
            })
        })
        .await
    }
}

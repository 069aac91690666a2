//! The controller: picks hosts, and takes jobs to several at a time.

mod keys;
mod mine;
mod peer;
mod record;
mod tree;
mod visit;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use natron_api::{Args, FromValue, Stamp};
use natron_config::{MasterConfig, expand_home};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, error};
use natron_gpg::{Cache, Memory};
use natron_ipc::worker::{Outcome, Task};
use natron_ipc::{Batching, JobSpec, TargetSpec, batch_width, clock};
use nix::unistd::{AccessFlags, access};

use self::record::Record;
use self::visit::Visit;
use crate::builds::Builds;
use crate::host::Host;
use crate::job::{Ending, Job, Update};
use crate::roster;

/// As for the main thread: templates recurse up to their stated limits.
const STACK_SIZE: usize = 256 << 20;

/// Does what a master's worker would: compiles pillar, and asks `master_tops`.
pub type Perform = fn(&MasterConfig, Task) -> Result<Outcome>;

/// The hosts that a target means.
pub struct Selection {
    pub target_spec: TargetSpec,
    pub hosts: Vec<Host>,
    /// Those that a list names and the roster lacks, and those that could not be asked for their grains.
    pub failed: Vec<Ending>,
}

/// One command's dealings with a roster. It remembers what it learns of the tree and the hosts, so it is not for keeping.
pub struct Client {
    pub config: MasterConfig,
    /// How many hosts are worked on at a time.
    pub width: usize,
    /// Who its jobs are recorded as coming from.
    pub user: String,
    /// Have hosts say which state they are at.
    pub reports_progress: bool,
    site: Site,
}

/// What the threads share. Each makes its own configuration from `opts`.
struct Site {
    opts: Packed,
    perform: Perform,
    cache: PathBuf,
    builds: OnceLock<Result<Builds>>,
    tree: OnceLock<()>,
    /// Of large files.
    hashes: Mutex<HashMap<PathBuf, (Stamp, String)>>,
    grains: Mutex<HashMap<String, Result<Packed>>>,
    /// The hosts whose mine has been brought up to date.
    mined: Mutex<HashSet<String>>,
}

/// How a job is run.
struct Manner {
    jid: String,
    width: usize,
    /// It is for the controller's own use or for a host's, and so must start no other.
    is_inner: bool,
    reports_progress: bool,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether this user can write in a directory, or make it.
fn is_writable(directory: &Path) -> bool {
    directory.ancestors().find(|own| own.exists()).is_some_and(|own| access(own, AccessFlags::W_OK).is_ok())
}

/// The configured `cachedir` if this user can write in its `part`, and otherwise the user's own.
pub fn usable_cachedir(configured: &Path, part: &str) -> PathBuf {
    if is_writable(&configured.join(part)) {
        return configured.to_owned();
    }
    std::env::var_os("XDG_CACHE_HOME").map_or_else(|| expand_home("~/.cache"), PathBuf::from).join("natron")
}

impl Client {
    /// The options of `salt-ssh`, such as `roster` and `ssh_user`, are read from the configuration.
    pub fn new(config: &MasterConfig, user: &str, perform: Perform) -> Result<Self> {
        config.check_includes()?;
        let opts = config.opts.shallow_copy();
        opts.insert("cachedir", &*usable_cachedir(&config.cachedir, "ssh").to_string_lossy());
        let width = opts.get("ssh_max_procs").map_or(Ok(25), |most| usize::from_value(&most));
        let width = width.ok().filter(|most| *most > 0).ok_or_else(|| error!("`ssh_max_procs` must be 1 or more"))?;
        let config = MasterConfig::from_opts(opts)?;
        let site = Site {
            opts: Packed::from_value(&config.opts.clone().into())?,
            perform,
            cache: config.cachedir.join("ssh"),
            builds: OnceLock::new(),
            tree: OnceLock::new(),
            hashes: Mutex::default(),
            grains: Mutex::default(),
            mined: Mutex::default(),
        };
        Ok(Self { config, width, user: user.to_owned(), reports_progress: false, site })
    }

    /// The roster's file, or else its kind.
    pub fn roster_name(&self) -> String {
        let kind = self.config.opts.get_str("roster").filter(|kind| !["", "flat", "ansible"].contains(&&**kind));
        kind.map_or_else(|| roster::file(&self.config).display().to_string(), |kind| kind.to_string())
    }

    /// Where a target reads grains, the hosts that it may mean are asked for theirs.
    pub fn select(&self, target_spec: &TargetSpec) -> Result<Selection> {
        self.site.select(&self.config, target_spec, self.width)
    }

    /// The host that `NAME` or `USER@NAME` means where the roster has no such id, if it is the name of one.
    pub fn unlisted(&self, name: &str) -> Result<Option<Host>> {
        roster::unlisted(&self.config, name)
    }

    /// Each host's grains, or why it has not given them.
    pub fn grains(&self, hosts: &[Host]) -> Vec<Result<Dict>> {
        self.site.grains(hosts, self.width)
    }

    /// The same as [`Self::select`] if a permission list allows the job on all those hosts, and otherwise nothing.
    pub fn select_as_granted(&self, job_spec: &JobSpec, grants: &[Value]) -> Result<Option<Selection>> {
        self.site.select_as_granted(&self.config, job_spec, grants, self.width)
    }

    /// Calls a function on the hosts that a target means, and gives `each` every host's ending as it comes.
    pub fn call(
        &self,
        target_spec: &TargetSpec,
        function: &str,
        args: &Args,
        each: &mut dyn FnMut(Ending),
    ) -> Result<()> {
        self.run(self.select(target_spec)?, &Job::call(function, args)?, &mut |update| {
            if let Update::Ended(ending) = update {
                each(ending);
            }
            ControlFlow::Continue(())
        });
        Ok(())
    }

    /// Runs a job under a new id, and gives `report` the news as it comes. Once that says to break, no more hosts are
    /// started. Each host that was started, and each that the selection has failed, has exactly one [`Update::Ended`].
    pub fn run(&self, selection: Selection, job: &Job, report: &mut dyn FnMut(Update) -> ControlFlow<()>) {
        let jid = self.config.opts.get("jid").map_or_else(|| clock::jid_at(clock::now()), |jid| jid.to_string());
        let manner = Manner { jid, width: self.width, is_inner: false, reports_progress: self.reports_progress };
        let mut record = Record::open(&self.config, &selection.target_spec, job, &manner.jid, &self.user);
        let mut report = |update: Update| {
            if let (Update::Ended(ending), Some(record)) = (&update, &mut record) {
                record.add(ending);
            }
            report(update)
        };
        let failed = selection.failed.into_iter().map(|own| Update::Ended(Ending { jid: manner.jid.clone(), ..own }));
        for update in [Update::Began(manner.jid.clone())].into_iter().chain(failed) {
            _ = report(update);
        }
        self.site.run(&selection.hosts, job, &manner, &mut report);
    }

    /// Runs a job to its end, and gives the endings in the order of their ids. What hosts log goes to this log.
    pub fn gather(mut self, mut selection: Selection, job: &Job, batching: &Batching) -> Result<Vec<Ending>> {
        if let Some(count) = batching.subset {
            fastrand::shuffle(&mut selection.hosts);
            selection.hosts.truncate(count);
        }
        if let Some(size) = &batching.batch {
            self.width = batch_width(size, selection.hosts.len())?;
        }
        let mut awaited = HashSet::<_>::from_iter(selection.hosts.iter().map(|host| host.id.clone()));
        let (mut endings, mut last_jid) = (Vec::new(), String::new());
        self.run(selection, job, &mut |update| {
            let Update::Ended(ending) = update else { return ControlFlow::Continue(()) };
            ending.log.lines().for_each(|line| tracing::warn!("{}: {line}", ending.id));
            let halts = batching.failhard && batching.batch.is_some() && ending.retcode() != 0;
            awaited.remove(&ending.id);
            last_jid.clone_from(&ending.jid);
            endings.push(ending);
            if halts { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let stopped = |id: &String| Ending::failure(id, error!("The batch was stopped"));
        endings.extend(awaited.iter().map(|id| Ending { jid: last_jid.clone(), ..stopped(id) }));
        endings.sort_by(|one, other| one.id.cmp(&other.id));
        Ok(endings)
    }
}

impl Site {
    /// The targets of grants are matched against the roster. No host is reached for a function that is granted nowhere.
    fn select_as_granted(
        &self,
        config: &MasterConfig,
        job_spec: &JobSpec,
        grants: &[Value],
        width: usize,
    ) -> Result<Option<Selection>> {
        let calls = job_spec.calls()?;
        let allows = |covers: &dyn Fn(&str) -> bool| {
            !calls.is_empty() && calls.iter().all(|(name, arg)| natron_master::acl::allows(grants, name, arg, covers))
        };
        if !allows(&|_| true) {
            return Ok(None);
        }
        let selection = self.select(config, &job_spec.target_spec, width)?;
        // A host that did not give its grains may be meant. An id of a list that the roster lacks is no host.
        let unsure = selection.failed.iter().filter(|_| job_spec.target_spec.tgt_type != "list").map(|own| &own.id);
        let meant = HashSet::<_>::from_iter(selection.hosts.iter().map(|host| &host.id).chain(unsure));
        let is_allowed = allows(&|target| {
            let granted = self.select(config, &TargetSpec::new(Packed::of(target), "compound"), width);
            let granted = granted.inspect_err(|why| tracing::warn!("the grant for `{target}` covers no host: {why}"));
            granted.is_ok_and(|granted| meant.is_subset(&granted.hosts.iter().map(|host| &host.id).collect()))
        });
        Ok(is_allowed.then_some(selection))
    }

    fn select(&self, config: &MasterConfig, target_spec: &TargetSpec, width: usize) -> Result<Selection> {
        let found = roster::select(config, target_spec)?;
        let missing = found.missing.iter().map(|id| Ending::failure(id, error!("the roster has no host of this id")));
        let mut selection =
            Selection { target_spec: target_spec.clone(), hosts: Vec::new(), failed: missing.collect() };
        let Some(target) = found.by_grains else { return Ok(Selection { hosts: found.hosts, ..selection }) };
        for (grains, host) in self.grains(&found.hosts, width).into_iter().zip(found.hosts) {
            match grains {
                Ok(grains)
                    if target.matches(&natron_target::Minion {
                        id: &host.id,
                        grains: &grains,
                        pillar: &Dict::new(),
                    }) =>
                {
                    selection.hosts.push(host);
                }
                Ok(_) => {}
                Err(problem) => selection.failed.push(Ending::failure(&host.id, problem)),
            }
        }
        Ok(selection)
    }

    fn grains(&self, hosts: &[Host], width: usize) -> Vec<Result<Dict>> {
        let unknown = Vec::from_iter(hosts.iter().filter(|host| !locked(&self.grains).contains_key(&host.id)).cloned());
        for ending in self.run_inner("grains.items", Packed::of([(); 0]), &unknown, width) {
            let grains = match &ending.result {
                Ok(result) if ending.retcode() == 0 => Ok(result.view().field("return").to_packed()),
                Ok(_) => Err(error!("{}", ending.value())),
                Err(problem) => Err(problem.clone()),
            };
            locked(&self.grains).insert(ending.id, grains);
        }
        let known = locked(&self.grains);
        let of = |host: &Host| known.get(&host.id).cloned().unwrap_or_else(|| Err(error!("it was not asked")));
        hosts.iter().map(|host| Ok(visit::vouched(host, of(host)?.view().dict()))).collect()
    }

    fn run_inner(&self, function: &str, arguments: Packed, hosts: &[Host], width: usize) -> Vec<Ending> {
        let manner = Manner { jid: clock::jid_at(clock::now()), width, is_inner: true, reports_progress: false };
        let mut endings = Vec::new();
        self.run(hosts, &Job::Call { function: function.to_owned(), arguments }, &manner, &mut |update| {
            if let Update::Ended(ending) = update {
                endings.push(ending);
            }
            ControlFlow::Continue(())
        });
        endings
    }

    fn run(&self, hosts: &[Host], job: &Job, manner: &Manner, report: &mut dyn FnMut(Update) -> ControlFlow<()>) {
        let ending = |host: &Host, result, log| Ending { id: host.id.clone(), jid: manner.jid.clone(), result, log };
        let (next, is_halted) = (AtomicUsize::new(0), AtomicBool::new(false));
        // A thread waits until its news has been taken, so that it starts no host after a failure that halts the run.
        let (sender, updates) = mpsc::channel::<(Update, mpsc::Sender<()>)>();
        let work = |sender: mpsc::Sender<_>| {
            natron_gpg::remember_in(SharedSecrets(None));
            let tell = |update| {
                let (taken, wait) = mpsc::channel();
                _ = sender.send((update, taken));
                wait
            };
            while !is_halted.load(Ordering::SeqCst)
                && let Some(host) = hosts.get(next.fetch_add(1, Ordering::SeqCst))
            {
                tell(Update::Started(host.id.clone()));
                let visit = || Visit::new(self, host, job, manner)?.run(&|update| drop(tell(update)));
                let visited = std::panic::catch_unwind(std::panic::AssertUnwindSafe(visit));
                let visited = visited.unwrap_or_else(|_| Err(error!("Natron stopped on a bug of its own")));
                let (result, log) = visited.unwrap_or_else(|problem| (Err(problem), String::new()));
                _ = tell(Update::Ended(ending(host, result, log))).recv();
            }
        };
        thread::scope(|scope| {
            let start =
                |sender| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, || work(sender)).ok();
            let started = std::iter::repeat_n(sender, manner.width.min(hosts.len())).filter_map(start).count();
            for host in hosts.iter().filter(|_| started == 0) {
                _ = report(Update::Ended(ending(host, Err(error!("cannot start a thread")), String::new())));
            }
            loop {
                let (update, _taken) = match updates.recv_timeout(Duration::from_millis(100)) {
                    Ok((update, taken)) => (update, Some(taken)),
                    Err(RecvTimeoutError::Timeout) => (Update::Waiting, None),
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                is_halted.fetch_or(report(update).is_break(), Ordering::SeqCst);
            }
        });
    }
}

/// Decrypted secrets, for all threads. One that is decrypting holds the others back, so each secret costs one `gpg`.
struct SharedSecrets(Option<MutexGuard<'static, Cache>>);

impl Memory for SharedSecrets {
    fn recall(&mut self, keys: &[Vec<u8>]) -> Vec<Option<Vec<u8>>> {
        static SECRETS: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
        let mut cache = locked(&SECRETS);
        let known = cache.recall(keys);
        self.0 = known.contains(&None).then_some(cache);
        known
    }

    fn keep(&mut self, secrets: &[(&[u8], &[u8])]) {
        if let Some(mut cache) = self.0.take() {
            cache.keep(secrets);
        }
    }
}

//! Wires the layers together for one job, and holds the functions that need all of them: `state.*` and `sys.*`.
//!
//! It does not know about sockets or terminals. Templates call functions and functions render templates, so every
//! call is re-entrant, and no borrow is held across one.

pub mod backlog;
mod beacons;
mod calls;
mod clock;
pub mod declared;
pub mod disk;
pub mod drift;
mod executor;
mod extensions;
mod grains;
mod harness;
mod inputs;
mod job;
mod jobs;
mod link;
mod lock;
mod machine;
pub mod masking;
mod on_master;
mod parallel;
mod pending;
mod pillar;
mod pin;
mod reactions;
mod reference;
mod registry;
mod restrictions;
mod returners;
pub mod rollout;
mod saltutil;
mod sdb;
mod settings;
mod site;
mod state;
mod survey;
mod sync;
mod sys;
mod tops;
mod trace;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

pub use natron_api::Progress;
use natron_api::{Args, Caches, Files, Functions, Job, Renderer, Scope};
use natron_config::MinionConfig;
use natron_data::{Dict, Result, Value};
use natron_host::Host;
pub use natron_modules::diff_lines;
use natron_tree::Tree;

pub use crate::beacons::site_has_beacon;
pub use crate::harness::Harness;
pub use crate::link::Seed;
pub use crate::parallel::map_in_parallel;
pub use crate::reactions::Reaction;
pub use crate::reference::{declarations, function_reference, plain_text, reference_page, state_reference};
pub use crate::registry::state_schema;
pub use crate::state::{UNATTENDED, prune_history};
pub use crate::survey::{Finding, Kind as FindingKind};

/// The modules that need the whole session.
const OWN_MODULES: &[natron_api::Module<Session>] =
    &[beacons::MODULE, drift::MODULE, rollout::MODULE, saltutil::MODULE, sdb::MODULE, state::MODULE, sys::MODULE];

/// What a function gave.
#[derive(Debug)]
pub struct Return {
    pub value: Value,
    /// The status for `--retcode-passthrough`.
    pub retcode: i32,
    /// The outputter that suits the value, if it is not the usual one.
    pub outputter: Option<&'static str>,
}

type ProgressSink = Rc<dyn Fn(&Progress<'_>)>;
type Printer = Box<dyn Fn(&str) -> Result<()>>;

/// One job on one machine.
pub struct Session {
    me: Weak<Session>,
    config: MinionConfig,
    seed: Seed,
    harness: Option<Rc<dyn Harness>>,
    /// The configuration with the master's options for state trees over it, once a state run has asked for them.
    served_config: OnceCell<MinionConfig>,
    host: Host,
    inputs: Rc<inputs::Inputs>,
    renderer: Box<dyn Renderer>,
    python: natron_python::Interpreter,
    caches: Caches,
    /// Grains and pillar cost time, and many functions need neither.
    grains: RefCell<Option<Dict>>,
    pillar: pillar::JobPillar,
    settings: RefCell<settings::RunSettings>,
    calls: calls::CallStack,
    lock: lock::RunLock,
    progress: RefCell<Option<ProgressSink>>,
    printer: OnceCell<Printer>,
    tracer: trace::Tracer,
    /// How the next state run is to go, and then what it found.
    steering: Cell<Option<survey::Steering>>,
    surveyed: Cell<Option<survey::Survey>>,
    /// The last run's states. Freeing them takes time, which a process that is about to end can save.
    spent: Cell<Option<natron_engine::Program>>,
}

impl Session {
    pub fn new(config: MinionConfig) -> Result<Rc<Self>> {
        Self::seeded(config, Seed::default())
    }

    /// A session that is given some of what it would otherwise find out for itself.
    pub fn seeded(config: MinionConfig, seed: Seed) -> Result<Rc<Self>> {
        let files = match seed.master.as_ref().and_then(|master| master.files()) {
            Some(served) => served,
            None => Self::served_by(&config)?,
        };
        Ok(Self::assemble(config, seed, files, Box::new(natron_template::Templates::new()), None))
    }

    fn assemble(
        config: MinionConfig,
        seed: Seed,
        files: Rc<dyn Files>,
        renderer: Box<dyn Renderer>,
        harness: Option<Rc<dyn Harness>>,
    ) -> Rc<Self> {
        let host = seed.machine.as_ref().map_or_else(Host::new, |machine| machine.host());
        Rc::new_cyclic(|me| Self {
            me: me.clone(),
            settings: RefCell::new(settings::RunSettings::configured(&config.opts)),
            calls: if harness.is_some() { calls::CallStack::inside_template() } else { calls::CallStack::default() },
            lock: lock::RunLock::new(&config.cachedir),
            inputs: Rc::new(inputs::Inputs::new(files, seed.master.clone())),
            tracer: trace::Tracer::default(),
            steering: Cell::default(),
            surveyed: Cell::default(),
            config,
            seed,
            harness,
            served_config: OnceCell::new(),
            host,
            spent: Cell::default(),
            renderer,
            python: natron_python::Interpreter::default(),
            caches: Caches::default(),
            grains: RefCell::default(),
            pillar: pillar::JobPillar::default(),
            progress: RefCell::default(),
            printer: OnceCell::new(),
        })
    }

    /// Has `report` called before each state.
    pub fn on_progress(&self, report: Box<dyn Fn(&Progress<'_>)>) {
        self.progress.replace(Some(report.into()));
    }

    /// Gives `print` the lines of a function that prints as it goes.
    pub fn on_output(&self, print: Printer) {
        _ = self.printer.set(print);
    }

    /// Runs the function that a user named.
    pub fn run(&self, function: &str, args: Args) -> Result<Return> {
        match self.resolve_options() {
            Err(problem) if function.starts_with("state.") => return Err(problem),
            // The minion must stay in reach while a driver's server is down.
            Err(problem) => tracing::error!("{problem}"),
            Ok(()) => {}
        }
        let called = match function {
            // A repair needs what the run was given.
            "state.apply" | "state.highstate" | "state.sls" | "state.top" if self.watches_drift() => {
                let call = pin::Call::new(function, &args)?;
                self.inputs.record(&call, inputs::Source::Live, || self.call_for_status(function, args)).0
            }
            _ => self.call_for_status(function, args),
        };
        let synced = self.host.sync();
        let (value, retcode) = called?;
        synced?;
        let outputter = function.strip_prefix("state.").filter(|name| state::RUNS.contains(name)).map(|_| "highstate");
        Ok(Return { value, retcode, outputter })
    }

    /// A function's value and status. Many only return `False` or a sentence when their program fails, so as in Salt,
    /// one that has set no status since has that program's.
    fn call_for_status(&self, function: &str, args: Args) -> Result<(Value, i32)> {
        let earlier = (self.calls.retcode.replace(0), self.host.replace_status(0));
        let value = self.call(function, args);
        let (own, programs) = (self.calls.retcode.replace(earlier.0), self.host.replace_status(earlier.1));
        Ok((value?, if own != 0 { own } else { programs }))
    }

    fn scope(&self, files: Rc<dyn Files>, pillar: Dict, secret: bool) -> Scope {
        let functions = self.me.upgrade().expect("a session lives in the Rc that made it");
        Scope { files, functions, grains: self.grains(), pillar, opts: self.opts(), secret }
    }

    /// The state tree, as one state run sees it.
    pub fn state_tree(&self) -> Tree<'_> {
        // As in Salt, what SLS files do to `pillar` and `grains` is seen by one another, but not by functions or states.
        let scope =
            Scope { grains: self.grains().deep_copy(), ..self.scope(self.files(), self.pillar().deep_copy(), false) };
        Tree { config: self.tree_config(), renderer: &*self.renderer, scope, on_pillar_file: None }
    }

    /// An option that grains or pillar may set too.
    fn option(&self, name: &str) -> Option<Value> {
        let given = |source: Dict| source.get(name);
        given(self.opts()).filter(Value::is_truthy).or_else(|| given(self.grains())).or_else(|| given(self.pillar()))
    }
}

//! A site's own Python: its modules, states, grains, pillars, renderers, runners and `#!py` files, and Salt extensions.
//!
//! They run in one `python3` child for each job, which starts only when a name is wanted that may be theirs. The child
//! runs the files under `runtime`, and calls back for built-in functions. This crate does not know what those are, or
//! where a tree's files come from.

#![forbid(unsafe_code)]

mod answers;
pub mod catalog;
mod child;
mod codec;
mod declaration;
mod exception;
mod files;
mod installed;
mod lookup;
mod object;
mod runtime;
mod sent;
mod state;
mod sync;
mod template;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use natron_api::{Args, Job};
use natron_data::{Dict, List, Result, Source, Value, error, list};
use natron_host::Host;

use crate::child::{Answer, Child, Reply};
pub use crate::declaration::Declaration;
pub use crate::files::{File, Kind, scan};
pub use crate::installed::{Installed, stock_packages};
pub use crate::lookup::Lookup;
pub use crate::sync::{Synced, Syncing};

/// The virtual environment that `salt-pip` manages. No package owns it, so an upgrade leaves it alone.
pub const PRIVATE_ENVIRONMENT: &str = "/var/lib/natron/python";

/// How long one call may take, unless `python_timeout` says otherwise.
const CALL_LIMIT: Duration = Duration::from_secs(15 * 60);
/// The same for starting, loading a module and reading the grains, which every job may have to wait for.
const LOAD_LIMIT: Duration = Duration::from_secs(60);

/// What Python needs of the job that runs it.
pub trait Site {
    fn job(&self) -> &dyn Job;

    fn host(&self) -> &Host;

    /// Whether there is a built-in `module.function`, or a built-in `module`.
    fn has_built_in(&self, kind: Kind, name: &str) -> bool;

    /// Whether a built-in module needs a program that the machine lacks, and that its extension does without.
    fn lacks_program(&self, module: &str) -> bool;

    /// Every `module.function`, built in or not.
    fn all_names(&self, kind: Kind) -> Vec<String>;

    fn call_built_in(&self, name: &str, args: Args) -> Result<Value>;

    /// Runs a built-in state, and returns its `name`, `result`, `changes` and `comment`.
    fn run_built_in(&self, name: &str, args: Args, test: bool) -> Result<Dict>;

    /// Asks the master for what only a job on its own machine may.
    fn ask_own_master(&self, command: &str, fields: Dict) -> Result<Value>;

    /// Listens to the minion's own event bus, or fires an event on it.
    fn ask_minion_bus(&self, command: &str, fields: &Dict) -> Result<Value>;
}

fn not_run() -> natron_data::Diagnostic {
    error!("this needs the site's own Python, which is not run here").about(natron_data::Code::Unknowable)
}

type Modules = BTreeMap<(Kind, String, bool), Result<Rc<lookup::Module>>>;

/// One job's child, and what is known of the site's modules. It costs nothing until it is used.
#[derive(Default)]
pub struct Interpreter {
    child: RefCell<Option<Rc<Child>>>,
    files: RefCell<[Option<Rc<[File]>>; Kind::COUNT]>,
    modules: RefCell<Modules>,
    has_extensions: RefCell<OnceCell<bool>>,
    has_salt: RefCell<OnceCell<bool>>,
    installed: OnceCell<Result<Rc<Installed>>>,
    /// The child holds modules that may have changed.
    is_stale: Cell<bool>,
    /// How many modules are loading, one inside another.
    loading: Cell<usize>,
    is_forbidden: Cell<bool>,
}

impl Interpreter {
    pub fn with<'a>(&'a self, site: &'a dyn Site) -> Python<'a> {
        Python { own: self, site }
    }

    /// From now on no Python runs. The tree's modules count as if they were synced, and are [`Lookup::Unknown`].
    pub fn forbid(&self) {
        self.is_forbidden.set(true);
        self.forget();
    }

    pub fn is_forbidden(&self) -> bool {
        self.is_forbidden.get()
    }

    /// Has modules found and loaded afresh when next they are wanted.
    pub fn forget(&self) {
        self.files.take();
        self.modules.take();
        self.has_extensions.take();
        self.has_salt.take();
        self.is_stale.set(true);
    }
}

/// An interpreter at work for its job.
#[derive(Clone, Copy)]
pub struct Python<'a> {
    own: &'a Interpreter,
    site: &'a dyn Site,
}

impl Python<'_> {
    /// Calls an execution function, or the `ext_pillar` of a pillar module.
    pub fn call(&self, kind: Kind, name: &str, args: Args) -> Result<Value> {
        let request = list![kind.directory(), name, args.positional, args.named];
        Ok(self.returned(&self.ask_for(kind, name, "call", request)?))
    }

    /// Calls an engine's `start`, which has no time limit.
    pub fn run_engine(&self, module: &str, arguments: Value) -> Result<()> {
        self.ask("engine", list![module, arguments], Duration::MAX).map(drop)
    }

    /// A function's value, from a reply that also has the status that it set.
    fn returned(&self, reply: &Value) -> Value {
        let mut reply = reply.to_vec().unwrap_or_default().into_iter();
        let value = reply.next().unwrap_or_default();
        if let Some(status) = reply.next().and_then(|status| i32::try_from(status.as_int()?).ok()) {
            self.site.job().set_retcode(status);
        }
        value
    }

    /// What each of the site's grain functions gives, in order. One that fails is logged and left out, as in Salt.
    pub fn grains(&self, known: &Dict) -> Vec<Dict> {
        if self.own.is_forbidden() || self.files(Kind::Grains).is_empty() {
            return Vec::new();
        }
        let results = self.ask("grains", list![known.clone()], LOAD_LIMIT).unwrap_or_else(|problem| {
            tracing::error!("{}", problem.context("the site's grains are left out"));
            Value::None
        });
        let found = |result: &Dict| {
            if let Some(problem) = result.get_dict("problem").as_ref().map(exception::diagnostic) {
                let name = result.get("name").unwrap_or_default();
                tracing::error!("{}", problem.context(format_args!("Failed to load grains from {name}")));
            }
            result.get_dict("grains")
        };
        results.to_vec().iter().flatten().filter_map(Value::as_dict).filter_map(found).collect()
    }

    /// Runs the text of a `#!py` file, with some more globals, and returns what its `run` does. An exception is
    /// placed in `source`.
    pub fn script(&self, source: Source, text: &str, variables: Dict) -> Result<Value> {
        self.template("py", source, text, variables)
    }

    /// As [`Python::script`], with the renderer `py`, `pyobjects` or `mako`.
    pub fn template(&self, renderer: &str, source: Source, text: &str, variables: Dict) -> Result<Value> {
        let path = source.name().unwrap_or_else(|| "template".into());
        let reply = self.exchange("script", list![renderer, &*path, text, variables], CALL_LIMIT)?;
        reply.map_err(|raised| exception::located(&raised, |file| (file == &*path).then_some(source)))
    }

    /// Runs one of the site's renderers. `options` are offered to it by name.
    pub fn render(&self, name: &str, data: Value, saltenv: &str, sls: &str, options: Dict) -> Result<Value> {
        self.ask("render", list![name, data, saltenv, sls, options], CALL_LIMIT)
    }

    /// Runs a function, unless its module is already known to be out of reach.
    fn ask_for(&self, kind: Kind, name: &str, request: &str, args: List) -> Result<Value> {
        match self.find(kind, name) {
            Lookup::Unknown(problem) => Err(problem),
            _ => self.ask(request, args, CALL_LIMIT),
        }
    }

    fn ask(&self, request: &str, args: List, limit: Duration) -> Result<Value> {
        self.exchange(request, args, limit)?.map_err(|raised| exception::diagnostic(&raised))
    }

    fn exchange(&self, request: &str, args: List, usual: Duration) -> Result<Reply> {
        if self.own.is_forbidden() {
            return Err(not_run());
        }
        // The grains may need Python themselves, and must not be read in the middle of loading some other module.
        self.site.job().grains();
        let answer = |child: &Child, request: &str, args: &[Value]| self.answer(child, request, args);
        let child = self.child(&answer)?;
        if self.own.loading.get() <= 1 && self.own.is_stale.take() {
            _ = child.ask("forget", Vec::new(), self.limit(LOAD_LIMIT)?, &answer)?;
        }
        let reply = child.ask(request, args.to_vec(), self.limit(usual)?, &answer);
        self.site.host().forget();
        reply
    }

    fn child(&self, answer: Answer<'_>) -> Result<Rc<Child>> {
        if let Some(child) = self.own.child.borrow().clone().filter(|child| child.is_usable()) {
            return Ok(child);
        }
        let child =
            Child::start(&self.program()?, self.site.host(), self.may_use_salt(), self.limit(LOAD_LIMIT)?, answer)?;
        self.own.is_stale.set(false);
        Ok(self.own.child.borrow_mut().insert(child).clone())
    }

    /// What is installed beside the interpreter. Finding out runs none of it.
    pub fn installed(&self) -> Result<Rc<Installed>> {
        let look = || Installed::beside(&self.program()?, self.may_use_salt()).map(Rc::new);
        self.own.installed.get_or_init(look).clone()
    }

    fn may_use_salt(&self) -> bool {
        self.site
            .job()
            .opts()
            .get("python_installed_salt")
            .is_none_or(|setting| setting.is_none() || setting.is_truthy())
    }

    fn program(&self) -> Result<PathBuf> {
        let name = self.site.job().opts().get_str("python_executable").unwrap_or_else(|| {
            let private = format!("{PRIVATE_ENVIRONMENT}/bin/python");
            if std::path::Path::new(&private).exists() { private.into() } else { "python3".into() }
        });
        self.site.host().on_real_machine(|| self.site.host().which(&*name)).ok_or_else(|| {
            error!("the site's own Python needs `{name}`, which was not found")
                .hint("install Python 3.9 or later, or name an interpreter in the option `python_executable`")
        })
    }

    fn limit(&self, usual: Duration) -> Result<Duration> {
        let opts = self.site.job().opts();
        let given = opts.get("python_timeout").filter(|seconds| !seconds.is_none() && usual != Duration::MAX);
        let Some(seconds) = given else { return Ok(usual) };
        let limit = seconds.as_float().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        limit.filter(|limit| !limit.is_zero()).ok_or_else(|| {
            error!("the option `python_timeout` must be a number of seconds above zero").at(opts.span("python_timeout"))
        })
    }
}

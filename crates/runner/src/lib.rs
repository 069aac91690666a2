//! The functions that run on a master's machine: runners for `salt-run`, and the wheel functions that manage keys.
//!
//! It does not know about terminals. It reads the master's store and keys directly, and asks the running master for
//! the rest.

#![deny(unsafe_code)]

mod banks;
mod batch;
mod cache;
mod callable;
mod cluster;
mod fileserver;
mod jobs;
pub mod keys;
mod manage;
mod mine;
mod orchestrate;
mod password;
mod pillar;
mod queue;
mod react;
mod returners;
pub mod rollout;
mod salt;
mod sdb;
mod session;
mod site;
mod ssh;
mod state;
mod survey;
mod wheel;
mod worker;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use natron_api::{Args, Function, Params};
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Kind, Result, Value, dict, fields, packed};
pub use natron_ipc::Family;
use natron_ipc::{Client, JobSpec, TargetSpec, clock};
use natron_master::pki::{KeyDirectory, Status};
use natron_master::select::{Asker, select};
use natron_master::store::{Change, Fact, Reader, StoredJob};
pub use worker::{perform, serve_tasks};

type Module = natron_api::Module<Runner>;

const RUNNERS: &[Module] = &[
    batch::MODULE,
    cache::MODULE,
    cluster::MODULE,
    salt::CONFIG,
    salt::DOC,
    rollout::DRIFT,
    state::EVENT,
    fileserver::MODULE,
    site::GIT_PILLAR,
    salt::HTTP,
    jobs::MODULE,
    manage::MODULE,
    survey::MATCH,
    mine::MODULE,
    pillar::MODULE,
    queue::MODULE,
    state::REACTOR,
    rollout::MODULE,
    salt::MODULE,
    site::SALTUTIL,
    sdb::MODULE,
    ssh::MODULE,
    state::MODULE,
    survey::MODULE,
    salt::TEST,
];

const WHEELS: &[Module] = &[salt::WHEEL_CONFIG, wheel::KEY, manage::MINIONS];

/// The name of each built-in function of a family.
pub fn names_of(family: Family) -> Vec<String> {
    functions_of(family).into_iter().map(|(name, _)| name).collect()
}

/// Every function of a family, by its full name, sorted.
fn functions_of(family: Family) -> Vec<(String, &'static Function<Runner>)> {
    let mut functions = Vec::new();
    for module in if family == Family::Runner { RUNNERS } else { WHEELS } {
        for function in module.functions {
            functions.push((format!("{}.{}", module.name, function.name), function));
        }
    }
    functions.sort_by(|(a, _), (b, _)| a.cmp(b));
    functions
}

/// What a function that prints as it goes prints to.
pub type Sink = Rc<dyn Fn(&str) -> Result<()>>;

/// One call of a runner or a wheel function.
pub struct Runner {
    pub config: MasterConfig,
    /// Who the call, and any job that it starts, is recorded as coming from.
    pub user: String,
    pub jid: String,
    pub sink: Option<Sink>,
    /// Nobody waits for the result, so it goes into the job store whatever the function.
    pub is_kept: bool,
    /// The status for `salt-run` to exit with.
    pub retcode: Cell<i32>,
    /// What the caller is granted, unless they may do anything.
    grants: Option<Packed>,
    store: OnceCell<Reader>,
}

impl Runner {
    pub fn new(config: MasterConfig, user: &str) -> Self {
        let jid = clock::jid_at(clock::now());
        Self {
            config,
            user: user.to_owned(),
            jid,
            sink: None,
            is_kept: false,
            retcode: Cell::new(0),
            grants: None,
            store: OnceCell::new(),
        }
    }

    /// For a caller who has only these grants.
    pub fn limited_to(self, grants: Option<Packed>) -> Self {
        Self { grants, ..self }
    }

    /// Fires one of this job's events, if the master is running.
    fn fire(&self, family: Family, suffix: &str, data: &Packed) -> Result<()> {
        let Some(mut master) = Client::if_running(&self.config)? else { return Ok(()) };
        master.fire(&format!("{}/{suffix}", family.event_tag(&self.jid)), data.view())
    }

    fn prints_json(&self) -> bool {
        self.config.output.output.as_deref() == Some("json")
    }

    /// Words for a person stay out of the JSON on standard output.
    fn show_progress(&self, message: &str) -> Result<()> {
        match &self.sink {
            Some(_) if self.prints_json() => eprintln!("{message}"),
            Some(sink) => sink(message)?,
            None => {}
        }
        Ok(())
    }

    /// Calls a function as a job, with Salt's events before and after it if the master is running.
    pub fn run(&self, family: Family, name: &str, args: Args) -> Result<Value> {
        let _job = tracing::error_span!("job", jid = self.jid).entered();
        let function = self.find(family, name)?;
        tracing::debug!("Calling the {} function {name} for {}", family.name(), self.user);
        let prefix = family.name();
        let arg = Packed::from_value(&JobSpec::arguments(&args))?;
        let about =
            fields! { "fun" => format!("{prefix}.{name}"), "jid" => self.jid, "user" => self.user, "fun_args" => arg };
        self.fire(family, "new", &about.clone().finish())?;

        let outcome = function.call(self, name, args);
        let value = outcome.clone().unwrap_or_else(|problem| problem.to_string().into());
        let retcode = if outcome.is_ok() { self.retcode.get() } else { 1 };
        // Pillar and new private keys are for the caller alone.
        let is_secret =
            name.contains("pillar") || ["key.gen", "sdb.", "config.values"].iter().any(|start| name.starts_with(start));
        let value = if is_secret && outcome.is_ok() { Ok(Packed::default()) } else { pack_result(&value) };
        let told = value.and_then(|value| {
            let result = about.with("return", value).with("success", retcode == 0).with("retcode", retcode).finish();
            // Looking at the jobs must not add to them.
            let is_usual =
                family == Family::Runner && !name.starts_with("jobs.") && name != "rollout.status" && !is_secret;
            let is_wanted = self.config.opts.get("runner_returns").is_none_or(|wanted| wanted.is_truthy());
            if self.is_kept || (is_usual && is_wanted && Client::if_running(&self.config)?.is_some()) {
                self.keep(&result)?;
            }
            self.fire(family, "ret", &result)
        });
        told.unwrap_or_else(|problem| tracing::warn!("the result of {name} is not on record: {problem}"));
        outcome
    }

    /// Runs a function as a job, and gives what its last event says. A failure's message is its `return` and its `error`.
    fn report(&self, family: Family, name: &str, args: Args) -> Dict {
        let prefix = family.name();
        let report = dict! { "fun" => format!("{prefix}.{name}"), "jid" => &self.jid, "user" => &self.user, "fun_args" => JobSpec::arguments(&args) };
        let value = self.run(family, name, args).unwrap_or_else(|problem| {
            self.retcode.set(1);
            report.insert("error", problem.to_string());
            self.explain(family, name, &problem).into()
        });
        report.update(
            &dict! { "return" => value, "success" => self.retcode.get() == 0, "retcode" => self.retcode.get() },
        );
        report
    }

    /// The text of an error from a function, with its usage if it was called wrongly.
    pub fn explain(&self, family: Family, name: &str, problem: &Diagnostic) -> String {
        match (problem.kind(), self.find(family, name)) {
            (Kind::UnknownFunction, _) => problem.to_string(),
            (Kind::Arguments, Ok(function)) => {
                format!("Passed invalid arguments: {problem}\n\nUsage:\n{}", function.manual())
            }
            _ => format!("Error running '{name}': {problem}"),
        }
    }

    fn keep(&self, result: &Packed) -> Result<()> {
        let id = self.config.id.clone();
        let report = result.view();
        let load = packed! { "fun" => report.field("fun"), "arg" => report.field("fun_args"), "tgt" => id, "tgt_type" => "list", "jid" => self.jid, "user" => self.user };
        let job = StoredJob {
            jid: self.jid.clone(),
            load,
            deadline: clock::now(),
            timeout: Duration::ZERO,
            gather_timeout: Duration::ZERO,
            is_held: false,
        };
        self.master()?.commit([Change::Report { job, id, once: self.jid.clone(), result: result.clone() }.pack()])
    }

    pub fn master(&self) -> Result<Client> {
        Client::connect(&self.config)
    }

    fn store(&self) -> Result<&Reader> {
        match self.store.get() {
            Some(store) => Ok(store),
            None => {
                Reader::open(&self.config.cachedir, &self.config.pki_dir).map(|store| self.store.get_or_init(|| store))
            }
        }
    }

    /// A minion's grains, pillar or mine, as the master last stored them.
    fn stored(&self, fact: Fact, id: &str) -> Result<Option<Dict>> {
        self.store()?.with_fact(fact, id, |data| if fact == Fact::Pillar { data.field("pillar") } else { data }.dict())
    }

    fn accepted(&self) -> Result<Vec<String>> {
        KeyDirectory::new(&self.config.pki_dir).list(Status::Accepted)
    }

    fn select(&self, target_spec: &TargetSpec) -> Result<Vec<String>> {
        let selection = select(&self.config, self.store()?, &self.accepted()?, target_spec, Asker::Rule)?;
        for warning in &selection.warnings {
            tracing::warn!("{warning}");
        }
        Ok(selection.minions)
    }

    /// Runs a job, and gives each result. A minion that has none is left out, with a warning and a failing status.
    fn returns(&self, job_spec: &JobSpec) -> Result<Dict> {
        let returns = Dict::new();
        for ending in self.master()?.run(job_spec)?.1 {
            match ending.result {
                Some(result) => returns.insert(ending.id, result.view().field("return").value()?),
                None if ending.state == natron_ipc::JobState::Skipped => {}
                None => {
                    tracing::warn!("{}: Minion did not return. [{}]", ending.id, ending.reason);
                    self.retcode.set(1);
                }
            }
        }
        Ok(returns)
    }

    /// A job in this call's name.
    pub fn job_spec(&self, target_spec: TargetSpec, function: &str, args: &Args) -> Result<JobSpec> {
        Ok(JobSpec { user: Some(self.user.clone()), ..JobSpec::new(target_spec, function, args)? })
    }
}

/// Arguments come as they travel, or as words.
fn arguments(list: Value) -> Args {
    let mut args = Args::default();
    for item in list.to_vec().unwrap_or_default() {
        if let Some(named) = item.as_dict().filter(|named| named.remove("__kwarg__").is_some()) {
            args.named.update(named);
        } else if let Some((name, text)) = item.as_str().and_then(natron_api::words::named) {
            args.named.insert(name, natron_api::words::typed(text));
        } else {
            args.positional.push(item);
        }
    }
    args
}

/// A runner's result, with room left in a message for its arguments.
fn pack_result(value: &Value) -> Result<Packed> {
    let packed = Packed::from_value(value)?;
    Ok(natron_wire::cut_to_fit(packed.view(), natron_wire::MAX_MESSAGE - (4 << 20)).unwrap_or(packed))
}

fn target_spec(tgt: &Value, tgt_type: &str) -> Result<TargetSpec> {
    Ok(TargetSpec::new(Packed::from_value(tgt)?, tgt_type))
}

/// Which minions to reach, and how long to wait for each.
#[derive(Params)]
struct Reach {
    /// The minions, as a target such as `web*`.
    #[default("*")]
    tgt: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    /// How many seconds a minion may be silent before it is asked about the job.
    timeout: Option<f64>,
    /// How many seconds to wait for its answer to that.
    gather_job_timeout: Option<f64>,
}

impl Reach {
    fn job_spec(&self, runner: &Runner, function: &str, args: &Args) -> Result<JobSpec> {
        let job_spec = runner.job_spec(target_spec(&self.tgt, &self.tgt_type)?, function, args)?;
        Ok(JobSpec { timeout: seconds(self.timeout), gather_job_timeout: seconds(self.gather_job_timeout), ..job_spec })
    }
}

fn seconds(given: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(given?).ok()
}

/// `docs/reference/runners.md`.
pub fn reference() -> String {
    let modules = || RUNNERS.iter().chain(WHEELS);
    let entries = [Family::Runner, Family::Wheel]
        .into_iter()
        .flat_map(functions_of)
        .map(|(name, own)| (name, own.doc, own.params()));
    let about = |name: &str| modules().find(|module| module.name == name).map_or("", |module| module.doc);
    natron_session::reference_page(
        "Runners",
        "Call these with `salt-run`. The last modules, `key` and `minions`, hold the wheel functions.",
        entries,
        about,
    )
}

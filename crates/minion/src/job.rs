//! One job: whether it is for this minion, what it calls, and the result that a master is sent.
//!
//! A job is its packed publish load, with `pid` and, under `own`, what only this minion needs to know of it.

use natron_api::{Args, Job as _, words};
use natron_data::msgpack::{Map, Pack, Packed, View};
use natron_data::{Diagnostic, Dict, Kind, Result, Value, bail, dict, error, fields};
use natron_ipc::JobSpec;
use natron_session::{Reaction, Return, Session};
use natron_target::{Minion, Target};
use serde::{Deserialize, Serialize};

use crate::known::Known;

/// The largest result, packed. The rest of a message is for its envelope.
const MAX_RESULT: usize = natron_wire::MAX_MESSAGE - (64 << 10);

/// Functions that change nothing. Running one again after a loss of power is harmless, so they wait for no disk.
const HARMLESS: &[&str] = &[
    "grains.get",
    "grains.item",
    "grains.items",
    "pillar.get",
    "pillar.item",
    "pillar.items",
    "saltutil.find_job",
    "saltutil.running",
    "test.echo",
    "test.ping",
    "test.version",
];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MinionJob(pub Packed);

impl MinionJob {
    /// A job that a master published. `is_dated` says that its serial is that master's clock.
    pub fn published(load: View<'_>, master: &str, is_dated: bool) -> Option<Self> {
        ["fun", "arg", "tgt"].iter().try_for_each(|field| load.get(field).map(drop))?;
        // A jid becomes the name of a file.
        load.text("jid").filter(|jid| natron_wire::is_valid_id(jid))?;
        let own = fields! { "master" => master, "dated" => is_dated };
        Some(Self(Map::without(load, &["own", "pid"]).with("own", own).finish()))
    }

    /// A job that the minion starts. Its result goes to any master, or with `reports` off to none.
    pub fn local(function: &str, arguments: impl Pack, more: Map, reports: bool) -> Self {
        let jid = jiff::Timestamp::now().strftime("%Y%m%d%H%M%S%6f").to_string();
        let own = fields! { "once" => natron_wire::nonce(), "quiet" => !reports };
        Self(more.with("fun", function).with("arg", arguments).with("jid", jid).with("own", own).finish())
    }

    /// A `caller` action. As in Salt, no master hears of it.
    pub fn of_reaction(reaction: Reaction) -> Result<Self> {
        if reaction.kind != "caller" {
            bail!("a minion's reactor has `caller` actions, and no `{}`", reaction.kind);
        }
        reaction.rest.remove("name");
        reaction.ignore(&reaction.rest);
        let arguments = Packed::from_value(&JobSpec::arguments(&reaction.args))?;
        let job = Self::local(&reaction.function, arguments, Map::default(), false);
        let own = Map::without(job.field("own"), &[]).with("reaction", reaction.id);
        Ok(Self(Map::without(job.0.view(), &["own"]).with("own", own).finish()))
    }

    pub fn field(&self, name: &str) -> View<'_> {
        self.0.view().field(name)
    }

    pub fn jid(&self) -> &str {
        self.field("jid").as_str().unwrap_or_default()
    }

    fn once(&self) -> Option<&str> {
        self.field("own").text("once")
    }

    /// The master that published it.
    pub fn master(&self) -> Option<&str> {
        self.field("own").text("master")
    }

    pub fn reports(&self) -> bool {
        !self.field("own").field("quiet").is_truthy()
    }

    /// The name of its record.
    pub fn name(&self) -> String {
        self.once().map_or_else(|| self.jid().to_owned(), |once| format!("{}-{once}", self.jid()))
    }

    pub fn serial(&self) -> Option<u64> {
        self.field("serial").as_int().filter(|_| self.field("own").field("dated").is_truthy())?.try_into().ok()
    }

    pub fn is_harmless(&self) -> bool {
        self.field("fun").as_str().is_some_and(|function| HARMLESS.contains(&function))
    }

    /// The job as its record holds it.
    pub fn in_this_process(&self) -> Packed {
        Map::without(self.0.view(), &["pid"]).with("pid", std::process::id()).finish()
    }

    pub fn is_for(&self, session: &Session, id: &str) -> Result<bool> {
        let target = self.field("tgt");
        let kind = self.field("tgt_type").as_str().unwrap_or("glob");
        let text = |part: View<'_>| part.value().map(|value| value.to_string());
        let expression = if target.is_list() {
            let words = target.items().map(text).collect::<Result<Vec<_>>>()?;
            if kind == "list" {
                return Ok(words.iter().any(|word| word == id));
            }
            // A nodegroup comes as the words of its expansion.
            words.join(" ")
        } else {
            text(target)?
        };
        let target =
            Target::resolve(kind, &expression, self.field("delimiter").as_str().unwrap_or(":"), &session.opts())?;
        let grains = if target.reads_grains() { session.grains() } else { Dict::new() };
        let pillar = if target.reads_pillar() { session.pillar() } else { Dict::new() };
        Ok(target.matches(&Minion { id, grains: &grains, pillar: &pillar }))
    }

    pub fn run(&self, session: &Session, known: &Known) -> Packed {
        let call = |function: View<'_>, arguments: View<'_>| {
            let function = function.as_str().unwrap_or_default();
            let called = self.permit(function, known).and_then(|()| session.run(function, parse_arguments(arguments)?));
            called.map_or_else(
                |problem| explain(session, function, &problem),
                |done| Return { retcode: status_of(&done), ..done },
            )
        };
        let (functions, arguments) = (self.field("fun"), self.field("arg"));
        if !functions.is_list() {
            return self.result(&call(functions, arguments));
        }
        let arguments = arguments.items().chain(std::iter::repeat(View::NIL));
        let all: Vec<_> = functions.items().zip(arguments).map(|(name, own)| (name, call(name, own))).collect();
        let by_function = |part: fn(&Return) -> Value| match session.opts().flag("multifunc_ordered") {
            true => Value::List(all.iter().map(|(_, done)| part(done)).collect()),
            false => Value::Dict(all.iter().map(|(name, done)| (name.as_str(), part(done))).collect()),
        };
        self.wrap(dict! {
            "return" => by_function(|done| done.value.clone()),
            "retcode" => by_function(|done| done.retcode.into()),
            "success" => by_function(|done| (done.retcode == 0).into()),
        })
    }

    fn permit(&self, function: &str, known: &Known) -> Result<()> {
        if self.field("module_executors").is_truthy() {
            bail!("Natron does not support executors, so the job was not run");
        }
        let Some(blackout) =
            [known.pillar(), known.grains()].into_iter().find(|data| data.field("minion_blackout").is_truthy())
        else {
            return Ok(());
        };
        let mut allowed = blackout.field("minion_blackout_whitelist").texts().chain(["saltutil.refresh_pillar"]);
        if allowed.any(|allowed| allowed == function) {
            return Ok(());
        }
        Err(error!("Minion in blackout mode").hint("set `minion_blackout` to False, and run saltutil.refresh_pillar"))
    }

    pub fn result(&self, done: &Return) -> Packed {
        let outcome = dict! { "return" => &done.value, "retcode" => done.retcode, "success" => done.retcode == 0 };
        if let Some(name) = done.outputter {
            outcome.insert("out", name);
        }
        self.wrap(outcome)
    }

    /// The fields of `_return`.
    fn wrap(&self, outcome: Dict) -> Packed {
        let packed = match Packed::from_value(&outcome.into()) {
            Ok(packed) => packed,
            Err(problem) => {
                return self.failure(&format!("The job ran, but its result cannot be sent: {problem}")).finish();
            }
        };
        let outcome = packed.view();
        let arguments = self.field("arg");
        let fields = match natron_wire::cut_to_fit(outcome.field("return"), MAX_RESULT) {
            None if packed.bytes().len() + arguments.packed_bytes().len() <= MAX_RESULT => {
                return self.label(Map::without(outcome, &[])).with("fun_args", arguments).finish();
            }
            None => Map::without(outcome, &[]),
            // A state run's status says how its states went. Any other function's result is now not what it gave.
            Some(cut) if outcome.text("out") == Some("highstate") => {
                Map::without(outcome, &["return"]).with("return", cut)
            }
            Some(cut) => Map::without(outcome, &["return", "retcode", "success"])
                .with("return", cut)
                .with("retcode", 1)
                .with("success", false),
        };
        self.label(fields).with_some("fun_args", self.brief_arguments()).finish()
    }

    fn brief_arguments(&self) -> Option<View<'_>> {
        Some(self.field("arg")).filter(|arguments| arguments.packed_bytes().len() < 32 << 10)
    }

    fn label(&self, outcome: Map) -> Map {
        let mut labelled =
            outcome.with("jid", self.once().map_or(self.jid(), |_| "req")).with_some("once", self.once());
        for name in ["fun", "user", "master_id", "metadata", "schedule"] {
            labelled = labelled.with_some(name, self.0.view().get(name));
        }
        labelled
    }

    /// The result of a job that has none of its own.
    pub fn failure(&self, sentence: &str) -> Map {
        let outcome = fields! { "return" => sentence, "retcode" => 1, "success" => false, "out" => "nested" };
        self.label(outcome).with_some("fun_args", self.brief_arguments())
    }

    pub fn not_run(&self, problem: &Diagnostic) -> Packed {
        self.failure(&format!("The job was not run: {problem}")).finish()
    }

    pub fn interrupted(&self, why: &str) -> Packed {
        let sentence =
            format!("The job was interrupted: {why}. It may have done part of its work, and is not run again.");
        self.failure(&sentence).with("interrupted", true).finish()
    }
}

/// Calls a function with arguments as a master sends them, and gives the result as a master is sent it.
pub fn result_of(session: &Session, function: &str, arguments: &Packed) -> Packed {
    let result = MinionJob::local(function, arguments, Map::default(), false).run(session, &Known::default());
    Map::without(result.view(), &["fun_args", "jid", "once"]).finish()
}

/// The status of a call: the one that the function set, or 1 if its result says that it failed.
pub fn status_of(done: &Return) -> i32 {
    let says_no = |dict: &Dict| ["result", "success"].iter().any(|key| dict.contains(*key) && !dict.flag(key));
    if done.retcode == 0 && done.value.as_dict().is_some_and(says_no) { 1 } else { done.retcode }
}

/// Named arguments come as a marked dict, or from older clients as `name=value`.
fn parse_arguments(packed: View<'_>) -> Result<Args> {
    let mut args = Args::default();
    for argument in packed.items() {
        let argument = argument.value()?;
        match &argument {
            Value::Dict(named) if named.get("__kwarg__") == Some(true.into()) => {
                named.remove("__kwarg__");
                args.named.update(named);
            }
            other => match other.as_str().and_then(words::named) {
                Some((name, text)) => args.named.insert(name, words::typed(text)),
                None => args.positional.push(other.clone()),
            },
        }
    }
    Ok(args)
}

fn explain(session: &Session, function: &str, problem: &Diagnostic) -> Return {
    let text = match problem.kind() {
        _ if !natron_api::Functions::has_function(session, function) => problem.message().to_owned(),
        Kind::Arguments => format!("ERROR executing '{function}': {problem}"),
        _ => format!("ERROR: {problem}"),
    };
    Return { value: text.into(), retcode: 1, outputter: Some("nested") }
}

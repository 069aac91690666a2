//! The states that send minions a job.

use natron_api::{Args, FromValue, Ignored, Inspection, Outcome, Params, Plan, State, Unsupported, words};
use natron_data::{Dict, Result, Value, bail, dict, warning};

use super::ask_own_master;
use super::ssh::OverSsh;
use crate::Ctx;

#[derive(Params)]
struct Reach {
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    /// Minions whose failure does not count.
    fail_minions: Option<Value>,
    /// The seconds that a minion may be silent before it is asked about the job.
    timeout: Option<f64>,
    /// How many minions run it at a time, or what share of them, as in `10%`.
    batch: Option<String>,
    /// Run it on this many minions, chosen at random.
    subset: Option<usize>,
    over_ssh: OverSsh,
    /// Returners that each minion gives its result to as well, as a list or with commas between them.
    ret: Option<Value>,
    /// The section of the minions' configuration that has the returners' options.
    ret_config: Option<String>,
    /// Options for the returners.
    ret_kwargs: Option<Dict>,
}

/// What became of the job on one minion.
struct Answer {
    id: String,
    /// `ret`, `retcode` and `jid`, or else `failed` and a `reason`.
    report: Dict,
}

impl Answer {
    fn value(&self) -> Value {
        self.report.get("ret").unwrap_or_else(|| false.into())
    }

    fn absence(&self) -> Option<String> {
        self.report.get("reason").map(|reason| format!("{}: Minion did not return. [{reason}]", self.id))
    }
}

impl Reach {
    fn run(&self, ctx: &Ctx, function: &str, args: Args, expect_minions: bool) -> Result<Vec<Answer>> {
        let failhard =
            ctx.opts().flag("failhard") || ctx.current_state().is_some_and(|state| state.low.flag("failhard"));
        let fields = dict! {
            "tgt" => &self.tgt,
            "tgt_type" => &self.tgt_type,
            "fun" => function,
            "arg" => args.positional,
            "kwarg" => args.named,
            "timeout" => self.timeout,
            "batch" => self.batch.clone(),
            "subset" => self.subset,
            "failhard" => failhard,
            "ret" => self.ret.as_ref().filter(|names| names.is_truthy()).map(|names| words::list(names).join(",")),
            "ret_config" => self.ret_config.clone(),
            "ret_kwargs" => self.ret_kwargs.clone(),
        };
        self.over_ssh.mark(&fields);
        let reports = Dict::from_value(&ask_own_master(ctx, "_gather", fields)?)?.items();
        let answer =
            |(id, report): (Value, Value)| Some(Answer { id: id.to_string(), report: report.as_dict()?.clone() });
        let is_counted = |answer: &Answer| match answer.absence().filter(|_| !expect_minions) {
            Some(absence) => {
                ctx.warn(warning!("{absence}").hint("with `expect_minions: true`, that fails the state"));
                false
            }
            None => true,
        };
        Ok(reports.into_iter().filter_map(answer).filter(is_counted).collect())
    }

    fn excuses(&self, answer: &Answer) -> bool {
        self.fail_minions.as_ref().is_some_and(|excused| words::list(excused).contains(&answer.id))
    }
}

fn ids<'a>(answers: impl IntoIterator<Item = &'a &'a Answer>) -> String {
    Vec::from_iter(answers.into_iter().map(|answer| answer.id.as_str())).join(", ")
}

fn values<'a>(answers: impl IntoIterator<Item = &'a Answer>) -> Dict {
    answers.into_iter().map(|answer| (&answer.id, answer.value())).collect()
}

fn with_jid(outcome: Outcome, answers: &[Answer]) -> Outcome {
    match answers.iter().find_map(|answer| answer.report.get("jid")) {
        Some(jid) => outcome.with("__jid__", jid),
        None => outcome,
    }
}

/// Applies states on minions. In a preview, they preview too.
#[derive(Params)]
pub(super) struct States {
    /// Only a label, as in Salt.
    _name: Ignored,
    reach: Reach,
    /// Apply what the top files give each minion.
    #[default(false)]
    highstate: bool,
    /// SLS names, as a list or with commas between them.
    sls: Option<Value>,
    /// A top file to use.
    top: Option<String>,
    /// The environment of the state tree.
    saltenv: Option<String>,
    /// With True the minions only preview. With False they apply, even in a preview.
    test: Option<bool>,
    /// Merged over each minion's pillar for this run.
    pillar: Option<Dict>,
    /// The only pillar environment to use.
    pillarenv: Option<String>,
    /// SLS names to leave out, or a list of `{id: ID}` and `{sls: NAME}`.
    exclude: Option<Value>,
    /// Whether a minion that does not answer has failed.
    #[default(true)]
    expect_minions: bool,
    /// How many minions may fail.
    #[default(0)]
    allow_fail: usize,
    /// Run even beside another state run on the minion.
    #[default(false)]
    concurrent: bool,
    /// Wait for another state run on the minion to end, where otherwise it is an error.
    #[default(false)]
    queue: bool,
    _orchestration_jid: Unsupported,
}

impl State<Ctx> for States {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let state = std::rc::Rc::new(self);
        let tested = state.clone();
        let plan = Plan::new("States would be applied.", Dict::new(), move || state.run(ctx, state.test));
        Ok(plan.with_dry_run(move || tested.run(ctx, tested.test.or(Some(true)))).into())
    }
}

/// The results of a run, unless it did not get as far as any.
fn results(answer: &Answer) -> Option<Vec<Dict>> {
    let states = answer.value().as_dict().filter(|states| !states.is_empty())?.values();
    states.iter().map(|state| state.as_dict().cloned()).collect()
}

impl States {
    fn job(&self, test: Option<bool>) -> Result<(&'static str, Args)> {
        let (function, args) = match (&self.top, self.sls.as_ref().filter(|sls| sls.is_truthy())) {
            _ if self.highstate => ("state.highstate", Args::default()),
            (Some(top), _) => ("state.top", Args::of([top])),
            (_, Some(sls)) => ("state.sls", Args::of([words::list(sls).join(",")])),
            _ => bail!("No highstate or sls specified, no execution made"),
        };
        let given = dict! {
            "test" => test,
            "pillar" => self.pillar.clone().filter(|pillar| !pillar.is_empty()),
            "pillarenv" => self.pillarenv.clone(),
            "saltenv" => self.saltenv.clone(),
            "exclude" => self.exclude.clone(),
        };
        args.named.update(&given.items().into_iter().filter(|(_, value)| !value.is_none()).collect());
        Ok((function, args.with("queue", self.queue).with("concurrent", self.concurrent)))
    }

    fn run(&self, ctx: &Ctx, test: Option<bool>) -> Result<Outcome> {
        let (function, args) = self.job(test)?;
        let opts = ctx.opts();
        let is_masterless = !self.reach.over_ssh.ssh
            && opts.get_str("__role").as_deref() != Some("master")
            && opts.get_str("file_client").as_deref() == Some("local");
        let answers = match is_masterless {
            true if self.reach.ret.as_ref().is_some_and(Value::is_truthy) => bail!("`ret` needs a master"),
            true => vec![Answer {
                id: opts.get_str("id").unwrap_or_default().to_string(),
                report: dict! { "ret" => ctx.call(function, args)? },
            }],
            false => self.reach.run(ctx, function, args, self.expect_minions)?,
        };
        if answers.is_empty() && self.expect_minions {
            return Ok(Outcome::failed("No minions returned", Dict::new()));
        }
        let outcome = self.judge(&answers);
        let is_prediction = test == Some(true) && outcome.result == Some(true) && !outcome.changes.is_empty();
        Ok(with_jid(Outcome { result: outcome.result.filter(|_| !is_prediction), ..outcome }, &answers))
    }

    fn judge(&self, answers: &[Answer]) -> Outcome {
        let has_failed = |answer: &Answer| {
            results(answer).is_none_or(|states| states.iter().any(|state| state.get("result") == Some(false.into())))
        };
        let is_notable = |answer: &&Answer| {
            has_failed(answer) || results(answer).iter().flatten().any(|state| state.flag("changes"))
        };
        let (notable, quiet): (Vec<_>, Vec<_>) = answers.iter().partition(is_notable);
        let failed = Vec::from_iter(answers.iter().filter(|answer| has_failed(answer) && !self.reach.excuses(answer)));
        let changes = match notable.is_empty() {
            true => Dict::new(),
            false => dict! { "out" => "highstate", "ret" => values(notable.iter().copied()) },
        };
        if failed.len() > self.allow_fail {
            let lines = [format!("Run failed on minions: {}", ids(&failed))].into_iter();
            return Outcome::failed(
                Vec::from_iter(lines.chain(failed.iter().filter_map(|answer| answer.absence()))).join("\n"),
                changes,
            );
        }
        let said =
            |words: &str, of: &[&Answer]| if of.is_empty() { String::new() } else { format!(" {words} {}.", ids(of)) };
        Outcome::changed(
            format!("States ran successfully.{}{}", said("Updating", &notable), said("No changes made to", &quiet)),
            changes,
        )
    }
}

/// Runs an execution function on minions.
#[derive(Params)]
pub(super) struct Function {
    /// The function.
    name: String,
    reach: Reach,
    /// The function's positional arguments.
    arg: Option<Value>,
    /// The function's named arguments.
    kwarg: Option<Dict>,
    /// Whether a minion that does not answer has failed.
    #[default(false)]
    expect_minions: bool,
    /// An execution function that is given each minion's result on the master, and says whether it is good.
    fail_function: Option<String>,
}

impl State<Ctx> for Function {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let comment = format!("Function {} would be executed on target {}", self.name, self.reach.tgt);
        Ok(Plan::new(comment, Dict::new(), move || self.run(ctx)).reported_only().into())
    }
}

impl Function {
    fn run(&self, ctx: &Ctx) -> Result<Outcome> {
        let positional = match &self.arg {
            Some(Value::Str(line)) => {
                ctx.warn(warning!("Please specify 'arg' as a list of arguments."));
                line.split_whitespace().map(Value::from).collect()
            }
            Some(given) => Vec::from_value(given)?,
            None => Vec::new(),
        };
        let args = Args { positional, named: self.kwarg.clone().unwrap_or_default() };
        let answers = self.reach.run(ctx, &self.name, args, self.expect_minions)?;
        if answers.is_empty() {
            return Ok(Outcome::failed("No minions responded", Dict::new()));
        }
        let mut failed = Vec::new();
        for answer in &answers {
            // As in Salt, `fail_minions` excuses a bad result, but not a failing status.
            let has_failed =
                answer.report.flag("retcode") || (!self.is_good(ctx, answer)? && !self.reach.excuses(answer));
            failed.extend(has_failed.then_some(answer));
        }
        let verdict = match failed.is_empty() {
            true => "Function ran successfully.".to_owned(),
            false => format!("Running function {} failed on minions: {}", self.name, ids(&failed)),
        };
        let comment = format!("{verdict} Function {} ran on {}.", self.name, ids(&Vec::from_iter(&answers)));
        let outcome = Outcome {
            result: Some(failed.is_empty()),
            ..Outcome::changed(comment, dict! { "ret" => values(&answers) })
        };
        Ok(with_jid(outcome, &answers))
    }

    fn is_good(&self, ctx: &Ctx, answer: &Answer) -> Result<bool> {
        match (answer.value(), &self.fail_function) {
            (Value::Bool(false), _) => Ok(false),
            (value, Some(judge)) => Ok(ctx.call(judge, Args::of([value]))?.is_truthy()),
            _ => Ok(true),
        }
    }
}

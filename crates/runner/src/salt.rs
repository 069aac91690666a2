//! Execution functions from the master: on minions, and on its own machine.

use std::rc::Rc;
use std::time::Duration;

use natron_api::{Args, Extra, Master, Rest, Unsupported, function};
use natron_config::MinionConfig;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, bail, dict, path};
use natron_ipc::JobSpec;
use natron_session::{Seed, Session};

use crate::{Family, Module, Runner, mine, orchestrate, seconds, target_spec, worker};

pub(crate) const MODULE: Module =
    Module { name: "salt", doc: "Call execution functions.", functions: &[CMD, EXECUTE], states: &[] };
pub(crate) const CONFIG: Module =
    Module { name: "config", doc: "Read the master's options.", functions: &[GET], states: &[] };
pub(crate) const TEST: Module = Module { name: "test", doc: "Try runners out.", functions: &[ARG, SLEEP], states: &[] };

/// What functions that run on the master's own machine can ask of it.
struct ThisMaster(Runner);

impl ThisMaster {
    /// Runs a function as a job of its own, in the caller's environment unless it is given another.
    fn call(&self, family: Family, name: &str, fields: &Dict) -> Result<Value> {
        let args = crate::arguments(fields.get("arg").unwrap_or_default());
        args.named.update(&fields.get_dict("kwarg").unwrap_or_default());
        let place = self.0.find(family, name)?.params().iter().position(|param| param.answers_to("saltenv"));
        if place.is_some_and(|place| place >= args.positional.len()) && !args.named.contains("saltenv") {
            fields.get("saltenv").into_iter().for_each(|saltenv| args.named.insert("saltenv", saltenv));
        }
        Ok(Runner::new(self.0.config.clone(), &self.0.user).report(family, name, args).into())
    }
}

impl Master for ThisMaster {
    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        let text = |name| fields.get(name).unwrap_or_default().to_string();
        match command {
            "_mine_get" => mine::query(&self.0, fields),
            "_runner" => self.call(Family::Runner, &text("fun"), &fields),
            "_runner_names" => {
                Ok(Vec::from_iter(crate::functions_of(Family::Runner).into_iter().map(|(name, _)| name)).into())
            }
            "_runner_event" => self.0.tell(&text("tag"), &fields.get("data").unwrap_or_default()).map(|()| Value::None),
            "_wheel" => self.call(Family::Wheel, &text("fun"), &fields),
            "_gather" => orchestrate::gather(&self.0, fields),
            "_await_events" => orchestrate::await_events(&self.0, fields),
            "_minion_event" => self
                .0
                .master()?
                .fire(&text("tag"), Packed::from_value(&fields.clone().into())?.view())
                .map(|()| Value::None),
            _ => bail!("`{command}` is for minions, and this is running on the master"),
        }
    }
}

impl Runner {
    /// Fires an event of this job's, and shows its progress to whoever is watching.
    fn tell(&self, tag: &str, data: &Value) -> Result<()> {
        let message = data.as_dict().and_then(|data| data.get("message")).filter(|_| tag == "progress");
        if let Some(message) = message {
            self.show_progress(&message.to_str())?;
        }
        self.fire(Family::Runner, tag, &Packed::from_value(data)?)
    }
}

/// A session on the master's machine, which can reach the mine and the runners.
pub(crate) fn session(runner: &Runner, config: MinionConfig, seed: Seed) -> Result<Rc<Session>> {
    let own = Runner::new(runner.config.clone(), &runner.user);
    let master = Rc::new(ThisMaster(Runner { jid: runner.jid.clone(), sink: runner.sink.clone(), ..own }));
    Session::seeded(config, Seed { master: Some(master), ..seed })
}

/// Runs a job, and gives each result. A minion that has none is left out, with a warning and a failing status.
pub(crate) fn returns(runner: &Runner, job_spec: &JobSpec) -> Result<Dict> {
    let returns = Dict::new();
    for ending in runner.master()?.run(job_spec)?.1 {
        match ending.result {
            Some(result) => returns.insert(ending.id, result.view().field("return").value()?),
            None if ending.state == natron_ipc::JobState::Skipped => {}
            None => {
                tracing::warn!("{}: Minion did not return. [{}]", ending.id, ending.reason);
                runner.retcode.set(1);
            }
        }
    }
    Ok(returns)
}

/// Calls an execution function on the master's machine.
#[function]
fn cmd(runner: &Runner, fun: String, arg: Rest, kwarg: Extra) -> Result<Value> {
    let with_pillar = kwarg.0.remove("with_pillar").is_some_and(|wanted| wanted.is_truthy());
    let config = runner.config.for_minion(&runner.config.id)?;
    config.check_restrictions()?;
    let session = session(runner, config, Seed { pillar: (!with_pillar).then(Dict::new), ..Seed::default() })?;
    let returned = session.run(&fun, Args { positional: arg.0, named: kwarg.0 })?;
    runner.retcode.set(returned.retcode);
    Ok(returned.value)
}

/// Runs a function on minions, and gives each one's result.
#[function]
fn execute(
    runner: &Runner,
    tgt: Value,
    fun: String,
    arg: Option<Value>,
    timeout: Option<f64>,
    #[default("glob")] tgt_type: String,
    _ret: Unsupported,
    _jid: Unsupported,
    kwarg: Option<Dict>,
) -> Result<Dict> {
    let positional = arg.map(|arg| arg.to_vec().unwrap_or_else(|| vec![arg])).unwrap_or_default();
    let job_spec =
        runner.job_spec(target_spec(&tgt, &tgt_type)?, &fun, &Args { positional, named: kwarg.unwrap_or_default() })?;
    returns(runner, &JobSpec { timeout: seconds(timeout), ..job_spec })
}

/// An option, by a path such as `file_roots:base`.
#[function]
fn get(
    runner: &Runner,
    key: String,
    #[default("")] default: Value,
    #[default(":")] delimiter: String,
) -> Result<Value> {
    Ok(path::get(&runner.config.opts.clone().into(), &key, &delimiter).unwrap_or(default))
}

/// Gives back its arguments.
#[function]
fn arg(_runner: &Runner, args: Rest, kwargs: Extra) -> Result<Dict> {
    Ok(dict! { "args" => args.0, "kwargs" => kwargs.0 })
}

/// Waits for some seconds.
#[function]
fn sleep(_runner: &Runner, #[default(10)] s_time: f64) -> Result<bool> {
    std::thread::sleep(seconds(Some(s_time)).unwrap_or(Duration::ZERO));
    Ok(true)
}

//! Sessions on the master's own machine, and what their functions can ask of the master.

use std::rc::Rc;

use natron_api::events::{self, Listeners};
use natron_api::{Args, FromValue, Master, Params};
use natron_config::MinionConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Result, Value, bail, dict};
use natron_ipc::{Batching, Client, JobSpec};
use natron_session::{Seed, Session};

use crate::{Family, Runner, seconds, ssh, target_spec};

/// What functions that run on the master's own machine can ask of it.
struct ThisMaster(Runner, Listeners);

impl ThisMaster {
    /// Runs a function as a job of its own, in the caller's environment unless it is given another.
    fn call(&self, family: Family, name: &str, fields: &Dict) -> Result<Value> {
        let args = crate::arguments(fields.get("arg").unwrap_or_default());
        args.named.update(&fields.get_dict("kwarg").unwrap_or_default());
        let place = self.0.find(family, name)?.params().iter().position(|param| param.answers_to("saltenv"));
        if place.is_some_and(|place| place >= args.positional.len())
            && !args.named.contains("saltenv")
            && let Some(saltenv) = fields.get("saltenv")
        {
            args.named.insert("saltenv", saltenv);
        }
        Ok(Runner::new(self.0.config.clone(), &self.0.user).report(family, name, args).into())
    }
}

impl Master for ThisMaster {
    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        let text = |name| fields.get(name).unwrap_or_default().to_string();
        match command {
            "_mine_get" => self.0.read_mine(None, &fields),
            "_runner" => self.call(Family::Runner, &text("fun"), &fields),
            "_runners" => {
                let failure = |problem: Diagnostic| dict! { "success" => false, "return" => problem.to_string() };
                let call = |fields: &Dict| {
                    let report = self.call(Family::Runner, &fields.get("fun").unwrap_or_default().to_str(), fields);
                    report.and_then(|report| Dict::from_value(&report)).unwrap_or_else(failure)
                };
                let calls = Vec::<Dict>::from_value(&fields.get("calls").unwrap_or_default())?;
                let reports = natron_session::map_in_parallel(&calls, call).into_iter();
                Ok(Vec::from_iter(reports.map(|report| report.unwrap_or_else(failure))).into())
            }
            "_runner_names" => {
                Ok(Vec::from_iter(crate::functions_of(Family::Runner).into_iter().map(|(name, _)| name)).into())
            }
            "_runner_event" => self.0.tell(&text("tag"), &fields.get("data").unwrap_or_default()).map(|()| Value::None),
            "_wheel" => self.call(Family::Wheel, &text("fun"), &fields),
            "_gather" => gather(&self.0, fields),
            "_publish" => Ok(self.0.master()?.publish(&minion_job(&self.0, fields)?.0)?.jid.into()),
            "_runner_function" => {
                let positional = fields.get("arg").and_then(|arg| arg.to_vec()).unwrap_or_default();
                let args = Args { positional, named: fields.get_dict("kwarg").unwrap_or_default() };
                self.0.find(Family::Runner, &text("fun"))?.call(&self.0, &text("fun"), args)
            }
            "_listen" => Ok(self.1.add(Box::new(self.0.listen()?))),
            "_next_event" => self.1.next_event(&fields),
            "_stop_listening" => Ok(self.1.close(&fields)),
            "_fire_event" => {
                let data = Packed::from_value(&fields.get("data").unwrap_or_default())?;
                self.0.master()?.fire(&text("tag"), data.view()).map(|()| Value::None)
            }
            "_await_events" => await_events(&self.0, fields),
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
    pub(crate) fn listen(&self) -> Result<Client> {
        let mut master = self.master()?;
        master.listen().map(|()| master)
    }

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
pub(crate) fn new(runner: &Runner, config: MinionConfig, seed: Seed) -> Result<Rc<Session>> {
    let own = Runner::new(runner.config.clone(), &runner.user);
    let master =
        Rc::new(ThisMaster(Runner { jid: runner.jid.clone(), sink: runner.sink.clone(), ..own }, Listeners::default()));
    Session::seeded(config, Seed { master: Some(master), ..seed })
}

/// A job that a state or a function on the master asks for.
#[derive(Params)]
struct MinionCall {
    tgt: Value,
    #[default("glob")]
    tgt_type: String,
    fun: String,
    arg: Vec<Value>,
    kwarg: Option<Dict>,
    timeout: Option<f64>,
    batching: Batching,
    ret: Option<Value>,
    ret_config: Option<Value>,
    ret_kwargs: Option<Value>,
}

fn minion_job(runner: &Runner, fields: Dict) -> Result<(JobSpec, Batching)> {
    let job: MinionCall = Args { positional: Vec::new(), named: fields }.bind()?;
    let args = Args { positional: job.arg, named: job.kwarg.unwrap_or_default() };
    let job_spec = JobSpec {
        extra: JobSpec::extra_of([("ret", job.ret), ("ret_config", job.ret_config), ("ret_kwargs", job.ret_kwargs)])?,
        timeout: seconds(job.timeout),
        ..runner.job_spec(target_spec(&job.tgt, &job.tgt_type)?, &job.fun, &args)?
    };
    Ok((job_spec, job.batching))
}

fn gather(runner: &Runner, fields: Dict) -> Result<Value> {
    let ssh_options = fields.get_dict("ssh");
    fields.remove("ssh");
    let (job_spec, batching) = minion_job(runner, fields)?;
    if let Some(options) = ssh_options {
        return ssh::gather(runner, &job_spec, &batching, &options).map(Value::from);
    }
    runner.master()?.gather(&job_spec, &batching).map(Value::from)
}

#[derive(Params)]
struct Awaited {
    tag: String,
    ids: Vec<Value>,
    /// The field of an event that holds an id, or several.
    event_id: String,
    timeout: f64,
}

/// The ids that events named in time, in the order that they came.
fn await_events(runner: &Runner, fields: Dict) -> Result<Value> {
    let Awaited { tag, ids, event_id, timeout } = Args { positional: Vec::new(), named: fields }.bind()?;
    events::await_ids(&mut runner.listen()?, &tag, &event_id, ids, timeout).map(Value::from)
}

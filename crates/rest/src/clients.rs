//! Runs one command, which Salt calls a lowstate, through the client that it names.

use std::time::Duration;

use natron_api::{Args, Params, Unsupported};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict};
use natron_ipc::{Batching, Client, Family, JobSpec, SshCall, TargetSpec, clock};

pub(crate) const CLIENTS: [&str; 9] =
    ["local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "ssh", "wheel", "wheel_async"];

/// A command for minions. As in Salt, other fields mean nothing.
#[derive(Params)]
struct Local {
    tgt: Value,
    /// A name, or a list of them with a list of arguments for each.
    fun: Value,
    arg: Vec<Value>,
    kwarg: Option<Dict>,
    #[default("glob")]
    #[alias("expr_form")]
    tgt_type: String,
    #[default(":")]
    delimiter: String,
    timeout: Option<f64>,
    gather_job_timeout: Option<f64>,
    #[default(false)]
    full_return: bool,
    metadata: Option<Value>,
    batching: Batching,
    ret: Option<Value>,
    _ret_config: Unsupported,
    _ret_kwargs: Unsupported,
    _jid: Unsupported,
    _raw: Unsupported,
    _module_executors: Unsupported,
    _executor_opts: Unsupported,
}

/// The master has been signed in to, and the command has had its `client` and its credentials taken out.
pub(crate) fn run(master: &mut Client, client: &str, command: Dict) -> Result<Vec<Value>> {
    let command = Args { positional: Vec::new(), named: command };
    match client.split_once('_').unwrap_or((client, "")) {
        ("local", manner) => command.bind::<Local>()?.run(master, manner),
        ("ssh", _) => Ok(vec![command.bind::<Ssh>()?.run(master)?]),
        (family, manner) => {
            let family = if family == "runner" { Family::Runner } else { Family::Wheel };
            Ok(vec![on_master(master, family, command.bind()?, manner != "async")?])
        }
    }
}

impl Local {
    fn job_spec(&self) -> Result<JobSpec> {
        let target_spec = TargetSpec {
            delimiter: self.delimiter.clone(),
            ..TargetSpec::new(Packed::from_value(&self.tgt)?, &self.tgt_type)
        };
        let args = Args { positional: self.arg.clone(), named: self.kwarg.clone().unwrap_or_default() };
        let seconds = |given: Option<f64>| Duration::try_from_secs_f64(given?).ok();
        Ok(JobSpec {
            fun: Packed::from_value(&self.fun)?,
            extra: JobSpec::extra_of([("metadata", self.metadata.clone()), ("ret", self.ret.clone())])?,
            timeout: seconds(self.timeout),
            gather_job_timeout: seconds(self.gather_job_timeout),
            ..JobSpec::new(target_spec, "", &args)?
        })
    }

    fn run(self, master: &mut Client, manner: &str) -> Result<Vec<Value>> {
        let job_spec = self.job_spec()?;
        let batching = match manner {
            "async" => {
                let job = master.publish(&job_spec)?;
                let started = if job.jid.is_empty() {
                    Dict::new()
                } else {
                    dict! { "jid" => job.jid, "minions" => job.minions }
                };
                return Ok(vec![started.into()]);
            }
            "batch" => {
                Batching { batch: self.batching.batch.or(Some("10%".to_owned())), subset: None, ..self.batching }
            }
            "subset" => Batching { subset: self.batching.subset.or(Some(3)), batch: None, ..self.batching },
            // Salt would send it to every minion at once.
            _ => self.batching,
        };
        // A minion that did not answer is False.
        let result = |report: &Value| match report.as_dict().and_then(|report| report.get("ret")) {
            Some(_) if self.full_return => report.clone(),
            value => value.unwrap_or_else(|| false.into()),
        };
        let results = master.gather(&job_spec, &batching)?.map_values(result);
        Ok(match manner {
            "batch" => results.items().into_iter().map(|(id, result)| dict! { id => result }.into()).collect(),
            _ => vec![results.into()],
        })
    }
}

/// A command for a roster's hosts. The master picks, from the other fields, the options that a caller may set.
#[derive(Params)]
struct Ssh {
    tgt: Value,
    fun: String,
    arg: Vec<Value>,
    kwarg: Option<Dict>,
    #[default("glob")]
    tgt_type: String,
    #[default(false)]
    raw_shell: bool,
    options: natron_api::Extra,
}

impl Ssh {
    fn run(self, master: &mut Client) -> Result<Value> {
        let target_spec = TargetSpec::new(Packed::from_value(&self.tgt)?, &self.tgt_type);
        let job = if self.raw_shell {
            let line = self.arg.iter().fold(self.fun, |line, word| format!("{line} {word}"));
            JobSpec::new(target_spec, "cmd.run", &Args::of([line]))?
        } else {
            JobSpec::new(target_spec, &self.fun, &Args { positional: self.arg, named: self.kwarg.unwrap_or_default() })?
        };
        self.options.0.insert("raw_shell", self.raw_shell);
        master.call_over_ssh(SshCall { job, options: Packed::from_value(&self.options.0.into())? })?.view().value()
    }
}

/// A runner or a wheel function. Other fields are its arguments.
#[derive(Params)]
struct Call {
    fun: String,
    arg: Vec<Value>,
    kwarg: Option<Dict>,
    #[default(false)]
    full_return: bool,
    /// For the call itself, in Salt. Here it runs to its end.
    _timeout: natron_api::Ignored,
    kwargs: natron_api::Extra,
}

fn on_master(master: &mut Client, family: Family, call: Call, wait: bool) -> Result<Value> {
    let named = call.kwarg.unwrap_or_default();
    named.update(&call.kwargs.0);
    let arg = JobSpec::arguments(&Args { positional: call.arg, named });
    let report = master.call(family, &call.fun, &arg, wait)?.view().dict();
    let jid = report.get("jid").unwrap_or_default();
    let tag = family.event_tag(&jid.to_str());
    report.remove("error");
    Ok(match family {
        _ if !wait => dict! { "tag" => tag, "jid" => jid }.into(),
        Family::Runner if !call.full_return => report.get("return").unwrap_or_default(),
        _ => {
            report.update(&dict! { "tag" => &tag, "_stamp" => clock::stamp() });
            dict! { "tag" => tag, "data" => report }.into()
        }
    })
}

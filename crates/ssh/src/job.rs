//! What a host is asked to do, and what comes of it.

use natron_api::Args;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Result, Value, dict};
use natron_ipc::JobSpec;

#[derive(Clone)]
pub enum Job {
    /// An execution function. Its arguments are a list, as a master sends them to a minion.
    Call { function: String, arguments: Packed },
    /// A line for the login shell. Nothing is put on the host for it.
    Raw(String),
    /// Installs and starts a minion of this master, which is a name or an address, and accepts its key.
    Bootstrap { master: String, test: bool },
}

impl Job {
    pub fn call(function: &str, args: &Args) -> Result<Self> {
        Ok(Self::Call { function: function.to_owned(), arguments: Packed::from_value(&JobSpec::arguments(args))? })
    }

    /// The name that it is recorded under.
    pub fn function(&self) -> &str {
        match self {
            Self::Call { function, .. } => function,
            Self::Raw(_) => "ssh._raw",
            Self::Bootstrap { .. } => "ssh._bootstrap",
        }
    }

    pub(crate) fn arguments(&self) -> Packed {
        match self {
            Self::Call { arguments, .. } => arguments.clone(),
            Self::Raw(word) | Self::Bootstrap { master: word, .. } => Packed::of([word]),
        }
    }
}

/// News of a run.
pub enum Update {
    /// The first news, with the job's id.
    Began(String),
    Started(String),
    /// A host is starting a state.
    Progress {
        id: String,
        done: usize,
        total: usize,
        label: String,
    },
    Ended(Ending),
    /// A tenth of a second has passed with no other news.
    Waiting,
}

/// How a job ended on one host.
pub struct Ending {
    pub id: String,
    /// The host's history has the run under this id.
    pub jid: String,
    /// The fields `return`, `retcode` and perhaps `out`, as a minion sends them. An error says why there are none.
    pub result: Result<Packed>,
    /// What the job logged there.
    pub log: String,
}

impl Ending {
    pub(crate) fn failure(id: &str, problem: Diagnostic) -> Self {
        Self { id: id.to_owned(), jid: String::new(), result: Err(problem), log: String::new() }
    }

    /// The function's value, or the reason why there is none.
    pub fn value(&self) -> Value {
        let result = self.result.as_ref().map_err(Clone::clone);
        result.and_then(|result| result.view().field("return").value()).unwrap_or_else(|why| why.to_string().into())
    }

    pub fn retcode(&self) -> i64 {
        self.result.as_ref().map_or(255, |result| natron_ipc::retcode(result.view()))
    }

    /// The outputter that suits the value.
    pub fn outputter(&self) -> Option<&'static str> {
        (self.result.as_ref().ok()?.view().text("out") == Some("highstate")).then_some("highstate")
    }

    /// In the form of [`natron_ipc::Client::gather`]. A host that was not reached has failed, with the reason as `ret`.
    pub fn report(&self) -> Dict {
        let report = dict! { "ret" => self.value(), "retcode" => self.retcode(), "jid" => &self.jid };
        self.outputter().into_iter().for_each(|name| report.insert("out", name));
        report
    }

    /// In the form of a job's last event, which is also what Salt's `ssh` client gives.
    pub fn details(&self, job: &Job) -> Dict {
        let (details, is_good) = (self.report(), self.retcode() == 0);
        let mut value = details.remove("ret").unwrap_or_default();
        if let (Job::Raw(_), Value::Dict(streams)) = (job, &value) {
            details.update(streams);
            value = streams.get(if is_good { "stdout" } else { "stderr" }).unwrap_or_default();
        }
        let arguments = job.arguments().view().value().unwrap_or_default();
        details.update(&dict! { "id" => &self.id, "fun" => job.function(), "fun_args" => arguments });
        details.update(&dict! { "return" => value, "success" => is_good });
        details
    }
}

//! The machines, as a plan or a rollout reaches them: through the master, or over SSH.

use std::collections::{HashSet, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use natron_api::Args;
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, error};
use natron_ipc::{Client, JobSpec, JobState, Progress, TargetSpec};
use natron_session::disk;
use serde::de::DeserializeOwned;

use crate::Runner;

/// As for the main thread: a roster is a template.
const STACK_SIZE: usize = 256 << 20;

pub(super) enum Answer {
    Returned(Packed),
    Failed(String),
    /// It is Salt, or an earlier Natron.
    Unable,
    /// It surely did not get the job.
    Absent(String),
    /// It may have got the job.
    Silent(String),
    /// It has no key any more.
    Gone,
}

impl Answer {
    fn of(result: &Packed) -> Self {
        let value = result.view().field("return");
        match value.as_str() {
            Some(text) if text.contains("' is not available") => Self::Unable,
            Some(text) => Self::Failed(text.trim_start_matches("ERROR: ").to_owned()),
            None => Self::Returned(value.to_packed()),
        }
    }
}

/// What a function returned, or why that is of no use.
pub(super) fn read<T: DeserializeOwned>(value: &Packed) -> Result<T, String> {
    disk::unpack(value.view()).map_err(|problem| problem.context("its answer").to_string())
}

pub(super) trait Fleet {
    /// Starts a job, and gives the machines that are known to be meant. `is_fresh` forbids an open connection.
    fn start(&mut self, target_spec: &TargetSpec, function: &str, args: &Args, is_fresh: bool) -> Result<Vec<String>>;

    /// The next answer, unless `wait` passes first.
    fn next(&mut self, wait: Duration) -> Result<Option<(String, Answer)>>;

    fn is_busy(&self) -> bool;

    /// Those that are connected, if that can be known.
    fn present(&mut self) -> Result<Option<HashSet<String>>>;
}

pub(super) struct Minions {
    master: Client,
    user: String,
    gone: VecDeque<String>,
}

impl Minions {
    pub fn new(runner: &Runner, user: &str) -> Result<Self> {
        Ok(Self { master: runner.master()?, user: user.to_owned(), gone: VecDeque::new() })
    }
}

impl Fleet for Minions {
    fn start(&mut self, target_spec: &TargetSpec, function: &str, args: &Args, _: bool) -> Result<Vec<String>> {
        let job_spec = JobSpec { user: Some(self.user.clone()), ..JobSpec::new(target_spec.clone(), function, args)? };
        let published = self.master.publish_and_follow(&job_spec)?;
        published.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.gone.extend(published.missing.iter().cloned());
        Ok([published.minions, published.missing].concat())
    }

    fn next(&mut self, wait: Duration) -> Result<Option<(String, Answer)>> {
        if let Some(id) = self.gone.pop_front() {
            return Ok(Some((id, Answer::Gone)));
        }
        let until = Instant::now() + wait;
        while let Some(Progress { id, state, reason, result, .. }) = self.master.next_progress(Some(until))? {
            let answer = match (state, result) {
                (JobState::Done, Some(result)) => Answer::of(&result),
                (JobState::Expired, _) => Answer::Absent(reason),
                (JobState::Done | JobState::Lost, _) => Answer::Silent(reason),
                _ => continue,
            };
            return Ok(Some((id, answer)));
        }
        Ok(None)
    }

    fn is_busy(&self) -> bool {
        self.master.is_following() || !self.gone.is_empty()
    }

    fn present(&mut self) -> Result<Option<HashSet<String>>> {
        Ok(Some(self.master.presence()?.into_keys().collect()))
    }
}

/// A roster's hosts. Each job has a thread, as one must not wait for another's slowest host.
pub(super) struct Hosts {
    opts: Dict,
    user: String,
    sender: Sender<(String, Answer)>,
    answers: Receiver<(String, Answer)>,
    awaited: usize,
}

impl Hosts {
    /// `options` are laid over the master's.
    pub fn new(runner: &Runner, user: &str, options: &Dict) -> Result<Self> {
        let (sender, answers) = mpsc::channel();
        Ok(Self { opts: runner.ssh_client(options)?.config.opts, user: user.to_owned(), sender, answers, awaited: 0 })
    }
}

impl Fleet for Hosts {
    fn start(&mut self, target_spec: &TargetSpec, function: &str, args: &Args, is_fresh: bool) -> Result<Vec<String>> {
        let opts = self.opts.shallow_copy();
        if is_fresh {
            opts.insert("ssh_control_persist", 0);
        }
        let (opts, job) = (Packed::from_value(&opts.into())?, natron_ssh::Job::call(function, args)?);
        let (target_spec, user, sender) = (target_spec.clone(), self.user.clone(), self.sender.clone());
        let (tell_chosen, chosen) = mpsc::channel();
        let run = move || {
            let client = MasterConfig::from_opts(opts.view().dict())
                .and_then(|own| natron_ssh::Client::new(&own, &user, crate::perform));
            let (selection, client) = match client.and_then(|client| Ok((client.select(&target_spec)?, client))) {
                Ok(found) => found,
                Err(problem) => return tell_chosen.send(Err(problem)).unwrap_or_default(),
            };
            let ids = selection.hosts.iter().map(|own| &own.id).chain(selection.failed.iter().map(|own| &own.id));
            _ = tell_chosen.send(Ok(Vec::from_iter(ids.cloned())));
            client.run(selection, &job, &mut |update| {
                if let natron_ssh::Update::Ended(ending) = update {
                    let answer = ending.result.as_ref().map_or_else(|why| Answer::Silent(why.to_string()), Answer::of);
                    _ = sender.send((ending.id, answer));
                }
                std::ops::ControlFlow::Continue(())
            });
        };
        std::thread::Builder::new()
            .stack_size(STACK_SIZE)
            .spawn(run)
            .map_err(|cause| error!("cannot start a thread: {cause}"))?;
        let ids = chosen.recv().map_err(|_| error!("Natron stopped on a bug of its own"))??;
        self.awaited += ids.len();
        Ok(ids)
    }

    fn next(&mut self, wait: Duration) -> Result<Option<(String, Answer)>> {
        Ok(self.answers.recv_timeout(wait).ok().inspect(|_| self.awaited -= 1))
    }

    fn is_busy(&self) -> bool {
        self.awaited > 0
    }

    fn present(&mut self) -> Result<Option<HashSet<String>>> {
        Ok(None)
    }
}

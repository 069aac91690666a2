//! What `salt-call` has of a minion: its link to a master, and its place among the running jobs.

use std::rc::Rc;

use natron_api::{Job as _, Master};
use natron_config::MinionConfig;
use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, Value, fields};
use natron_session::{Return, Session};

use crate::channel::{Channel, Receipt, Route};
use crate::context::MinionContext;
use crate::job::MinionJob;
use crate::known::Known;
use crate::spool::Spool;
use crate::store::{Record, Store};

pub struct Call {
    config: Rc<MinionConfig>,
    channel: Option<Rc<Channel>>,
    begun: Option<(MinionJob, Option<Record>)>,
}

impl Call {
    /// A call that reaches no master.
    pub fn local(config: MinionConfig) -> Self {
        Self { config: Rc::new(config), channel: None, begun: None }
    }

    /// Signs in to the first master that answers, unless the options say to do without one.
    pub fn new(config: MinionConfig) -> Result<Self> {
        let mut call = Self::local(config);
        let opts = &call.config.opts;
        if opts.flag("local") || (call.config.file_client == "local" && !opts.flag("use_master_when_local")) {
            return Ok(call);
        }
        call.config.check_link_safety()?;
        let mut link = call.config.link()?;
        if link.random_master {
            fastrand::shuffle(&mut link.masters);
        }
        let routes = link.masters.iter().map(Route::to).collect();
        call.channel = Channel::new(call.config.clone(), Rc::new(link), routes);
        if let Some(channel) = &call.channel {
            channel.open().map_err(|problem| problem.hint("to run without a master, pass --local"))?;
            channel.advertise();
        }
        Ok(call)
    }

    pub fn session(&self) -> Result<Rc<Session>> {
        let context = MinionContext::new(self.config.clone(), Known::default(), Vec::new(), None);
        let session = context.session(self.channel.as_ref())?;
        // Pillar is otherwise fetched only if the function reads it.
        if self.channel.is_some() && self.config.opts.flag("minion_pillar_cache") {
            session.pillar();
        }
        Ok(session)
    }

    /// A session whose master is reached in some other way.
    pub fn session_with(&self, master: Rc<dyn Master>) -> Result<Rc<Session>> {
        MinionContext::new(self.config.clone(), Known::default(), Vec::new(), None).session_with(Some(master))
    }

    /// Lists the call among the minion's running jobs, if it has a master to account to.
    pub fn begin(&mut self, function: &str, words: &[String], metadata: Option<Value>) -> Result<()> {
        if self.channel.is_none() {
            return Ok(());
        }
        let more = fields! { "tgt" => "salt-call" }
            .with_some("metadata", metadata.as_ref().map(Packed::from_value).transpose()?);
        let job = MinionJob::local(function, words, more, !self.config.opts.flag("no_return_event"));
        let store = Store::of(&self.config);
        let record = store.prepare().and_then(|()| store.records().create(&job.name(), &job.in_this_process()));
        self.begun = Some((job, record.inspect_err(|problem| tracing::info!("{problem}")).ok()));
        Ok(())
    }

    /// Keeps the result for the returners that `--return` or the option `return` names, and gives a way to send it to
    /// them. What one does not take then is left on disk for the daemon, or for the next call.
    pub fn spool(&self, function: &str, words: &[String], done: &Return) -> impl FnOnce(&Session) + use<> {
        let config = self.config.clone();
        let mut returners = Vec::new();
        if config.opts.flag("return") {
            let fresh = || MinionJob::local(function, words, Map::default(), false);
            let job = self.begun.as_ref().map_or_else(fresh, |(job, _)| job.clone());
            returners = Spool::of(&config).wanted_by(&job);
            Spool::of(&config).add(&job, &job.result(done));
        }
        move |session| {
            for name in returners {
                if let Err(problem) = Spool::of(&config).drain(&name, session, false) {
                    tracing::error!("The returner `{name}` failed, so its results wait: {problem}");
                }
            }
        }
    }

    /// Sends the result to the master. One that it cannot take now is left on disk for the daemon to send.
    pub fn finish(self, done: Option<&Return>) {
        let (Some(channel), Some((job, record))) = (self.channel, self.begun) else { return };
        let Some(result) = done.filter(|_| job.reports()).map(|done| job.result(done)) else {
            return record.into_iter().for_each(Record::discard);
        };
        let record = record.filter(|record| record.add_result(&result).is_ok());
        match channel.ask("_return", Map::without(result.view(), &[])).map(|reply| Receipt::of(reply.view())) {
            Ok(Receipt::Stored | Receipt::Refused) => record.into_iter().for_each(Record::discard),
            _ if record.is_some() => {
                Store::of(&self.config).records().secure(&job.name());
                tracing::warn!("The master did not take the result, so salt-minion will send it later")
            }
            _ => tracing::warn!("The master did not take the result"),
        }
    }
}

//! The minion as its jobs see it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use natron_api::events::Listener;
use natron_api::{Master, Minion};
use natron_config::MinionConfig;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_ipc::minion::Request;
use natron_session::{Seed, Session};

use crate::beacons::{self, Own};
use crate::channel::Channel;
use crate::control::{self, Pending};
use crate::event_sockets::EventSockets;
use crate::job::MinionJob;
use crate::keys;
use crate::known::Known;
use crate::link::Link;
use crate::schedule::{self, Saved, Timing};
use crate::store::Store;
use crate::task::{Parent, Report};

fn reread(config: &MinionConfig) -> Result<MinionConfig> {
    let current = MinionConfig::load(&config.conf_dir, &dict! { "id" => &config.id })?;
    current.check_includes()?;
    Ok(current)
}

/// As in Salt, `grains` is the one option that a refresh reads again. Every copy of the configuration shares it.
fn reread_grains(config: &MinionConfig) {
    match reread(config) {
        Ok(current) => {
            config.grains.map_mut().clear();
            config.grains.update(&current.grains);
        }
        Err(problem) => tracing::error!("{}", problem.context("the configuration's grains are left as they were")),
    }
}

/// Reads the grains and gets their pillar, which is also how the master learns the grains.
pub(crate) fn fresh_grains_and_pillar(config: &MinionConfig, channel: Option<&Rc<Channel>>) -> Result<Packed> {
    reread_grains(config);
    let seed = Seed { master: channel.map(Link::over), ..Seed::default() };
    let session = Session::seeded(config.clone(), seed)?;
    let (grains, pillar) = session.fresh_grains_and_pillar();
    Known::pack(grains, pillar)
}

pub(crate) struct MinionContext {
    config: Rc<MinionConfig>,
    known: Known,
    /// The jobs that the daemon has yet to start.
    queued: Vec<MinionJob>,
    /// The daemon that started this job. `salt-call` has none.
    parent: Option<Rc<Parent>>,
    /// What became of the last refresh: it is over, it failed, or the daemon has yet to answer.
    last_refresh: Cell<Result<Option<Pending>>>,
}

/// How long the daemon has to take a change of its environment.
const CONTROL_TIMEOUT: Duration = Duration::from_secs(30);

impl MinionContext {
    pub fn new(config: Rc<MinionConfig>, known: Known, queued: Vec<MinionJob>, parent: Option<Rc<Parent>>) -> Self {
        Self { config, known, queued, parent, last_refresh: Cell::new(Ok(None)) }
    }

    pub fn session(self, channel: Option<&Rc<Channel>>) -> Result<Rc<Session>> {
        self.session_with(channel.map(Link::over))
    }

    pub fn session_with(self, master: Option<Rc<dyn Master>>) -> Result<Rc<Session>> {
        let config = MinionConfig::clone(&self.config);
        Session::seeded(config, Seed { master, minion: Some(Rc::new(self)), ..Seed::default() })
    }

    fn store(&self) -> Store {
        Store::of(&self.config)
    }
}

impl Minion for MinionContext {
    fn grains(&self) -> Option<Dict> {
        let grains = Some(self.known.grains()).filter(|grains| grains.is_map())?.dict();
        // Templates compare it with tuples, and packing made it a list.
        if let Some(parts) = grains.get("osrelease_info").and_then(|parts| parts.to_vec()) {
            grains.insert("osrelease_info", Value::tuple(parts));
        }
        Some(grains)
    }

    fn pillar(&self) -> Option<Dict> {
        Some(self.known.pillar()).filter(|pillar| pillar.is_map()).map(View::dict)
    }

    fn refresh(&self, fresh: &dyn Fn() -> (Dict, Option<Dict>)) {
        if let Some(parent) = &self.parent {
            reread_grains(&self.config);
            let (grains, pillar) = fresh();
            let outcome = match pillar {
                Some(_) => Ok(None),
                None => Err(error!("the minion could not get its pillar; its log says why")),
            };
            let known = Known::pack(grains, pillar).inspect_err(|problem| tracing::error!("{problem}"));
            if known.is_ok_and(|known| parent.tell(&Report::Refreshed(known))) {
                return self.last_refresh.set(outcome);
            }
        }
        let sent = control::send(&self.store(), &Request::Refresh);
        self.last_refresh.set(sent.inspect_err(|problem| tracing::warn!("{problem}")));
    }

    fn await_refresh(&self, timeout: Duration) -> Result<()> {
        self.last_refresh.replace(Ok(None))?.map_or(Ok(()), |pending| pending.wait(timeout))
    }

    fn set_environment(&self, variables: &Dict) -> Result<()> {
        let variable = |(name, value): (Value, Value)| (name.to_string(), value.as_str().map(str::to_owned));
        let request = Request::SetEnvironment(variables.items().into_iter().map(variable).collect());
        control::send(&self.store(), &request)?.map_or(Ok(()), |pending| pending.wait(CONTROL_TIMEOUT))
    }

    fn running(&self) -> Result<Vec<Dict>> {
        let records = self.store().records();
        let me = i64::from(std::process::id());
        let found = records.names().into_iter().filter_map(|name| records.find(&name));
        let others = found.filter(|found| found.is_running && found.job.view().field("pid").as_int() != Some(me));
        let shown = |job: &Packed| Map::without(job.view(), &["serial", "remember", "own"]);
        let queued = self.queued.iter().map(|job| shown(&job.0).with("pid", 0).with("queued", true));
        Ok(others.map(|found| shown(&found.job)).chain(queued).map(|job| job.finish().view().dict()).collect())
    }

    fn fingerprint(&self, file: &str, hash_type: &str) -> Result<String> {
        let pem = keys::read_pem(&self.config.link()?.pki_dir.join(file))?;
        let algorithm = hash_type.parse()?;
        Ok(pem.map(|pem| natron_wire::fingerprint(&pem, algorithm)).unwrap_or_default())
    }

    fn renew_keys(&self) -> Result<()> {
        keys::renew(&self.config.link()?)
    }

    fn schedule(&self) -> Result<Dict> {
        Saved::of(&self.config).jobs()
    }

    fn upkeep(&self, pillar_has_mine: bool) -> Result<Dict> {
        Ok(schedule::upkeep(&self.config.opts, &self.config.link()?, pillar_has_mine))
    }

    fn saved_schedule(&self) -> Result<Dict> {
        Ok(Saved::of(&reread(&self.config)?).configured())
    }

    fn change_schedule(&self, persist: bool, change: &dyn Fn(&Dict)) -> Result<()> {
        Saved::of(&self.config).change(persist, change)
    }

    fn next_run(&self, name: &str, job: &Dict) -> Result<Option<String>> {
        let timing = Timing::parse(job)?;
        let now = jiff::Zoned::now();
        let planned = Saved::of(&self.config).planned(name, job).map(|time| time.to_zoned(now.time_zone().clone()));
        Ok(planned.or_else(|| timing.next(&now)).map(|time| time.strftime(natron_api::dates::ISO_TIME).to_string()))
    }

    fn beacons(&self) -> Result<Dict> {
        Own::of(&self.config).current()
    }

    fn change_beacons(&self, change: &dyn Fn(&Dict)) -> Result<()> {
        Own::of(&self.config).change(change)
    }

    fn save_beacons(&self) -> Result<String> {
        Ok(Own::of(&self.config).save()?.display().to_string())
    }

    fn check_beacon(&self, module: &str, config: &Value) -> Result<()> {
        beacons::check(module, config)
    }

    fn fire(&self, tag: &str, data: &Dict) -> Result<bool> {
        // Only the daemon's user may fire, so another's `salt-call` does not try unless there is a daemon of its own.
        Ok(self.store().daemon().is_some() && EventSockets::of(&self.config)?.fire(tag, data)?)
    }

    fn listen(&self, node: &str, sock_dir: Option<&str>) -> Result<Box<dyn Listener>> {
        Ok(Box::new(EventSockets::of(&self.config)?.listen(node, sock_dir)?))
    }

    fn run_scheduled(&self, name: &str) -> Result<()> {
        if self.store().daemon().is_none() {
            bail!("salt-minion is not running, so there is nothing to run the job");
        }
        Saved::of(&self.config).demand(name)
    }
}

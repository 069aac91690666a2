//! The life of a process that runs beacons.

use std::rc::Rc;
use std::time::{Duration, Instant};

use natron_api::Job;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict, error, packed};
use natron_ipc::frame;
use natron_session::Session;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};
use std::os::unix::net::UnixStream;

use super::{Watcher, built_in, merged, module_of, number};

/// A beacon may send this many events at once, and then [`RATE`] in a second.
const BURST: f64 = 1000.0;
const RATE: f64 = 100.0;
/// The default of the master's `max_event_size`.
const LARGEST_EVENT: usize = 1 << 20;
/// One edit is often several writes. The kernel reports those that come in this time as one.
const SETTLING: Duration = Duration::from_millis(10);
/// Waking costs more than most looks, so a beacon that is due this soon goes with one that is due now.
const SLACK: Duration = Duration::from_millis(20);

/// What the daemon wants of the process from now on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub beacons: Packed,
    /// Grains and pillar.
    pub known: Packed,
    /// How many times they have been refreshed. Each refresh loads the site's Python again.
    pub refreshes: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Event {
    pub beacon: String,
    /// Its `tag` and `data`.
    pub fields: Packed,
}

struct Beacon {
    name: String,
    config: Value,
    options: Dict,
    /// None if it is invalid, or has run its once.
    watcher: Option<Watcher>,
    is_python: bool,
    interval: Duration,
    due: Instant,
    /// With `coalesce`, changes to files gather until then.
    quiet_until: Instant,
    /// How many events it may send now, and when that was worked out.
    allowance: (f64, Instant),
    /// What was last logged of it, which is not logged again.
    complaint: String,
}

/// Returns when the daemon has gone.
pub(crate) fn watch(daemon: &UnixStream, start_session: &dyn Fn(Packed) -> Result<Rc<Session>>) -> Result<()> {
    let mut beacons: Vec<Beacon> = Vec::new();
    let mut current: Option<(u64, Rc<Session>)> = None;
    while let Ok(Orders { beacons: wanted, known, refreshes }) = frame::read_within(daemon, usize::MAX) {
        let session = match current.take().filter(|(seen, _)| *seen == refreshes) {
            Some((_, session)) => session,
            None => {
                beacons.retain(|beacon| !beacon.is_python || beacon.watcher.is_some() || beacon.complaint.is_empty());
                start_session(known)?
            }
        };
        // One that has not changed keeps its turn, and what it has seen.
        let wanted = wanted.view().dict();
        beacons.retain(|beacon| wanted.get(&*beacon.name).as_ref() == Some(&beacon.config));
        for (name, config) in wanted.items() {
            if beacons.iter().all(|beacon| name != *beacon.name) {
                beacons.push(Beacon::new(&session, name.to_string(), config));
            }
        }
        natron_host::release_memory();
        while let Some(stirred) = wait(daemon, &beacons) {
            let now = Instant::now();
            for (beacon, is_stirred) in beacons.iter_mut().zip(stirred) {
                let events = beacon.take_turn(&session, now, is_stirred);
                if !events.is_empty() && frame::write(daemon, &events).is_err() {
                    return Ok(());
                }
            }
        }
        current = Some((refreshes, session));
    }
    Ok(())
}

/// Sleeps until a beacon is due, and says for each whether its files have changed. Nothing, if the daemon has spoken.
fn wait(daemon: &UnixStream, beacons: &[Beacon]) -> Option<Vec<bool>> {
    let now = Instant::now();
    let mut waited = vec![PollFd::new(daemon, PollFlags::IN)];
    let mut places = Vec::new();
    for beacon in beacons {
        places.push(match &beacon.watcher {
            Some(Watcher::Files(files)) if beacon.quiet_until <= now => {
                waited.push(PollFd::new(&files.descriptor, PollFlags::IN));
                Some(waited.len() - 1)
            }
            _ => None,
        });
    }
    let due = beacons.iter().filter(|beacon| beacon.watcher.is_some()).map(|beacon| beacon.due).min();
    let timeout = due.and_then(|due| Timespec::try_from(due.saturating_duration_since(now)).ok());
    // An interruption only makes this turn an empty one.
    _ = poll(&mut waited, timeout.as_ref());
    let is_ready = |place: usize| !waited[place].revents().is_empty();
    (!is_ready(0)).then(|| places.into_iter().map(|place| place.is_some_and(is_ready)).collect())
}

impl Beacon {
    fn new(session: &Session, name: String, config: Value) -> Self {
        let now = Instant::now();
        let mut beacon = Self {
            options: merged(&config),
            is_python: !session.is_built_in_beacon(&module_of(&name, &config)),
            name,
            config,
            watcher: None,
            interval: Duration::ZERO,
            due: now,
            quiet_until: now,
            allowance: (BURST, now),
            complaint: String::new(),
        };
        if let Err(problem) = beacon.start(session) {
            beacon.complain(format!("is not run: {problem}"));
        }
        beacon
    }

    fn start(&mut self, session: &Session) -> Result<()> {
        const YEAR: f64 = 3.2e7;
        let given = self.options.get("interval").filter(Value::is_truthy);
        let seconds = given.or_else(|| session.opts().get("loop_interval")).map_or(Ok(1.0), |own| number(&own))?;
        self.interval = Duration::from_secs_f64(seconds.clamp(0.1, YEAR));
        let module = module_of(&self.name, &self.config);
        let watcher = if self.is_python {
            session.check_site_beacon(&module, &self.config)?;
            let config = self.config_for_python();
            Watcher::Polled(Box::new(move |session| session.run_site_beacon(&module, &config)))
        } else {
            built_in(&module, &self.config)?
        };
        if matches!(watcher, Watcher::Polled(_)) {
            self.due += self.interval;
        }
        self.watcher = Some(watcher);
        Ok(())
    }

    /// As in Salt, it lacks the options that the minion acts on, and has the beacon's name.
    fn config_for_python(&self) -> Value {
        let mut items = self.config.deep_copy().to_vec().unwrap_or_default();
        for item in items.iter().filter_map(Value::as_dict) {
            _ = ["interval", "disable_during_state_run", "enabled"].map(|name| item.remove(name));
        }
        items.retain(Value::is_truthy);
        items.push(dict! { "_beacon_name" => &self.name }.into());
        items.into()
    }

    fn complain(&mut self, complaint: String) {
        if complaint != self.complaint {
            tracing::error!("The beacon `{}` {complaint}", self.name);
            self.complaint = complaint;
        }
    }

    fn take_turn(&mut self, session: &Session, now: Instant, is_stirred: bool) -> Vec<Event> {
        let is_due = self.due <= now + SLACK && self.quiet_until <= now;
        let Some(watcher) = self.watcher.as_mut().filter(|_| is_stirred || is_due) else { return Vec::new() };
        let is_muted = || self.options.flag("disable_during_state_run") && session.is_running_states();
        let found = match watcher {
            Watcher::Polled(look) => {
                self.due = now + self.interval;
                if is_muted() {
                    return Vec::new();
                }
                session.forget_machine();
                look(session)
            }
            Watcher::Files(files) => {
                let was_muted = is_stirred && is_muted();
                if is_stirred {
                    std::thread::sleep(SETTLING);
                }
                // Only a path that is missing or has been moved needs a look of its own.
                self.due = now + Duration::from_secs(1);
                let found = files.look();
                if found.as_ref().is_ok_and(|found| found.is_empty() || was_muted || is_muted()) {
                    return Vec::new();
                }
                if self.options.flag("coalesce") {
                    self.due = now + self.interval;
                    self.quiet_until = self.due;
                }
                found
            }
        };
        match found {
            Ok(found) => {
                if self.options.flag("run_once") {
                    self.watcher = None;
                    self.complaint.clear();
                }
                self.events(session, found)
            }
            Err(problem) => {
                self.complain(format!("failed: {problem}"));
                // Salt tells the master of a failure by an event with no data.
                Vec::from_iter(self.event(session, "", Dict::new()).ok())
            }
        }
    }

    fn events(&mut self, session: &Session, mut found: Vec<Dict>) -> Vec<Event> {
        let allowed = (self.allowance.0 + self.allowance.1.elapsed().as_secs_f64() * RATE).min(BURST);
        if found.len() > allowed as usize {
            self.complain(format!("has more than {RATE} events in a second, so some are dropped"));
            found.truncate(allowed as usize);
        } else if allowed == BURST {
            self.complaint.clear();
        }
        self.allowance = (allowed - found.len() as f64, Instant::now());
        let mut events = Vec::new();
        for data in found {
            let tag = data.remove("tag").map(|tag| tag.to_string()).unwrap_or_default();
            if !data.contains("id") {
                data.insert("id", session.opts().get("id"));
            }
            match self.event(session, &tag, data) {
                Ok(event) => events.push(event),
                Err(problem) => self.complain(format!("has an event that cannot be sent: {problem}")),
            }
        }
        events
    }

    fn event(&self, session: &Session, tag: &str, data: Dict) -> Result<Event> {
        let tag = format!("salt/beacon/{}/{}/{tag}", session.opts().get("id").unwrap_or_default(), self.name);
        let data = Packed::from_value(&data.into())?;
        if data.bytes().len() > LARGEST_EVENT {
            return Err(error!("it is larger than 1 MiB"));
        }
        Ok(Event { beacon: self.name.clone(), fields: packed! { "tag" => tag, "data" => data } })
    }
}

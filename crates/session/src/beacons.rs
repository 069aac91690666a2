//! `beacons.*`, and the way to a site's own beacons. The minion runs them all.

use natron_api::{Args, Extra, Job, Minion, Module, Params, function};
use natron_data::yaml::{self, DumpOptions};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_python::{Kind, Lookup};

use crate::Session;

pub(crate) const MODULE: Module<Session> = Module {
    name: "beacons",
    doc: "List and change the beacons, which watch the machine and send events to the master.",
    functions: &[
        ADD,
        DELETE,
        DISABLE,
        DISABLE_BEACON,
        ENABLE,
        ENABLE_BEACON,
        LIST,
        LIST_AVAILABLE,
        MODIFY,
        RESET,
        SAVE,
    ],
    states: &[],
};

pub(crate) const BUILT_IN: &[&str] = &[
    "btmp",
    "cert_info",
    "diskusage",
    "inotify",
    "journald",
    "load",
    "log",
    "memusage",
    "network_info",
    "network_settings",
    "pkg",
    "ps",
    "service",
    "status",
    "swapusage",
    "wtmp",
];

/// Whether one of the site's files may be this beacon. It does not start Python.
pub fn site_has_beacon(opts: &Dict, module: &str) -> bool {
    Kind::Beacons.is_claimed(opts, module)
}

impl Session {
    pub fn is_built_in_beacon(&self, module: &str) -> bool {
        BUILT_IN.contains(&module) && !site_has_beacon(&self.opts(), module)
    }

    /// Has the next function look at the machine afresh.
    pub fn forget_machine(&self) {
        self.host.forget();
    }

    /// Whether another process is running states.
    pub fn is_running_states(&self) -> bool {
        let is_state_run = |job: &Dict| job.get_str("fun").is_some_and(|function| function.starts_with("state."));
        self.lock.is_surely_taken()
            || self.minion().and_then(|minion| minion.running().ok()).is_some_and(|jobs| jobs.iter().any(is_state_run))
    }

    fn find_site_beacon(&self, module: &str) -> Result<()> {
        match self.python().find_in(Kind::Beacons, module, "beacon") {
            Lookup::Found(_) => Ok(()),
            Lookup::Unknown(problem) | Lookup::Missing(Some(problem)) => {
                Err(problem.context(format_args!("Beacon \"{module}\" is not available")))
            }
            _ => bail!("Beacon \"{module}\" is not available."),
        }
    }

    /// Has a beacon in Python validate its options.
    pub fn check_site_beacon(&self, module: &str, config: &Value) -> Result<()> {
        self.find_site_beacon(module)?;
        let validate = format!("{module}.validate");
        if matches!(self.python().find(Kind::Beacons, &validate), Lookup::Found(_)) {
            let verdict = self.python().call(Kind::Beacons, &validate, Args::of([config]))?;
            let verdict = verdict.to_vec().unwrap_or_else(|| vec![verdict]);
            if !verdict.first().is_some_and(Value::is_truthy) {
                bail!("{}", verdict.get(1).map_or_else(|| "its options are not valid".to_owned(), Value::to_string));
            }
        }
        config.to_vec().map(drop).ok_or_else(|| error!("Configuration for beacon must be a list."))
    }

    /// Runs a beacon in Python once, and gives the data of its events.
    pub fn run_site_beacon(&self, module: &str, config: &Value) -> Result<Vec<Dict>> {
        let found = self.python().call(Kind::Beacons, &format!("{module}.beacon"), Args::of([config]))?;
        let events = found.to_vec().and_then(|events| events.iter().map(|event| event.as_dict().cloned()).collect());
        events.or_else(|| found.is_none().then(Vec::new)).ok_or_else(|| error!("it must return a list of dictionaries"))
    }
}

#[derive(Params)]
struct Trial {
    /// Only say what would be done.
    #[default(false)]
    test: bool,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
}

fn minion(session: &Session) -> Result<&dyn Minion> {
    session.minion().ok_or_else(|| error!("it works only on a minion"))
}

fn of_pillar(session: &Session) -> Dict {
    session.pillar().get_dict("beacons").unwrap_or_default().deep_copy()
}

fn all(session: &Session) -> Result<Dict> {
    let all = of_pillar(session);
    all.update(&minion(session)?.beacons()?);
    Ok(all)
}

fn answer(result: bool, comment: impl Into<Value>) -> Dict {
    dict! { "comment" => comment.into(), "result" => result }
}

fn shown(beacons: Value, as_yaml: bool) -> Result<Value> {
    let options = DumpOptions { flow_style: Some(false), sort_ordered: true, ..DumpOptions::default() };
    Ok(if as_yaml { yaml::dump(&dict! { "beacons" => beacons }.into(), &options)?.into() } else { beacons })
}

impl Trial {
    fn change(&self, session: &Session, would: String, did: String, change: &dyn Fn(&Dict)) -> Result<Dict> {
        if !self.test {
            minion(session)?.change_beacons(change)?;
        }
        Ok(answer(true, if self.test { would } else { did }))
    }
}

/// The refusal to change a beacon that is pillar's.
fn in_pillar(session: &Session, verb: &str, name: &str) -> Option<Dict> {
    let refusal = || answer(false, format!("Cannot {verb} beacon item {name}, it is configured in pillar."));
    of_pillar(session).contains(name).then(refusal)
}

/// The refusal of options that are not valid.
fn invalid(session: &Session, doing: &str, name: &str, config: &Value) -> Result<Option<Dict>> {
    let named = config.to_vec().unwrap_or_default().iter().find_map(|item| item.as_dict()?.get_str("beacon_module"));
    let module = named.as_deref().unwrap_or(name);
    let verdict = if session.is_built_in_beacon(module) {
        minion(session)?.check_beacon(module, config)
    } else if let Err(problem) = session.find_site_beacon(module) {
        return Ok(Some(answer(false, problem.to_string())));
    } else {
        session.check_site_beacon(module, config)
    };
    let refusal = |problem| answer(false, format!("Beacon {name} configuration invalid, not {doing}.\n{problem}"));
    Ok(verdict.err().map(refusal))
}

/// Lists the beacons that are configured.
#[function]
fn list(
    session: &Session,
    /// Give them as YAML text.
    #[default(true)]
    return_yaml: bool,
    /// Include pillar's.
    #[default(true)]
    include_pillar: bool,
    /// Include the minion's own.
    #[default(true)]
    include_opts: bool,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
) -> Result<Value> {
    let beacons = if include_pillar { of_pillar(session) } else { Dict::new() };
    if include_opts {
        beacons.update(&minion(session)?.beacons()?);
    }
    shown(beacons.into(), return_yaml)
}

/// Lists the kinds of beacon that the minion can run: the built-in ones, and the site's own.
#[function]
fn list_available(
    session: &Session,
    /// Give them as YAML text.
    #[default(true)]
    return_yaml: bool,
    /// Other arguments are accepted, and not read.
    _kwargs: Extra,
) -> Result<Value> {
    let own = session.python().names(Kind::Beacons);
    let mut names: Vec<_> = own.iter().filter_map(|name| name.strip_suffix(".beacon")).collect();
    names.extend(BUILT_IN);
    names.sort_unstable();
    names.dedup();
    shown(names.into(), return_yaml)
}

/// Adds a beacon, until the minion restarts.
#[function]
fn add(
    session: &Session,
    /// The beacon's name, which is also its kind unless it has a `beacon_module`.
    name: String,
    /// The list of its options.
    beacon_data: Value,
    trial: Trial,
) -> Result<Dict> {
    if all(session)?.contains(&*name) {
        return Ok(answer(true, format!("Beacon {name} is already configured.")));
    } else if let Some(refusal) = invalid(session, "adding", &name, &beacon_data)? {
        return Ok(refusal);
    }
    let (would, did) = (format!("Beacon: {name} would be added."), format!("Added beacon: {name}."));
    trial.change(session, would, did, &|own| own.insert(&name, &beacon_data))
}

/// Replaces a beacon's options, until the minion restarts.
#[function]
fn modify(
    session: &Session,
    /// The beacon's name.
    name: String,
    /// The list of its options.
    beacon_data: Value,
    trial: Trial,
) -> Result<Dict> {
    let Some(old) = all(session)?.get(&*name) else {
        return Ok(answer(true, format!("Beacon {name} is not configured.")));
    };
    if old == beacon_data {
        return Ok(answer(true, format!("Job {name} in correct state")));
    } else if let Some(refusal) =
        invalid(session, "modifying", &name, &beacon_data)?.or(in_pillar(session, "modify", &name))
    {
        return Ok(refusal);
    }
    let lines = |config: &Value| {
        let items = config.to_vec().unwrap_or_default();
        let options = items.iter().filter_map(Value::as_dict).flat_map(Dict::items);
        options.map(|(key, value)| format!("{key}:{value}\n")).collect::<String>()
    };
    let diff = natron_modules::unified_diff(lines(&old).as_bytes(), lines(&beacon_data).as_bytes());
    let (would, did) = (format!("Beacon: {name} would be modified."), format!("Modified beacon: {name}."));
    let done = trial.change(session, would, did, &|own| own.insert(&name, &beacon_data))?;
    done.insert("changes", dict! { "diff" => diff });
    Ok(done)
}

/// Removes a beacon, until the minion restarts.
#[function]
fn delete(
    session: &Session,
    /** The beacon's name. */
    name: String,
    trial: Trial,
) -> Result<Dict> {
    if let Some(refusal) = in_pillar(session, "delete", &name) {
        return Ok(refusal);
    }
    let (would, did) = (format!("Beacon: {name} would be deleted."), format!("Deleted beacon: {name}."));
    trial.change(session, would, did, &|own| drop(own.remove(&*name)))
}

/// Removes every beacon that is not pillar's, until the minion restarts.
#[function]
fn reset(session: &Session, trial: Trial) -> Result<Dict> {
    trial.change(session, "Beacons would be reset.".into(), "Beacon configuration reset.".into(), &|own| {
        own.map_mut().clear()
    })
}

/// Writes the beacons that are not pillar's to `minion.d/beacons.conf`, so that they outlast a restart.
#[function]
fn save(session: &Session, trial: Trial) -> Result<Dict> {
    if trial.test {
        return Ok(answer(true, "Beacons would be saved."));
    }
    Ok(answer(true, format!("Beacons saved to {}.", minion(session)?.save_beacons()?)))
}

/// Lets the beacons run.
#[function]
fn enable(session: &Session, trial: Trial) -> Result<Dict> {
    let (would, did) = ("Beacons would be enabled.".into(), "Enabled beacons on minion.".into());
    trial.change(session, would, did, &|own| own.insert("enabled", true))
}

/// Stops every beacon.
#[function]
fn disable(session: &Session, trial: Trial) -> Result<Dict> {
    let (would, did) = ("Beacons would be disabled.".into(), "Disabled beacons on minion.".into());
    trial.change(session, would, did, &|own| own.insert("enabled", false))
}

/// Lets one beacon run.
#[function]
fn enable_beacon(
    session: &Session,
    /** The beacon's name. */
    name: String,
    trial: Trial,
) -> Result<Dict> {
    switch(session, &name, &trial, true)
}

/// Stops one beacon.
#[function]
fn disable_beacon(
    session: &Session,
    /** The beacon's name. */
    name: String,
    trial: Trial,
) -> Result<Dict> {
    switch(session, &name, &trial, false)
}

fn switch(session: &Session, name: &str, trial: &Trial, enabled: bool) -> Result<Dict> {
    let (verb, word) = if enabled { ("enable", "Enabled") } else { ("disable", "Disabled") };
    let Some(config) = all(session)?.get(name) else {
        return Ok(answer(false, format!("Beacon {name} is not currently configured.")));
    };
    if let Some(refusal) = in_pillar(session, verb, name) {
        return Ok(refusal);
    }
    let mut items = config.to_vec().unwrap_or_else(|| vec![config]);
    match items.iter().filter_map(Value::as_dict).rfind(|item| item.contains("enabled")) {
        Some(item) => item.insert("enabled", enabled),
        None => items.push(dict! { "enabled" => enabled }.into()),
    }
    let (would, did) = (format!("Beacon {name} would be {verb}d."), format!("{word} beacon {name} on minion."));
    trial.change(session, would, did, &|own| own.insert(name, items.clone()))
}

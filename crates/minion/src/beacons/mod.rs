//! Beacons: what is watched on the machine, and the events that come of it.
//!
//! They run in children of the daemon. Those that only read files share one, and each of the others has its own, as it
//! may hang.

mod gauges;
mod inotify;
mod logs;
mod own;
mod software;
mod watch;

use natron_data::{Dict, Result, Value, bail, error};
use natron_session::Session;

use self::inotify::Inotify;
pub(crate) use self::own::Own;
pub(crate) use self::watch::{Event, Orders, watch};

/// The built-in beacons that start no program and ask no file system for its size.
const QUICK: &str = "btmp cert_info inotify load log memusage network_info network_settings ps status swapusage wtmp";

/// The options that every beacon has.
const COMMON: &[&str] = &["beacon_module", "disable_during_state_run", "enabled", "interval", "run_once"];

/// Looks once, and gives the data of each event. A `tag` there ends the event's tag.
type Look = Box<dyn FnMut(&Session) -> Result<Vec<Dict>>>;

enum Watcher {
    Polled(Look),
    Files(Inotify),
}

/// A beacon's list of options, as one dictionary.
fn merged(config: &Value) -> Dict {
    let items = config.to_vec().unwrap_or_else(|| vec![config.clone()]);
    items.iter().filter_map(Value::as_dict).flat_map(Dict::items).collect()
}

fn module_of(name: &str, config: &Value) -> String {
    merged(config).get("beacon_module").filter(Value::is_truthy).map_or_else(|| name.to_owned(), |own| own.to_string())
}

fn is_on(options: &Dict, name: &str) -> bool {
    options.get(name).is_none_or(|value| value.is_truthy())
}

/// The beacons that are to run, by the process that runs them: pillar's, and the minion's own over them.
pub(crate) fn by_process(opts: &Dict, of_pillar: Dict, own: &Dict) -> Vec<(String, Dict)> {
    let all = of_pillar;
    all.update(own);
    let (mut processes, shared) = (Vec::new(), Dict::new());
    let is_wanted = |(name, config): &(Value, Value)| name != "enabled" && is_on(&merged(config), "enabled");
    for (name, config) in all.items().into_iter().filter(is_wanted).filter(|_| is_on(&all, "enabled")) {
        let module = module_of(&name.to_str(), &config);
        if QUICK.split(' ').any(|quick| quick == module) && !natron_session::site_has_beacon(opts, &module) {
            shared.insert(name, config);
        } else {
            // One that has hung takes no new orders, so a change gives it a new process.
            processes.push((format!("{name} {config}"), Dict::from_iter([(name, config)])));
        }
    }
    processes.extend((!shared.is_empty()).then(|| (String::new(), shared)));
    processes
}

/// Checks the options of a built-in beacon.
pub(crate) fn check(module: &str, config: &Value) -> Result<()> {
    built_in(module, config).map(drop)
}

fn built_in(module: &str, config: &Value) -> Result<Watcher> {
    if !config.to_vec().is_some_and(|items| items.iter().all(|item| item.as_dict().is_some())) {
        bail!("Configuration for {module} beacon must be a list.");
    }
    let options = merged(config);
    options.map_mut().retain(|name, _| !COMMON.contains(&&*name.to_str()) && !name.to_str().starts_with('_'));
    Ok(Watcher::Polled(match module {
        "inotify" => return Inotify::new(&options).map(Watcher::Files),
        "btmp" | "wtmp" => logs::logins(module, &options)?,
        "cert_info" => software::certificates(&options)?,
        "diskusage" => gauges::disks(&options)?,
        "journald" => logs::journal(&options)?,
        "load" => gauges::load(&options)?,
        "log" => logs::lines(&options)?,
        "memusage" => gauges::memory("memusage", "ps.virtual_memory", &options)?,
        "network_info" => gauges::traffic(&options)?,
        "network_settings" => gauges::interfaces(&options)?,
        "pkg" => software::packages(&options)?,
        "ps" => software::processes(&options)?,
        "service" => software::services(&options)?,
        "status" => gauges::status(options),
        "swapusage" => gauges::memory("swapusage", "ps.swap_memory", &options)?,
        _ => bail!("Beacon \"{module}\" is not available."),
    }))
}

fn number(value: &Value) -> Result<f64> {
    let number = value.as_float().or_else(|| value.as_str()?.replace('%', "").trim().parse().ok());
    number.filter(|number| number.is_finite()).ok_or_else(|| error!("`{value}` is not a number"))
}

/// An option that gives each of several names a dictionary of its own.
fn sections(options: &Dict, key: &str) -> Result<Vec<(String, Dict)>> {
    let sections = match options.get(key) {
        None => Dict::new(),
        Some(Value::Dict(sections)) => sections,
        Some(_) => bail!("`{key}` must be a dictionary"),
    };
    let section = |(name, own): (Value, Value)| match own {
        Value::Dict(own) => Ok((name.to_string(), own)),
        Value::None => Ok((name.to_string(), Dict::new())),
        _ => Err(error!("`{name}` in `{key}` must be a dictionary")),
    };
    sections.items().into_iter().map(section).collect()
}

fn read(path: &str) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| error!("cannot read {path}: {cause}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

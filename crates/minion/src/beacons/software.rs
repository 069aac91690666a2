//! The beacons on services, processes, packages and certificates.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use natron_api::{Args, Functions};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_session::Session;

use super::{Look, is_on, number, read, sections};

struct Service {
    name: String,
    options: Dict,
    delay: f64,
    last: Option<Value>,
    /// When it changed, if that has yet to be reported.
    changed: Option<Instant>,
}

impl Service {
    fn look(&mut self, session: &Session) -> Result<Option<Dict>> {
        let running = session.call("service.status", Args::of([&*self.name]))?;
        if self.options.flag("onchangeonly") {
            let earlier = self.last.replace(running.clone());
            if earlier.map_or(is_on(&self.options, "emitatstartup"), |earlier| earlier != running) {
                self.changed = Some(Instant::now());
            }
            if self.changed.take_if(|changed| changed.elapsed().as_secs_f64() >= self.delay).is_none() {
                return Ok(None);
            }
        }
        let only = self.options.get("is_running_state").and_then(|only| only.as_bool());
        if only.is_some_and(|only| only != running.is_truthy()) {
            return Ok(None);
        }
        let state = dict! { "running" => &running };
        if let Some(file) = self.options.get_str("uncleanshutdown").filter(|_| !running.is_truthy()) {
            state.insert("uncleanshutdown", Path::new(&*file).exists());
        }
        Ok(Some(dict! { &self.name => state, "service_name" => &self.name, "tag" => &self.name }))
    }
}

pub(super) fn services(options: &Dict) -> Result<Look> {
    if !options.contains("services") {
        bail!("Configuration for service beacon requires services.");
    }
    let service = |(name, options): (String, Dict)| {
        let delay = options.get("delay").filter(Value::is_truthy).map_or(Ok(0.0), |delay| number(&delay))?;
        Ok(Service { name, options, delay, last: None, changed: None })
    };
    let mut services: Vec<_> = sections(options, "services")?.into_iter().map(service).collect::<Result<_>>()?;
    Ok(Box::new(move |session| {
        let (mut events, mut failure) = (Vec::new(), None);
        for service in &mut services {
            match service.look(session) {
                Ok(event) => events.extend(event),
                Err(problem) => failure = Some(problem),
            }
        }
        failure.filter(|_| events.is_empty()).map_or(Ok(events), Err)
    }))
}

fn process_names() -> HashSet<String> {
    /// The kernel cuts a name to this length.
    const LONGEST: usize = 15;
    let name = |entry: std::fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let short = read(&format!("/proc/{pid}/comm")).ok()?.trim_end_matches('\n').to_owned();
        let whole = || {
            let line = read(&format!("/proc/{pid}/cmdline")).ok()?;
            let program = line.split(['\0', ' ']).next()?.rsplit('/').next()?;
            program.starts_with(&short).then(|| program.to_owned())
        };
        Some((short.len() >= LONGEST).then(whole).flatten().unwrap_or(short))
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(name).collect()
}

pub(super) fn processes(options: &Dict) -> Result<Look> {
    let wanted = match options.get("processes") {
        Some(Value::Dict(wanted)) => wanted,
        Some(_) => bail!("Processes for ps beacon must be a dictionary."),
        None => bail!("Configuration for ps beacon requires processes."),
    };
    Ok(Box::new(move |_| {
        let names = process_names();
        let event = |(name, when): (Value, Value)| match (when.as_str(), names.contains(&*name.to_str())) {
            (Some("running"), true) => Some(dict! { name => "Running" }),
            (Some("running"), false) | (_, true) => None,
            (Some("stopped"), false) => Some(dict! { name => "Stopped" }),
            (_, false) => Some(dict! { name => false }),
        };
        Ok(wanted.items().into_iter().filter_map(event).collect())
    }))
}

/// The name of a list's item, which may be a dictionary with the name as its key, and what that gives it.
fn named(item: &Value) -> (String, Value) {
    let first = item.as_dict().and_then(|item| item.items().into_iter().next());
    first.map_or_else(|| (item.to_string(), Value::None), |(name, own)| (name.to_string(), own))
}

pub(super) fn packages(options: &Dict) -> Result<Look> {
    let names = options.get("pkgs").and_then(|names| names.to_vec());
    let names = names.ok_or_else(|| error!("Configuration for pkg beacon requires list of pkgs."))?;
    let refresh = options.flag("refresh");
    let mut last = HashMap::new();
    Ok(Box::new(move |session| {
        let (mut found, mut refresh) = (Vec::new(), refresh);
        for (name, _) in names.iter().map(named) {
            let installed = session.call("pkg.version", Args::of([&*name]))?;
            if !installed.is_truthy() {
                found.push((name, "not-installed", Value::None));
                continue;
            }
            let args = Args::of([&*name]).with("refresh", std::mem::take(&mut refresh));
            let latest = session.call("pkg.latest_version", args)?;
            found.push(if latest.is_truthy() { (name, "upgrade", latest) } else { (name, "installed", installed) });
        }
        found.retain(|(name, status, _)| last.insert(name.clone(), *status).is_some_and(|before| before != *status));
        let event = |(name, status, version)| dict! { "pkg" => name, "version" => version, "status" => status };
        Ok(found.into_iter().map(event).collect())
    }))
}

pub(super) fn certificates(options: &Dict) -> Result<Look> {
    let files = options.get("files").and_then(|files| files.to_vec());
    let files = files.ok_or_else(|| error!("Configuration for cert_info beacon must contain files option."))?;
    let file = |(path, own): (String, Value)| {
        let days = own.as_dict().and_then(|own| own.get("notify_days")).or_else(|| options.get("notify_days"));
        Ok((path, days.map_or(Ok(45.0), |days| number(&days))?))
    };
    let files: Vec<_> = files.iter().map(named).map(file).collect::<Result<_>>()?;
    let (mut unreadable, mut parsed) = (HashSet::new(), vec![None; files.len()]);
    Ok(Box::new(move |session| {
        let mut ending = Vec::new();
        for ((path, days), parsed) in files.iter().zip(&mut parsed) {
            match certificate(session, path, *days, parsed) {
                Ok(found) => ending.extend(found),
                Err(problem) if unreadable.insert(path.clone()) => {
                    tracing::error!("Unable to load certificate {path}: {problem}")
                }
                Err(_) => {}
            }
        }
        Ok(Vec::from_iter((!ending.is_empty()).then(|| dict! { "certificates" => ending })))
    }))
}

/// Describes a certificate, if it ends within so many days. `parsed` keeps the file's text and its details.
fn certificate(session: &Session, path: &str, days: f64, parsed: &mut Option<(String, Dict)>) -> Result<Option<Dict>> {
    let ask = |function| session.call(function, Args::of([path])).map(|own| own.as_dict().cloned().unwrap_or_default());
    let text = read(path)?;
    let info = match parsed {
        Some((seen, info)) if *seen == text => info,
        _ => &mut parsed.insert((text, ask("tls.cert_info")?)).1,
    };
    let second = |key: &str| info.get(key).and_then(|time| time.as_int()).unwrap_or_default();
    let left = second("not_after") - Timestamp::now().as_second();
    if days >= 0.0 && left.div_euclid(86400) as f64 > days {
        return Ok(None);
    }
    let extension = |(name, text): (Value, Value)| dict! { "ext_name" => name, "ext_data" => text };
    let version = ask("x509.read_certificate")?.get("version").and_then(|version| version.as_int());
    let found = dict! {
        "cert_path" => path,
        "serial_number" => info.get("serial_number"),
        "signature_algorithm" => info.get("signature_algorithm"),
        "version" => version.map(|version| version - 1),
        "extensions" => Vec::from_iter(info.get_dict("extensions").unwrap_or_default().items().into_iter().map(extension)),
        "has_expired" => left < 0,
    };
    for key in ["issuer", "subject"] {
        let parts = info.get_dict(key).unwrap_or_default();
        let texts: Vec<_> = parts.items().iter().map(|(name, value)| format!("{name}=\"{value}\"")).collect();
        found.insert(key, texts.join(","));
        found.insert(format!("{key}_dict"), parts);
    }
    for (key, source) in [("notAfter", "not_after"), ("notBefore", "not_before")] {
        let time = Timestamp::from_second(second(source)).unwrap_or(Timestamp::MAX);
        found.insert(key, time.strftime("%Y-%m-%d %H:%M:%SZ").to_string());
        found.insert(format!("{key}_raw"), time.strftime("%Y%m%d%H%M%SZ").to_string());
    }
    Ok(Some(found))
}

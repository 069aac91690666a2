//! Whether a container is as its arguments ask.
//!
//! The engine adds the image's settings and its own defaults to a request. Those are predicted here, so that a settled
//! container costs one question. A prediction of change is never acted on alone: the new container is made first, and the
//! old one stays if the two are the same. A receipt then spares later runs that trial.

use std::path::PathBuf;

use natron_data::digest::Algorithm;
use natron_data::secrets::{MASK, sounds_secret};
use natron_data::{Dict, Result, Value, dict};
use natron_host::Attributes;

use super::spec;
use crate::engine::{Engine, field, strings, table, text, to_json};

/// The `Config` and `HostConfig` that a request would come to. Where the engine has a choice, `current` is taken as right.
pub(super) fn predict(engine: Engine<'_>, request: &Dict, image: &Dict, current: &Dict) -> Result<Dict> {
    let (config, of_image) = (request.deep_copy(), table(image, "Config"));
    let host = config.remove("HostConfig").and_then(|host| host.as_dict().cloned()).unwrap_or_default();
    let or = |section: &Dict, key: &str, usual: Value| {
        if !section.flag(key) {
            section.insert(key, usual);
        }
    };
    let below = |own: Dict, usual: Dict| {
        let all = usual.deep_copy();
        all.update(&own);
        all
    };
    if !config.flag("Entrypoint") {
        ["Cmd", "Entrypoint"].iter().for_each(|key| or(&config, key, field(&of_image, key)));
    } else if strings(&field(&config, "Entrypoint")) == [""] {
        config.remove("Entrypoint");
    }
    ["User", "WorkingDir", "StopSignal"].iter().for_each(|key| or(&config, key, field(&of_image, key)));
    for key in ["ExposedPorts", "Labels", "Volumes", "Healthcheck"] {
        config.insert(key, below(table(&config, key), table(&of_image, key)));
    }
    let (own, name) = (strings(&field(&config, "Env")), |entry: &String| entry.split('=').next().map(str::to_owned));
    let inherited =
        strings(&field(&of_image, "Env")).into_iter().filter(|entry| own.iter().all(|own| name(own) != name(entry)));
    config.insert("Env", own.iter().cloned().chain(inherited).collect::<Vec<_>>());

    let (info, daemon) = (engine.recall::<Dict>("/info")?.unwrap_or_default(), engine.daemon_settings());
    let log = table(&host, "LogConfig");
    or(&log, "Type", field(&info, "LoggingDriver"));
    if log.get("Type") == info.get("LoggingDriver") {
        log.insert("Config", below(table(&log, "Config"), table(&daemon, "log-opts")));
    }
    host.insert("LogConfig", log);
    let shared_memory = daemon.get("default-shm-size").and_then(|size| crate::forms::bytes(&size).ok());
    or(&host, "ShmSize", shared_memory.unwrap_or(64 << 20).into());
    or(&host, "Runtime", field(&info, "DefaultRuntime"));
    let limits = field(&host, "Ulimits").to_vec().unwrap_or_default();
    let limits = limits.into_iter().map(|limit| (limit.as_dict().and_then(|limit| limit.get("Name")), limit)).collect();
    host.insert("Ulimits", below(limits, table(&daemon, "default-ulimits")).values());
    let now = table(current, "HostConfig");
    let choices: [(&str, Vec<Value>); 5] = [
        ("IpcMode", vec!["private".into(), "shareable".into()]),
        ("CgroupnsMode", vec![if text(&info, "CgroupVersion") == "2" { "private" } else { "host" }.into()]),
        (
            "MemorySwap",
            vec![field(&host, "Memory").as_int().map(|memory| memory.saturating_mul(2)).into(), (-1).into()],
        ),
        ("MemorySwappiness", vec![(-1).into()]),
        ("SecurityOpt", vec![vec!["label=disable"].into()]),
    ];
    for (key, usual) in choices {
        if !host.flag(key) && usual.contains(&field(&now, key)) {
            host.insert(key, field(&now, key));
        }
    }
    Ok(dict! { "Config" => config, "HostConfig" => host })
}

/// A value without what is empty, and in order, so that two that mean the same are equal.
fn essence(key: &str, value: &Value) -> Value {
    let essence = match (key, value) {
        ("Cmd" | "Entrypoint" | "ExposedPorts" | "Volumes" | "Labels" | "Tmpfs" | "Test", _) => value.clone(),
        ("NetworkMode", _) if *value == "bridge" => "default".into(),
        ("Name", _) if *value == "no" => Value::None,
        ("CapAdd" | "CapDrop", Value::Str(name)) => name.to_uppercase().trim_start_matches("CAP_").into(),
        // The engine writes `db:alias` as `/db:/web/alias`.
        ("Links", Value::Str(link)) => {
            let (name, alias) = link.split_once(':').unwrap_or((link, link));
            format!("{}:{}", name.trim_start_matches('/'), alias.rsplit('/').next().unwrap_or_default()).into()
        }
        (_, Value::Dict(fields)) => {
            let mut fields: Vec<_> =
                fields.items().into_iter().map(|(key, value)| (essence(&key.to_str(), &value), key)).collect();
            fields.retain(|(value, _)| !value.is_none());
            fields.sort_by_key(|(_, key)| key.to_string());
            fields.into_iter().map(|(value, key)| (key, value)).collect::<Dict>().into()
        }
        (_, Value::List(items)) => {
            let mut items: Vec<_> = items.to_vec().iter().map(|item| essence(key, item)).collect();
            // The order of name servers matters.
            if !key.starts_with("Dns") {
                items.sort_by_key(Value::to_string);
            }
            items.into()
        }
        _ => value.clone(),
    };
    let is_meant = matches!(key, "StopTimeout" | "MemorySwappiness") && essence == Value::from(0);
    if essence.is_truthy() || is_meant { essence } else { Value::None }
}

/// The fields that arguments decide, of each section. A host name or an address that was not asked for is the engine's.
fn compared(request: &Dict) -> [(&'static str, Vec<String>); 2] {
    let [mut config, host] = spec::fields().map(|fields| fields.into_iter().map(str::to_owned).collect::<Vec<_>>());
    config.retain(|key| !["Hostname", "MacAddress"].contains(&&**key) || request.flag(key));
    config.extend(["AttachStdin", "AttachStdout", "AttachStderr", "StdinOnce"].map(str::to_owned));
    let raw =
        table(request, "HostConfig").keys().iter().map(Value::to_string).filter(|key| !host.contains(key)).collect();
    [("Config", config), ("HostConfig", [host, raw].concat())]
}

fn shown(key: &str, value: Value) -> Value {
    let masked = |entry: String| match entry.split_once('=') {
        Some((name, value)) if sounds_secret(name) || (value.contains("://") && value.contains('@')) => {
            format!("{name}={MASK}")
        }
        _ => entry,
    };
    if key != "Env" || !value.is_truthy() {
        return value;
    }
    let mut entries: Vec<_> = strings(&value).into_iter().map(masked).collect();
    entries.sort();
    entries.into()
}

/// The `old` and `new` of each field that differs, by section.
pub(super) fn differences(request: &Dict, old: &Dict, new: &Dict) -> Dict {
    let section = |(section, keys): (&'static str, Vec<String>)| {
        let entry = |key: String| {
            let [old, new] = [old, new].map(|side| Value::from(table(side, section).get(&*key)));
            let differs = essence(&key, &old) != essence(&key, &new);
            differs.then(|| (key.clone(), dict! { "old" => shown(&key, old), "new" => shown(&key, new) }))
        };
        Some((section, keys.into_iter().filter_map(entry).collect::<Dict>())).filter(|(_, fields)| !fields.is_empty())
    };
    compared(request).into_iter().filter_map(section).collect()
}

/// The record that the engine made these settings of this request.
pub(super) struct Receipt<'a> {
    engine: Engine<'a>,
    path: PathBuf,
    digest: String,
}

impl<'a> Receipt<'a> {
    pub fn of(engine: Engine<'a>, request: &Dict, container: &Dict) -> Result<Self> {
        let section = |(section, keys): (&str, Vec<String>)| -> Vec<Value> {
            keys.iter().map(|key| essence(key, &table(container, section).get(&**key).into())).collect()
        };
        let all: Vec<Value> =
            vec![request.into(), field(container, "Id"), Vec::from(compared(request).map(section)).into()];
        let cache = PathBuf::from(engine.ctx.opts().get_str("cachedir").as_deref().unwrap_or("/var/cache/salt/minion"));
        let path = cache.join("docker").join(text(container, "Name").replace('/', ""));
        Ok(Self { engine, path, digest: Algorithm::Sha256.hex(to_json(&all.into())?.as_bytes()) })
    }

    pub fn is_kept(&self) -> bool {
        self.engine.ctx.host().read_text(&self.path).is_ok_and(|kept| kept == self.digest)
    }

    /// Without it, a later run only takes longer.
    pub fn keep(&self) {
        let host = self.engine.ctx.host();
        _ = host.on_real_machine(|| {
            host.make_dirs(self.path.parent().unwrap_or(&self.path), Attributes::mode(0o700))?;
            host.write_with(&self.path, &self.digest, Attributes::mode(0o600))
        });
    }
}

//! A container's arguments, as the request that creates it.

use natron_api::{Extra, FromValue, Ignored, Params};
use natron_data::{Diagnostic, Dict, Result, Value, bail, dict, error};
use natron_modules::{Ctx, split_words};

use crate::engine::{Engine, strings, table, text};
use crate::forms::{self, items, pairs, text_pairs, words};

/// How an argument's value is written in the request.
#[derive(Clone, Copy)]
enum Form {
    Text,
    Flag,
    Number,
    Size,
    Words,
    Pairs,
    /// As it was given, in the API's own form.
    Raw,
    Other(fn(&Value) -> Result<Value>),
}

use Form::*;

/// Each argument's names, its field in `Config`, and its form.
const CONFIG: &[(&str, &str, Form)] = &[
    ("command cmd", "Cmd", Other(command)),
    ("domainname", "Domainname", Text),
    ("entrypoint", "Entrypoint", Other(entrypoint)),
    ("environment env", "Env", Other(environment)),
    ("healthcheck", "Healthcheck", Other(health_check)),
    ("hostname", "Hostname", Text),
    ("labels label", "Labels", Pairs),
    ("mac_address", "MacAddress", Text),
    ("network_disabled", "NetworkDisabled", Flag),
    ("ports expose", "ExposedPorts", Other(exposed_ports)),
    ("stdin_open interactive", "OpenStdin", Flag),
    ("stop_signal", "StopSignal", Text),
    ("stop_timeout", "StopTimeout", Number),
    ("tty", "Tty", Flag),
    ("user", "User", Text),
    ("volumes volume", "Volumes", Other(volumes)),
    ("working_dir workdir", "WorkingDir", Text),
];

/// The same for `HostConfig`.
const HOST_CONFIG: &[(&str, &str, Form)] = &[
    ("auto_remove rm", "AutoRemove", Flag),
    ("binds", "Binds", Other(binds)),
    ("blkio_weight", "BlkioWeight", Number),
    ("blkio_weight_device", "BlkioWeightDevice", Other(|given| device_numbers(given, "Weight"))),
    ("cap_add", "CapAdd", Words),
    ("cap_drop", "CapDrop", Words),
    ("cgroup_parent", "CgroupParent", Text),
    ("cgroupns", "CgroupnsMode", Text),
    ("cpu_period", "CpuPeriod", Number),
    ("cpu_quota", "CpuQuota", Number),
    ("cpu_rt_period", "CpuRealtimePeriod", Number),
    ("cpu_rt_runtime", "CpuRealtimeRuntime", Number),
    ("cpu_shares", "CpuShares", Number),
    ("cpuset_cpus cpuset", "CpusetCpus", Text),
    ("cpuset_mems", "CpusetMems", Text),
    ("device_cgroup_rules", "DeviceCgroupRules", Words),
    ("device_read_bps", "BlkioDeviceReadBps", Other(|given| device_numbers(given, "Rate"))),
    ("device_read_iops", "BlkioDeviceReadIOps", Other(|given| device_numbers(given, "Rate"))),
    ("device_requests", "DeviceRequests", Raw),
    ("device_write_bps", "BlkioDeviceWriteBps", Other(|given| device_numbers(given, "Rate"))),
    ("device_write_iops", "BlkioDeviceWriteIOps", Other(|given| device_numbers(given, "Rate"))),
    ("devices", "Devices", Other(devices)),
    ("dns", "Dns", Words),
    ("dns_opt dns_option", "DnsOptions", Words),
    ("dns_search", "DnsSearch", Words),
    ("extra_hosts", "ExtraHosts", Other(joined)),
    ("group_add", "GroupAdd", Words),
    ("init", "Init", Flag),
    ("ipc_mode ipc", "IpcMode", Text),
    ("isolation", "Isolation", Text),
    ("kernel_memory", "KernelMemory", Size),
    ("links", "Links", Other(joined)),
    ("log_config", "LogConfig", Other(log_config)),
    ("mem_limit memory", "Memory", Size),
    ("mem_reservation", "MemoryReservation", Size),
    ("mem_swappiness", "MemorySwappiness", Number),
    ("memswap_limit memory_swap", "MemorySwap", Size),
    ("mounts", "Mounts", Raw),
    ("nano_cpus", "NanoCpus", Number),
    ("network_mode", "NetworkMode", Text),
    ("oom_kill_disable", "OomKillDisable", Flag),
    ("oom_score_adj", "OomScoreAdj", Number),
    ("pid_mode", "PidMode", Text),
    ("pids_limit", "PidsLimit", Number),
    ("port_bindings publish", "PortBindings", Other(port_bindings)),
    ("privileged", "Privileged", Flag),
    ("publish_all_ports publish_all", "PublishAllPorts", Flag),
    ("read_only", "ReadonlyRootfs", Flag),
    ("restart_policy restart", "RestartPolicy", Other(restart_policy)),
    ("runtime", "Runtime", Text),
    ("security_opt security_opts", "SecurityOpt", Words),
    ("shm_size", "ShmSize", Size),
    ("storage_opt", "StorageOpt", Pairs),
    ("sysctls sysctl", "Sysctls", Pairs),
    ("tmpfs", "Tmpfs", Other(tmpfs)),
    ("ulimits ulimit", "Ulimits", Other(ulimits)),
    ("userns_mode user_ns_mode", "UsernsMode", Text),
    ("uts_mode", "UTSMode", Text),
    ("volume_driver", "VolumeDriver", Text),
    ("volumes_from", "VolumesFrom", Words),
];

/// The fields of `Config` and of `HostConfig` that arguments can set.
pub(super) fn fields() -> [Vec<&'static str>; 2] {
    [CONFIG, HOST_CONFIG].map(|rows| rows.iter().map(|(_, field, _)| *field).collect())
}

fn command(given: &Value) -> Result<Value> {
    match given.to_vec() {
        Some(words) => Ok(words.iter().map(Value::to_string).collect::<Vec<_>>().into()),
        None => Ok(split_words(&String::from_value(given)?)?.into()),
    }
}

/// One empty word is how Docker is told to drop the image's own.
fn entrypoint(given: &Value) -> Result<Value> {
    command(given).map(|words| if words.is_truthy() { words } else { vec![""].into() })
}

fn environment(given: &Value) -> Result<Value> {
    let entry =
        |(name, value): (Value, Value)| if value.is_none() { name.to_string() } else { format!("{name}={value}") };
    Ok(pairs(given, '=')?.items().into_iter().map(entry).collect::<Vec<_>>().into())
}

fn health_check(given: &Value) -> Result<Value> {
    let check = Dict::new();
    for (key, value) in pairs(given, '=')?.items() {
        let known = ["Test", "Interval", "Timeout", "Retries", "StartPeriod", "StartInterval"];
        match known.into_iter().find(|field| field.eq_ignore_ascii_case(&key.to_str().replace('_', ""))) {
            Some("Test") => {
                check.insert("Test", value.as_str().map_or(value.clone(), |line| vec!["CMD-SHELL", line].into()))
            }
            Some(field) => check.insert(field, i64::from_value(&value)?),
            None => bail!("a health check has no `{key}`"),
        }
    }
    Ok(check.into())
}

fn exposed_ports(given: &Value) -> Result<Value> {
    let all = Dict::new();
    for item in items(given) {
        let (ports, protocol) = forms::ports(&words(&item)?.join("/"))?;
        ports.iter().for_each(|port| all.insert(format!("{port}/{protocol}"), Dict::new()));
    }
    Ok(all.into())
}

fn volumes(given: &Value) -> Result<Value> {
    let paths = words(given)?;
    match paths.iter().find(|path| !path.starts_with('/')) {
        Some(path) => bail!("'{path}' is not an absolute path"),
        None => Ok(paths.iter().map(|path| (path, Dict::new())).collect::<Dict>().into()),
    }
}

fn binds(given: &Value) -> Result<Value> {
    let entry = |(source, target): (Value, Value)| match target.as_dict() {
        Some(details) => {
            let mode = details.get_str("mode").unwrap_or(if details.flag("ro") { "ro" } else { "rw" }.into());
            let more = details.get_str("propagation").map(|kind| format!(",{kind}")).unwrap_or_default();
            format!("{source}:{}:{mode}{more}", text(details, "bind"))
        }
        None => format!("{source}:{target}:rw"),
    };
    let each = |item: &Value| {
        item.as_dict().map_or(vec![item.to_string()], |all| all.items().into_iter().map(entry).collect())
    };
    Ok(items(given).iter().flat_map(each).collect::<Vec<_>>().into())
}

/// Each item as it was given if that is a dictionary, and otherwise what `parse` makes of its text.
fn records(given: &Value, parse: impl Fn(&str) -> Result<Dict>) -> Result<Value> {
    let record = |item: &Value| item.as_dict().cloned().map_or_else(|| parse(&item.to_str()), Ok);
    Ok(items(given).iter().map(record).collect::<Result<Vec<_>>>()?.into())
}

fn device_numbers(given: &Value, key: &str) -> Result<Value> {
    records(given, |text| match text.split_once(':') {
        Some((path, number)) => Ok(dict! { "Path" => path.trim(), key => forms::bytes(&number.into())? }),
        None => bail!("expected a device and a number, such as /dev/sda:1000"),
    })
}

fn devices(given: &Value) -> Result<Value> {
    records(given, |text| {
        let mut parts = text.splitn(3, ':');
        let own = parts.next();
        let (inside, rights) = (parts.next().or(own), parts.next().unwrap_or("rwm"));
        Ok(dict! { "PathOnHost" => own, "PathInContainer" => inside, "CgroupPermissions" => rights })
    })
}

fn ulimits(given: &Value) -> Result<Value> {
    let limit = |name: &str, limits: &str| {
        let (soft, hard) = limits.split_once(':').unwrap_or((limits, limits));
        let number = |text: &str| i64::from_value(&text.into());
        Ok(dict! { "Name" => name.trim(), "Soft" => number(soft)?, "Hard" => number(hard)? })
    };
    let record = |item: &Value| match item.as_dict() {
        Some(fields) if fields.len() > 1 => {
            let field = |key: &str| fields.get(key).or_else(|| fields.get(&*key.to_lowercase()));
            Ok(["Name", "Soft", "Hard"].map(|key| (key, field(key))).into_iter().collect::<Dict>())
        }
        _ => match &pairs(item, '=')?.items()[..] {
            [(name, limits)] if !limits.is_none() => limit(&name.to_str(), &limits.to_str()),
            _ => bail!("expected a limit such as nofile=1024:2048"),
        },
    };
    Ok(items(given).iter().map(record).collect::<Result<Vec<_>>>()?.into())
}

/// `NAME:VALUE`, as for a host or a link. One name may have several values.
pub(crate) fn joined(given: &Value) -> Result<Value> {
    let mut all = Vec::new();
    for item in items(given) {
        let entry =
            |(name, value): (Value, Value)| if value.is_none() { name.to_string() } else { format!("{name}:{value}") };
        all.extend(pairs(&vec![item].into(), ':')?.items().into_iter().map(entry));
    }
    all.sort();
    Ok(all.into())
}

fn tmpfs(given: &Value) -> Result<Value> {
    let given = if given.as_str().is_some() { vec![given].into() } else { given.clone() };
    text_pairs(&pairs(&given, ':')?.into()).map(Value::from)
}

fn log_config(given: &Value) -> Result<Value> {
    let given = pairs(given, '=')?;
    let field = |key: &str| Value::from(given.get(key).or_else(|| given.get(&*key.to_lowercase())));
    Ok(dict! { "Type" => field("Type"), "Config" => text_pairs(&field("Config"))? }.into())
}

fn restart_policy(given: &Value) -> Result<Value> {
    let (name, count) = match given {
        Value::Bool(false) => ("no".into(), None),
        Value::Str(text) => {
            text.split_once(':').map_or((given.clone(), None), |(name, count)| (name.into(), Some(count.into())))
        }
        _ => match (items(given).as_slice(), pairs(given, '=')?) {
            ([only @ Value::Str(_)], _) => return restart_policy(only),
            (_, fields) => (
                fields.get("Name").ok_or_else(|| error!("expected one policy, such as always"))?,
                fields.get("MaximumRetryCount"),
            ),
        },
    };
    Ok(dict! { "Name" => name, "MaximumRetryCount" => count.as_ref().map_or(Ok(0), i64::from_value)? }.into())
}

/// Items such as `8080:80`, `127.0.0.1::53/udp` or `80`, or a dictionary of the host's side by the container's port.
fn port_bindings(given: &Value) -> Result<Value> {
    let all = Dict::new();
    let bind = |address: &str, outer: &str, inner: &str| {
        let (inner_ports, protocol) = forms::ports(inner)?;
        let outer_ports = Some(outer).filter(|outer| !outer.is_empty()).map(forms::ports).transpose()?.map(|it| it.0);
        if outer_ports.as_ref().is_some_and(|ports| ports.len() != inner_ports.len()) {
            bail!(
                "Host port range ({outer}) does not have the same number of ports as the container port range ({inner})"
            );
        }
        for (index, port) in inner_ports.iter().enumerate() {
            let key = format!("{port}/{protocol}");
            let outer = outer_ports.as_ref().map(|ports| ports[index].to_string()).unwrap_or_default();
            let mut bindings = all.get(&*key).and_then(|bindings| bindings.to_vec()).unwrap_or_default();
            bindings.push(dict! { "HostIp" => address.trim_matches(['[', ']']), "HostPort" => outer }.into());
            all.insert(key, bindings);
        }
        Ok(())
    };
    for item in items(given) {
        let Some(entries) = item.as_dict() else {
            let text = item.to_str();
            let mut parts = text.rsplitn(3, ':').map(str::trim);
            let [inner, outer, address] = [(); 3].map(|()| parts.next().unwrap_or_default());
            bind(address, outer, inner)?;
            continue;
        };
        for (inner, outer) in entries.items() {
            let is_pair = outer
                .to_vec()
                .is_some_and(|both| both.first().is_some_and(|it| it.to_str().parse::<std::net::IpAddr>().is_ok()));
            for side in if is_pair { vec![outer] } else { outer.to_vec().unwrap_or_else(|| vec![outer]) } {
                let [address, port] = match (side.as_dict(), strings(&side).as_slice()) {
                    (Some(fields), _) => {
                        ["HostIp", "HostPort"].map(|key| fields.get(key).map(|it| it.to_string()).unwrap_or_default())
                    }
                    (_, [address, port]) => [address.clone(), port.clone()],
                    (_, [address]) if side.to_vec().is_some() => [address.clone(), String::new()],
                    (_, port) => [String::new(), port.concat()],
                };
                bind(&address, &port, &inner.to_str())?;
            }
        }
    }
    Ok(all.into())
}

/// What a container is made with.
#[derive(Params)]
pub(crate) struct Spec {
    /// Its variables: a dictionary, or a list of dictionaries and of `NAME=value`.
    #[secret]
    #[alias("env")]
    environment: Option<Value>,
    /// Do not keep its output streams attached.
    #[default(false)]
    detach: bool,
    /// The driver for its logs, such as `journald`.
    log_driver: Option<String>,
    /// That driver's options.
    log_opt: Option<Value>,
    /// Fields of the API's `HostConfig`, which override the other arguments.
    host_config: Option<Value>,
    /// The image's platform, such as `linux/arm64`.
    pub platform: Option<String>,
    /// Give it the proxies of `~/.docker/config.json`.
    #[default(true)]
    use_config_proxy: bool,
    /// Of an argument and its alias, take the first, in place of failing.
    #[default(false)]
    ignore_collisions: bool,
    /// Each argument is read in Salt's forms and in docker-py's.
    _skip_translate: Ignored,
    /// The engine checks addresses.
    _validate_ip_addrs: Ignored,
    /// Its other settings, such as `command`, `binds`, `port_bindings`, `restart_policy`, `user` and `mem_limit`. The
    /// manual's page on containers lists them.
    kwargs: Extra,
}

impl Spec {
    pub fn warn_of_unknown(&self, ctx: &Ctx) {
        let known = || CONFIG.iter().chain(HOST_CONFIG).flat_map(|(names, ..)| names.split(' '));
        for (key, _, span) in self.kwargs.0.spanned().into_iter().filter(|(key, ..)| known().all(|name| *key != name)) {
            let warning = Diagnostic::warning(format!("`{key}` is not a setting of a container, so it has no effect"));
            ctx.warn(warning.at(span).suggest(&key.to_str(), known()));
        }
    }

    fn section(&self, rows: &[(&str, &str, Form)]) -> Result<Dict> {
        let (given, section) = (self.kwargs.0.shallow_copy(), Dict::new());
        given.insert("environment", self.environment.clone());
        for (names, field, form) in rows {
            let mut found =
                names.split(' ').filter_map(|name| Some((name, given.entry(name).filter(|it| !it.value.is_none())?)));
            let Some((name, entry)) = found.next() else { continue };
            if let Some((alias, _)) = found.next().filter(|_| !self.ignore_collisions) {
                return Err(error!("'{alias}' is an alias for '{name}', they cannot both be used").blaming(alias));
            }
            // YAML reads `22:22` as one number.
            let value = if *field == "PortBindings" { entry.value.as_written(entry.span) } else { entry.value };
            let written = match form {
                Text => String::from_value(&value).map(Value::from),
                Flag => Ok(value.is_truthy().into()),
                Number => i64::from_value(&value).map(Value::from),
                Size => forms::bytes(&value).map(Value::from),
                Words => words(&value).map(Value::from),
                Pairs => text_pairs(&value).map(Value::from),
                Raw => Ok(value.deep_copy()),
                Other(write) => write(&value),
            };
            section.insert(*field, written.map_err(|problem| problem.in_argument(name))?);
        }
        Ok(section)
    }

    /// The body of the request, but for what depends on the machine.
    pub fn body(&self, image: &str) -> Result<Dict> {
        let (config, host) = (self.section(CONFIG)?, self.section(HOST_CONFIG)?);
        if !host.contains("LogConfig") && (self.log_driver.is_some() || self.log_opt.is_some()) {
            let options = text_pairs(&self.log_opt.clone().into()).map_err(|problem| problem.in_argument("log_opt"))?;
            host.insert(
                "LogConfig",
                dict! { "Type" => self.log_driver.clone().unwrap_or_default(), "Config" => options },
            );
        }
        if host.flag("PortBindings") && host.flag("PublishAllPorts") {
            return Err(error!("port_bindings cannot be used when publish_all_ports=True").blaming("port_bindings"));
        }
        let add = |field: &str, keys: Vec<Value>| {
            let all = table(&config, field);
            keys.into_iter().for_each(|key| all.insert(key, Dict::new()));
            config.insert(field, all);
        };
        add("ExposedPorts", table(&host, "PortBindings").keys());
        add(
            "Volumes",
            strings(&host.get("Binds").into())
                .iter()
                .filter_map(|bind| bind.split(':').nth(1))
                .map(Value::from)
                .collect(),
        );
        host.update(&pairs(&self.host_config.clone().into(), '=')?);
        if !host.flag("NetworkMode") {
            host.insert("NetworkMode", "default");
        }
        let (attaches, has_input) = (!self.detach, config.flag("OpenStdin"));
        config.update(&dict! {
            "Image" => image, "AttachStdout" => attaches, "AttachStderr" => attaches, "AttachStdin" => attaches && has_input,
            "StdinOnce" => attaches && has_input, "HostConfig" => host,
        });
        Ok(config)
    }

    pub fn request(&self, engine: Engine<'_>, image: &str) -> Result<Dict> {
        let body = self.body(image)?;
        let proxies =
            if self.use_config_proxy { table(&engine.client_settings()?, "proxies.default") } else { Dict::new() };
        let mut variables = Vec::new();
        for kind in ["http", "https", "ftp", "no"] {
            if let Some(value) = proxies.get_str(&format!("{kind}Proxy")) {
                variables.extend([format!("{kind}_proxy={value}"), format!("{}_PROXY={value}", kind.to_uppercase())]);
            }
        }
        if !variables.is_empty() {
            body.insert("Env", [variables, strings(&body.get("Env").into())].concat());
        }
        Ok(body)
    }
}

//! The beacons that read the kernel's figures.

use std::collections::{BTreeMap, HashMap};

use natron_api::{Args, Functions};
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::network::{self, Interface};

use super::{Look, is_on, number, read, sections};

pub(super) fn disks(options: &Dict) -> Result<Look> {
    let limit = |(mount, limit): (Value, Value)| Ok((Regex::new(&*format!("{mount}$"), Flags::NONE)?, number(&limit)?));
    let limits: Vec<_> = options.items().into_iter().map(limit).collect::<Result<_>>()?;
    Ok(Box::new(move |_| {
        let table = read("/proc/self/mounts")?;
        let mut events = Vec::new();
        for (pattern, limit) in &limits {
            for mount in table.lines().filter_map(|line| line.split(' ').nth(1)) {
                let mount = mount.replace("\\040", " ").replace("\\011", "\t").replace("\\134", "\\");
                if pattern.match_start(&*mount)?.is_none() {
                    continue;
                }
                let Ok(disk) = rustix::fs::statvfs(&*mount) else { continue };
                let used = disk.f_blocks.saturating_sub(disk.f_bfree) as f64;
                let percent = (1000.0 * used / (used + disk.f_bavail as f64).max(1.0)).round() / 10.0;
                events.extend((percent >= *limit).then(|| dict! { "diskusage" => percent, "mount" => mount }));
            }
        }
        Ok(events)
    }))
}

pub(super) fn memory(name: &'static str, function: &'static str, options: &Dict) -> Result<Look> {
    let limit = options.get("percent").ok_or_else(|| error!("Configuration for {name} beacon requires percent."))?;
    let limit = number(&limit)?;
    Ok(Box::new(move |session| {
        let usage = session.call(function, Args::default())?;
        let percent = number(&usage.as_dict().and_then(|usage| usage.get("percent")).unwrap_or_default())?;
        Ok(Vec::from_iter((percent >= limit).then(|| dict! { name => percent })))
    }))
}

pub(super) fn load(options: &Dict) -> Result<Look> {
    const SPANS: [&str; 3] = ["1m", "5m", "15m"];
    let averages = options.get_dict("averages");
    let averages = averages.ok_or_else(|| error!("Averages configuration is required for load beacon."))?;
    let mut bounds = Vec::new();
    for (at, span) in SPANS.into_iter().enumerate() {
        match averages.get(span).map(|pair| pair.to_vec().unwrap_or_default()).as_deref() {
            Some([low, high]) => bounds.push((at, number(low)?, number(high)?)),
            Some(_) => bail!("Configuration for load beacon: 1m, 5m and 15m items must be a list of two items."),
            None => {}
        }
    }
    if bounds.is_empty() {
        bail!("Averages configuration for load beacon must contain 1m, 5m or 15m items.");
    }
    let (on_change, at_start) = (options.flag("onchangeonly"), is_on(options, "emitatstartup"));
    let mut last: Option<Vec<i8>> = None;
    Ok(Box::new(move |_| {
        let loads: Vec<f64> = read("/proc/loadavg")?.split(' ').take(3).map(|own| own.parse().unwrap_or(0.0)).collect();
        let side = |&(at, low, high): &(usize, f64, f64)| i8::from(loads[at] > high) - i8::from(loads[at] < low);
        let sides: Vec<_> = bounds.iter().map(side).collect();
        let is_news = match last.replace(sides.clone()).filter(|_| on_change) {
            Some(earlier) => sides.iter().zip(earlier).any(|(now, before)| *now != 0 && *now != before),
            None => (at_start || !on_change) && sides.iter().any(|side| *side != 0),
        };
        Ok(Vec::from_iter(is_news.then(|| SPANS.into_iter().zip(loads).collect())))
    }))
}

pub(super) fn status(wanted: Dict) -> Look {
    if wanted.is_empty() {
        for name in ["loadavg", "cpustats", "meminfo", "vmstats", "time"] {
            wanted.insert(name, "all");
        }
    }
    Box::new(move |session| {
        let data = Dict::new();
        for (name, items) in wanted.items() {
            let whole = session.call(&format!("status.{name}"), Args::default())?;
            let items = items.to_vec().unwrap_or_else(|| vec![items]);
            let pick = |item: &Value| {
                let found = match &whole {
                    Value::Dict(whole) => whole.get(item),
                    list => number(item).ok().and_then(|at| list.to_vec()?.get(at as usize).cloned()),
                };
                found.map(|found| (item.clone(), found)).ok_or_else(|| item.clone())
            };
            let part = match items.iter().map(pick).collect::<Result<Dict, Value>>() {
                _ if items.iter().any(|item| item == "all") => whole,
                Ok(picked) => picked.into(),
                Err(item) => format!("Status beacon is incorrectly configured: '{item}'").into(),
            };
            data.insert(name, part);
        }
        Ok(vec![
            dict! { "tag" => jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S.%6f").to_string(), "data" => data },
        ])
    })
}

pub(super) fn traffic(options: &Dict) -> Result<Look> {
    /// Each counter, and its column in `/proc/net/dev`.
    const COUNTERS: [(&str, usize); 8] = [
        ("bytes_sent", 8),
        ("bytes_recv", 0),
        ("packets_sent", 9),
        ("packets_recv", 1),
        ("errin", 2),
        ("errout", 10),
        ("dropin", 3),
        ("dropout", 11),
    ];
    let mut wanted = Vec::new();
    for (interface, own) in sections(options, "interfaces")? {
        let limit =
            |(name, column): &(&str, usize)| Some(number(&own.get(*name)?).map(|limit| (*column, limit as i64)));
        let limits: Vec<_> = COUNTERS.iter().filter_map(limit).collect::<Result<_>>()?;
        if limits.is_empty() && !own.contains("type") {
            bail!("Invalid configuration item in Beacon configuration.");
        }
        wanted.push((interface, own.get("type").is_some_and(|kind| kind == "greater"), limits));
    }
    Ok(Box::new(move |_| {
        let table = read("/proc/net/dev")?;
        let event = |(interface, is_floor, limits): &(String, bool, Vec<(usize, i64)>)| {
            let row = table.lines().find_map(|line| line.trim_start().strip_prefix(&**interface)?.strip_prefix(':'))?;
            let count =
                |column: usize| row.split_whitespace().nth(column).and_then(|own| own.parse().ok()).unwrap_or(0);
            let is_met = |&(at, limit): &(usize, i64)| if *is_floor { count(at) > limit } else { count(at) == limit };
            let counts: Dict = COUNTERS.into_iter().map(|(name, column)| (name, count(column))).collect();
            limits.iter().any(is_met).then(|| dict! { "interface" => interface, "network_info" => counts })
        };
        Ok(wanted.iter().filter_map(event).collect())
    }))
}

/// The settings of an interface, each with its file under `/sys/class/net`.
const SETTINGS: [(&str, &str); 15] = [
    ("address", "address"),
    ("broadcast", "broadcast"),
    ("carrier", "carrier"),
    ("carrier_changes", "carrier_changes"),
    ("flags", "flags"),
    ("group", "netdev_group"),
    ("ifi_type", "type"),
    ("ifname", ""),
    ("index", "ifindex"),
    ("ipaddr", ""),
    ("linkmode", "link_mode"),
    ("mtu", "mtu"),
    ("operstate", "operstate"),
    ("promiscuity", "flags"),
    ("txqlen", "tx_queue_len"),
];

fn setting(interface: &Interface, name: &str) -> Option<Value> {
    const PROMISCUOUS: i64 = 0x100;
    let file = SETTINGS.iter().find(|(own, _)| *own == name)?.1;
    let text = || Some(read(&format!("/sys/class/net/{}/{file}", interface.name)).ok()?.trim().to_owned());
    let flags = || i64::from_str_radix(text()?.trim_start_matches("0x"), 16).ok();
    Some(match name {
        "ifname" => interface.name.as_str().into(),
        "ipaddr" => {
            let pair = |own: &network::Address| Value::tuple([own.ip.to_string().into(), i64::from(own.prefix).into()]);
            Vec::from_iter(interface.addresses.iter().map(pair)).into()
        }
        "address" | "broadcast" => text()?.into(),
        "operstate" => text()?.to_uppercase().into(),
        "flags" => flags()?.into(),
        "promiscuity" => i64::from(flags()? & PROMISCUOUS != 0).into(),
        // An interface that is down has no `carrier` to read.
        _ => text().and_then(|text| text.parse::<i64>().ok()).unwrap_or(0).into(),
    })
}

pub(super) fn interfaces(options: &Dict) -> Result<Look> {
    let mut wanted = Vec::new();
    for (name, settings) in sections(options, "interfaces")? {
        if let Some(other) = settings.keys().iter().find(|key| SETTINGS.iter().all(|(own, _)| *key != own)) {
            bail!("Invalid attributes in beacon configuration: Natron cannot watch `{other}`.");
        }
        wanted.push((Regex::new(&*name, Flags::NONE)?, name, settings));
    }
    let coalesce = options.flag("coalesce");
    let mut last = HashMap::new();
    Ok(Box::new(move |_| {
        let (present, mut changes) = (network::interfaces(), BTreeMap::<String, Dict>::new());
        for (pattern, name, settings) in &wanted {
            let is_exact = present.iter().any(|own| own.name == *name);
            let is_meant =
                |own: &&Interface| own.name == *name || (!is_exact && pattern.is_found(&*own.name).unwrap_or(false));
            for interface in present.iter().filter(is_meant) {
                for (key, own) in settings.items() {
                    let Some(now) = setting(interface, &key.to_str()) else { continue };
                    let before = last.insert((interface.name.clone(), key.to_string()), now.clone());
                    let awaited = own.as_dict().and_then(|own| own.get("onvalue"));
                    if before.is_some_and(|before| before != now) && awaited.is_none_or(|awaited| awaited == now) {
                        changes.entry(interface.name.clone()).or_default().insert(key, now);
                    }
                }
            }
        }
        if coalesce && !changes.is_empty() {
            return Ok(vec![dict! { "tag" => "result", "changes" => Dict::from_iter(changes) }]);
        }
        let event = |(name, change): (String, Dict)| dict! { "tag" => &name, "interface" => &name, "change" => change };
        Ok(changes.into_iter().map(event).collect())
    }))
}

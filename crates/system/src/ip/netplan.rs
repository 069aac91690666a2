//! netplan. Each interface has a file of its own, and its routes another, which netplan merges.

use std::path::PathBuf;

use natron_data::yaml::{self, DumpOptions};
use natron_data::{Dict, LineMap, Result, Value, bad_argument, bail, dict};
use natron_host::Command;
use natron_modules::Ctx;

use super::settings::{Route, Settings, with_prefix};
use super::{Draft, Interface, Provider, read, whole_lines};
use crate::program::change;

pub(super) const DIRECTORY: &str = "/etc/netplan";
/// Each setting, and netplan's name for it.
const BOND_PARAMETERS: &str = "mode=mode miimon=mii-monitor-interval lacp_rate=lacp-rate xmit_hash_policy=transmit-hash-policy \
    downdelay=down-delay updelay=up-delay arp_interval=arp-interval primary=primary";
const BRIDGE_PARAMETERS: &str =
    "fd=forward-delay forward_delay=forward-delay ageing=ageing-time maxage=max-age hello=hello-time priority=priority";

pub(super) struct Netplan;

fn file(name: &str) -> PathBuf {
    format!("{DIRECTORY}/90-salt-{name}.yaml").into()
}

fn routes_file(name: &str) -> PathBuf {
    format!("{DIRECTORY}/91-salt-{name}-routes.yaml").into()
}

/// The first answer that one of netplan's files gives to a question about its `network`.
fn look_up<T>(ctx: &Ctx, word: &str, question: impl Fn(&Dict) -> Option<T>) -> Result<Option<T>> {
    for name in ctx.host().read_dir(DIRECTORY)?.iter().filter(|name| name.to_string_lossy().ends_with(".yaml")) {
        let text = read(ctx, PathBuf::from(DIRECTORY).join(name))?;
        let document = text.contains(word).then(|| yaml::load(&text, &LineMap::NONE).ok()).flatten();
        if let Some(answer) = document.and_then(|document| question(&document.as_dict()?.get_dict("network")?)) {
            return Ok(Some(answer));
        }
    }
    Ok(None)
}

fn draft(path: PathBuf, network: Dict) -> Result<Draft> {
    let options =
        DumpOptions { flow_style: Some(false), sort_keys: true, sort_ordered: true, ..DumpOptions::default() };
    Ok(Draft::of_file(path, yaml::dump(&dict! { "network" => network }.into(), &options)?, Some(0o600)))
}

/// Refuses the settings that only ifupdown has.
pub(super) fn refuse_commands(settings: &Settings) -> Result<()> {
    match settings
        .keys()
        .iter()
        .find(|key| key.ends_with("_cmds") && settings.get(key).is_some_and(|value| value.is_truthy()))
    {
        Some(key) => Err(bad_argument!(key.as_str(), "is only for ifupdown")),
        None => Ok(()),
    }
}

/// The static addresses of IPv4 and of IPv6, with their prefixes.
pub(super) fn addresses(settings: &Settings) -> Result<[Vec<String>; 2]> {
    let family = |first, others, netmask| -> Result<Vec<String>> {
        let netmask = settings.any(netmask)?.pop();
        [settings.any(first)?, settings.any(others)?]
            .concat()
            .iter()
            .map(|address| with_prefix(address, netmask.as_deref()))
            .collect()
    };
    Ok([
        family("ipaddr", "ipaddrs addresses", "netmask prefix")?,
        family("ipv6ipaddr ipv6addr", "ipv6addrs", "ipv6netmask")?,
    ])
}

/// The interfaces that a bond or a bridge is made of.
pub(super) fn members(Interface { kind, settings, .. }: &Interface<'_>) -> Result<Vec<String>> {
    let keys = match *kind {
        "bond" => "slaves interfaces",
        "bridge" => "ports bridge_ports interfaces",
        _ => return Ok(Vec::new()),
    };
    Ok(settings.any(keys)?.into_iter().filter(|name| name != "none").collect())
}

fn definition(interface: &Interface<'_>) -> Result<Dict> {
    let settings = interface.settings;
    let is_dynamic =
        |key| settings.word(key).map(|method| method.is_some_and(|method| method.to_lowercase().starts_with("dhcp")));
    let own = dict! { "dhcp4" => is_dynamic("proto")? };
    let put = |key: &str, value: Value| {
        if value.is_truthy() {
            own.insert(key, value);
        }
    };
    put("dhcp6", is_dynamic("ipv6proto")?.into());
    put("addresses", addresses(settings)?.concat().into());
    let gateways = [settings.addresses("gateway")?, settings.addresses("ipv6gateway")?].concat();
    put(
        "routes",
        gateways.iter().map(|gateway| dict! { "to" => "default", "via" => gateway }).collect::<Vec<_>>().into(),
    );
    let resolver = [("addresses", settings.any("dns nameservers")?), ("search", settings.any("search dns_search")?)];
    put("nameservers", resolver.into_iter().filter(|(_, names)| !names.is_empty()).collect::<Dict>().into());
    put("mtu", settings.number("mtu")?.into());
    put("interfaces", members(interface)?.into());
    let parameters = |table: &'static str| -> Dict {
        let entries = table.split(' ').filter_map(|entry| entry.split_once('='));
        entries.filter_map(|(setting, key)| Some((key, settings.get(setting)?))).collect()
    };
    match interface.kind {
        "bond" => put("parameters", parameters(BOND_PARAMETERS).into()),
        "bridge" => {
            let parameters = parameters(BRIDGE_PARAMETERS);
            settings.switch("stp")?.inspect(|is_on| parameters.insert("stp", *is_on));
            put("parameters", parameters.into());
        }
        "vlan" => settings.vlan(interface.name).map(|(id, link)| own.update(&dict! { "id" => id, "link" => link }))?,
        // Its master lists it.
        "slave" => drop(settings.get("master")),
        _ => {}
    }
    // Otherwise each `netplan apply` and each boot would bring it up again.
    put("activation-mode", (!interface.is_enabled).then_some("off").into());
    Ok(own)
}

impl Provider for Netplan {
    fn interface(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(whole_lines(&read(ctx, file(name))?))
    }

    fn draft_interface(&self, ctx: &Ctx, interface: &Interface<'_>) -> Result<Draft> {
        let section = match interface.kind {
            "eth" | "slave" => "ethernets".to_owned(),
            kind @ ("bond" | "vlan" | "bridge") => format!("{kind}s"),
            other => bail!("with netplan the type must be eth, slave, bond, vlan or bridge, and not `{other}`"),
        };
        refuse_commands(interface.settings)?;
        let own = definition(interface)?;
        let renderer =
            look_up(ctx, "renderer", |network| network.get("renderer"))?.unwrap_or_else(|| "networkd".into());
        let network = dict! { "version" => 2, "renderer" => renderer, section => dict! { interface.name => &own } };
        // netplan reads its files in turn, and must by then know each interface that another is made of.
        for member in members(interface)?.into_iter().chain(own.get_str("link").map(|link| link.to_string())) {
            let section = section_of(ctx, &member)?;
            let known = network.get_dict(section).unwrap_or_default();
            known.insert(member, Dict::new());
            network.insert(section, known);
        }
        draft(file(interface.name), network)
    }

    fn routes(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(whole_lines(&read(ctx, routes_file(name))?))
    }

    fn draft_routes(&self, ctx: &Ctx, name: &str, routes: &[Route]) -> Result<Draft> {
        let entry = |route: &Route| {
            let to = route.network().unwrap_or_else(|| "default".to_owned());
            let metric = route.metric.as_ref().and_then(|metric| metric.parse::<u64>().ok());
            let fields = [("to", Value::from(to)), ("via", route.gateway.clone().into()), ("metric", metric.into())];
            fields.into_iter().filter(|(_, value)| !value.is_none()).collect::<Dict>()
        };
        let own = dict! { "routes" => routes.iter().map(entry).collect::<Vec<_>>() };
        draft(routes_file(name), dict! { "version" => 2, section_of(ctx, name)? => dict! { name => own } })
    }

    fn up(&self, ctx: &Ctx, _name: &str) -> Result<String> {
        self.restart(ctx).map(|()| String::new())
    }

    fn down(&self, ctx: &Ctx, name: &str) -> Result<String> {
        change(ctx, &Command::new("ip").args(["link", "set", "dev", name, "down"]))
    }

    fn restart(&self, ctx: &Ctx) -> Result<()> {
        ["generate", "apply"].iter().try_for_each(|verb| change(ctx, &Command::new("netplan").arg(verb)).map(drop))
    }
}

fn section_of(ctx: &Ctx, name: &str) -> Result<&'static str> {
    let sections = ["bonds", "bridges", "vlans", "wifis", "tunnels"];
    let find = |network: &Dict| {
        sections.into_iter().find(|section| network.get_dict(section).is_some_and(|all| all.contains(name)))
    };
    Ok(look_up(ctx, name, find)?.unwrap_or("ethernets"))
}

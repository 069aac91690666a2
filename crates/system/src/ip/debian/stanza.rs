//! Turning an interface's settings into ifupdown's stanzas.

use natron_data::ip::{self, Interface as Address};
use natron_data::{Result, bad_argument};

use crate::ip::Interface;
use crate::ip::settings::{OFFLOADS, Settings, on_off};
use crate::program::is_among;

/// Options in the order in which Salt writes them. Those of ethtool, bonds and bridges follow.
const ORDER: &str = "autoconf privext dhcp hwaddress vlan-raw-device address netmask broadcast metric gateway pointopoint scope \
    hostname media leasehours leasetime vendor client bootfile server mode endpoint dstaddr local ttl mtu provider unit \
    options bond-master dns-nameservers dns-search wireless-essid wireless-mode wpa-ap-scan wpa-conf wpa-driver wpa-group \
    wpa-key-mgmt wpa-pairwise wpa-proto wpa-psk wpa-roam wpa-ssid accept_ra preferred-lifetime dad-attempts dad-interval \
    up down pre-up post-up pre-down post-down";
const ONLY_IPV4: &str =
    "metric pointopoint hostname leasehours leasetime vendor client bootfile server dstaddr provider unit options";
const ONLY_IPV6: &str = "autoconf privext dhcp media accept_ra preferred-lifetime dad-attempts dad-interval";
/// Without `ipv4` or `ipv6` before them, these are for the family of their value.
const ADDRESSES: &str = "address gateway broadcast";
const NUMBERS: &str = "metric mtu leasehours leasetime ttl unit autoconf privext dhcp accept_ra preferred-lifetime dad-attempts wpa-ap-scan";
const COMMANDS: &str = "up down pre-up post-up pre-down post-down";
const BRIDGE_OPTIONS: &str = "ageing bridgeprio fd gcint hello hw maxage maxwait pathcost portprio ports waitport";

/// An option's place in a stanza, and its usual spelling. ifupdown reads `_` and `-` in a name alike.
pub(super) fn rank(key: &str) -> (usize, String) {
    let dashed = key.replace('_', "-");
    if let Some((place, own)) = ORDER.split(' ').enumerate().find(|(_, own)| *own == dashed || *own == key) {
        return (place, own.to_owned());
    }
    match dashed.split_once('-') {
        Some(("bond", rest)) => (1001, format!("bond-{}", rest.replace('-', "_"))),
        Some(("bridge", rest)) => (1002, format!("bridge_{rest}")),
        _ => (1000, dashed),
    }
}

/// The option that a setting stands for, with or without a family before it.
fn option_of(setting: &str) -> Option<String> {
    let option = match setting {
        "ipaddr" | "ipaddrs" | "addr" | "addrs" | "addresses" | "ipaddresses" => "address",
        "hwaddr" => "hwaddress",
        "dns" => "dns-nameservers",
        "search" => "dns-search",
        "mode" => return None,
        other => other.strip_suffix("_cmds").unwrap_or(other),
    };
    let (place, option) = rank(option);
    (place < 1000 && is_among(&option, COMMANDS) == setting.ends_with("_cmds")).then_some(option)
}

fn values(settings: &Settings, key: &str, option: &str) -> Result<Vec<String>> {
    Ok(match option {
        _ if is_among(option, ADDRESSES) => settings.addresses(key)?,
        _ if is_among(option, COMMANDS) => settings.lines(key)?,
        _ if is_among(option, NUMBERS) => settings.number(key)?.iter().map(u64::to_string).collect(),
        "dns-nameservers" | "dns-search" => {
            Some(settings.words(key)?.join(" ")).filter(|text| !text.is_empty()).into_iter().collect()
        }
        "netmask" => match settings.word(key)? {
            Some(mask) if ["0.0.0.0", "::"].iter().all(|any| Address::parse(&format!("{any}/{mask}")).is_none()) => {
                return Err(bad_argument!(key, "is not a netmask or the length of a prefix"));
            }
            mask => mask.into_iter().collect(),
        },
        "hwaddress" => {
            let address = settings.word(key)?.filter(|address| !is_among(address, "auto none"));
            address
                .iter()
                .try_for_each(|address| ip::mac_bytes(address).map(drop))
                .map_err(|problem| problem.in_argument(key))?;
            address.into_iter().collect()
        }
        _ => settings.text(key)?.into_iter().collect(),
    })
}

/// A bond's options, with Salt's defaults for its mode.
pub(super) fn bond_options(settings: &Settings) -> Result<Vec<(&'static str, String)>> {
    let mode = settings.bond_mode()?;
    let mut options = vec![("mode", mode.to_string())];
    let number =
        |key: &'static str, default| settings.number(key).map(|given| (key, given.unwrap_or(default).to_string()));
    let targets = settings.addresses("arp_ip_target")?;
    let watches_arp = [0, 2].contains(&mode) && !targets.is_empty();
    if watches_arp {
        options.extend([("arp_ip_target", targets.join(",")), number("arp_interval", 250)?]);
    } else {
        options.extend([number("miimon", 100)?, number("downdelay", 200)?, number("updelay", 0)?]);
    }
    if mode == 4 {
        options.extend([("lacp_rate", settings.lacp_rate()?.to_string()), number("ad_select", 0)?]);
    }
    if !watches_arp {
        options.push((
            "use_carrier",
            settings.switch("use_carrier")?.map_or("on".to_owned(), |is_on| u8::from(is_on).to_string()),
        ));
    }
    if [1, 5, 6].contains(&mode) {
        // Salt's place for it, which spares a bond a restart.
        let place = options.len() - usize::from(mode == 1);
        options.splice(place..place, settings.word("primary")?.map(|name| ("primary", name)));
    }
    if [2, 4].contains(&mode) {
        options.extend(settings.hash_policy()?.map(|policy| ("xmit_hash_policy", policy)));
    }
    Ok(options)
}

/// The options that come of an interface's kind, and are the same for both families.
fn link_options(Interface { name, kind, settings, .. }: &Interface<'_>) -> Result<Vec<(String, String)>> {
    let mut options = Vec::new();
    let mut add = |key: &str, value: Option<String>| options.extend(value.map(|value| (key.to_owned(), value)));
    let required = |key: &str| {
        settings.text(key)?.map(Some).ok_or_else(|| bad_argument!(key, "is a required setting for {kind} interfaces"))
    };
    match *kind {
        "bridge" => {
            required("ports")?;
            for key in BRIDGE_OPTIONS.split(' ') {
                add(&format!("bridge_{key}"), settings.text(key)?);
            }
            add("bridge_stp", settings.switch("stp")?.map(on_off));
            return Ok(options);
        }
        "bond" => {
            add("bond-slaves", required("slaves")?);
            bond_options(settings)?.into_iter().for_each(|(key, value)| add(&format!("bond-{key}"), Some(value)));
        }
        "slave" => add("bond-master", required("master")?),
        "vlan" if name.contains('.') => add("vlan-raw-device", Some(settings.vlan(name)?.1)),
        _ => {}
    }
    add("link-speed", settings.number("speed")?.map(|speed| speed.to_string()));
    add("link-duplex", settings.one_of("duplex", "full half")?);
    add("ethernet-autoneg", settings.switch("autoneg")?.map(on_off));
    for key in OFFLOADS {
        add(&format!("offload-{key}"), settings.switch(key)?.map(on_off));
    }
    Ok(options)
}

/// The options of the stanzas for IPv4 and for IPv6. One that names its family comes before one that is for both.
fn family_options(settings: &Settings) -> Result<[Vec<(String, String)>; 2]> {
    let mut families = [Vec::new(), Vec::new()];
    let mut keys = settings.keys();
    keys.sort_by_key(|key| (key.ends_with("addrs") || key.ends_with("addresses"), !key.starts_with("ipv")));
    for key in &keys {
        let named = ["ipv4", "ipv6"].iter().position(|family| key.starts_with(family));
        let Some(option) = option_of(if named.is_some() { &key[4..] } else { key }) else { continue };
        let values = values(settings, key, &option)?;
        for (family, options) in families.iter_mut().enumerate() {
            let is_own = |value: &&String| match named {
                Some(named) => named == family,
                None if is_among(&option, ADDRESSES) => value.contains(':') == (family == 1),
                None if option == "netmask" => family == 0,
                None => !is_among(&option, [ONLY_IPV6, ONLY_IPV4][family]),
            };
            if option == "address" || options.iter().all(|(own, _): &(String, _)| *own != option) {
                options.extend(values.iter().filter(is_own).map(|value| (option.clone(), value.clone())));
            }
        }
    }
    Ok(families)
}

pub(super) fn write(interface: &Interface<'_>) -> Result<String> {
    let Interface { name, settings, .. } = *interface;
    let mut text = if interface.is_enabled { format!("auto {name}\n") } else { String::new() };
    if settings.is_on("hotplug")? {
        text += &format!("allow-hotplug {name}\n");
    }
    let choices = "none bootp dhcp static manual loopback ppp";
    let methods = [
        settings.one_of("ipv4proto", choices)?.or(settings.one_of("proto", choices)?),
        settings.one_of("ipv6proto", "auto loopback static manual dhcp v4tunnel 6to4")?,
    ];
    let mut stanzas = Vec::new();
    for (((family, switch), method), options) in
        [("inet", "enable_ipv4"), ("inet6", "enable_ipv6")].into_iter().zip(methods).zip(family_options(settings)?)
    {
        let has_address = options.iter().any(|(key, _)| key == "address");
        let method = match method.as_deref() {
            _ if interface.kind == "slave" && family == "inet" => Some("manual"),
            None | Some("none") if has_address => Some("static"),
            Some("none") => Some("manual"),
            method => method,
        };
        stanzas.push((family, method.map(str::to_owned), options, settings.switch(switch)? != Some(false)));
    }
    if stanzas.iter().all(|(_, method, _, is_wanted)| method.is_none() || !is_wanted) {
        (stanzas[0].1, stanzas[0].3) = (Some("manual".to_owned()), true);
    }
    let shared = link_options(interface)?;
    for (family, method, mut options, is_wanted) in stanzas {
        let Some(method) = method.filter(|_| is_wanted) else { continue };
        let more: Vec<_> =
            shared.iter().filter(|(key, _)| options.iter().all(|(own, _)| own != key)).cloned().collect();
        options.extend(more);
        options.sort_by_cached_key(|(key, _)| rank(key));
        text += &format!("iface {name} {family} {method}\n");
        text.extend(options.iter().map(|(key, value)| format!("    {key} {value}\n")));
    }
    Ok(text)
}

//! Addresses, gateways, name servers and host names.

use std::net::{IpAddr, Ipv4Addr};

use natron_data::{Dict, List, Value, dict};

use super::read;
use crate::network::{self, Family, Interface};

pub(super) fn add(grains: &Dict) {
    let interfaces = network::interfaces();
    let by_interface = |families: &[Family]| -> Dict {
        let ips = |interface: &Interface| {
            let mut addresses: Vec<_> = interface.addresses.iter().collect();
            addresses.sort_by_key(|address| (address.secondary, address.ip.is_ipv6()));
            of_families(addresses.iter().map(|address| address.ip), families)
        };
        interfaces.iter().map(|interface| (&interface.name, ips(interface))).collect()
    };
    let hardware = interfaces.iter().filter_map(|it| Some((&it.name, it.hardware_address.as_ref()?)));
    let all = network::addresses(&interfaces);
    let [route4, route6] = [Family::V4, Family::V6].map(network::default_route);
    let gateway = |route: Option<network::DefaultRoute>| match route.and_then(|route| route.gateway) {
        Some(ip) => Value::from(ip.to_string()),
        None => route.is_some().into(),
    };
    grains.update(&dict! {
        "ipv4" => of_families(all.iter().copied(), &[Family::V4]),
        "ipv6" => of_families(all.iter().copied(), &[Family::V6]),
        "ip_interfaces" => by_interface(&[Family::V4, Family::V6]),
        "ip4_interfaces" => by_interface(&[Family::V4]),
        "ip6_interfaces" => by_interface(&[Family::V6]),
        "hwaddr_interfaces" => hardware.collect::<Dict>(),
        "ip_gw" => route4.is_some() || route6.is_some(),
        "ip4_gw" => gateway(route4),
        "ip6_gw" => gateway(route6),
    });
    // With systemd-resolved, /etc/resolv.conf names only the local stub.
    if let Some(text) = read("/run/systemd/resolve/resolv.conf").or_else(|| read("/etc/resolv.conf")) {
        grains.insert("dns", resolver(&text));
    }
}

fn of_families(ips: impl IntoIterator<Item = IpAddr>, families: &[Family]) -> List {
    ips.into_iter().filter(|ip| families.contains(&Family::of(*ip))).map(|ip| ip.to_string()).collect()
}

fn resolver(text: &str) -> Dict {
    let mut servers = Vec::<IpAddr>::new();
    let mut domain = "";
    let mut search = Vec::new();
    let mut sort_list = Vec::new();
    let mut options = Vec::new();
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';'])).collect();
        match words[..] {
            ["nameserver", address, ..] => {
                let server = address.parse().ok().filter(|server| !servers.contains(server));
                servers.extend(server);
            }
            ["domain", name, ..] => domain = name,
            ["search", ..] => search = words[1..].to_vec(),
            ["sortlist", ..] => sort_list.extend(words[1..].iter().filter_map(|network| with_netmask(network))),
            // Salt reads only the first option of each line.
            ["options", option, ..] if !options.contains(&option) => options.push(option),
            _ => {}
        }
    }
    dict! {
        "nameservers" => of_families(servers.clone(), &[Family::V4, Family::V6]),
        "ip4_nameservers" => of_families(servers.clone(), &[Family::V4]),
        "ip6_nameservers" => of_families(servers, &[Family::V6]),
        "sortlist" => sort_list,
        "domain" => domain,
        "search" => search,
        "options" => options,
    }
}

/// A network with no mask has that of its class.
fn with_netmask(network: &str) -> Option<String> {
    let (address, mask) = network.split_once('/').unwrap_or((network, ""));
    let address: Ipv4Addr = address.parse().ok()?;
    let class = match address.octets()[0] {
        ..128 => 8,
        128..192 => 16,
        _ => 24,
    };
    let from_prefix = || !u32::MAX.checked_shr(mask.parse().unwrap_or(class)).unwrap_or(0);
    let mask = mask.parse().unwrap_or_else(|_| Ipv4Addr::from(from_prefix()));
    Some(format!("{}/{mask}", address & mask))
}

pub(super) fn resolved(with_fqdns: bool) -> Dict {
    let interfaces = network::interfaces();
    let own = network::addresses(&interfaces);
    std::thread::scope(|scope| {
        let has_others = with_fqdns && own.iter().any(|ip| !ip.is_loopback());
        let others = has_others.then(|| scope.spawn(|| network::fqdns(&interfaces)));
        let fqdn = network::fqdn();
        let (host, domain) = fqdn.split_once('.').unwrap_or((&fqdn, ""));
        let ips = |family| {
            let is_used = own.iter().any(|ip| Family::of(*ip) == family);
            of_families(if is_used { network::resolve(&fqdn, family) } else { Vec::new() }, &[family])
        };
        dict! {
            "fqdn" => &fqdn,
            "host" => host,
            "domain" => domain,
            "fqdn_ip4" => ips(Family::V4),
            "fqdn_ip6" => ips(Family::V6),
            "fqdns" => others.and_then(|thread| thread.join().ok()).unwrap_or_default(),
        }
    })
}

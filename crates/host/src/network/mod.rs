//! Network interfaces and host names.

mod netlink;

use std::net::{IpAddr, Ipv4Addr};

use dns_lookup::{AddrInfoHints, getaddrinfo};
use natron_data::{Dict, Value, dict};
pub use netlink::{default_route, interfaces};
use nix::libc;

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub name: String,
    pub up: bool,
    pub hardware_address: Option<String>,
    /// What a VLAN, tunnel or veth is linked to, as `ip link` shows it after `@`.
    pub parent: Option<String>,
    pub addresses: Vec<Address>,
}

#[derive(Clone, Debug)]
pub struct Address {
    pub ip: IpAddr,
    pub prefix: u8,
    pub broadcast: Option<IpAddr>,
    pub label: Option<String>,
    pub scope: &'static str,
    /// An IPv4 address in a subnet that the interface already has one in.
    pub secondary: bool,
}

/// The route to everywhere else.
#[derive(Clone, Copy, Debug)]
pub struct DefaultRoute {
    pub gateway: Option<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    fn number(self) -> i32 {
        if self == Self::V4 { libc::AF_INET } else { libc::AF_INET6 }
    }
}

impl Interface {
    /// In the shape that `network.interfaces` gives.
    pub fn to_dict(&self) -> Dict {
        let described = dict! { "up" => self.up };
        for (key, value) in [("parent", &self.parent), ("hwaddr", &self.hardware_address)] {
            for value in value.iter() {
                described.insert(key, value);
            }
        }
        for key in ["inet", "secondary", "inet6"] {
            let listed = self.addresses.iter().filter(|address| address.heading() == key);
            let listed: Vec<Dict> = listed.map(Address::to_dict).collect();
            if !listed.is_empty() {
                described.insert(key, listed);
            }
        }
        described
    }
}

impl Address {
    fn heading(&self) -> &'static str {
        match self.ip {
            _ if self.secondary => "secondary",
            IpAddr::V4(_) => "inet",
            IpAddr::V6(_) => "inet6",
        }
    }

    fn to_dict(&self) -> Dict {
        let address = self.ip.to_string();
        if self.ip.is_ipv6() {
            return dict! { "address" => address, "prefixlen" => self.prefix.to_string(), "scope" => self.scope };
        }
        let mask = Ipv4Addr::from(!u32::MAX.checked_shr(self.prefix.into()).unwrap_or(0));
        let described = if self.secondary {
            dict! { "type" => "inet" }
        } else {
            Dict::new()
        };
        described.update(&dict! {
            "address" => address,
            "netmask" => mask.to_string(),
            "broadcast" => self.broadcast.map(|ip| ip.to_string()),
            "label" => Value::from(self.label.as_ref()),
        });
        described
    }
}

/// The kernel's name for this machine.
pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// This machine's canonical name, from the resolver, or else its plain one.
pub fn fqdn() -> String {
    let name = hostname();
    let hints = AddrInfoHints { flags: libc::AI_CANONNAME, socktype: libc::SOCK_STREAM, ..AddrInfoHints::default() };
    let answers = getaddrinfo(Some(&name), None, Some(hints)).into_iter().flatten();
    answers.filter_map(|answer| answer.ok()?.canonname).next().unwrap_or(name)
}

/// The addresses that the resolver has for a name, sorted.
pub fn resolve(name: &str, family: Family) -> Vec<IpAddr> {
    let hints = AddrInfoHints { address: family.number(), socktype: libc::SOCK_STREAM, ..AddrInfoHints::default() };
    let answers = getaddrinfo(Some(name), None, Some(hints)).into_iter().flatten();
    sorted(answers.filter_map(|answer| Some(answer.ok()?.sockaddr.ip())))
}

/// The names that the resolver has for this machine's addresses, other than loopback, sorted.
pub fn fqdns(interfaces: &[Interface]) -> Vec<String> {
    const THREADS: usize = 8;
    let addresses: Vec<IpAddr> = addresses(interfaces).into_iter().filter(|ip| !ip.is_loopback()).collect();
    let look_up = |ips: &[IpAddr]| ips.iter().filter_map(|ip| dns_lookup::lookup_addr(ip).ok()).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let shares = addresses.chunks(addresses.len().div_ceil(THREADS).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || look_up(share))).collect();
        sorted(threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default()))
    })
}

/// Every address of the interfaces, sorted.
pub fn addresses(interfaces: &[Interface]) -> Vec<IpAddr> {
    sorted(interfaces.iter().flat_map(|interface| &interface.addresses).map(|address| address.ip))
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<std::collections::BTreeSet<T>>().into_iter().collect()
}

//! IP and MAC addresses.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use natron_data::ip::{self, Interface};
use natron_data::{Result, Value, bail, error};
use natron_jinja::limits::check_items;
use natron_jinja::python::{self, collect};
use natron_jinja::{Arg, Args, Vm, defined};

use super::{Table, input, only_text};

pub(super) const FILTERS: Table = &[
    ("is_ip", |_, value, args| is_address(&value, args, None)),
    ("is_ipv4", |_, value, args| is_address(&value, args, Some(4))),
    ("is_ipv6", |_, value, args| is_address(&value, args, Some(6))),
    ("ipaddr", |_, value, args| addresses(&value, args, None)),
    ("ipv4", |_, value, args| addresses(&value, args, Some(4))),
    ("ipv6", |_, value, args| addresses(&value, args, Some(6))),
    ("ip_host", |_, value, args| each(&value, args, |found| Ok(found.to_string().into()))),
    ("network_size", |_, value, args| each(&value, args, |found| Ok(found.size()))),
    ("network_hosts", |_, value, args| {
        each(&value, args, |found| {
            check_items(found.size().as_int().map_or(usize::MAX, |size| size as usize))?;
            Ok(Value::List(found.hosts().map(ip::text).collect()))
        })
    }),
    ("filter_by_networks", filter_by_networks),
    ("ipwrap", |_, value, args| {
        args.none().and(defined(&value))?;
        let wrap = |item: &Value| {
            item.as_str()
                .and_then(|text| text.parse().ok())
                .filter(IpAddr::is_ipv6)
                .map_or_else(|| item.clone(), bracketed)
        };
        Ok(if let Value::List(_) | Value::Tuple(_) = value {
            Value::List(collect(&value)?.iter().map(wrap).collect())
        } else {
            wrap(&value)
        })
    }),
    ("gen_mac", |_, value, args| {
        let [a, b, c] = [(); 3].map(|()| fastrand::u8(..));
        args.none().and(python::text(&value)).map(|prefix| format!("{prefix}:{a:02X}:{b:02X}:{c:02X}").into())
    }),
    ("mac_str_to_bytes", |_, value, args| {
        ip::mac_bytes(&only_text(value, args)?).map(|bytes| Value::Bytes(bytes.into()))
    }),
    ("dns_check", dns_check),
];

fn bracketed(address: IpAddr) -> Value {
    if address.is_ipv6() { format!("[{}]", ip::text(address)) } else { ip::text(address) }.into()
}

/// Which addresses a filter lets through.
struct Wanted {
    version: Option<i64>,
    options: String,
}

impl Wanted {
    fn new(options: Arg, version: Option<i64>) -> Result<Self> {
        Ok(Self { version, options: options.optional_text()?.as_deref().unwrap_or_default().to_owned() })
    }

    /// The address, and how it is written in full.
    fn read(&self, value: &Value) -> Option<(Interface, String)> {
        let found = Interface::from_value(value)?;
        let address = found.address;
        let has = |option: &str| match option.trim() {
            "global" | "public" => !ip::is_private(address),
            "private" => ip::is_private(address),
            "link-local" | "linklocal" | "link_local" | "ll" => ip::is_link_local(address),
            "site-local" | "site_local" | "sl" => ip::is_site_local(address),
            "loopback" | "lo" => address.is_loopback(),
            "multicast" => address.is_multicast(),
            "reserved" => ip::is_reserved(address),
            "unspecified" => address.is_unspecified(),
            _ => true,
        };
        let is_wanted =
            self.version.is_none_or(|version| version == found.version()) && self.options.split(',').all(has);
        is_wanted.then(|| (found, if value.to_str().contains('/') { found.to_string() } else { ip::text(address) }))
    }

    /// Converts an address, or those of a list, with IPv4 first. Anything else gives None.
    fn convert(&self, value: &Value, change: impl Fn((Interface, String)) -> Result<Value>) -> Result<Value> {
        defined(value)?;
        if value.as_str().is_some() {
            return self.read(value).map(change).transpose().map(Value::from);
        }
        if !matches!(value, Value::List(_) | Value::Tuple(_) | Value::Object(_)) {
            return Ok(Value::None);
        }
        let mut found: Vec<_> = collect(value)?.iter().filter_map(|item| self.read(item)).collect();
        found.sort_by_key(|(interface, _)| interface.version());
        found.into_iter().map(change).collect::<Result<Vec<_>>>().map(Value::from)
    }
}

fn is_address(value: &Value, args: Args, version: Option<i64>) -> Result<Value> {
    let [options] = args.bind(["options"])?;
    defined(value).and(Wanted::new(options, version)).map(|wanted| wanted.read(value).is_some().into())
}

fn addresses(value: &Value, args: Args, version: Option<i64>) -> Result<Value> {
    let [options] = args.bind(["options"])?;
    Wanted::new(options, version)?.convert(value, |(_, text)| Ok(text.into()))
}

fn each(value: &Value, args: Args, change: fn(Interface) -> Result<Value>) -> Result<Value> {
    let [options, version] = args.bind(["options", "version"])?;
    let converted = Wanted::new(options, version.optional_int()?)?.convert(value, |(found, _)| change(found))?;
    Ok(if converted.is_truthy() { converted } else { Value::None })
}

fn filter_by_networks(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let Some(networks) = Arg::new("networks", args.one("networks")?).some() else { return Ok(value) };
    let read = |value: &Value| {
        Interface::from_value(value).ok_or_else(|| error!("one of the values is not an IP address or network"))
    };
    let networks = networks.items()?.iter().map(read).collect::<Result<Vec<_>>>()?;
    let filter = |addresses: &Value| {
        let mut inside = Vec::new();
        for item in collect(addresses)? {
            let address = read(&item)?.address;
            inside.extend(networks.iter().filter(|network| network.contains(address)).map(|_| item.clone()));
        }
        Ok(Value::from(inside))
    };
    match &value {
        Value::Dict(dict) => dict
            .items()
            .into_iter()
            .map(|(name, addresses)| Ok((name, filter(&addresses)?)))
            .collect::<Result<_>>()
            .map(Value::Dict),
        _ => filter(&value),
    }
}

/// The first of a name's addresses that accepts a connection, or else its first.
fn dns_check(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [port, _safe, ipv6] = args.bind(["port", "safe", "ipv6"])?;
    let Ok(port) = port.required()?.to_str().parse::<u16>() else { bail!("'port' must be a port number") };
    let (name, ipv6) = (input(value).text()?, ipv6.some().map(Arg::flag).transpose()?);
    let machine = super::machine::machine(vm)?;
    let mut found: Vec<_> = machine.resolve(&name).into_iter().map(|ip| SocketAddr::new(ip, port)).collect();
    if ipv6 == Some(false) || (ipv6 == Some(true) && found.iter().any(|address| address.is_ipv6())) {
        found.retain(|address| Some(address.is_ipv6()) == ipv6);
    }
    let answers = found.iter().find(|address| machine.can_connect(**address, Duration::from_secs(2)));
    let chosen =
        answers.or(found.first()).ok_or_else(|| error!("DNS lookup or connection check of '{name}' failed."))?;
    Ok(bracketed(chosen.ip()))
}

use std::net::IpAddr;

use natron_api::function;
use natron_data::ip::{self, Interface as Cidr};
use natron_data::{Dict, Result, Value, dict, error, glob};
use natron_host::network::{self, Family};

use crate::Ctx;

fn address(text: &str) -> Result<IpAddr> {
    text.parse().map_err(|_| error!("'{text}' does not appear to be an IPv4 or IPv6 address"))
}

fn network_of(text: &str) -> Result<Cidr> {
    Cidr::parse(text).map(Cidr::network).ok_or_else(|| error!("'{text}' does not appear to be an IPv4 or IPv6 network"))
}

/// This machine's addresses of one family, sorted. Each name of an interface may be several globs with commas.
fn own_addresses(ctx: &Ctx, family: Family, interfaces: &[String], include_loopback: bool) -> Vec<Cidr> {
    let patterns = || interfaces.iter().flat_map(|names| names.split(',')).map(str::trim);
    let chosen = ctx
        .host()
        .interfaces()
        .into_iter()
        .filter(|it| interfaces.is_empty() || patterns().any(|name| glob::matches(name, &it.name)));
    let found = chosen
        .flat_map(|it| it.addresses)
        .filter(|it| Family::of(it.ip) == family && (include_loopback || !it.ip.is_loopback()));
    let mut found: Vec<_> = found.map(|it| Cidr { address: it.ip, prefix: it.prefix.into() }).collect();
    found.sort_by_key(|it| (it.address, it.prefix));
    found
}

/// A network that is written with a host's bits set holds nothing, as in Salt.
fn holds(cidr: &str, address: IpAddr) -> bool {
    let network = Cidr::parse(cidr).filter(|network| *network == network.network());
    network.map(|network| network.contains(address)).unwrap_or_else(|| {
        tracing::error!("Invalid CIDR '{cidr}'");
        false
    })
}

fn texts(found: Vec<Cidr>, keep: impl Fn(IpAddr) -> bool) -> Vec<String> {
    let mut texts: Vec<_> = found.into_iter().map(|it| it.address).filter(|ip| keep(*ip)).map(ip::text).collect();
    texts.dedup();
    texts
}

/// This machine's IPv4 addresses.
#[function]
#[returns(List)]
pub(super) fn ip_addrs(
    ctx: &Ctx,
    /// Only those of these interfaces, which may be globs.
    interface: Vec<String>,
    /// Include the loopback addresses.
    #[default(false)]
    include_loopback: bool,
    /// Only those in this network.
    cidr: Option<String>,
    /// `public` or `private`.
    type_: Option<String>,
) -> Result<Vec<String>> {
    Ok(texts(own_addresses(ctx, Family::V4, &interface, include_loopback), |address| match (&cidr, type_.as_deref()) {
        (Some(cidr), _) if !cidr.is_empty() => holds(cidr, address),
        (_, Some("public")) => !ip::is_private(address),
        (_, Some("private")) => ip::is_private(address),
        _ => true,
    }))
}

/// This machine's IPv6 addresses.
#[function]
#[returns(List)]
pub(super) fn ip_addrs6(
    ctx: &Ctx,
    /// Only those of these interfaces, which may be globs.
    interface: Vec<String>,
    /// Include the loopback addresses.
    #[default(false)]
    include_loopback: bool,
    /// Only those in this network.
    cidr: Option<String>,
) -> Result<Vec<String>> {
    let cidr = cidr.filter(|cidr| !cidr.is_empty());
    Ok(texts(own_addresses(ctx, Family::V6, &interface, include_loopback), |address| {
        cidr.as_ref().is_none_or(|cidr| holds(cidr, address))
    }))
}

fn networks(found: Vec<Cidr>, verbose: bool) -> Value {
    let mut networks: Vec<_> = found.into_iter().map(Cidr::network).collect();
    networks.sort_by_key(|it| (it.address, it.prefix));
    let details = |it: &Cidr| {
        let address = ip::text(it.address);
        let netmask = ip::text(it.netmask());
        (
            it.to_string(),
            dict! { "address" => address, "netmask" => netmask, "num_addresses" => it.size(), "prefixlen" => it.prefix },
        )
    };
    let details: Dict = networks.iter().map(details).collect();
    if verbose { details.into() } else { details.keys().into() }
}

/// The IPv4 networks that this machine is in.
#[function]
pub(super) fn ip_networks(
    ctx: &Ctx,
    /// Only those of these interfaces, which may be globs.
    interface: Vec<String>,
    /// Include the loopback addresses.
    #[default(false)]
    include_loopback: bool,
    /// Give each network's address, mask and size too.
    #[default(false)]
    verbose: bool,
) -> Result<Value> {
    Ok(networks(own_addresses(ctx, Family::V4, &interface, include_loopback), verbose))
}

/// The IPv6 networks that this machine is in.
#[function]
pub(super) fn ip_networks6(
    ctx: &Ctx,
    /// Only those of these interfaces, which may be globs.
    interface: Vec<String>,
    /// Include the loopback addresses.
    #[default(false)]
    include_loopback: bool,
    /// Give each network's address, mask and size too.
    #[default(false)]
    verbose: bool,
) -> Result<Value> {
    Ok(networks(own_addresses(ctx, Family::V6, &interface, include_loopback), verbose))
}

/// The IPv4 networks that this machine is in, other than loopback.
#[function]
#[returns(List)]
pub(super) fn subnets(
    ctx: &Ctx,
    /// Only those of these interfaces, which may be globs.
    interfaces: Vec<String>,
) -> Result<Value> {
    ip_networks(ctx, interfaces, false, false)
}

/// The IPv6 networks that this machine is in, other than loopback.
#[function]
#[returns(List)]
pub(super) fn subnets6(ctx: &Ctx) -> Result<Value> {
    ip_networks6(ctx, Vec::new(), false, false)
}

/// Whether this machine has an address in a network.
#[function]
pub(super) fn in_subnet(
    ctx: &Ctx,
    /// The network, such as `10.0.0.0/24`.
    cidr: String,
) -> Result<bool> {
    Ok([Family::V4, Family::V6]
        .into_iter()
        .flat_map(|family| own_addresses(ctx, family, &[], false))
        .any(|it| holds(&cidr, it.address)))
}

/// Whether an address, or any of several, is in a network.
#[function]
#[pure]
pub(super) fn ip_in_subnet(
    _: &Ctx,
    /// The address, or a list of which one must be in the network.
    ip_addr: Vec<String>,
    /// The network, such as `10.0.0.0/24`.
    cidr: String,
) -> Result<bool> {
    ip_addr.iter().try_fold(false, |found, text| Ok(found || holds(&cidr, address(text)?)))
}

/// Every interface, with its addresses.
#[function]
#[returns(Dict)]
pub(super) fn interfaces(ctx: &Ctx) -> Result<Dict> {
    Ok(ctx.host().interfaces().iter().map(|it| (&it.name, it.to_dict())).collect())
}

/// One field of an interface. For one that does not exist, Salt gives the complaint as the value.
fn field(ctx: &Ctx, name: &str, field: &str) -> Result<Value> {
    let all = interfaces(ctx)?;
    let Some(interface) = all.get_dict(name) else {
        let names: Vec<_> = all.keys().iter().map(Value::to_string).collect();
        let complaint = format!("Interface \"{name}\" not in available interfaces: \"{}\"", names.join("\", \""));
        tracing::error!("{complaint}");
        return Ok(complaint.into());
    };
    Ok(interface.get(field).unwrap_or("".into()))
}

/// An interface's hardware address.
#[function]
pub(super) fn hw_addr(
    ctx: &Ctx,
    /// The interface's name.
    iface: String,
) -> Result<Value> {
    field(ctx, &iface, "hwaddr")
}

/// An interface's IPv4 addresses, with their masks.
#[function]
pub(super) fn interface(
    ctx: &Ctx,
    /// The interface's name.
    iface: String,
) -> Result<Value> {
    field(ctx, &iface, "inet")
}

/// An interface's first IPv4 address.
#[function]
pub(super) fn interface_ip(
    ctx: &Ctx,
    /// The interface's name.
    iface: String,
) -> Result<Value> {
    let addresses = interface(ctx, iface)?;
    Ok(natron_data::path::get(&addresses, "0:address", ":").unwrap_or(addresses))
}

/// The interfaces that have an IPv4 address that starts with some text.
#[function]
pub(super) fn ifacestartswith(
    ctx: &Ctx,
    /// The start of an address, such as `10.0`.
    cidr: String,
) -> Result<Vec<String>> {
    let labels = |interface: network::Interface| {
        let matching = interface
            .addresses
            .into_iter()
            .filter(|it| it.ip.is_ipv4() && !it.secondary && it.ip.to_string().starts_with(&cidr));
        matching.map(move |it| it.label.unwrap_or_else(|| interface.name.clone()))
    };
    Ok(ctx.host().interfaces().into_iter().flat_map(labels).collect())
}

/// The network that an address and a mask are in.
#[function]
#[pure]
pub(super) fn calc_net(
    _: &Ctx,
    /// The address.
    ip_addr: String,
    /// The mask, or the prefix's length, unless `ip_addr` has it after a slash.
    netmask: Option<String>,
) -> Result<String> {
    Ok(network_of(&netmask.map_or(ip_addr.clone(), |netmask| format!("{ip_addr}/{netmask}")))?.to_string())
}

/// A network's first address, mask and last address.
#[function]
#[pure]
pub(super) fn convert_cidr(
    _: &Ctx,
    /// The network, such as `10.0.0.0/24`.
    cidr: String,
) -> Result<Dict> {
    let network = network_of(&cidr)?;
    let parts = [("network", network.address), ("netmask", network.netmask()), ("broadcast", network.broadcast())];
    Ok(parts.into_iter().map(|(name, address)| (name, ip::text(address))).collect())
}

/// Whether an address is not for the public internet.
#[function]
#[pure]
pub(super) fn is_private(
    _: &Ctx,
    /// The address.
    ip_addr: String,
) -> Result<bool> {
    address(&ip_addr).map(ip::is_private)
}

/// Whether an address means this machine.
#[function]
#[pure]
pub(super) fn is_loopback(
    _: &Ctx,
    /// The address.
    ip_addr: String,
) -> Result<bool> {
    Ok(address(&ip_addr)?.is_loopback())
}

/// The name of an address's PTR record.
#[function]
#[pure]
pub(super) fn reverse_ip(
    _: &Ctx,
    /// The address.
    ip_addr: String,
) -> Result<String> {
    Ok(match address(&ip_addr)? {
        IpAddr::V4(ip) => {
            ip.octets().iter().rev().map(|octet| format!("{octet}.")).collect::<String>() + "in-addr.arpa"
        }
        IpAddr::V6(ip) => {
            format!("{:032x}", ip.to_bits()).chars().rev().flat_map(|digit| [digit, '.']).collect::<String>()
                + "ip6.arpa"
        }
    })
}

/// An IPv4 address in hexadecimal.
#[function]
#[pure]
pub(super) fn iphexval(
    _: &Ctx,
    /// The address.
    ip: String,
) -> Result<String> {
    let octet = |octet: &str| octet.parse::<u8>().map(|octet| format!("{octet:02X}"));
    ip.split('.').map(octet).collect::<Result<_, _>>().map_err(|_| error!("'{ip}' is not an IPv4 address"))
}

/// The kernel's name for this machine.
#[function]
pub(super) fn get_hostname(ctx: &Ctx) -> Result<String> {
    Ok(ctx.host().hostname())
}

/// This machine's full name.
#[function]
pub(super) fn get_fqdn(ctx: &Ctx) -> Result<String> {
    Ok(ctx.host().fqdn())
}

/// The names that this machine's addresses have.
#[function]
pub(super) fn fqdns(ctx: &Ctx) -> Result<Dict> {
    Ok(dict! { "fqdns" => ctx.host().fqdns() })
}

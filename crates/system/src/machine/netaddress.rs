//! Sums on networks.

use std::net::IpAddr;

use natron_api::function;
use natron_data::ip::{self, Interface};
use natron_data::{Result, bad_argument};
use natron_modules::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "netaddress",
    doc: "List a network's addresses, and work out its netmask and broadcast address.",
    functions: &[CIDR_BROADCAST, CIDR_NETMASK, LIST_CIDR_IPS, LIST_CIDR_IPS_IPV6],
    states: &[],
};

/// A network with more bits than this for its hosts is not listed.
const MAX_HOST_BITS: u32 = 20;

fn network(cidr: &str) -> Result<Interface> {
    Interface::parse(cidr)
        .map(Interface::network)
        .ok_or_else(|| bad_argument!("cidr", "is not a network, such as 10.0.0.0/24"))
}

fn addresses(cidr: &str) -> Result<impl Iterator<Item = IpAddr>> {
    let Interface { address, prefix } = network(cidr)?;
    let bits = if address.is_ipv4() { 32 } else { 128 } - prefix;
    if bits > MAX_HOST_BITS {
        return Err(bad_argument!("cidr", "has more than {} addresses", 1 << MAX_HOST_BITS));
    }
    Ok((0..1_u32 << bits).map(move |offset| match address {
        IpAddr::V4(first) => IpAddr::V4((first.to_bits() + offset).into()),
        IpAddr::V6(first) => IpAddr::V6((first.to_bits() + u128::from(offset)).into()),
    }))
}

/// Returns every address of a network, its first and last too.
#[function]
#[pure]
fn list_cidr_ips(
    _: &Ctx,
    /// The network, such as `10.0.0.0/29`.
    cidr: String,
) -> Result<Vec<String>> {
    Ok(addresses(&cidr)?.map(|address| address.to_string()).collect())
}

/// As `netaddress.list_cidr_ips`, with those of IPv4 mapped into IPv6.
#[function]
#[pure]
fn list_cidr_ips_ipv6(
    _: &Ctx,
    /// The network, such as `10.0.0.0/29`.
    cidr: String,
) -> Result<Vec<String>> {
    Ok(addresses(&cidr)?
        .map(|address| if address.is_ipv4() { format!("::ffff:{address}") } else { address.to_string() })
        .collect())
}

/// Returns a network's netmask.
#[function]
#[pure]
fn cidr_netmask(
    _: &Ctx,
    /// The network, such as `10.0.0.0/20`.
    cidr: String,
) -> Result<String> {
    Ok(ip::text(network(&cidr)?.netmask()))
}

/// Returns a network's broadcast address. One of IPv4 with two addresses or fewer has `None`.
#[function]
#[pure]
fn cidr_broadcast(
    _: &Ctx,
    /// The network, such as `10.0.0.0/20`.
    cidr: String,
) -> Result<String> {
    let network = network(&cidr)?;
    Ok(if network.address.is_ipv4() && network.prefix >= 31 {
        "None".to_owned()
    } else {
        ip::text(network.broadcast())
    })
}

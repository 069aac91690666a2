//! Addresses, routes, connections and names.

mod addresses;
pub(crate) mod dns;
mod reach;
mod rename;
mod states;
mod tables;

use natron_data::{Result, bail};
use natron_host::{Command, Output};

use self::addresses::*;
use self::reach::*;
pub(crate) use self::tables::remote_ends;
use self::tables::*;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "network",
    doc: "Configure this machine's interfaces and routes, look at them and at its connections, and do sums on addresses.",
    functions: &[
        ACTIVE_TCP,
        ARP,
        CALC_NET,
        CONNECT,
        CONVERT_CIDR,
        DEFAULT_ROUTE,
        DIG,
        FQDNS,
        GET_FQDN,
        GET_HOSTNAME,
        GET_ROUTE,
        HW_ADDR,
        HW_ADDR.named("hwaddr"),
        IFACESTARTSWITH,
        IN_SUBNET,
        INTERFACE,
        INTERFACE_IP,
        INTERFACES,
        IP_ADDRS,
        IP_ADDRS6,
        IP_IN_SUBNET,
        ARP.named("ip_neighs"),
        IP_NEIGHS6,
        IP_NETWORKS,
        IP_NETWORKS6,
        IP_ADDRS.named("ipaddrs"),
        IP_ADDRS6.named("ipaddrs6"),
        IPHEXVAL,
        ARP.named("ipneighs"),
        IP_NEIGHS6.named("ipneighs6"),
        IS_LOOPBACK,
        IS_PRIVATE,
        rename::MOD_HOSTNAME,
        NETSTAT,
        PING,
        REVERSE_IP,
        ROUTES,
        SUBNETS,
        SUBNETS6,
        TRACEROUTE,
        WOL,
    ],
    states: &[
        state::<states::Managed>("managed"),
        state::<states::Routes>("routes"),
        state::<states::System>("system"),
    ],
};

/// Refuses text that a program could take for an option, or for more than a name.
fn host_name(name: &str) -> Result<&str> {
    if name.is_empty() || name.starts_with('-') || !name.chars().all(|c| c.is_alphanumeric() || ".-_:%".contains(c)) {
        bail!("{name:?} is not a host name or an address");
    }
    Ok(name)
}

fn probe(ctx: &Ctx, program: &str, arguments: &[&str]) -> Result<Output> {
    ctx.host().probe(&Command::new(ctx.host().require_program(program)?).args(arguments).merge_stderr(true))
}

//! Whether another machine can be reached.

use std::net::SocketAddr;
use std::time::Duration;

use natron_api::function;
use natron_data::{Dict, Result, Value, dict, error, ip};
use natron_host::network::Family;
use natron_host::{Command, Protocol};

use super::{host_name, probe};
use crate::Ctx;

/// Sends four pings, and gives what `ping` printed.
#[function]
pub(super) fn ping(
    ctx: &Ctx,
    /// The machine's name or address.
    host: String,
    /// The seconds to wait for each answer.
    timeout: Option<f64>,
    /// Give only whether it answered.
    #[default(false)]
    return_boolean: bool,
) -> Result<Value> {
    let wait = timeout.filter(|seconds| *seconds > 0.0).map(|seconds| format!("-W{seconds}"));
    let arguments: Vec<_> = wait.as_deref().into_iter().chain(["-c", "4", host_name(&host)?]).collect();
    let output = probe(ctx, "ping", &arguments)?;
    if return_boolean {
        return Ok(output.success().into());
    }
    crate::set_status(ctx, output.code);
    Ok(output.stdout_text().trim_end().into())
}

/// What `dig` prints for a name.
#[function]
pub(super) fn dig(
    ctx: &Ctx,
    /// The machine's name or address.
    host: String,
) -> Result<String> {
    let output = probe(ctx, "dig", &[host_name(&host)?])?;
    crate::set_status(ctx, output.code);
    Ok(output.stdout_text().trim_end().into())
}

/// The hops on the way to a machine.
#[function]
pub(super) fn traceroute(
    ctx: &Ctx,
    /// The machine's name or address.
    host: String,
) -> Result<Vec<Dict>> {
    let command = Command::new(ctx.host().require_program("traceroute")?).arg(host_name(&host)?);
    let output = ctx.host().probe(&command.timeout(Duration::from_secs(120)))?;
    crate::set_status(ctx, output.code);
    let hop = |line: &str| {
        let words: Vec<_> = line.split_whitespace().filter(|word| *word != "*").collect();
        let hop = dict! { "count" => words.first()?.parse::<i64>().ok()?, "hostname" => words.get(1).copied().unwrap_or("*") };
        if let Some(address) = words.get(2) {
            hop.insert("ip", address.trim_matches(['(', ')']));
        }
        let times = words.windows(2).filter(|pair| pair[1] == "ms").filter_map(|pair| pair[0].parse::<f64>().ok());
        for (time, number) in times.zip(1..) {
            hop.insert(format!("ms{number}"), time);
        }
        Some(hop)
    };
    Ok(output.stdout_text().lines().filter_map(hop).collect())
}

/// Whether a port accepts a TCP connection, or answers a UDP datagram.
#[function]
pub(super) fn connect(
    ctx: &Ctx,
    /// The machine's name or address.
    host: String,
    /// The port's number.
    port: u16,
    /// `tcp` or `udp`.
    #[default("tcp")]
    proto: String,
    /// In seconds.
    #[default(5)]
    timeout: f64,
    /// `ipv4` or `ipv6`.
    family: Option<String>,
) -> Result<Dict> {
    let timeout = Duration::try_from_secs_f64(timeout).map_err(|_| error!("`timeout` is not a number of seconds"))?;
    let (proto, protocol) = if proto == "udp" { ("udp", Protocol::Udp) } else { ("tcp", Protocol::Tcp) };
    let family = match family.as_deref() {
        Some("ipv4") => Some(Family::V4),
        Some("ipv6") => Some(Family::V6),
        _ => None,
    };
    let Some(&address) = ctx.host().resolve(&host, family).first() else {
        return Ok(
            dict! { "result" => false, "comment" => format!("Unable to resolve host {host} on {proto} port {port}") },
        );
    };
    let is_reached = ctx.host().can_connect(protocol, SocketAddr::new(address, port), timeout);
    let verdict = if is_reached { "Successfully connected" } else { "Unable to connect" };
    Ok(dict! { "result" => is_reached, "comment" => format!("{verdict} to {host} ({address}) on {proto} port {port}") })
}

/// Sends a Wake-on-LAN packet.
#[function]
pub(super) fn wol(
    ctx: &Ctx,
    /// The hardware address of the machine to wake.
    mac: String,
    /// The address to send to.
    #[default("255.255.255.255")]
    bcast: String,
    /// The UDP port to send to.
    #[default(9)]
    destport: u16,
) -> Result<bool> {
    let packet = [vec![0xff; 6], ip::mac_bytes(&mac)?.repeat(16)].concat();
    let addresses = ctx.host().resolve(&bcast, None);
    let address = addresses.first().ok_or_else(|| error!("cannot send to {bcast}: it has no address"))?;
    ctx.host().broadcast(SocketAddr::new(*address, destport), &packet)?;
    Ok(true)
}

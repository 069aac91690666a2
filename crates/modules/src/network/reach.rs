//! Whether another machine can be reached.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use natron_api::function;
use natron_data::{Dict, Result, Value, dict, error, ip};
use natron_host::Command;

use super::{host_name, probe};
use crate::Ctx;

/// Sends four pings, and gives what `ping` printed.
#[function]
pub(super) fn ping(
    ctx: &Ctx,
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
pub(super) fn dig(ctx: &Ctx, host: String) -> Result<String> {
    let output = probe(ctx, "dig", &[host_name(&host)?])?;
    crate::set_status(ctx, output.code);
    Ok(output.stdout_text().trim_end().into())
}

/// The hops on the way to a machine.
#[function]
pub(super) fn traceroute(ctx: &Ctx, host: String) -> Result<Vec<Dict>> {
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
        times.zip(1..).for_each(|(time, number)| hop.insert(format!("ms{number}"), time));
        Some(hop)
    };
    Ok(output.stdout_text().lines().filter_map(hop).collect())
}

fn udp_socket(peer: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr = if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    UdpSocket::bind((any, 0))
}

fn exchange_datagram(peer: SocketAddr, timeout: Duration) -> io::Result<()> {
    let socket = udp_socket(peer)?;
    socket.set_read_timeout(Some(timeout))?;
    socket.connect(peer)?;
    socket.send(b"natron")?;
    socket.recv(&mut [0; 255]).map(drop)
}

/// Whether a port accepts a TCP connection, or answers a UDP datagram.
#[function]
pub(super) fn connect(
    _: &Ctx,
    host: String,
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
    let proto = if proto == "udp" { "udp" } else { "tcp" };
    let suits = |peer: &SocketAddr| family.as_deref() != Some(if peer.is_ipv4() { "ipv6" } else { "ipv4" });
    let Some(peer) = (&*host, port).to_socket_addrs().into_iter().flatten().find(suits) else {
        return Ok(
            dict! { "result" => false, "comment" => format!("Unable to resolve host {host} on {proto} port {port}") },
        );
    };
    let reached = if proto == "udp" {
        exchange_datagram(peer, timeout)
    } else {
        TcpStream::connect_timeout(&peer, timeout).map(drop)
    };
    let verdict = if reached.is_ok() { "Successfully connected" } else { "Unable to connect" };
    Ok(
        dict! { "result" => reached.is_ok(), "comment" => format!("{verdict} to {host} ({}) on {proto} port {port}", peer.ip()) },
    )
}

/// Sends a Wake-on-LAN packet.
#[function]
pub(super) fn wol(
    _: &Ctx,
    mac: String,
    #[default("255.255.255.255")] bcast: String,
    #[default(9)] destport: u16,
) -> Result<bool> {
    let packet = [vec![0xff; 6], ip::mac_bytes(&mac)?.repeat(16)].concat();
    let send = || {
        let peer = (&*bcast, destport).to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
        let socket = udp_socket(peer)?;
        socket.set_broadcast(true)?;
        socket.send_to(&packet, peer)
    };
    send().map(|_| true).map_err(|cause| error!("cannot send to {bcast}: {cause}"))
}

//! The kernel's routes, neighbours and sockets, from `/proc/net`.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use natron_api::function;
use natron_data::{Dict, Result, Value, bail, dict, error, ip};

use super::{host_name, probe};
use crate::Ctx;

const ROUTE_FLAGS: [(u32, char); 4] = [(1, 'U'), (2, 'G'), (4, 'H'), (0x200, '!')];
const TCP_STATES: [&str; 11] = [
    "ESTABLISHED",
    "SYN_SENT",
    "SYN_RECV",
    "FIN_WAIT1",
    "FIN_WAIT2",
    "TIME_WAIT",
    "CLOSE",
    "CLOSE_WAIT",
    "LAST_ACK",
    "LISTEN",
    "CLOSING",
];

/// What `read` makes of each line's words. It passes over a heading by failing to read it.
fn table<T>(ctx: &Ctx, name: &str, read: impl Fn(&[&str]) -> Option<T>) -> Result<Vec<T>> {
    let text = ctx.host().read_text_if_exists(format!("/proc/net/{name}"))?.unwrap_or_default();
    Ok(text.lines().filter_map(|line| read(&line.split_whitespace().collect::<Vec<_>>())).collect())
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok()
}

/// An address that is written as 32-bit words in the machine's own byte order.
fn native_address(text: &str) -> Option<IpAddr> {
    let words = (0..text.len() / 8).map(|word| hex(text.get(word * 8..word * 8 + 8)?).map(u32::to_ne_bytes));
    let bytes = words.collect::<Option<Vec<_>>>()?.concat();
    <[u8; 4]>::try_from(&*bytes)
        .map(|v4| Ipv4Addr::from(v4).into())
        .or(<[u8; 16]>::try_from(&*bytes).map(IpAddr::from))
        .ok()
}

fn route(family: &str, [destination, gateway, netmask]: [String; 3], flags: u32, interface: &str) -> Dict {
    let flags: String = ROUTE_FLAGS.iter().filter(|(bit, _)| flags & bit != 0).map(|(_, letter)| letter).collect();
    dict! {
        "addr_family" => family,
        "destination" => destination,
        "gateway" => gateway,
        "netmask" => netmask,
        "flags" => flags,
        "interface" => interface,
    }
}

/// The routing table.
#[function]
pub(super) fn routes(
    ctx: &Ctx,
    /// `inet` or `inet6`.
    family: Option<String>,
) -> Result<Vec<Dict>> {
    let inet = |words: &[&str]| {
        let [interface, destination, gateway, flags, _, _, _, netmask, ..] = words else { return None };
        let [destination, gateway, netmask] =
            [destination, gateway, netmask].map(|text| native_address(text).map(ip::text));
        Some(route("inet", [destination?, gateway?, netmask?], hex(flags)?, interface))
    };
    let inet6 = |words: &[&str]| {
        let [destination, prefix, _, _, gateway, _, _, _, flags, interface] = words else { return None };
        let address = |text| u128::from_str_radix(text, 16).ok().map(|bits| ip::text(Ipv6Addr::from_bits(bits).into()));
        let addresses = [format!("{}/{}", address(destination)?, hex(prefix)?), address(gateway)?, String::new()];
        // The kernel lists a route that refuses everything where there is no other.
        hex(flags).filter(|flags| flags & 1 != 0).map(|flags| route("inet6", addresses, flags, interface))
    };
    match family.as_deref() {
        None => Ok([table(ctx, "route", inet)?, table(ctx, "ipv6_route", inet6)?].concat()),
        Some("inet") => table(ctx, "route", inet),
        Some("inet6") => table(ctx, "ipv6_route", inet6),
        Some(other) => bail!("Invalid address family {other}"),
    }
}

/// The routes to everywhere else.
#[function]
pub(super) fn default_route(
    ctx: &Ctx,
    /// `inet` or `inet6`.
    family: Option<String>,
) -> Result<Vec<Dict>> {
    let is_default = |route: &Dict| matches!(route.get_str("destination").as_deref(), Some("0.0.0.0" | "::/0"));
    Ok(routes(ctx, family)?.into_iter().filter(is_default).collect())
}

fn word_after<'t>(line: &'t str, word: &str) -> Option<&'t str> {
    line.split_whitespace().skip_while(|found| *found != word).nth(1)
}

/// The route that a packet to an address would take.
#[function]
pub(super) fn get_route(
    ctx: &Ctx,
    /// The address.
    ip: String,
) -> Result<Dict> {
    let output = probe(ctx, "ip", &["route", "get", host_name(&ip)?])?;
    let line = output.stdout_text();
    let interface = word_after(&line, "dev").ok_or_else(|| error!("there is no route to {ip}: {}", line.trim()))?;
    Ok(
        dict! { "destination" => &ip, "gateway" => word_after(&line, "via"), "interface" => interface, "source" => word_after(&line, "src") },
    )
}

/// The IPv4 addresses of neighbours, by hardware address.
#[function]
pub(super) fn arp(ctx: &Ctx) -> Result<Dict> {
    let neighbour = |words: &[&str]| match words {
        [address, _, flags, hardware, _, _] if *flags != "0x0" => Some((Value::from(*hardware), Value::from(*address))),
        _ => None,
    };
    Ok(table(ctx, "arp", neighbour)?.into_iter().collect())
}

/// The IPv6 addresses of neighbours, by hardware address.
#[function]
pub(super) fn ip_neighs6(ctx: &Ctx) -> Result<Dict> {
    let output = probe(ctx, "ip", &["-6", "neigh", "show"])?.check()?;
    Ok(output.stdout_text().lines().filter_map(|line| word_after(line, "lladdr").zip(line.split(' ').next())).collect())
}

struct Socket {
    ends: [(IpAddr, u32); 2],
    state: usize,
    /// The bytes waiting to be sent, and to be read.
    queues: [u32; 2],
    user: String,
    inode: String,
}

fn sockets(ctx: &Ctx, protocol: &str) -> Result<Vec<Socket>> {
    table(ctx, protocol, |words| {
        let [_, local, remote, state, queues, _, _, user, _, inode, ..] = words else { return None };
        let end = |text: &str| text.split_once(':').and_then(|(address, port)| native_address(address).zip(hex(port)));
        let (sending, received) = queues.split_once(':')?;
        let ends = [end(local)?, end(remote)?];
        let queues = [hex(sending)?, hex(received)?];
        Some(Socket { ends, state: hex(state)? as usize, queues, user: (*user).into(), inode: (*inode).into() })
    })
}

/// The established TCP connections, numbered from 0.
#[function]
pub(super) fn active_tcp(ctx: &Ctx) -> Result<Dict> {
    let describe = |Socket { ends: [local, remote], .. }| {
        let [from, to] = [local.0, remote.0].map(|address: IpAddr| address.to_canonical().to_string());
        dict! { "local_addr" => from, "local_port" => local.1, "remote_addr" => to, "remote_port" => remote.1 }
    };
    Ok(established(ctx)?.map(describe).enumerate().collect())
}

fn established(ctx: &Ctx) -> Result<impl Iterator<Item = Socket>> {
    Ok(sockets(ctx, "tcp")?.into_iter().chain(sockets(ctx, "tcp6")?).filter(|socket| socket.state == 1))
}

/// The address and port at the other end of each established TCP connection.
pub(crate) fn remote_ends(ctx: &Ctx) -> Result<Vec<(IpAddr, u32)>> {
    Ok(established(ctx)?.map(|Socket { ends: [_, (address, port)], .. }| (address.to_canonical(), port)).collect())
}

/// `PID/name` by the inode of each socket that a process holds.
fn owners(ctx: &Ctx) -> Result<HashMap<String, String>> {
    let host = ctx.host();
    let mut owners = HashMap::new();
    for pid in host.read_dir("/proc")?.iter().filter_map(|name| name.to_str()?.parse::<u32>().ok()) {
        let name = host.read_text(format!("/proc/{pid}/comm")).unwrap_or_default();
        let directory = std::path::PathBuf::from(format!("/proc/{pid}/fd"));
        for target in host
            .read_dir(&directory)
            .unwrap_or_default()
            .iter()
            .filter_map(|fd| host.read_link(directory.join(fd)).ok())
        {
            let inode = target.to_str().and_then(|target| target.strip_prefix("socket:[")?.strip_suffix(']'));
            owners.extend(inode.map(|inode| (inode.to_owned(), format!("{pid}/{}", name.trim_end()))));
        }
    }
    Ok(owners)
}

/// Every TCP and UDP socket, as `netstat -tulpnea` lists them.
#[function]
pub(super) fn netstat(ctx: &Ctx) -> Result<Vec<Dict>> {
    let owners = owners(ctx)?;
    let mut all = Vec::new();
    for protocol in ["tcp", "tcp6", "udp", "udp6"] {
        for Socket { ends, state, queues: [sending, received], user, inode } in sockets(ctx, protocol)? {
            let [local, remote] =
                ends.map(|(ip, port)| if port == 0 { format!("{ip}:*") } else { format!("{ip}:{port}") });
            let socket = dict! {
                "proto" => protocol,
                "recv-q" => received.to_string(),
                "send-q" => sending.to_string(),
                "local-address" => local,
                "remote-address" => remote,
            };
            if protocol.starts_with("tcp") {
                socket.insert("state", TCP_STATES.get(state.wrapping_sub(1)).copied().unwrap_or("UNKNOWN"));
            }
            socket.update(&dict! { "user" => user, "inode" => &inode, "program" => owners.get(&inode).map_or("-", |owner| owner) });
            all.push(socket);
        }
    }
    Ok(all)
}

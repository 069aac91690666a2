//! Asks the kernel what `ip` would print, without running it. `getifaddrs` leaves out scopes, parents and routes.
//!
//! rtnetlink(7) describes the messages.

use std::io;
use std::net::IpAddr;

use nix::libc;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::{Address, DefaultRoute, Family, Interface};

const HEADER: usize = 16;
/// The sizes of `ifinfomsg`, `ifaddrmsg` and `rtmsg`, which come before a message's attributes.
const LINK: usize = 16;
const ADDRESS: usize = 8;
const ROUTE: usize = 12;

/// Every interface, in the kernel's order. Empty where netlink is forbidden.
pub fn interfaces() -> Vec<Interface> {
    let links = dump(libc::RTM_GETLINK, 0, LINK).unwrap_or_default();
    let addresses = dump(libc::RTM_GETADDR, 0, ADDRESS).unwrap_or_default();
    let name = |link: &Message| link.attribute(libc::IFLA_IFNAME).map(text);
    let parent = |link: &Message| {
        let index = number(link.attribute(libc::IFLA_LINK)?)?;
        let is_local = link.attribute(libc::IFLA_LINK_NETNSID).is_none();
        let local = links.iter().find(|other| is_local && other.index() == Some(index)).and_then(name);
        Some(local.unwrap_or_else(|| if index == 0 { "NONE".into() } else { format!("if{index}") }))
    };
    let describe = |link: &Message| {
        Some(Interface {
            name: name(link)?,
            up: number(&link.fixed[8..])? & libc::IFF_UP as u32 != 0,
            hardware_address: link.attribute(libc::IFLA_ADDRESS).map(hardware_address),
            parent: parent(link),
            addresses: addresses.iter().filter(|found| found.index() == link.index()).filter_map(address).collect(),
        })
    };
    links.iter().filter_map(describe).collect()
}

pub fn default_route(family: Family) -> Option<DefaultRoute> {
    let routes = dump(libc::RTM_GETROUTE, family.number() as u8, ROUTE).ok()?;
    let wanted = (family.number() as u8, 0, libc::RT_TABLE_MAIN, libc::RTN_UNICAST);
    let route = routes.iter().find(|Message { fixed, .. }| (fixed[0], fixed[1], fixed[4], fixed[7]) == wanted)?;
    Some(DefaultRoute { gateway: route.attribute(libc::RTA_GATEWAY).and_then(ip) })
}

fn address(message: &Message) -> Option<Address> {
    let ip_address =
        message.attribute(libc::IFA_LOCAL).or_else(|| message.attribute(libc::IFA_ADDRESS)).and_then(ip)?;
    Some(Address {
        ip: ip_address,
        prefix: message.fixed[1],
        broadcast: message.attribute(libc::IFA_BROADCAST).and_then(ip),
        label: message.attribute(libc::IFA_LABEL).map(text),
        scope: match message.fixed[3] {
            libc::RT_SCOPE_HOST => "host",
            libc::RT_SCOPE_LINK => "link",
            libc::RT_SCOPE_SITE => "site",
            _ => "global",
        },
        secondary: ip_address.is_ipv4() && u32::from(message.fixed[2]) & libc::IFA_F_SECONDARY != 0,
    })
}

struct Message {
    fixed: Vec<u8>,
    attributes: Vec<u8>,
}

impl Message {
    /// The interface that a link or an address belongs to.
    fn index(&self) -> Option<u32> {
        number(&self.fixed[4..])
    }

    fn attribute(&self, wanted: u16) -> Option<&[u8]> {
        let mut rest = &self.attributes[..];
        loop {
            let length = usize::from(short(rest)?);
            let kind = short(rest.get(2..)?)?;
            let value = rest.get(4..length)?;
            if kind == wanted {
                return Some(value);
            }
            rest = rest.get(length.next_multiple_of(4)..)?;
        }
    }
}

fn dump(kind: u16, family: u8, fixed: usize) -> io::Result<Vec<Message>> {
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    let mut request = vec![0; HEADER + fixed];
    request[..4].copy_from_slice(&((HEADER + fixed) as u32).to_ne_bytes());
    request[4..6].copy_from_slice(&kind.to_ne_bytes());
    request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request[HEADER] = family;
    rustix::net::send(&socket, &request, SendFlags::empty())?;

    let mut messages = Vec::new();
    let mut buffer = Vec::with_capacity(32 << 10);
    loop {
        buffer.clear();
        rustix::net::recv(&socket, rustix::buffer::spare_capacity(&mut buffer), RecvFlags::empty())?;
        let mut rest = &buffer[..];
        while let Some(length) = number(rest).map(|length| length as usize) {
            let body = rest.get(HEADER..length).ok_or(io::ErrorKind::InvalidData)?;
            if matches!(short(&rest[4..]).map(i32::from), Some(libc::NLMSG_DONE | libc::NLMSG_ERROR)) {
                return Ok(messages);
            }
            if let Some((fixed, attributes)) = body.split_at_checked(fixed) {
                messages.push(Message { fixed: fixed.to_vec(), attributes: attributes.to_vec() });
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn short(bytes: &[u8]) -> Option<u16> {
    bytes.first_chunk().copied().map(u16::from_ne_bytes)
}

fn number(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_ne_bytes)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

fn ip(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// A tunnel's is an IP address.
fn hardware_address(bytes: &[u8]) -> String {
    let hex = || bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":");
    ip(bytes).map_or_else(hex, |ip| ip.to_string())
}

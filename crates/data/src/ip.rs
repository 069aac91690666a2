//! Addresses and networks, as Python's `ipaddress` reads and classes them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use num_bigint::BigInt;

use crate::{Result, Value, error};

const PRIVATE: &str = "0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
    192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 \
    ::/127 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10";
const PUBLIC_WITHIN_PRIVATE: &str =
    "192.0.0.9 192.0.0.10 2001:1::1 2001:1::2 2001:3::/32 2001:4:112::/48 2001:20::/28 2001:30::/28";
const RESERVED: &str = "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

/// An address, and the length of its network's prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interface {
    pub address: IpAddr,
    pub prefix: u32,
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn width(address: IpAddr) -> u32 {
    if address.is_ipv4() { 32 } else { 128 }
}

impl Interface {
    /// Reads an address alone, or with a prefix length, a netmask or a host mask after a slash.
    pub fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
        let address: IpAddr = address.parse().ok()?;
        let prefix = match prefix {
            None => width(address),
            Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().ok()?,
            Some(mask) => {
                let mask = mask.parse::<Ipv4Addr>().ok().filter(|_| address.is_ipv4())?.to_bits();
                [mask, !mask].into_iter().find(|mask| mask.leading_ones() == mask.count_ones())?.count_ones()
            }
        };
        (prefix <= width(address)).then_some(Self { address, prefix })
    }

    /// Reads text, or an address given as a number.
    pub fn from_value(value: &Value) -> Option<Self> {
        let Some(number) = value.as_int() else { return Self::parse(value.as_str()?) };
        let wide = u128::try_from(number).ok()?;
        let address =
            u32::try_from(number).map_or(Ipv6Addr::from_bits(wide).into(), |narrow| Ipv4Addr::from_bits(narrow).into());
        Some(Self { address, prefix: width(address) })
    }

    pub fn version(self) -> i64 {
        if self.address.is_ipv4() { 4 } else { 6 }
    }

    fn host_bits(self) -> u128 {
        u128::MAX.checked_shr(128 - width(self.address) + self.prefix).unwrap_or(0)
    }

    fn with_bits(self, bits: u128) -> IpAddr {
        if self.address.is_ipv4() { Ipv4Addr::from_bits(bits as u32).into() } else { Ipv6Addr::from_bits(bits).into() }
    }

    /// The network, whose address is its first.
    pub fn network(self) -> Self {
        Self { address: self.with_bits(bits(self.address) & !self.host_bits()), ..self }
    }

    pub fn broadcast(self) -> IpAddr {
        self.with_bits(bits(self.address) | self.host_bits())
    }

    pub fn netmask(self) -> IpAddr {
        self.with_bits(!self.host_bits())
    }

    pub fn contains(self, address: IpAddr) -> bool {
        address.is_ipv4() == self.address.is_ipv4() && (bits(address) ^ bits(self.address)) & !self.host_bits() == 0
    }

    /// How many addresses the network has.
    pub fn size(self) -> Value {
        (BigInt::from(self.host_bits()) + 1u8).into()
    }

    /// The addresses that hosts may have: not the network's own, nor IPv4's broadcast, unless there are no others.
    pub fn hosts(self) -> impl Iterator<Item = IpAddr> {
        let spare = u128::from(self.host_bits() > 1);
        let last = bits(self.broadcast()) - if self.address.is_ipv4() { spare } else { 0 };
        (bits(self.network().address) + spare..=last).map(move |bits| self.with_bits(bits))
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", text(self.address), self.prefix)
    }
}

/// Python writes an IPv4 address inside an IPv6 one in hexadecimal.
pub fn text(address: IpAddr) -> String {
    match address {
        IpAddr::V6(mapped) if mapped.to_ipv4_mapped().is_some() => {
            format!("::ffff:{:x}:{:x}", mapped.segments()[6], mapped.segments()[7])
        }
        _ => address.to_string(),
    }
}

fn is_among(networks: &str, address: IpAddr) -> bool {
    networks.split(' ').filter_map(Interface::parse).any(|network| network.contains(address))
}

pub fn is_private(address: IpAddr) -> bool {
    is_among(PRIVATE, address.to_canonical()) && !is_among(PUBLIC_WITHIN_PRIVATE, address.to_canonical())
}

pub fn is_link_local(address: IpAddr) -> bool {
    is_among("169.254.0.0/16 fe80::/10", address)
}

pub fn is_site_local(address: IpAddr) -> bool {
    is_among("fec0::/10", address)
}

pub fn is_reserved(address: IpAddr) -> bool {
    is_among(RESERVED, address)
}

/// Reads twelve hexadecimal digits, with or without a separator between the pairs.
pub fn mac_bytes(text: &str) -> Result<[u8; 6]> {
    let step = if text.len() == 17 { 3 } else { 2 };
    let bytes = (0..6).map(|pair| u8::from_str_radix(text.get(pair * step..pair * step + 2)?, 16).ok());
    let bytes = bytes.collect::<Option<Vec<_>>>().filter(|_| matches!(text.len(), 12 | 17));
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or_else(|| error!("Invalid MAC address"))
}

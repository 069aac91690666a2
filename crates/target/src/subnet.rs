//! Matches an address or a network against the `ipv4` and `ipv6` grains.

use std::net::{IpAddr, Ipv4Addr};

use natron_data::Dict;

pub(crate) struct Subnet {
    grain: &'static str,
    network: u128,
    mask: u128,
}

/// The grain that lists addresses of this kind, and the address's bits from the left.
fn bits(address: &str) -> Option<(&'static str, u128, u32)> {
    Some(match address.parse().ok()? {
        IpAddr::V4(address) => ("ipv4", u128::from(address.to_bits()) << 96, 32),
        IpAddr::V6(address) => ("ipv6", address.to_bits(), 128),
    })
}

/// The length of a prefix written as a number, a netmask or a host mask.
fn prefix_length(text: &str, width: u32) -> Option<u32> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.parse().ok().filter(|length| *length <= width);
    }
    let mask = text.parse::<Ipv4Addr>().ok().filter(|_| width == 32)?.to_bits();
    [mask, !mask].into_iter().find(|mask| mask.leading_ones() == mask.count_ones()).map(u32::count_ones)
}

impl Subnet {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const MALFORMED: &str = "it is not an address or a network";
        let (address, prefix) = text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
        let (grain, network, width) = bits(address).ok_or(MALFORMED)?;
        let length = prefix.map_or(Some(width), |prefix| prefix_length(prefix, width)).ok_or(MALFORMED)?;
        let mask = u128::MAX.checked_shl(128 - length).unwrap_or(0);
        if network & !mask != 0 {
            Err("the address has bits set beyond the prefix")
        } else {
            Ok(Self { grain, network, mask })
        }
    }

    pub fn matches(&self, grains: &Dict) -> bool {
        let addresses = grains.get(self.grain).map(|found| found.to_vec().unwrap_or_else(|| vec![found]));
        let mut parsed = addresses.iter().flatten().filter_map(|address| bits(address.as_str()?.split('%').next()?));
        parsed.any(|(grain, address, _)| grain == self.grain && address & self.mask == self.network)
    }
}

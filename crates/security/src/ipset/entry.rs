//! Whether a set has an entry, which `ipset` lists in another form than it was given in.

use std::net::IpAddr;

use natron_data::ip::Interface;
use natron_data::{Dict, Result};
use natron_modules::Ctx;

use super::Set;
use crate::listing::words;

pub(super) struct Entry {
    pub member: String,
    pub options: Vec<String>,
}

/// The first and last address, or port.
type Span = (u128, u128);

/// That of an address, a network or a range.
fn span(text: &str) -> Option<Span> {
    let number = |address| match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    };
    match text.split_once('-') {
        Some((first, last)) => Some((number(first.parse().ok()?), number(last.parse().ok()?))),
        None => Interface::parse(text).map(|it| (number(it.network().address), number(it.broadcast()))),
    }
}

fn port_span(text: &str) -> Option<Span> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some((first.parse().ok()?, last.parse().ok()?))
}

impl Entry {
    pub fn parse(text: &str) -> Self {
        let mut words = words(text).into_iter();
        Self { member: words.next().unwrap_or_default(), options: words.collect() }
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.windows(2).find(|pair| pair[0] == key).map(|pair| &*pair[1])
    }

    pub fn lasting_options(&self) -> Dict {
        let comment = self.option("comment").map(|comment| ("comment", comment));
        comment.into_iter().chain(self.options.iter().any(|it| it == "nomatch").then_some(("nomatch", ""))).collect()
    }

    /// The member in one spelling.
    pub fn key(&self, kind: &str) -> String {
        let dimensions = kind.split_once(':').map_or(kind, |(_, dimensions)| dimensions).split(',');
        let part = |(part, dimension): (&str, &str)| match (dimension, Interface::parse(part)) {
            ("ip" | "net", Some(it)) if it.broadcast() == it.network().address => it.address.to_string(),
            ("ip" | "net", Some(it)) => format!("{}/{}", it.network().address, it.prefix),
            ("port", _) => part.trim_start_matches("tcp:").to_owned(),
            ("mac", _) => part.to_uppercase(),
            _ => part.to_owned(),
        };
        self.member.split(',').zip(dimensions.chain(std::iter::repeat(""))).map(part).collect::<Vec<_>>().join(",")
    }
}

impl Set {
    /// In a set of one dimension, the entry's span and those of the members that lie across it, in order.
    fn overlaps(&self, entry: &Entry) -> Option<(Span, Vec<Span>)> {
        let span = if self.kind == "bitmap:port" { port_span } else { span };
        let (first, last) = span(&entry.member).filter(|_| !self.kind.contains(','))?;
        let plain =
            self.members.items().into_iter().filter(|(_, it)| !it.as_dict().is_some_and(|it| it.contains("nomatch")));
        let mut spans: Vec<_> = plain.filter_map(|(member, _)| span(&member.to_str())).collect();
        spans.retain(|&(start, end)| start <= last && end >= first);
        spans.sort_unstable();
        Some(((first, last), spans))
    }

    /// Whether adding the entry would change nothing that matters.
    pub(super) fn holds(&self, ctx: &Ctx, entry: &Entry) -> Result<bool> {
        let (key, wanted) = (entry.key(&self.kind), entry.lasting_options());
        if let Some(options) = self.members.get_dict(&key) {
            return Ok(wanted.items().into_iter().all(|(key, value)| options.get(&key) == Some(value)));
        }
        // A network, or an exception, is an entry of its own even within a wider one.
        if self.members.is_empty() || wanted.contains("nomatch") || (self.kind.contains("net") && key.contains('/')) {
            return Ok(false);
        }
        let Some(((first, last), spans)) = self.overlaps(entry) else { return self.test(ctx, &entry.member) };
        let reach = |next: u128, (start, end): Span| if start <= next { next.max(end.saturating_add(1)) } else { next };
        Ok(spans.into_iter().fold(first, reach) > last)
    }

    /// Whether deleting the entry would remove anything.
    pub(super) fn holds_any_of(&self, ctx: &Ctx, entry: &Entry) -> Result<bool> {
        if self.members.contains(&*entry.key(&self.kind)) {
            return Ok(true);
        }
        match self.overlaps(entry) {
            Some(_) if self.kind.contains("net") && !entry.member.contains('-') => Ok(false),
            Some(((first, last), spans)) => Ok(spans.iter().any(|&(start, end)| start >= first && end <= last)),
            None => Ok(!self.kind.contains("net") && !self.members.is_empty() && self.test(ctx, &entry.member)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Entry, span};

    #[test]
    fn a_network_has_one_key_whichever_of_its_addresses_names_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (address, prefix) = (random.u32(..), random.u32(1..=32));
            let text = |address: u32| format!("{}/{prefix}", std::net::Ipv4Addr::from(address));
            let (given, listed) = (text(address), text(address >> (32 - prefix) << (32 - prefix)));
            let key = |text: String| Entry::parse(&text).key("hash:net,port");
            assert_eq!(
                key(format!("{given},80 comment \"a b\"")),
                key(format!("{},tcp:80", listed.replace("/32", "")))
            );
            assert_eq!(span(&given).map(|(first, last)| last - first + 1), Some(1 << (32 - prefix)));
        }
    }
}

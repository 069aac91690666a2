//! DNS look-ups, through `dig`.

use std::collections::BTreeSet;

use natron_api::function;
use natron_data::ip::Interface;
use natron_data::{Dict, List, Result, Value, bail};
use natron_host::Command;
use natron_host::network::Family;

use super::host_name;
use crate::{Ctx, Module};

pub(crate) const DIG: Module = Module {
    name: "dig",
    doc: "Look up DNS records with `dig`.",
    functions: &[
        A.named("A"),
        AAAA.named("AAAA"),
        CNAME.named("CNAME"),
        MX.named("MX"),
        NS.named("NS"),
        PTR.named("PTR"),
        SPF.named("SPF"),
        TXT.named("TXT"),
        A,
        AAAA,
        CHECK_IP,
        CNAME,
        MX,
        NS,
        PTR,
        SPF,
    ],
    states: &[],
};

pub(crate) const DNSUTIL: Module = Module {
    name: "dnsutil",
    doc: "Look up DNS records, read a hosts file, and number a zone.",
    functions: &[
        A.named("A"),
        AAAA.named("AAAA"),
        MX.named("MX"),
        NS.named("NS"),
        SPF.named("SPF"),
        CHECK_IP,
        PARSE_HOSTS,
        SERIAL,
    ],
    states: &[],
};

/// RFC 7208 allows ten look-ups, so a longer chain of SPF records is a loop.
const MAX_SPF_DEPTH: usize = 10;

/// The lines of the answer. There are none if the server cannot be reached.
fn ask(ctx: &Ctx, name: &str, record: &str, nameserver: &Option<String>) -> Result<Vec<String>> {
    let question: &[&str] =
        if record == "PTR" { &["-x", host_name(name)?] } else { &["-q", host_name(name)?, "-t", record] };
    let server = nameserver.as_deref().map(host_name).transpose()?.map(|server| format!("@{server}"));
    let output = ctx
        .host()
        .probe(&Command::new(ctx.host().require_program("dig")?).arg("+short").args(server).args(question))?;
    if !output.success() {
        crate::set_status(ctx, output.code);
        tracing::warn!("dig returned exit code '{}'. Returning empty list as fallback.", output.code);
        return Ok(Vec::new());
    }
    Ok(output.stdout_text().trim_end().split('\n').map(str::to_owned).collect())
}

fn addresses(ctx: &Ctx, host: &str, family: Family, nameserver: &Option<String>) -> Result<Vec<String>> {
    if nameserver.is_none() && ctx.host().which("dig").is_none() {
        let found = BTreeSet::from_iter(ctx.host().resolve(host, Some(family)));
        return Ok(found.iter().map(ToString::to_string).collect());
    }
    let answer = ask(ctx, host, if family == Family::V4 { "A" } else { "AAAA" }, nameserver)?;
    Ok(answer.into_iter().filter(|line| is_address(line)).collect())
}

fn is_address(text: &str) -> bool {
    Interface::parse(text).is_some_and(|found| found.prefix >= if found.version() == 4 { 1 } else { 8 })
}

/// Whether some text is an address or a network.
#[function]
fn check_ip(
    _: &Ctx,
    /// The text to test.
    #[alias("ip_addr")]
    addr: Value,
) -> Result<bool> {
    Ok(addr.as_str().is_some_and(is_address))
}

/// A name's IPv4 addresses. Without `dig`, the system's resolver is asked.
#[function]
#[returns(List)]
fn a(
    ctx: &Ctx,
    /// The name to look up.
    host: String,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    addresses(ctx, &host, Family::V4, &nameserver)
}

/// A name's IPv6 addresses. Without `dig`, the system's resolver is asked.
#[function]
#[returns(List)]
fn aaaa(
    ctx: &Ctx,
    /// The name to look up.
    host: String,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    addresses(ctx, &host, Family::V6, &nameserver)
}

/// The name that a name is an alias of.
#[function]
fn cname(
    ctx: &Ctx,
    /// The name to look up.
    host: String,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<String> {
    Ok(ask(ctx, &host, "CNAME", &nameserver)?.join("\n"))
}

/// An address's names.
#[function]
#[returns(List)]
fn ptr(
    ctx: &Ctx,
    /// The address to look up.
    host: String,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    ask(ctx, &host, "PTR", &nameserver)
}

/// A name's TXT records, in quotes.
#[function]
#[returns(List)]
fn txt(
    ctx: &Ctx,
    /// The name to look up.
    host: String,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    ask(ctx, &host, "TXT", &nameserver)
}

/// A domain's name servers, or their addresses.
#[function]
#[returns(List)]
fn ns(
    ctx: &Ctx,
    /// The domain to look up.
    domain: String,
    /// Give addresses in place of names.
    #[default(true)]
    resolve: bool,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    let servers = ask(ctx, &domain, "NS", &nameserver)?;
    if !resolve {
        return Ok(servers);
    }
    let found =
        servers.iter().filter(|name| !name.is_empty()).map(|name| addresses(ctx, name, Family::V4, &nameserver));
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// A domain's mail servers, or their addresses, each after its priority.
#[function]
#[returns(List)]
fn mx(
    ctx: &Ctx,
    /// The domain to look up.
    domain: String,
    /// Give addresses in place of names.
    #[default(false)]
    resolve: bool,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<Vec<Vec<String>>> {
    let server = |line: &String| match line.split_once(' ') {
        Some((priority, name)) if resolve => {
            Ok([priority.into()].into_iter().chain(addresses(ctx, name, Family::V4, &nameserver)?).take(2).collect())
        }
        _ => Ok(line.split_whitespace().map(str::to_owned).collect()),
    };
    ask(ctx, &domain, "MX", &nameserver)?.iter().map(server).collect()
}

/// The networks that may send a domain's mail.
#[function]
#[returns(List)]
fn spf(
    ctx: &Ctx,
    /// The domain to look up.
    domain: String,
    /// `SPF` or `TXT`. With `SPF`, a domain that has no such record is asked for `TXT`.
    #[default("SPF")]
    record: String,
    /// The server to ask, in place of the system's.
    nameserver: Option<String>,
) -> Result<Vec<String>> {
    senders(ctx, &domain, &record, &nameserver, MAX_SPF_DEPTH)
}

fn senders(ctx: &Ctx, domain: &str, record: &str, nameserver: &Option<String>, depth: usize) -> Result<Vec<String>> {
    let Some(depth) = depth.checked_sub(1) else { bail!("the SPF records of {domain} include one another in a loop") };
    let mut answer = ask(ctx, domain, record, nameserver)?;
    if answer == [""] && record == "SPF" {
        answer = ask(ctx, domain, "TXT", nameserver)?;
    }
    let policy =
        answer.iter().map(|line| line.replace('"', "")).find(|line| line.starts_with("v=spf1")).unwrap_or_default();
    let mut found = Vec::new();
    for term in policy.split_whitespace().filter_map(|term| term.trim_start_matches(['+', '~']).split_once([':', '=']))
    {
        match term {
            ("include" | "redirect", other) => found.extend(senders(ctx, other, "SPF", nameserver, depth)?),
            ("ip4" | "ip6", network) if is_address(network) => found.push(network.to_owned()),
            _ => {}
        }
    }
    Ok(found)
}

/// The names in a hosts file, by address.
#[function]
fn parse_hosts(
    ctx: &Ctx,
    /// The file to read.
    #[default("/etc/hosts")]
    hostsfile: String,
    /// The text to read in place of the file.
    hosts: Option<String>,
) -> Result<Dict> {
    let text = hosts.filter(|text| !text.is_empty()).map_or_else(|| ctx.host().read_text(hostsfile), Ok)?;
    let by_address = Dict::new();
    for mut words in text.lines().filter(|line| !line.starts_with('#')).map(str::split_whitespace) {
        let Some(address) = words.next() else { continue };
        let known = by_address.get(address).and_then(|names| names.to_vec()).unwrap_or_default();
        by_address.insert(address, known.into_iter().chain(words.map(Value::from)).collect::<List>());
    }
    Ok(by_address)
}

/// A zone's serial number, as `YYYYMMDDnn`. It is kept in a grain.
#[function]
fn serial(
    ctx: &Ctx,
    /// The zone's name.
    #[default("")]
    zone: String,
    /// Take the next number.
    #[default(false)]
    update: bool,
) -> Result<Value> {
    let key = if zone.is_empty() { "dnsserial".into() } else { format!("dnsserial_{zone}") };
    let stored = ctx.grains().get(&*key).filter(Value::is_truthy);
    let first_today = jiff::Zoned::now().strftime("%Y%m%d01").to_string();
    if !update {
        return Ok(stored.unwrap_or(first_today.into()));
    }
    let next =
        stored.and_then(|stored| stored.to_str().parse::<u64>().ok()?.checked_add(1)).max(first_today.parse().ok());
    let next = next.unwrap_or_default().to_string();
    crate::grains::setval(ctx, key.to_string(), (&next).into(), false, true)?;
    Ok(next.into())
}

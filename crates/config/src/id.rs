//! The id of a minion that is given none: the one it kept, or else its host name.

use std::fs;
use std::net::{IpAddr, ToSocketAddrs};
use std::path::Path;

use natron_data::{Result, Value};

use crate::options::Options;
use crate::{DEFAULT_DIR, paths};

pub(crate) fn minion_id(options: &mut Options, root: &Path) -> Result<String> {
    let id = match options.optional_text("id")? {
        Some(id) => id,
        None => kept_or_new(options, root),
    };
    Ok(match options.optional_text("append_domain")? {
        Some(domain) if !id.ends_with(&domain) && !id.ends_with('.') && id.parse::<IpAddr>().is_err() => {
            format!("{id}.{domain}")
        }
        _ => id,
    })
}

/// The name that a master's own id is made from. It is never written down.
pub(crate) fn of_machine(root: &Path) -> String {
    kept(&paths::under_root(root, Path::new(DEFAULT_DIR)).join("minion_id")).unwrap_or_else(host_name)
}

fn kept(file: &Path) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let id = natron_data::text::without_bom(&text).lines().next()?.trim();
    (!matches!(id, "" | "localhost")).then(|| id.to_owned())
}

fn kept_or_new(options: &mut Options, root: &Path) -> String {
    // Salt keeps it here whatever the configuration directory is.
    let directory = paths::under_root(root, Path::new(DEFAULT_DIR));
    let file = options.flag("minion_id_caching").then(|| directory.join("minion_id"));
    if let Some(id) = file.as_deref().and_then(kept) {
        return id;
    }
    let name = host_name();
    let name = if options.flag("minion_id_lowercase") { name.to_lowercase() } else { name };
    let id = without_domain(&name, &options.value("minion_id_remove_domain")).to_owned();
    if let Some(file) = file.filter(|_| !options.flag("__read_only")) {
        // Without root this fails, and the name is simply looked up again next time.
        _ = fs::create_dir_all(directory).and_then(|()| fs::write(file, &id));
    }
    id
}

/// `domain` is true to drop any domain, or the one to drop.
fn without_domain<'a>(name: &'a str, domain: &Value) -> &'a str {
    let dropped =
        |at: &usize| domain.as_str().map_or(domain.is_truthy(), |domain| name[at + 1..].eq_ignore_ascii_case(domain));
    name.match_indices('.').map(|(at, _)| at).find(dropped).map_or(name, |at| &name[..at])
}

/// The first of the machine's names that does not just mean "here".
fn host_name() -> String {
    let short = dns_lookup::get_hostname().unwrap_or_default();
    let [hostname, hosts] = ["/etc/hostname", "/etc/hosts"].map(|file| fs::read_to_string(file).unwrap_or_default());
    let rows: Vec<Vec<&str>> =
        hosts.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace().collect()).collect();
    let qualified = qualified_name(&short, &rows);
    let loopback =
        rows.iter().filter(|row| row.first().is_some_and(|address| address.starts_with("127.") || *address == "::1"));
    let mut names =
        qualified.as_deref().into_iter().chain([short.as_str(), hostname.trim()]).chain(loopback.flatten().copied());
    let is_local = |name: &str| {
        name.is_empty()
            || ["localhost", "ip6-", "ipv6-", "127.", "0.0.0.0", "::1"].iter().any(|start| name.starts_with(start))
    };
    names.find(|name| !is_local(name)).unwrap_or("localhost").to_owned()
}

/// The name of the host's address, or its first alias with a dot. The resolver gives no aliases, so `hosts` does.
fn qualified_name(short: &str, hosts: &[Vec<&str>]) -> Option<String> {
    let address = (short, 0).to_socket_addrs().ok()?.next()?.ip();
    let name = dns_lookup::lookup_addr(&address).ok()?;
    let row = hosts.iter().find(|row| row.first().is_some_and(|first| first.parse() == Ok(address)));
    let mut aliases = row.into_iter().flat_map(|row| &row[1..]).filter(|_| !name.contains('.'));
    Some(aliases.find(|alias| alias.contains('.')).map_or_else(|| name.clone(), |alias| (*alias).to_owned()))
}

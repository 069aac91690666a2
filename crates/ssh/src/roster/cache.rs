//! The roster of a master's own minions, with addresses from what it has stored of them.

use std::net::IpAddr;

use natron_config::MasterConfig;
use natron_data::ip::{self, Interface};
use natron_data::{Dict, Result, Value, bail, dict, error, path};
use natron_ipc::TargetSpec;
use natron_master::pki::{KeyDirectory, Status};
use natron_master::select::Asker;
use natron_master::store::{Fact, Reader};

/// Each of `roster_order`'s keys takes the first of its sources that gives a value.
pub(super) fn select(config: &MasterConfig, target_spec: &TargetSpec) -> Result<Dict> {
    let store = Reader::open(&config.cachedir, &config.pki_dir)?;
    let accepted = KeyDirectory::new(&config.pki_dir).list(Status::Accepted)?;
    let usual = || dict! { "host" => vec!["ipv6-private", "ipv6-global", "ipv4-private", "ipv4-public"] };
    let order = config.opts.get_dict("roster_order").unwrap_or_else(usual);
    let entries = Dict::new();
    for id in natron_master::select::select(config, &store, &accepted, target_spec, Asker::Rule)?.minions {
        let stored = |fact| store.fact(fact, &id).map(Option::unwrap_or_default);
        let facts = dict! {
            "grain" => stored(Fact::Grains)?.view().dict(),
            "pillar" => stored(Fact::Pillar)?.view().field("pillar").dict(),
            "mine" => stored(Fact::Mine)?.view().dict(),
        };
        let entry = Dict::new();
        for (key, sources, span) in order.spanned() {
            let found = listed(sources).into_iter().find_map(|source| look_up(&id, &source, &facts).transpose());
            found.transpose().map_err(|problem| problem.at(span))?.into_iter().for_each(|own| entry.insert(&key, own));
        }
        match entry.contains("host") {
            true => entries.insert(id, entry),
            false => tracing::warn!("{id} is left out, as `roster_order` finds no address for it"),
        }
    }
    Ok(entries)
}

fn listed(value: Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| vec![value])
}

fn look_up(id: &str, source: &Value, facts: &Dict) -> Result<Option<Value>> {
    if let Some((kind, keys)) = source.as_dict().and_then(|source| source.items().pop()) {
        let data =
            facts.get(&kind).ok_or_else(|| error!("`roster_order` reads `grain`, `pillar` or `mine`, not `{kind}`"))?;
        let found = listed(keys).iter().find_map(|key| path::get(&data, &key.to_str(), ":").filter(Value::is_truthy));
        return Ok(found.and_then(|found| listed(found).into_iter().next()));
    }
    let name = source.to_str();
    if &*name == "id" || name.starts_with("sdb://") {
        return Ok(Some(if &*name == "id" { id.into() } else { source.clone() }));
    }
    let (families, scope) = match name.split_once('-') {
        Some((family @ ("ipv4" | "ipv6"), scope)) => (vec![family], scope),
        _ => (vec!["ipv4", "ipv6"], &*name),
    };
    let network = Interface::parse(scope);
    if network.is_none() && !["global", "public", "private", "local"].contains(&scope) {
        bail!("`roster_order` has no source `{name}`");
    }
    let is_wanted = |address: &IpAddr| match scope {
        "global" | "public" => !ip::is_private(*address),
        "private" => ip::is_private(*address) && !address.is_loopback() && !ip::is_link_local(*address),
        "local" => address.is_loopback(),
        _ => network.is_some_and(|network| network.contains(*address)),
    };
    let grains = facts.get_dict("grain").unwrap_or_default();
    let addresses = families.into_iter().filter_map(|family| grains.get(family)).flat_map(listed);
    Ok(addresses.filter_map(|own| own.as_str()?.parse().ok()).filter(is_wanted).min().map(|own| own.to_string().into()))
}

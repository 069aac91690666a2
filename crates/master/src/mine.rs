//! Reads the mine.

use std::collections::HashMap;

use natron_config::MasterConfig;
use natron_data::Result;
use natron_data::msgpack::{Map, Packed, View};
use natron_ipc::TargetSpec;

use crate::acl;
use crate::select::{Asker, select};
use crate::store::{Fact, Reader};

/// Answers `tgt`, `tgt_type` and `fun`. A minion that asks sees only what `mine_get` and each entry's owner allow it.
pub fn get(
    config: &MasterConfig,
    store: &Reader,
    accepted: &[String],
    query: View<'_>,
    minion: Option<&str>,
) -> Result<Packed> {
    let fun = query.field("fun");
    let mut functions: Vec<_> = fun.as_str().map_or_else(|| fun.texts().collect(), |names| names.split(',').collect());
    functions.sort_unstable();
    functions.dedup();
    let is_grouped = fun.is_list() || functions.len() > 1;
    if let Some(id) = minion.filter(|_| config.opts.contains("mine_get")) {
        let grants = acl::minion_grants(config, "mine_get", id);
        functions.retain(|function| acl::names_function(&grants, function));
    }

    // A fleet's entries share a few targets, and judging one may read the asker's grains or pillar.
    let mut verdicts = HashMap::new();
    let mut is_allowed = |entry: View<'_>| match (minion, entry.get("allow_tgt")) {
        (Some(id), Some(tgt)) => {
            let (tgt, kind) = (tgt.to_packed(), entry.text("allow_tgt_type").unwrap_or("glob"));
            *verdicts.entry((tgt.bytes().to_vec(), kind.to_owned())).or_insert_with(|| {
                select(config, store, &[id.to_owned()], &TargetSpec::new(tgt, kind), Asker::Minion)
                    .is_ok_and(|found| !found.minions.is_empty())
            })
        }
        _ => true,
    };
    let mut found = vec![Vec::new(); functions.len()];
    for id in select(config, store, accepted, &TargetSpec::read(query), Asker::Minion)?.minions {
        let Some(mine) = store.fact(Fact::Mine, &id)? else { continue };
        for (function, found) in functions.iter().zip(&mut found) {
            let value = mine.view().get(function).and_then(|entry| match entry.get("__saltmine_acl__") {
                Some(_) => is_allowed(entry).then(|| entry.field("__data__")),
                None => Some(entry),
            });
            found.extend(value.map(|value| (id.clone(), value.to_packed())));
        }
    }
    let mut groups = functions
        .into_iter()
        .zip(found)
        .filter(|(_, found)| !found.is_empty())
        .map(|(name, found)| (name, Map::from_iter(found)));
    Ok(if is_grouped { groups.collect() } else { groups.next().map(|(_, only)| only).unwrap_or_default() }.finish())
}

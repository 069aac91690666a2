//! Reads and changes the mine.

use std::collections::HashMap;

use natron_config::MasterConfig;
use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Dict, Result, bail};
use natron_ipc::TargetSpec;

use crate::acl;
use crate::select::{Asker, select};
use crate::store::{Fact, Reader};

/// The most that one minion may keep there, in bytes.
const MAX_SIZE: usize = 16 << 20;

/// A minion's mine after its `_mine`, `_mine_delete` or `_mine_flush`.
pub fn changed(stored: &Packed, command: &str, load: View<'_>) -> Result<Packed> {
    let changed = match command {
        "_mine" => {
            let kept = if load.field("clear").is_truthy() { Dict::new() } else { stored.view().dict() };
            kept.update(&load.field("data").dict());
            Packed::from_value(&kept.into())?
        }
        "_mine_delete" => Map::without(stored.view(), load.text("fun").as_slice()).finish(),
        _ => Map::default().finish(),
    };
    if changed.bytes().len() > MAX_SIZE {
        bail!("its mine would be past the limit of {} MiB", MAX_SIZE >> 20);
    }
    Ok(changed)
}

/// Answers `tgt`, `tgt_type` and `fun` from the store.
pub fn get(
    config: &MasterConfig,
    store: &Reader,
    accepted: &[String],
    query: View<'_>,
    minion: Option<&str>,
) -> Result<Packed> {
    let among = |ids: &[String], target_spec: &TargetSpec| select(config, store, ids, target_spec, Asker::Minion);
    let is_reader = |readers: &TargetSpec| {
        among(&Vec::from_iter(minion.map(str::to_owned)), readers).is_ok_and(|found| !found.minions.is_empty())
    };
    let ids = among(accepted, &TargetSpec::read(query))?.minions;
    answer(config, query, minion, ids, &is_reader, &|id| store.fact(Fact::Mine, id))
}

fn functions(query: View<'_>) -> Vec<&str> {
    let fun = query.field("fun");
    let mut functions: Vec<_> = fun.as_str().map_or_else(|| fun.texts().collect(), |names| names.split(',').collect());
    functions.sort_unstable();
    functions.dedup();
    functions
}

/// Whether the answer has each function's results under its name.
pub fn is_grouped(query: View<'_>) -> bool {
    query.field("fun").is_list() || functions(query).len() > 1
}

/// Answers `fun` from the mines of `ids`. A minion that asks sees only what `mine_get` and each entry's owner allow it.
pub fn answer(
    config: &MasterConfig,
    query: View<'_>,
    minion: Option<&str>,
    ids: Vec<String>,
    is_reader: &dyn Fn(&TargetSpec) -> bool,
    mine_of: &dyn Fn(&str) -> Result<Option<Packed>>,
) -> Result<Packed> {
    let (mut functions, is_grouped) = (functions(query), is_grouped(query));
    if let Some(id) = minion.filter(|_| config.opts.contains("mine_get")) {
        let grants = acl::minion_grants(config, "mine_get", id);
        functions.retain(|function| acl::names_function(&grants, function));
    }

    // A fleet's entries share a few targets, and judging one may read the asker's grains or pillar.
    let mut verdicts = HashMap::new();
    let mut is_allowed = |entry: View<'_>| match (minion, entry.get("allow_tgt")) {
        (Some(_), Some(tgt)) => {
            let (tgt, kind) = (tgt.to_packed(), entry.text("allow_tgt_type").unwrap_or("glob"));
            *verdicts
                .entry((tgt.bytes().to_vec(), kind.to_owned()))
                .or_insert_with(|| is_reader(&TargetSpec::new(tgt, kind)))
        }
        _ => true,
    };
    let mut found = vec![Vec::new(); functions.len()];
    for id in ids {
        let Some(mine) = mine_of(&id)? else { continue };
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

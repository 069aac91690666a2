//! Finds the minions that a target means, from their keys and what the master last heard of them.

use std::collections::HashSet;

use natron_config::MasterConfig;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Result, bail};
use natron_ipc::TargetSpec;
use natron_target::{Minion, Target, range_hosts};

use crate::store::{Fact, Reader};

/// Who is asking, which decides how much a target may reveal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// Minions whose grains or pillar are not known are included, and decide for themselves.
    Operator,
    /// Only certain matches count, as for a permission.
    Rule,
    /// As for a rule, and pillar is compared exactly.
    Minion,
}

#[derive(Debug)]
pub struct Selection {
    /// The target as a minion can evaluate it, with nodegroups and ranges expanded.
    pub target_spec: TargetSpec,
    pub minions: Vec<String>,
    /// The ids in a list that have no accepted key.
    pub missing: Vec<String>,
    pub warnings: Vec<String>,
}

fn parts_of(target_spec: &TargetSpec) -> Result<Vec<String>> {
    let tgt = target_spec.tgt.view().value()?;
    if tgt.is_none() || tgt.as_dict().is_some() {
        bail!("a target is text or a list, not {}", tgt.describe());
    }
    Ok(tgt.to_vec().unwrap_or_else(|| vec![tgt]).iter().map(ToString::to_string).collect())
}

/// Rewrites what only the master can look up.
fn expand(target_spec: &TargetSpec, config: &MasterConfig, warnings: &mut Vec<String>) -> Result<TargetSpec> {
    let parts = parts_of(target_spec)?;
    let hosts =
        |expression: &str| range_hosts(&config.opts.get("range_server").unwrap_or_default().to_str(), expression);
    let words: Vec<String> = match target_spec.tgt_type.as_str() {
        "range" => return Ok(TargetSpec::new(Packed::of(hosts(&parts.join(","))?), "list")),
        "list" => {
            let ids = parts.iter().flat_map(|ids| ids.split(',')).filter(|id| !id.is_empty());
            return Ok(TargetSpec::new(Packed::of(ids.collect::<Vec<_>>()), "list"));
        }
        "nodegroup" => vec![format!("N@{}", parts.concat())],
        "compound" => parts.iter().flat_map(|part| part.split_whitespace()).map(str::to_owned).collect(),
        _ if parts.len() != 1 => bail!("a {} target is text, not a list", target_spec.tgt_type),
        _ => return Ok(TargetSpec { tgt: Packed::of(&parts[0]), ..target_spec.clone() }),
    };
    let (words, doubts) = Target::expand_nodegroups(&words, &config.nodegroups)?;
    warnings.extend(doubts);
    // A list with only a comma in it is well formed, and names nobody.
    let listed = |hosts: Vec<String>| format!("L@{}", if hosts.is_empty() { ",".to_owned() } else { hosts.join(",") });
    // In a nodegroup's list, one word may hold a space, which a pattern must then spell.
    let word = |word: &String| match word.strip_prefix("R@") {
        Some(expression) => hosts(expression).map(listed),
        None if word.starts_with(['E', 'P', 'J']) && word.contains('@') => Ok(word.replace(' ', r"\x20")),
        None if word.starts_with(['G', 'I']) && word.contains('@') => Ok(word.replace(' ', "?")),
        None => Ok(word.clone()),
    };
    let words = words.iter().map(word).collect::<Result<Vec<_>>>()?;
    Ok(TargetSpec::new(Packed::of(words.join(" ")), "compound"))
}

/// `accepted` lists the ids to choose from, and gives the order of the result.
pub fn select(
    config: &MasterConfig,
    store: &Reader,
    accepted: &[String],
    target_spec: &TargetSpec,
    asker: Asker,
) -> Result<Selection> {
    let mut warnings = Vec::new();
    if asker == Asker::Minion
        && (target_spec.tgt_type == "range" || parts_of(target_spec)?.iter().any(|part| part.contains("R@")))
    {
        bail!("a minion may not ask the range server");
    }
    let target_spec = expand(target_spec, config, &mut warnings)?;
    let kind = match target_spec.tgt_type.as_str() {
        "pillar" | "pillar_pcre" if asker == Asker::Minion => "pillar_exact",
        "compound" if asker == Asker::Minion => "compound_pillar_exact",
        kind => kind,
    };
    let parts = parts_of(&target_spec)?;
    let target = Target::parse_delimited(kind, &parts.join(","), &target_spec.delimiter, &config.nodegroups)?;
    warnings.extend_from_slice(target.warnings());

    let reads_grains = target.reads_grains();
    let reads_pillar = target.reads_pillar();
    let mut minions = Vec::new();
    for id in accepted.iter().filter(|id| target.may_match(id)) {
        let known = |is_read: bool, fact| match is_read {
            // Whatever was stored before the option was turned off is out of date.
            true if !config.opts.flag("minion_data_cache") => Ok(None),
            true => store.with_fact(fact, id, |data| relevant(data, fact, &target)),
            false => Ok(Some(Dict::new())),
        };
        let is_match = match (known(reads_grains, Fact::Grains)?, known(reads_pillar, Fact::Pillar)?) {
            (Some(grains), Some(pillar)) => target.matches(&Minion { id, grains: &grains, pillar: &pillar }),
            _ => asker == Asker::Operator,
        };
        minions.extend(is_match.then(|| id.clone()));
    }
    let mut seen: HashSet<_> = minions.iter().filter(|_| kind == "list").collect();
    let missing = parts.iter().filter(|id| kind == "list" && seen.insert(id)).cloned().collect();
    Ok(Selection { target_spec, minions, missing, warnings })
}

/// Unpacks only what the target can read.
fn relevant(stored: View<'_>, fact: Fact, target: &Target) -> Dict {
    let data = if fact == Fact::Pillar { stored.field("pillar") } else { stored };
    let wanted = data.entries().filter(|(key, _)| key.as_str().is_none_or(|key| target.may_read(key)));
    wanted.filter_map(|(key, value)| Some((key.value().ok()?, value.value().ok()?))).collect()
}

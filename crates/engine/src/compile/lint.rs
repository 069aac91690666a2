//! Warns of arguments that Salt accepts and then does nothing with.

use foldhash::{HashMap, HashSet};
use natron_api::keywords::{self, GUARD_OPTIONS, OPTIONS, REQUISITES};
use natron_api::{Extras, Param};
use natron_data::{Diagnostic, Report, Topic, Value, closest, warning};

use super::Catalog;
use crate::Chunk;

pub(super) fn arguments(chunks: &mut [Chunk], catalog: &dyn Catalog, report: &mut Report) {
    let mut known = HashMap::default();
    for chunk in chunks {
        let declared = known.entry((chunk.module.clone(), chunk.function.clone())).or_insert_with(|| {
            let schema = catalog.schema(&chunk.module, &chunk.function)?;
            // A watching state's arguments go to `mod_watch` too.
            let on_watch = catalog.schema(&chunk.module, "mod_watch").map(|schema| schema.params());
            let params = [schema.params(), on_watch.unwrap_or_default()].concat();
            let names = params.iter().flat_map(Param::names).chain(REQUISITES.iter().chain(OPTIONS).copied());
            Some((schema, names.collect::<HashSet<_>>(), params))
        });
        let mut slips = guards(chunk);
        let is_usual = |key: &str, names: &HashSet<_>| key.starts_with("__") || names.contains(key);
        if let Some((schema, names, params)) = declared
            && !chunk.low.map().keys().all(|key| key.as_str().is_some_and(|key| is_usual(key, names)))
        {
            slips.extend(unread(chunk, params, || (schema.extras)(&chunk.low)));
        }
        slips.iter().for_each(|slip| report.push(slip.clone()));
        chunk.warnings.extend(slips);
    }
}

/// The arguments that neither the function nor the engine has a parameter for.
pub(crate) fn strangers<'a>(chunk: &'a Chunk, params: &'a [Param]) -> impl Iterator<Item = Value> + 'a {
    let is_guarded = || chunk.low.contains("onlyif") || chunk.low.contains("unless");
    let is_known = move |key: &str| {
        params.iter().any(|param| param.answers_to(key))
            || keywords::is_reserved(key)
            || matches!(key, "name" | "name_order")
            || (GUARD_OPTIONS.contains(&key) && is_guarded())
    };
    chunk.low.keys().into_iter().filter(move |key| !key.as_str().is_some_and(is_known))
}

fn unread(chunk: &Chunk, params: &[Param], extras: impl Fn() -> Extras) -> Vec<Diagnostic> {
    let slip = |key: Value| {
        let names = params.iter().map(|param| param.spec.name).chain(REQUISITES.iter().chain(OPTIONS).copied());
        let meant = closest(&key.to_str(), names.filter(|name| !chunk.low.contains(*name)));
        let consequence = match (extras(), meant) {
            (Extras::Refused | Extras::Unknown, _) | (Extras::Read, None) => return None,
            (Extras::Read, Some(meant)) if !is_likely_slip(&key.to_str(), meant) => return None,
            (Extras::Read, Some(_)) => "",
            (Extras::Ignored, _) => ", so it is ignored",
        };
        let slip = warning!("`{}.{}` has no argument `{key}`{consequence}", chunk.module, chunk.function);
        let slip = slip.about(Topic::UnknownArgument).concerning(&key.to_str()).at(chunk.low.span(&key).or(chunk.span));
        Some(match meant {
            Some(meant) => slip.hint(format!("did you mean `{meant}`?")),
            None => slip,
        })
    };
    strangers(chunk, params).filter_map(slip).collect()
}

/// Among arguments that have a use, `match` is no slip for `watch`, nor `user` for `use`.
fn is_likely_slip(key: &str, meant: &str) -> bool {
    key.chars().next() == meant.chars().next() && (meant.len() > 4 || meant.len() == key.len())
}

/// `onlyif: false` is a boolean, not the command `false`, and Salt runs the state regardless.
fn guards(chunk: &Chunk) -> Vec<Diagnostic> {
    let slip = |keyword| {
        let guard = chunk.low.entry(keyword)?;
        let entries = guard.value.to_vec().unwrap_or_else(|| vec![guard.value]);
        let is_sound =
            |entry: &&Value| entry.as_str().is_some() || entry.as_dict().is_some_and(|call| call.contains("fun"));
        let odd = entries.iter().find(|entry| !is_sound(entry))?;
        let slip = warning!("`{keyword}` holds {}, which is no condition and holds nothing back", odd.describe());
        Some(
            slip.about(Topic::ArgumentValue)
                .at(guard.span)
                .hint("write a command in quotes, or a function as `- fun: NAME`"),
        )
    };
    ["onlyif", "unless"].into_iter().filter_map(slip).collect()
}

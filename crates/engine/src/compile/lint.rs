//! Finds the arguments that Salt accepts and then does nothing with.

use foldhash::{HashMap, HashSet};
use natron_api::keywords::{self, GUARD_OPTIONS, OPTIONS, REQUISITES};
use natron_api::{Extras, Param};
use natron_data::{Code, Diagnostic, Report, Severity, Value, closest, error, warning};

use super::{Catalog, misspelling};
use crate::Chunk;
use crate::run::Condition;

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
            let extras = (schema.extras)(&chunk.low);
            let mut misspellings = Vec::new();
            for key in strangers(chunk, params) {
                match misspelling::vital_argument(chunk, &key.to_str(), params, extras) {
                    Some(meant) if extras != Extras::Refused => misspellings.push(misspelt(chunk, &key, meant)),
                    _ => slips.extend(unread(chunk, &key, params, extras)),
                }
            }
            // Only that state fails, so the rest of the run goes on.
            for problem in &misspellings {
                report.push(problem.clone().with_severity(Severity::Warning));
            }
            chunk.misspelling = misspellings.into_iter().next();
        }
        for slip in &slips {
            report.push(slip.clone());
        }
        chunk.warnings.extend(slips);
    }
}

/// The arguments that neither the function nor the engine has a parameter for.
pub(crate) fn strangers<'a>(chunk: &'a Chunk, params: &'a [Param]) -> impl Iterator<Item = Value> + 'a {
    let is_known = move |key: &str| {
        params.iter().any(|param| param.answers_to(key))
            || keywords::is_reserved(key)
            || matches!(key, "name" | "name_order")
            || (GUARD_OPTIONS.contains(&key) && chunk.options.has_conditions())
    };
    chunk.low.keys().into_iter().filter(move |key| !key.as_str().is_some_and(is_known))
}

fn misspelt(chunk: &Chunk, key: &Value, meant: &str) -> Diagnostic {
    error!("`{}` has no argument `{key}`, and is not safe to run without it", chunk.full_function())
        .about(Code::UnknownArgument)
        .concerning(&key.to_str())
        .at(chunk.low.span(key).or(chunk.span))
        .hint(format!("did you mean `{meant}`?"))
}

fn unread(chunk: &Chunk, key: &Value, params: &[Param], extras: Extras) -> Option<Diagnostic> {
    let names = params.iter().map(|param| param.spec.name).chain(REQUISITES.iter().chain(OPTIONS).copied());
    let meant = closest(&key.to_str(), names.filter(|name| !chunk.low.contains(*name)));
    let consequence = match (extras, meant) {
        (Extras::Refused | Extras::Unknown, _) | (Extras::Read, None) => return None,
        (Extras::Read, Some(meant)) if !is_likely_slip(&key.to_str(), meant) => return None,
        (Extras::Read, Some(_)) => "",
        (Extras::Ignored, _) => ", so it is ignored",
    };
    let slip = warning!("`{}` has no argument `{key}`{consequence}", chunk.full_function());
    let slip = slip.about(Code::UnknownArgument).concerning(&key.to_str()).at(chunk.low.span(key).or(chunk.span));
    Some(match meant {
        Some(meant) => slip.hint(format!("did you mean `{meant}`?")),
        None => slip,
    })
}

/// Among arguments that have a use, `match` is no slip for `watch`, nor `user` for `use`.
fn is_likely_slip(key: &str, meant: &str) -> bool {
    key.chars().next() == meant.chars().next() && (meant.len() > 4 || meant.len() == key.len())
}

/// The entries of `onlyif` and `unless` that are no condition.
fn guards(chunk: &Chunk) -> Vec<Diagnostic> {
    let mut slips = Vec::new();
    for (keyword, guard) in chunk.options.conditions() {
        let Some(guard) = guard else { continue };
        for condition in Condition::all(keyword, guard) {
            let slip = match condition {
                Ok(Condition::Nothing) => warning!("`{keyword}` holds nothing, and so holds nothing back"),
                Ok(_) => continue,
                Err(problem) => problem.with_severity(Severity::Warning),
            };
            slips.push(slip.about(Code::ArgumentValue).at(guard.span));
        }
    }
    slips
}

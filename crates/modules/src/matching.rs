//! `match.*`: asks the questions that top files ask, of this minion.

use natron_api::{Rest, function};
use natron_data::{Diagnostic, Dict, Result, Value, bail, merge};
use natron_target::{Minion, Target};

use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "match",
    doc: "Test targets against this minion.",
    functions: &[
        COMPOUND,
        DATA,
        FILTER_BY,
        GLOB,
        GRAIN,
        GRAIN_PCRE,
        IFELSE,
        IPCIDR,
        LIST,
        PCRE,
        PILLAR,
        PILLAR_PCRE,
        SEARCH_BY,
    ],
    states: &[],
};

/// Whether a target matches. One that cannot be parsed does not, and is warned of.
fn holds(ctx: &Ctx, kind: &str, target: &Value, delimiter: &str, minion_id: Option<&str>) -> bool {
    let joined = |items: Vec<Value>| {
        items.iter().map(Value::to_string).collect::<Vec<_>>().join(if kind == "list" { "," } else { " " })
    };
    let expression = target.to_vec().map_or_else(|| target.to_string(), joined);
    let opts = ctx.opts();
    let parsed = Target::resolve(kind, &expression, delimiter, &opts);
    let Ok(target) = parsed.inspect_err(|problem| ctx.warn(Diagnostic::warning(problem.message()))) else {
        return false;
    };
    for warning in target.warnings().iter() {
        ctx.warn(Diagnostic::warning(warning));
    }
    let grains = if target.reads_grains() { ctx.grains() } else { Dict::new() };
    let pillar = if target.reads_pillar() { ctx.pillar() } else { Dict::new() };
    let own_id = opts.get_str("id").unwrap_or_default();
    target.matches(&Minion {
        id: minion_id.filter(|id| !id.is_empty()).unwrap_or(&own_id),
        grains: &grains,
        pillar: &pillar,
    })
}

macro_rules! by_id {
    ($($(#[doc = $doc:literal])+ $function:ident;)*) => {
        $($(#[doc = $doc])+
        #[function]
        #[pure]
        fn $function(
            ctx: &Ctx,
            /// The target, as a top file would have it.
            tgt: Value,
            /// Another id to test.
            minion_id: Option<String>,
        ) -> Result<bool> {
            Ok(holds(ctx, stringify!($function), &tgt, ":", minion_id.as_deref()))
        })*
    };
}

by_id! {
    /// Tests an expression such as `web* and not G@os:Debian`.
    compound;
    /// Tests the id against a glob.
    glob;
    /// Tests whether a list holds the id.
    list;
    /// Tests the start of the id against a regular expression.
    pcre;
}

macro_rules! by_data {
    ($($(#[doc = $doc:literal])+ $function:ident;)*) => {
        $($(#[doc = $doc])+
        #[function]
        #[pure]
        fn $function(
            ctx: &Ctx,
            /// The target, as a top file would have it.
            tgt: Value,
            /// What separates the parts of the path.
            #[default(":")]
            delimiter: String,
        ) -> Result<bool> {
            Ok(holds(ctx, stringify!($function), &tgt, &delimiter, None))
        })*
    };
}

by_data! {
    /// Tests a grain against a glob, as in `os:Deb*`.
    grain;
    /// Tests a grain against a regular expression.
    grain_pcre;
    /// Tests a pillar value against a glob.
    pillar;
    /// Tests a pillar value against a regular expression.
    pillar_pcre;
}

/// Tests a value that `data.update` kept against a glob, as in `role:web*`.
#[function]
fn data(
    ctx: &Ctx,
    /// The target, as a top file would have it.
    tgt: String,
) -> Result<bool> {
    let id = ctx.opts().get_str("id").unwrap_or_default();
    let kept = crate::datastore::load(ctx)?;
    Ok(Target::parse("grain", &tgt, &Dict::new())?.matches(&Minion { id: &id, grains: &kept, pillar: &Dict::new() }))
}

/// Tests whether the minion has an address, or one in a network.
#[function]
#[pure]
fn ipcidr(
    ctx: &Ctx,
    /// The target, as a top file would have it.
    tgt: Value,
) -> Result<bool> {
    Ok(holds(ctx, "ipcidr", &tgt, ":", None))
}

/// A test for targets of the kind that a `tgt_type` argument names.
fn tester<'a>(ctx: &'a Ctx, tgt_type: &'a str, minion_id: &'a Option<String>) -> Result<impl Fn(&Value) -> bool + 'a> {
    let kind = tgt_type.trim_end_matches('_');
    Target::parse(kind, "", &Dict::new())?;
    Ok(move |target: &Value| holds(ctx, kind, target, ":", minion_id.as_deref()))
}

/// Merges into a chosen value in place, as Salt does.
fn merged(chosen: Value, extra: Option<Dict>, merge_lists: bool) -> Result<Value> {
    match (&chosen, extra.filter(|extra| !extra.is_empty())) {
        (_, None) => {}
        (Value::None, Some(extra)) => return Ok(extra.into()),
        (Value::Dict(dict), Some(extra)) => merge::update(dict, &extra.deep_copy(), merge_lists),
        (other, Some(_)) => bail!("cannot merge a dictionary into {}", other.describe()),
    }
    Ok(chosen)
}

/// Returns the value under the first key that matches as a target.
#[function]
#[pure]
fn filter_by(
    ctx: &Ctx,
    /// The table, whose keys are targets.
    lookup: Dict,
    /// The kind of the targets, such as `glob`, `grain` or `compound`.
    #[default("compound")]
    tgt_type: String,
    /// Another id to test.
    minion_id: Option<String>,
    /// Merged over the value that matched.
    merge: Option<Dict>,
    /// Join lists, in place of replacing them.
    #[default(false)]
    merge_lists: bool,
    /// The key to use if none matches.
    #[default("default")]
    default: Value,
) -> Result<Value> {
    let holds = tester(ctx, &tgt_type, &minion_id)?;
    match lookup.items().into_iter().find(|(target, _)| holds(target)) {
        Some((_, chosen)) => merged(chosen, merge, merge_lists),
        None => Ok(lookup.get(&default).unwrap_or_default()),
    }
}

/// Lists each key once for each of its targets that matches, or returns None.
#[function]
#[pure]
fn search_by(
    ctx: &Ctx,
    /// The table, whose values are lists of targets.
    lookup: Dict,
    /// The kind of the targets, such as `glob`, `grain` or `compound`.
    #[default("compound")]
    tgt_type: String,
    /// Another id to test.
    minion_id: Option<String>,
) -> Result<Option<Vec<Value>>> {
    let holds = tester(ctx, &tgt_type, &minion_id)?;
    let mut keys = Vec::new();
    for (key, targets) in lookup.items() {
        keys.extend(
            targets
                .to_vec()
                .unwrap_or_else(|| vec![targets])
                .iter()
                .filter(|target| holds(target))
                .map(|_| key.clone()),
        );
    }
    Ok(Some(keys).filter(|keys| !keys.is_empty()))
}

/// Takes targets or booleans, each followed by a value, and then a default. Returns the value of the first that holds.
#[function]
#[pure]
fn ifelse(
    ctx: &Ctx,
    /// Each condition and its value, and then the default.
    args: Rest,
    /// The kind of the targets, such as `glob`, `grain` or `compound`.
    #[default("compound")]
    tgt_type: String,
    /// Another id to test.
    minion_id: Option<String>,
    /// Merged over the value that is chosen.
    merge: Option<Dict>,
    /// Join lists, in place of replacing them.
    #[default(false)]
    merge_lists: bool,
) -> Result<Value> {
    let (pairs, [otherwise]) = args.0.as_chunks() else {
        bail!("The ifelse function must have an odd number of arguments")
    };
    let holds = tester(ctx, &tgt_type, &minion_id)?;
    match pairs.iter().find(|[condition, _]| condition.as_bool().unwrap_or_else(|| holds(condition))) {
        Some([_, chosen]) => merged(chosen.clone(), merge, merge_lists),
        None => Ok(otherwise.clone()),
    }
}

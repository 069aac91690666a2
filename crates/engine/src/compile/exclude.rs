//! `exclude`: drops IDs and whole SLS files from a run.

use natron_data::{Value, glob};

use super::declare::High;

/// Excluded states stay until the end, because other passes may still name them.
pub(super) fn mark(high: &mut High) {
    if high.excludes.is_empty() {
        return;
    }
    for state in high.states.values_mut() {
        let names_id =
            |exclude: &Value| exclude.as_dict().and_then(|pair| pair.get_str("id")) == Some(state.id.clone());
        state.excluded =
            high.excludes.iter().any(names_id) || state.sls().is_some_and(|sls| drops_sls(&high.excludes, sls));
    }
}

pub(super) fn drops_sls(excludes: &[Value], sls: &str) -> bool {
    excludes.iter().any(|exclude| match exclude {
        Value::Str(pattern) => glob::matches(pattern, sls),
        Value::Dict(pair) => pair.get_str("sls").is_some_and(|pattern| glob::matches(&pattern, sls)),
        _ => false,
    })
}

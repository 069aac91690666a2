//! `state_compress_ids`: one entry for the states that `names` made of one ID, where they ended alike.

use std::collections::HashMap;

use natron_data::{Dict, Value, dict};

use super::{State, rounded};

const BY_NAME: &str = "compressed changes";

pub(super) fn changes_by_name(changes: &Value) -> Option<Dict> {
    changes.as_dict()?.get_dict(BY_NAME)
}

pub(super) fn by_id(states: Vec<State>) -> Vec<State> {
    let (mut groups, mut places) = (Vec::<Vec<State>>::new(), HashMap::new());
    for state in states {
        let [module, id, ..] = state.parts().map(str::to_owned);
        let place = *places.entry((module, id, state.text("__sls__"), state.result)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(state);
    }
    groups.into_iter().filter_map(|mut group| if group.len() == 1 { group.pop() } else { joined(&group) }).collect()
}

fn joined(group: &[State]) -> Option<State> {
    let first = group.first()?;
    let count = group.len();
    let [module, id, _, function] = first.parts();
    let name = format!("state_compressed_{}_{id}_{}", first.text("__sls__"), first.result_word());
    let fields = first.fields.shallow_copy();
    fields.insert("duration", rounded(group.iter().map(State::milliseconds).sum(), 3));
    fields.insert("start_time", group.iter().map(|state| state.text("start_time")).min());
    let changed: Dict = group
        .iter()
        .filter(|state| state.changes.is_truthy())
        .map(|state| (state.text("name"), &state.changes))
        .collect();
    let only_the_first = changed.len() == usize::from(first.changes.is_truthy());
    let changes = if only_the_first { first.changes.clone() } else { dict! { BY_NAME => changed }.into() };
    Some(State {
        tag: format!("{module}_|-{id} ({count})_|-{name}_|-{function}").into(),
        fields,
        count,
        result: first.result,
        changes,
    })
}

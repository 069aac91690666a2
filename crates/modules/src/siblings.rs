//! The states of a run that work on the same thing, so that one does not take another's work for its own.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use natron_data::Dict;

use crate::Ctx;

/// A run's states by their module, function and name.
#[derive(Default)]
struct Index {
    run: Rc<[Dict]>,
    states: HashMap<[String; 3], Vec<Dict>>,
}

fn key(low: &Dict) -> [String; 3] {
    ["state", "fun", "name"].map(|key| low.get(key).map_or_else(String::new, |value| value.to_str().trim().to_owned()))
}

/// The arguments of each state that has the running one's function and name, its own included.
pub(crate) fn of_running_state(ctx: &Ctx) -> Vec<Dict> {
    let Some(state) = ctx.current_state() else { return Vec::new() };
    let cache = ctx.caches().get::<RefCell<Index>>();
    let mut index = cache.borrow_mut();
    if !Rc::ptr_eq(&index.run, &state.run) {
        *index = Index { run: state.run.clone(), states: HashMap::new() };
        for low in state.run.iter() {
            index.states.entry(key(low)).or_default().push(low.clone());
        }
    }
    index.states.get(&key(&state.low)).cloned().unwrap_or_default()
}

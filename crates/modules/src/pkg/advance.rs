//! Work that was done ahead of the states that asked for it.

use natron_data::Dict;

/// What an aggregated installation changed, until the states that asked for it report it.
#[derive(Default)]
pub(super) struct Advance {
    pub asked_for: Dict,
    /// The first state reports these.
    pub dependencies: Dict,
}

impl Advance {
    pub fn claim(&self, names: &[String]) -> Dict {
        let changes: Dict = names.iter().filter_map(|name| Some((name, self.asked_for.remove(&**name)?))).collect();
        if !changes.is_empty() {
            changes.update(&self.dependencies);
            self.dependencies.map_mut().clear();
        }
        changes
    }
}

//! What a minion knows of itself between jobs.

use std::rc::Rc;

use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Result, dict, packed};

/// The grains and the pillar that jobs start from. They stay packed in the daemon.
#[derive(Clone, Default)]
pub(crate) struct Known(Rc<Packed>);

impl Known {
    pub fn new(packed: Packed) -> Self {
        Self(Rc::new(packed))
    }

    pub fn to_packed(&self) -> Packed {
        Packed::clone(&self.0)
    }

    pub fn pack(grains: Dict, pillar: Option<Dict>) -> Result<Packed> {
        Packed::from_value(&dict! { "grains" => grains, "pillar" => pillar }.into())
    }

    /// What a refresh found. If it could not get pillar, the earlier one stays.
    pub fn updated(&self, fresh: View<'_>) -> Self {
        let pillar = Some(fresh.field("pillar")).filter(|pillar| pillar.is_map()).unwrap_or(self.pillar());
        Self(Rc::new(packed! { "grains" => fresh.field("grains"), "pillar" => pillar }))
    }

    pub fn grains(&self) -> View<'_> {
        self.0.view().field("grains")
    }

    pub fn pillar(&self) -> View<'_> {
        self.0.view().field("pillar")
    }
}

//! Users, groups and their passwords. They are read from the name service, and changed by the shadow tools.

mod crypt;
pub(crate) mod group;
pub(crate) mod shadow;
pub(crate) mod user;

use natron_api::FromValue;
use natron_data::{Result, Value};

/// The functions that change accounts answer `False` when the tool refuses, and log why.
fn succeeded(outcome: Result<()>) -> bool {
    outcome.inspect_err(|problem| tracing::error!("{problem}")).is_ok()
}

/// A user or group id. Formulas pass empty text for "any", which is `None`.
#[derive(Clone, Copy)]
struct Id(Option<u32>);

impl FromValue for Id {
    const KIND: &'static str = "integer";

    fn from_value(value: &Value) -> Result<Self> {
        if *value == "" || value.as_bool() == Some(false) {
            Ok(Self(None))
        } else {
            Option::from_value(value).map(Self)
        }
    }

    fn absent() -> Option<Self> {
        Some(Self(None))
    }
}

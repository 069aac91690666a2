//! The states that the `stateconf` renderer reads and writes.

use natron_api::{Extras, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value};

use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "stateconf",
    doc: "Hold settings for the `stateconf` renderer.",
    functions: &[],
    states: &[state::<Set>("context"), state::<Set>("set")],
};

/// Does nothing. The renderer makes a variable of its arguments.
#[derive(Params)]
struct Set {
    /// The name of the variable.
    _name: Value,
}

impl State<Ctx> for Set {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::unchanged("").into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

//! `sdb.*` on a master, with the master's own profiles.

use natron_api::{Args, Extra, Rest, function};
use natron_data::{Result, Value};

use crate::{Module, Runner};

pub(crate) const MODULE: Module = Module {
    name: "sdb",
    doc: "Read and write values at `sdb://PROFILE/KEY` addresses.",
    functions: &[DELETE, GET, GET_OR_SET_HASH, SET],
    states: &[],
};

macro_rules! as_on_a_minion {
    ($($function:ident),*) => {
        $(
            /// As the execution function of this name.
            ///
            /// ```console
            /// $ salt-run sdb.get sdb://secrets/database:password
            /// ```
            #[function]
            fn $function(
                runner: &Runner,
                /// Its positional arguments.
                args: Rest,
                /// Its named arguments.
                kwargs: Extra,
            ) -> Result<Value> {
                let args = Args { positional: args.0, named: kwargs.0 };
                Ok(runner.site()?.run(concat!("sdb.", stringify!($function)), args)?.value)
            }
        )*
    };
}

as_on_a_minion!(delete, get, get_or_set_hash, set);

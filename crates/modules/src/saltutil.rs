//! The states that sync a tree's Python. The functions that they call need the whole session, and are there.

use natron_api::{Args, Extra, Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, dict};

use crate::{Ctx, Module, state};

/// What a sync would copy is known only by making it, so a preview always reports one to come.
fn plan<'a>(ctx: &'a Ctx, kind: &'static str, Extra(named): Extra) -> Inspection<'a> {
    let function = format!("saltutil.sync_{kind}");
    let comment = format!("{function} would have been run");
    let sync = move || {
        let synced = ctx.call(&function, Args { positional: Vec::new(), named })?;
        let changes = synced.as_dict().cloned().unwrap_or_else(|| dict! { kind => &synced });
        changes.map_mut().retain(|_, modules| modules.value.is_truthy());
        Ok(Outcome::changed(if changes.is_empty() { "No updates to sync" } else { "Sync performed" }, changes))
    };
    let foresee = move || {
        ctx.host().doubt(&format!("`saltutil.sync_{kind}`"));
        Ok(())
    };
    Plan::new(comment, Dict::new(), sync).foreseen(foresee).into()
}

macro_rules! states {
    ($($state:ident: $kind:literal,)*) => {
        $(
            /// Calls the function of the same name, and reports the modules that it brought.
            #[derive(Params)]
            struct $state {
                /// It only labels the state.
                _name: Value,
                /// The arguments of that function.
                kwargs: Extra,
            }

            impl State<Ctx> for $state {
                fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
                    Ok(plan(ctx, $kind, self.kwargs))
                }

                fn extras(_: &Dict) -> Extras {
                    Extras::Read
                }
            }
        )*

        pub(crate) const MODULE: Module = Module {
            name: "saltutil",
            doc: "Bring a tree's Python to the minion in the course of a run.",
            functions: &[],
            states: &[$(state::<$state>(concat!("sync_", $kind))),*],
        };
    };
}

states! {
    All: "all",
    Beacons: "beacons",
    Engines: "engines",
    Executors: "executors",
    Grains: "grains",
    LogHandlers: "log_handlers",
    Matchers: "matchers",
    Modules: "modules",
    Output: "output",
    Outputters: "outputters",
    Pillar: "pillar",
    ProxyModules: "proxymodules",
    Renderers: "renderers",
    Returners: "returners",
    Sdb: "sdb",
    Serializers: "serializers",
    States: "states",
    Utils: "utils",
}

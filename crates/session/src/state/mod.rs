//! `state.*`: compile a tree, and run it or show it.

mod events;
mod history;
mod pause;
mod request;
mod run;
mod show;
mod switch;
mod undo;
mod work;

use natron_api::Module;

use self::events::*;
pub(crate) use self::history::new_run_id;
pub use self::history::prune_history;
use self::history::*;
use self::pause::*;
use self::request::*;
use self::run::*;
use self::show::*;
use self::switch::*;
use self::undo::*;
pub use self::work::UNATTENDED;
use crate::Session;

pub(crate) const MODULE: Module<Session> = Module {
    name: "state",
    doc: "Apply states, and show what they compile to.",
    functions: &[
        APPLY,
        CHECK_REQUEST,
        CLEAR_CACHE,
        CLEAR_REQUEST,
        DISABLE,
        ENABLE,
        EVENT,
        GET_PAUSES,
        GRAPH,
        GRAPH_HIGHSTATE,
        HIGH,
        HIGHSTATE,
        HISTORY,
        ID_EXISTS,
        LIST_DISABLED,
        LOW,
        ORCHESTRATE,
        PAUSE,
        REQUEST,
        RESUME,
        RUN_REQUEST,
        RUNNING,
        SHOW_HIGHSTATE,
        SHOW_LOW_SLS,
        SHOW_LOWSTATE,
        SHOW_SLS,
        SHOW_STATE_USAGE,
        SHOW_STATES,
        SHOW_TOP,
        SINGLE,
        SLS,
        SLS_EXISTS,
        SLS_ID,
        SOFT_KILL,
        TEMPLATE,
        TEMPLATE_STR,
        TEST,
        TOP,
        UNDO,
    ],
    states: &[],
};

/// The functions whose results the highstate outputter shows.
pub(crate) const RUNS: &[&str] = &[
    "apply",
    "highstate",
    "request",
    "run_request",
    "single",
    "sls",
    "sls_id",
    "template",
    "template_str",
    "test",
    "top",
];

//! The core execution functions and state functions. They do not know how they are reached.
//!
//! Each module has one table, `MODULE`, and one line in [`MODULES`]. `natron_api` says how a function is declared.

#![cfg_attr(not(test), deny(clippy::disallowed_fields, clippy::disallowed_methods, clippy::disallowed_types))]

use natron_api::Job;
use natron_host::Host;

/// What a function runs in.
pub trait Context: Job {
    /// The machine. Every read and write goes through it.
    fn host(&self) -> &Host;

    /// Calls a function as if it were a job of its own, and returns its value and its status.
    fn call_for_status(&self, function: &str, args: natron_api::Args)
    -> natron_data::Result<(natron_data::Value, i32)>;
}

pub type Ctx = dyn Context;
pub type Module = natron_api::Module<Ctx>;

/// An entry in a module's table of states.
pub const fn state<S: natron_api::State<Ctx>>(name: &'static str) -> natron_api::StateFunction<Ctx> {
    natron_api::StateFunction::of::<S>(name)
}

fn own_minion(ctx: &Ctx) -> natron_data::Result<&dyn natron_api::Minion> {
    ctx.minion().ok_or_else(|| natron_data::error!("it works only on a minion"))
}

fn own_master(ctx: &Ctx) -> natron_data::Result<&dyn natron_api::Master> {
    ctx.master().ok_or_else(|| natron_data::error!("it needs a master, and this job has none"))
}

/// It is the job's status, or in a state, what a guard's `fun` goes by. A call from an SLS's template has no say.
pub fn set_status(ctx: &Ctx, status: i32) {
    if ctx.is_outermost() || ctx.current_state().is_some() {
        ctx.set_retcode(status);
    }
}

/// For a function that answers with a sentence when it fails.
pub fn failed_with(ctx: &Ctx, sentence: &str) -> natron_data::Value {
    set_status(ctx, 1);
    sentence.into()
}

/// A plan for a state that both applies and foresees itself from its own arguments.
pub fn plan_with<'a, S: 'a>(
    state: S,
    comment: String,
    changes: natron_data::Dict,
    apply: impl FnOnce(&S) -> natron_data::Result<natron_api::Outcome> + 'a,
    foresee: impl FnOnce(&S) -> natron_data::Result<()> + 'a,
) -> natron_api::Inspection<'a> {
    let state = std::rc::Rc::new(state);
    let shared = state.clone();
    natron_api::Plan::new(comment, changes, move || apply(&state)).foreseen(move || foresee(&shared)).into()
}

/// In the `State` of a function that takes no `**kwargs` in Salt.
#[macro_export]
macro_rules! refuses_extras {
    () => {
        fn extras(_: &natron_data::Dict) -> natron_api::Extras {
            natron_api::Extras::Refused
        }
    };
}

mod accounts;

mod archive;
mod beacon;
mod blockdev;
mod cmd;
mod config;
mod cp;
mod datastore;
mod debconf;
mod defaults;
mod diff;
mod encoding;
mod environ;
mod event;

mod file;
mod git;
mod grains;
mod hashutil;
mod http;
mod indexed;
mod ini;

mod iptables;
mod jinja;
mod key;
mod logging;
mod lookup;
mod looping;

mod machine;
mod matching;
mod mine;
mod minion;
mod module;
mod monitor;
mod network;
mod orchestrate;
mod package_manager;
mod pillar;
mod pkg;
mod pkgrepo;
mod publish;
mod python;
mod random;
mod saltutil;
mod schedule;
mod serializers;
mod service;
mod siblings;
mod slsutil;
mod source;
mod ssh;
mod stateconf;
mod test;
pub mod textfile;
mod transfer;
mod waiting;
mod words;

pub use cmd::{Environment, Items, conclude, report};
pub use diff::{pieces_with_context as diff_lines, unified as unified_diff};
pub use file::generated::GeneratedFile;
pub use file::paths::expand as expand_home;
pub use file::paths::matching as matching_paths;
pub use orchestrate::{OverSsh, ask_own_master};
pub use source::{tls_client, without_password};
pub use textfile::TextFile;
pub use words::split as split_words;

/// Every module, in alphabetical order.
#[rustfmt::skip]
pub const MODULES: &[Module] = &[
    accounts::group::MODULE,
    accounts::shadow::MODULE,
    accounts::user::MODULE,
    archive::MODULE,
    beacon::MODULE,
    blockdev::MODULE,
    cmd::MODULE,
    config::MODULE,
    cp::MODULE,
    datastore::MODULE,
    debconf::MODULE,
    defaults::MODULE,
    environ::MODULE,
    event::MODULE,
    file::MODULE,
    git::MODULE,
    grains::MODULE,
    hashutil::MODULE,
    http::MODULE,
    ini::MODULE,
    iptables::MODULE,
    jinja::MODULE,
    key::MODULE,
    logging::MODULE,
    looping::MODULE,
    machine::acl::MODULE,
    machine::aliases::FUNCTIONS,
    machine::aliases::STATES,
    machine::alternatives::MODULE,
    machine::cron::MODULE,
    machine::hosts::FUNCTIONS,
    machine::hosts::STATES,
    machine::kmod::MODULE,
    machine::locale::MODULE,
    machine::mount::MODULE,
    machine::sysctl::MODULE,
    machine::timezone::MODULE,
    matching::MODULE,
    mine::MODULE,
    minion::MODULE,
    module::MODULE,
    monitor::disk::MODULE,
    monitor::ps::MODULE,
    monitor::status::MODULE,
    monitor::system::MODULE,
    network::MODULE,
    network::dns::DIG,
    network::dns::DNSUTIL,
    orchestrate::MODULE,
    pillar::MODULE,
    pkg::low::LOWPKG,
    pkg::low::PKG_RESOURCE,
    pkg::MODULE,
    pkgrepo::MODULE,
    publish::MODULE,
    python::pip::MODULE,
    python::virtualenv::MODULE,
    random::MODULE,
    saltutil::MODULE,
    schedule::MODULE,
    service::MODULE,
    slsutil::MODULE,
    ssh::AUTH,
    ssh::KNOWN_HOSTS,
    ssh::MODULE,
    stateconf::MODULE,
    test::MODULE,
];

//! The execution functions and the state functions. They do not know how they are reached.
//!
//! Each module has one table, `MODULE`, and one line in [`MODULES`]. `natron_api` says how a function is declared.

use natron_api::Job;
use natron_host::Host;

/// What a function runs in.
pub trait Context: Job {
    /// The machine. Every read and write goes through it.
    fn host(&self) -> &Host;
}

pub type Ctx = dyn Context;
pub type Module = natron_api::Module<Ctx>;

/// An entry in a module's table of states.
const fn state<S: natron_api::State<Ctx>>(name: &'static str) -> natron_api::StateFunction<Ctx> {
    natron_api::StateFunction::of::<S>(name)
}

mod test;

/// Every module, in alphabetical order.
#[rustfmt::skip]
pub const MODULES: &[Module] = &[
    test::MODULE,
];

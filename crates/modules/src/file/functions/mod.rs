//! The `file.*` execution functions, other than those that share their code with a state.

mod change;
mod content;
mod find;
mod lesser;
mod names;
mod status;

pub(super) use self::change::*;
pub(super) use self::content::*;
pub(super) use self::find::FIND;
pub(super) use self::lesser::*;
pub(super) use self::names::*;
pub(super) use self::status::*;

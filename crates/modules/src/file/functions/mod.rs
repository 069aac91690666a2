//! The `file.*` execution functions, other than those that share their code with an editing state.

mod names;

pub(super) use self::names::*;

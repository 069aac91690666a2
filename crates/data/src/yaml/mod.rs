//! YAML 1.1 as Salt reads and writes it, on the same parser and emitter: libyaml.

mod dump;
mod load;
mod mistakes;
mod outline;
mod plain;
mod scalar;
mod surrogates;
mod sys;

pub use dump::{DumpOptions, dump};
pub use load::{Dialect, load, load_as};
pub use outline::{Node, NodeKind, outline};

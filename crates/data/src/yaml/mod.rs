//! YAML 1.1 as Salt reads and writes it, on the same parser and emitter: libyaml.

mod dialect;
mod dump;
mod load;
mod mistakes;
mod outline;
mod plain;
mod scalar;
mod surrogates;
mod sys;

pub use dialect::Dialect;
pub use dump::{DumpOptions, dump};
pub use load::{load, load_as};
pub use outline::{Node, NodeKind, outline};

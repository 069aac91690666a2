//! Ordered Python-like values, the formats that they are read from, source spans and diagnostics.
//!
//! This crate does no I/O. Lists and dicts are shared by reference, as in Python, so values stay on the thread
//! that made them.

mod diagnostic;
mod dict;
pub mod digest;
pub mod glob;
pub mod ip;
pub mod json;
pub mod limits;
mod list;
mod map;
mod mask;
pub mod merge;
pub mod msgpack;
mod object;
pub mod order;
pub mod path;
pub mod posix;
mod pprint;
pub mod punctuation;
pub mod random;
pub mod regex;
mod release;
mod report;
mod repr;
pub mod secrets;
mod source;
mod span;
mod spelling;
mod suggest;
pub mod text;
pub mod toml;
mod value;
pub mod yaml;

pub use diagnostic::{Code, Diagnostic, Kind, Result, Severity};
pub use dict::{Dict, DictKind, Entry};
pub use list::List;
pub use map::{Key, Map};
pub use object::Object;
pub use pprint::pformat;
pub use report::Report;
pub use repr::{float_repr, is_printable, str_repr};
pub use source::{Source, SourceFile};
pub use span::{LineMap, Span};
pub use suggest::closest;
pub use value::{Str, Value};

//! JSON as Python's `json` reads and writes it: with `NaN`, `Infinity` and integers of any size.

mod dump;
mod load;

pub use dump::{DumpOptions, dump};
pub use load::{load, load_prefix};

//! The formats, against recorded answers, against themselves, and against stock Salt's Python.

mod generated;
#[path = "../../../../tests/oracle/mod.rs"]
mod oracle;
mod regex;
#[path = "../../../../tests/oracle/values.rs"]
mod values;
mod yaml;

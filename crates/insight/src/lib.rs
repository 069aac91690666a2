//! What a tree would do, found out without applying it: [`check`], [`explain`], [`impact`] and [`ready`].
//!
//! It compiles as a run does, but changes nothing, and runs no command and none of a site's Python. It does not know
//! about sockets, terminals or a master's store: the caller says which minions there are.

#![forbid(unsafe_code)]

pub mod check;
mod differences;
pub mod explain;
mod files;
mod fleet;
pub mod impact;
mod job;
mod live;
mod mentions;
mod outlook;
pub mod ready;
mod sources;

use natron_config::MinionConfig;
use natron_data::{Dict, Result, Span, Value, dict};

pub use crate::fleet::{Minion, Progress};
pub use crate::live::Mine;

/// Reads the configuration that names the trees. Values stay on their thread, so each thread calls it.
pub type Configure<'a> = &'a (dyn Fn() -> Result<MinionConfig> + Sync);

/// What a command found, for a person and for a program.
pub struct Answer {
    pub text: String,
    pub data: Value,
    /// It found something wrong.
    pub is_bad: bool,
}

impl Answer {
    fn of(lines: Vec<String>, data: impl Into<Value>) -> Self {
        Self { text: lines.join("\n"), data: data.into(), is_bad: false }
    }
}

/// A span as data.
fn place(span: Span) -> Dict {
    dict! { "file" => span.source.name().as_deref(), "line" => span.is_known().then_some(span.line) }
}

/// `1 file`, or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of some ids, and how many more there are.
pub fn name_some(ids: &[impl AsRef<str>]) -> String {
    const NAMED: usize = 10;
    let more = (ids.len() > NAMED).then(|| format!(" and {} more", ids.len() - NAMED));
    Vec::from_iter(ids.iter().take(NAMED).map(AsRef::as_ref)).join(", ") + &more.unwrap_or_default()
}

//! The programs that keep a part of the machine, each behind one interface.
//!
//! A provider knows how to read its part, how to change it, and what a preview should remember in place of that change.
//! It knows nothing of a state's arguments or of Salt's results.

pub mod accounts;
pub mod block;
pub mod cron;
pub mod mounts;
pub mod packages;
pub mod services;

use natron_data::{Result, bail};

/// What the providers remember for the length of a job.
#[derive(Default)]
pub(crate) struct Memory {
    crontabs: cron::Listed,
    packages: packages::Memory,
    services: services::Memory,
}

/// Refuses text that a file or a program would not read as one plain word.
pub fn check_word(what: &str, text: &str) -> Result<()> {
    if text.is_empty() || text.starts_with(['-', '#']) || text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        bail!("{what} must be one word, and not start with `-` or `#`");
    }
    Ok(())
}

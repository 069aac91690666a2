//! Salt's programs. Each answers to its own name through a link, and to a subcommand of `natron`.

use crate::optparse::{self, Flag};
use crate::{Exit, call, fleet, minion};

pub(crate) struct Program {
    pub name: &'static str,
    pub command: &'static str,
    /// What follows the name.
    pub usage: &'static str,
    /// Its first sentence stands alone in `natron --help`.
    pub about: &'static str,
    pub flags: &'static [&'static [Flag]],
    /// Takes the name that it was called by, and its arguments.
    pub run: fn(&str, &[String]) -> Exit,
}

pub(crate) const PROGRAMS: [Program; 8] = [
    call::PROGRAM,
    fleet::exec::PROGRAM,
    fleet::run::PROGRAM,
    fleet::key::PROGRAM,
    fleet::cp::PROGRAM,
    fleet::master::PROGRAM,
    fleet::api::PROGRAM,
    minion::PROGRAM,
];

impl Program {
    pub fn flags(&self) -> Vec<Flag> {
        self.flags.concat()
    }

    pub fn help(&self, called: &str) -> String {
        format!("Usage: {called} {}\n\n{}\n\nOptions:{}", self.usage, self.about, optparse::help(&self.flags()))
    }
}

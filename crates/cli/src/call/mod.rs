//! `salt-call`: runs one function on this machine and prints its result.

pub(crate) mod arguments;
mod flags;
mod job;
pub(crate) mod settings;

use natron_data::{Result, bail};

use crate::optparse::Parsed;
use crate::output::{self, Printer};
use crate::program::{self, Program};
use crate::{Exit, Failure, daemon, logging};

pub(crate) const PROGRAM: Program = Program {
    name: "salt-call",
    command: "call",
    usage: "[options] <function> [arguments]",
    about: "Runs a function on this machine. An argument is read as YAML, and name=value names it.",
    flags: &[program::COMMON, program::LOG_LEVEL, program::ARGUMENTS, flags::FLAGS, output::FLAGS],
    run: |name, line| PROGRAM.start(name, line, |parsed| run(name, parsed)),
};

fn run(name: &str, Parsed { options, words }: Parsed) -> Exit {
    let misuse = |problem| Failure::usage(name, &problem);
    let request = Request::of(&options, &words).map_err(misuse)?;

    let config = settings::load(&options)?;
    logging::start(&config.log).map_err(misuse)?;
    for warning in &config.warnings {
        tracing::warn!("{warning}");
    }
    daemon::become_user(config.user.as_deref(), &config.opts)?;
    if let Request::Call { function, words } = request {
        config.check_restrictions()?;
        config.opts.insert("fun", function);
        config.opts.insert("arg", words.to_vec());
    }
    let printer = Printer::new(&config.output)?;
    job::run(config, &request, &printer)
}

#[derive(Clone, Copy)]
enum Request<'a> {
    Grains,
    /// Describe the functions whose names start so.
    Doc(&'a str),
    Call {
        function: &'a str,
        words: &'a [String],
    },
}

impl<'a> Request<'a> {
    fn of(options: &natron_data::Dict, words: &'a [String]) -> Result<Self> {
        Ok(match (options.flag("doc"), options.flag("grains_run"), words) {
            (_, true, [_, ..]) => bail!("-g/--grains does not accept any arguments"),
            (true, _, [_, _, ..]) => bail!("--doc takes one name at most"),
            (true, ..) => Self::Doc(words.first().map_or("", String::as_str)),
            (_, true, []) => Self::Grains,
            (.., []) => bail!("Requires function, --grains or --doc"),
            (.., [function, words @ ..]) => Self::Call { function, words },
        })
    }
}

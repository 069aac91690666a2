//! `salt-call`: runs one function on this machine and prints its result.

pub(crate) mod arguments;
mod flags;
mod job;
pub(crate) mod settings;

use natron_api::SALT_VERSION;
use natron_data::{Result, bail};

use crate::optparse::{self, Parsed};
use crate::output::{self, Printer};
use crate::program::Program;
use crate::{Exit, Failure, daemon, logging, show, version};

pub(crate) const PROGRAM: Program = Program {
    name: "salt-call",
    command: "call",
    usage: "[options] <function> [arguments]",
    about: "Runs a function on this machine. An argument is read as YAML, and name=value names it.",
    flags: &[flags::FLAGS, output::FLAGS],
    run,
};

fn run(program: &str, line: &[String]) -> Exit {
    let (flags, misuse) = (PROGRAM.flags(), |problem| Failure::usage(program, &problem));
    let Parsed { options, words } = optparse::parse(&flags, line).map_err(misuse)?;
    if options.flag("help") {
        return show(&PROGRAM.help(program));
    } else if options.flag("version") {
        return show(&version("salt-call"));
    } else if options.flag("versions_report") {
        return show(&format!(
            "Salt Version:\n          Salt: {SALT_VERSION}\n        Natron: {}",
            env!("CARGO_PKG_VERSION")
        ));
    }
    settings::apply_saltfile(PROGRAM.name, &flags, &options).map_err(misuse)?;
    let request = Request::of(&options, &words).map_err(misuse)?;

    let config = settings::load(&options)?;
    logging::start(&config.log).map_err(misuse)?;
    config.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    daemon::become_user(config.user.as_deref(), &config.opts)?;
    if let Request::Call { function, words } = request {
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

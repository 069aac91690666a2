//! The programs of a master's machine: `salt`, `salt-key`, `salt-run`, `salt-cp`, `salt-master` and `salt-api`.

pub(crate) mod api;
pub(crate) mod cp;
pub(crate) mod exec;
mod flags;
pub(crate) mod key;
pub(crate) mod master;
pub(crate) mod run;
mod sign_in;
pub(crate) mod ssh;

use std::time::Duration;

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, error};
use natron_ipc::TargetSpec;
use nix::unistd::{self, User};

use crate::call::arguments;
use crate::optparse::Parsed;
use crate::output::Printer;
use crate::program::{self, Program};
use crate::{Exit, Failure, logging};

/// A command line that has been read, with the master's configuration.
struct Invocation<'a> {
    name: &'a str,
    options: Dict,
    words: Vec<String>,
    config: MasterConfig,
    printer: Printer,
}

/// Does what all these programs do first, and then the rest.
fn invoke(program: &Program, name: &str, line: &[String], rest: impl FnOnce(&Invocation<'_>) -> Exit) -> Exit {
    program.start(name, line, |parsed| rest(&Invocation::new(name, parsed)?))
}

impl<'a> Invocation<'a> {
    fn new(name: &'a str, Parsed { options, words }: Parsed) -> Result<Self, Failure> {
        let misuse = |problem| Failure::usage(name, &problem);
        let mut config = MasterConfig::load(&program::existing_config_dir(&options).map_err(misuse)?, &options)?;
        // The configured level and file are the daemon's.
        config.log.log_file.take_if(|_| !options.contains("log_file"));
        config.log.log_level =
            options.get_str("log_level").map_or_else(|| "warning".to_owned(), |level| level.to_string());
        logging::start(&config.log).map_err(misuse)?;
        if let Err(problem) = config.check_includes() {
            tracing::warn!("{problem}");
        }
        Ok(Self { name, printer: Printer::new(&config.output)?, options, words, config })
    }

    fn misuse(&self, problem: &natron_data::Diagnostic) -> Failure {
        Failure::usage(self.name, problem)
    }

    fn text(&self, key: &str) -> Option<String> {
        self.options.get(key).map(|value| value.to_string())
    }

    fn duration(&self, key: &str) -> Result<Option<Duration>, Failure> {
        self.text(key)
            .map(|text| natron_api::words::duration(&text))
            .transpose()
            .map_err(|problem| self.misuse(&problem))
    }

    fn args(&self, words: &[String]) -> natron_api::Args {
        let as_text = self.text("no_parse").or_else(|| std::env::var("SALT_NO_PARSE").ok()).unwrap_or_default();
        arguments::parse(words, &as_text.split(',').map(str::trim).collect::<Vec<_>>())
    }

    /// The target, of the kind that a flag names.
    fn target_spec(&self, target: &str) -> Result<TargetSpec, Failure> {
        let kinds = flags::TARGET
            .iter()
            .chain(flags::MORE_TARGETS)
            .filter(|flag| flag.key != "delimiter" && self.options.flag(flag.key));
        let target_spec = match kinds.collect::<Vec<_>>()[..] {
            [] => TargetSpec::new(Packed::of(target), "glob"),
            [flag] if flag.key == "list" => {
                let ids =
                    target.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|id| !id.is_empty());
                TargetSpec::new(Packed::of(Vec::from_iter(ids)), "list")
            }
            [flag] => TargetSpec::new(Packed::of(target), flag.key),
            [one, other, ..] => {
                return Err(
                    self.misuse(&error!("the options {} and {} are mutually exclusive", one.names, other.names))
                );
            }
        };
        Ok(TargetSpec { delimiter: self.text("delimiter").unwrap_or(target_spec.delimiter.clone()), ..target_spec })
    }
}

/// Who is giving the command, in the form that Salt records.
pub(crate) fn user() -> String {
    let me = unistd::geteuid();
    match std::env::var("SUDO_USER").ok().filter(|name| !name.is_empty()) {
        Some(name) => format!("sudo_{}", name.replace('.', "_")),
        None if me.is_root() => "root".to_owned(),
        None => User::from_uid(me).ok().flatten().map_or_else(|| me.to_string(), |user| user.name),
    }
}

//! Salt's programs. Each answers to its own name through a link, and to a subcommand of `natron`.

use std::path::PathBuf;

use natron_api::{SALT_VERSION, words};
use natron_config::expand_home;
use natron_data::{Dict, Result, bail, error};

use crate::optparse::Takes::{Items, Nothing, Text};
use crate::optparse::{self, Flag, Parsed, flag};
use crate::{Exit, Failure, show, stream, version};

/// The options that every program takes.
#[rustfmt::skip]
pub(crate) const COMMON: &[Flag] = &[
    flag("-h, --help", "help", Nothing, "Show this help"),
    flag("--version", "version", Nothing, "Show the version"),
    flag("-V, --versions-report", "versions_report", Nothing, "Show the versions in Salt's layout"),
    flag("-c, --config-dir", "config_dir", Text("DIR"), "Read the configuration here, not in /etc/salt"),
    flag("--saltfile", "saltfile", Text("FILE"), "Take default options from this Saltfile"),
    flag("--log-file", "log_file", Text("FILE"), "Log to this file"),
    flag("--log-file-level", "log_level_logfile", Text("LEVEL"), "The level for that file"),
    // There is no traceback to show.
    flag("--hard-crash", "hard_crash", Nothing, ""),
];

/// `salt-key` has another use for `-l`.
#[rustfmt::skip]
pub(crate) const LOG_LEVEL: &[Flag] = &[
    flag("-l, --log-level", "log_level", Text("LEVEL"), "Log from trace, debug, info, warning or error up, or be quiet"),
];

/// For the programs that call a function.
#[rustfmt::skip]
pub(crate) const ARGUMENTS: &[Flag] = &[
    flag("-d, --doc, --documentation", "doc", Nothing, "Describe the functions whose names start with a word"),
    flag("--no-parse", "no_parse", Items("NAME,..."), "Pass these named arguments as text, not YAML"),
    flag("--args-stdin", "args_stdin", Nothing, "Read more options and arguments from standard input, one a line"),
];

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

impl Program {
    pub fn flags(&self) -> Vec<Flag> {
        self.flags.concat()
    }

    pub fn help(&self, called: &str) -> String {
        format!("Usage: {called} {}\n\n{}\n\nOptions:{}", self.usage, self.about, optparse::help(&self.flags()))
    }

    /// Reads a command line and a Saltfile. Unless help or the version is all that they ask for, it does the rest.
    pub fn start(&self, called: &str, line: &[String], rest: impl FnOnce(Parsed) -> Exit) -> Exit {
        let (flags, misuse) = (self.flags(), |problem| Failure::usage(called, &problem));
        let parsed = optparse::parse(&flags, line).map_err(misuse)?;
        let options = &parsed.options;
        if options.flag("help") {
            return show(&self.help(called));
        } else if options.flag("version") {
            return show(&version(self.name));
        } else if options.flag("versions_report") {
            let own = env!("CARGO_PKG_VERSION");
            return show(&format!("Salt Version:\n          Salt: {SALT_VERSION}\n        Natron: {own}"));
        }
        apply_saltfile(self.name, &flags, options).map_err(misuse)?;
        options.insert("__cli", self.name);
        if let Some(verbose) = options.get_str("state_verbose") {
            options.insert("state_verbose", words::typed(&verbose));
        }
        rest(parsed)
    }
}

/// Gives options that the command line left out the values in a program's section of a Saltfile.
pub(crate) fn apply_saltfile(program: &str, flags: &[Flag], options: &Dict) -> Result<()> {
    let named = options.get_str("saltfile").map(|path| PathBuf::from(&*path));
    let named = named.or_else(|| std::env::var_os("SALT_SALTFILE").map(PathBuf::from));
    let usual = || [PathBuf::from("Saltfile"), expand_home("~/.salt/Saltfile")].into_iter().find(|path| path.is_file());
    let Some(path) = named.or_else(usual).filter(|path| !path.as_os_str().is_empty()) else { return Ok(()) };
    let file =
        natron_config::read_file(&path)?.ok_or_else(|| error!("the Saltfile {} does not exist", path.display()))?;
    for (key, value, span) in file.get_dict(program).unwrap_or_default().spanned() {
        if !flags.iter().any(|flag| key == flag.key) {
            let unknown = error!("the Saltfile's option `{key}` is ignored").at(span);
            stream::note(&format!("[WARNING ] {}", unknown.suggest(&key.to_str(), flags.iter().map(|flag| flag.key))));
        } else if !options.contains(&key) {
            options.insert_at(key, value, span);
        }
    }
    Ok(())
}

/// The directory that `-c` names, which must exist, or else the usual one.
pub(crate) fn existing_config_dir(options: &Dict) -> Result<PathBuf> {
    match options.get("config_dir").map(|directory| expand_home(&directory.to_str())) {
        Some(missing) if !missing.is_dir() => bail!("the configuration directory {} does not exist", missing.display()),
        named => Ok(named.unwrap_or_else(natron_config::default_dir)),
    }
}

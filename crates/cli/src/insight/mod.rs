//! Natron's own commands: `ready`, `check`, `explain`, `impact`, `plan`, `rollout`, `drift`, `history` and `undo`.

mod drift;
mod history;
mod plan;
mod reach;
mod ready;
mod rollout;
mod setting;
mod trees;

use natron_data::json::{self, DumpOptions};
use natron_data::{Diagnostic, Dict, Result, Value, error};
use natron_insight::Answer;

use crate::optparse::Takes::{Many, Nothing, Text};
use crate::optparse::{self, Flag, Parsed, flag};
use crate::{Exit, Failure, show, status, stream};

pub(crate) struct Command {
    pub name: &'static str,
    /// Its line in `natron --help`.
    pub about: &'static str,
    /// What follows the name, and then what it does.
    usage: &'static str,
    flags: &'static [&'static [Flag]],
    /// The first is the usual one.
    formats: &'static [&'static str],
    run: fn(&Request) -> Result<Answer, Failure>,
}

pub(crate) const COMMANDS: [Command; 9] = [
    ready::READY,
    trees::CHECK,
    trees::EXPLAIN,
    trees::IMPACT,
    plan::PLAN,
    rollout::ROLLOUT,
    drift::DRIFT,
    history::HISTORY,
    history::UNDO,
];

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("-h, --help", "help", Nothing, "Show this help"),
    flag("-c, --config-dir", "config_dir", Text("DIR"), "Read the configuration from here, not from /etc/salt"),
    flag("--file-root", "file_root", Many("DIR"), "Use this in place of a state root of `base`; it may be repeated"),
    flag("--pillar-root", "pillar_root", Many("DIR"), "Use this in place of a pillar root of `base`; it may be repeated"),
    flag("--id", "id", Text("ID"), "Work for the minion of this id"),
    flag("--local", "local", Nothing, "Work for this machine, even on a master"),
];

/// A command line that has been read.
struct Request {
    program: String,
    options: Dict,
    words: Vec<String>,
    format: &'static str,
}

impl Request {
    fn misuse(&self, problem: Diagnostic) -> Failure {
        Failure::usage(&self.program, &problem)
    }

    /// The one word that may follow the command.
    fn word(&self, what: &str) -> Result<Option<&str>, Failure> {
        match &self.words[..] {
            [] | [_] => Ok(self.words.first().map(String::as_str)),
            _ => Err(self.misuse(error!("it takes one {what} at most").hint("put quotes around one that has spaces"))),
        }
    }
}

impl Command {
    pub fn start(&self, line: &[String]) -> Exit {
        let program = format!("natron {}", self.name);
        let format = flag("--format", "format", Text("NAME"), "");
        let flags: Vec<_> = self.flags.iter().copied().fold(FLAGS.to_vec(), |all, more| [&all, more].concat());
        let parsed = optparse::parse(&[&flags[..], &[format]].concat(), line);
        let Parsed { options, words } = parsed.map_err(|problem| Failure::usage(&program, &problem))?;
        let formats = self.formats.join(", ");
        if options.flag("help") {
            let options = format!("{}\n  {:<30}Print as one of {formats}", optparse::help(&flags), "--format=NAME");
            return show(&format!("Usage: {program} [options]{}\n\nOptions:{options}", self.usage));
        }
        let named = options.get_str("format");
        let format = self.formats.iter().find(|format| named.as_deref().is_none_or(|name| name == **format));
        let unknown = || {
            error!("there is no format `{}`", named.clone().unwrap_or_default()).hint(format!("use one of {formats}"))
        };
        let format = format.ok_or_else(|| Failure::usage(&program, &unknown()))?;
        let Answer { text, data, is_bad } = (self.run)(&Request { program, options, words, format })?;
        stream::print(&if matches!(*format, "json" | "sarif") { as_json(&data)? } else { harmless(&text) })?;
        Ok(if is_bad { status::FAILED } else { status::OK })
    }
}

fn as_json(data: &Value) -> Result<String> {
    json::dump(data, &DumpOptions { indent: Some(2), repr_others: true, ..DumpOptions::default() })
}

/// Text from a minion's grains must not drive the terminal.
fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "?")
}

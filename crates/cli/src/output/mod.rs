//! Salt's outputters, byte for byte.

mod highstate;
mod keys;
mod nested;
mod palette;
mod simple;
mod table;

use std::fs::{File, OpenOptions};
use std::path::Path;

use natron_config::OutputConfig;
use natron_data::{Dict, Result, Value, dict, error, pformat};

use self::palette::Palette;
use crate::optparse::Takes::{Nothing, Number, Text};
use crate::optparse::{Flag, flag};
use crate::stream;

#[rustfmt::skip]
pub(crate) const FLAGS: &[Flag] = &[
    flag("--out, --output", "output", Text("NAME"), "Print as nested, highstate, json, yaml, txt, table, raw or quiet"),
    flag("--out-indent, --output-indent", "output_indent", Number("N"), "Indent by N spaces; a negative N gives one line"),
    flag("--out-file, --output-file", "output_file", Text("FILE"), "Write the result to a file"),
    flag("--out-file-append, --output-file-append", "output_file_append", Nothing, "Add to that file, not replace it"),
    flag("--no-color, --no-colour", "no_color", Nothing, "Never use colour"),
    flag("--force-color, --force-colour", "force_color", Nothing, "Use colour even without a terminal"),
    flag("--state-output, --state_output", "state_output", Text("MODE"), "Show states in full, terse, mixed, changes or filter"),
    flag("--state-verbose, --state_verbose", "state_verbose", Text("BOOL"), "With False, hide states that changed nothing"),
];

/// Formats results, and sends them to standard output or to a file.
pub(crate) struct Printer {
    config: OutputConfig,
    palette: Palette,
}

impl Printer {
    /// Fails if the output file cannot be written, which is better known before a run than after it.
    pub fn new(config: &OutputConfig) -> Result<Self> {
        if let Some(path) = &config.output_file {
            open(path, config.output_file_append)?;
        }
        Ok(Self { config: config.clone(), palette: Palette::new(config) })
    }

    pub fn is_json(&self) -> bool {
        self.config.output.as_deref() == Some("json")
    }

    /// Prints words that are meant for a person. A program that reads JSON from standard output must not get them.
    pub fn say(&self, text: &str) -> Result<()> {
        if self.is_json() {
            stream::note(text);
            return Ok(());
        }
        stream::print(text)
    }

    /// Prints each function's manual, as data if that is what is being read.
    pub fn show_manuals(&self, manuals: Dict) -> Result<()> {
        if self.is_json() {
            return self.show(&manuals.into(), None, false);
        }
        for (name, manual) in manuals.items() {
            stream::print(&format!("{name}:\n{manual}\n"))?;
        }
        Ok(())
    }

    /// Says which job has been left running.
    pub fn show_jid(&self, sentence: &str, jid: &str) -> Result<()> {
        self.say(sentence)?;
        if self.is_json() { self.show(&dict! { "jid" => jid }.into(), None, false) } else { Ok(()) }
    }

    /// Prints the result of a function that ran on this machine.
    pub fn print(&self, result: Value, outputter: Option<&str>, failed: bool) -> Result<()> {
        // The process is about to end, and freeing a large result piece by piece takes time.
        let returns = std::mem::ManuallyDrop::new(Value::from(dict! { "local" => result }));
        self.show(&returns, outputter, failed)
    }

    /// Prints a value, with the outputter that the user chose or else the one that suits it.
    pub fn show(&self, value: &Value, outputter: Option<&str>, failed: bool) -> Result<()> {
        // In Salt, asking for `highstate` only means "the usual".
        let chosen = self.config.output.as_deref().filter(|name| *name != "highstate").or(outputter);
        value.check_size()?;
        let text = self.format(chosen.unwrap_or("nested"), value, failed)?;
        match (text.trim_end(), &self.config.output_file) {
            ("", _) => Ok(()),
            (text, None) => stream::print(text),
            (text, Some(path)) => {
                stream::write(open(path, true)?, &format!("{text}\n")).map_err(|problem| unwritable(path, &problem))
            }
        }
    }

    /// Most outputters expect each minion's result under its id.
    pub fn format(&self, outputter: &str, whole: &Value, failed: bool) -> Result<String> {
        let mut out = String::new();
        let indent = self.config.output_indent.as_ref();
        match (outputter, whole.as_dict()) {
            ("highstate", Some(returns)) if highstate::fits(returns) => highstate::write(&mut out, self, returns),
            ("key", Some(listing)) if keys::fits(listing) => keys::write(&mut out, self, listing),
            ("no_return", Some(absences)) => keys::write_absences(&mut out, self, absences),
            ("json", _) => out = simple::json(whole, indent)?,
            ("yaml", _) => out = simple::yaml(whole, indent)?,
            ("pprint", _) => out = pformat(whole, simple::width(indent).unwrap_or(1))?,
            ("txt" | "text", Some(returns)) => out = simple::txt(returns),
            ("raw" | "txt" | "text", _) => out = whole.to_string(),
            ("newline_values_only", _) => out = simple::values_only(whole),
            ("table", _) => table::write(&mut out, self, whole),
            ("quiet", _) => {}
            _ => {
                if !matches!(outputter, "nested" | "highstate" | "grains" | "key" | "no_return") {
                    tracing::error!("Natron has no outputter `{}`, and uses `nested`", outputter.escape_debug());
                }
                nested::write(&mut out, self, whole, self.config.nested_indent, failed);
            }
        }
        Ok(out)
    }

    /// Text from a machine must not drive the terminal.
    fn harmless<'a>(&self, text: &'a str) -> std::borrow::Cow<'a, str> {
        if self.config.strip_colors && text.contains('\x1b') { text.replace('\x1b', "?").into() } else { text.into() }
    }
}

fn open(path: &Path, append: bool) -> Result<File> {
    OpenOptions::new()
        .create(true)
        .write(true)
        .append(append)
        .truncate(!append)
        .open(path)
        .map_err(|problem| unwritable(path, &problem))
}

fn unwritable(path: &Path, problem: &std::io::Error) -> natron_data::Diagnostic {
    error!("cannot write the output to {}: {problem}", path.display())
}

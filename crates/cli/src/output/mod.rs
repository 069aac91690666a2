//! Salt's outputters, byte for byte.

mod highstate;
mod nested;
mod palette;
mod simple;

use std::fs::{File, OpenOptions};
use std::path::Path;

use natron_config::OutputConfig;
use natron_data::{Dict, Result, Value, dict, error, pformat};

use self::palette::Palette;
use crate::stream;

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

    /// Prints a function's result, with the outputter that the user chose or else the function's own.
    pub fn print(&self, result: Value, outputter: Option<&str>, failed: bool) -> Result<()> {
        // In Salt, asking for `highstate` only means "the usual".
        let chosen = self.config.output.as_deref().filter(|name| *name != "highstate").or(outputter);
        let returns = dict! { "local" => result };
        Value::from(returns.clone()).check_size()?;
        let text = self.format(chosen.unwrap_or("nested"), &returns, failed)?;
        // The process is about to end, and freeing a large result piece by piece takes time.
        std::mem::forget(returns);
        match (text.trim_end(), &self.config.output_file) {
            ("", _) => Ok(()),
            (text, None) => stream::print(text),
            (text, Some(path)) => {
                stream::write(open(path, true)?, &format!("{text}\n")).map_err(|problem| unwritable(path, &problem))
            }
        }
    }

    /// `returns` holds each minion's result under its id.
    pub fn format(&self, outputter: &str, returns: &Dict, failed: bool) -> Result<String> {
        let (whole, indent) = (Value::from(returns.clone()), self.config.output_indent.as_ref());
        let mut out = String::new();
        match outputter {
            "highstate" if highstate::fits(returns) => highstate::write(&mut out, self, returns),
            "json" => out = simple::json(&whole, indent)?,
            "yaml" => out = simple::yaml(&whole, indent)?,
            "pprint" => out = pformat(&whole, simple::width(indent).unwrap_or(1))?,
            "raw" => out = whole.to_string(),
            "txt" | "text" => out = simple::txt(returns),
            "newline_values_only" => out = simple::values_only(returns),
            "quiet" => {}
            _ => {
                if !matches!(outputter, "nested" | "highstate" | "grains") {
                    log::error!("Natron has no outputter `{outputter}`, and uses `nested`");
                }
                nested::write(&mut out, self, &whole, self.config.nested_indent, failed);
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

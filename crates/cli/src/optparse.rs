//! Reads a command line as Python's optparse does, which scripts written for Salt rely on: options may follow the
//! function, a long one may be shortened while it stays unique, short ones combine, and `--` ends them.

use std::fmt::Write;
use std::io;

use natron_data::{Diagnostic, Dict, Result, Value, bail, error, punctuation};

/// One option. The same row gives its parsing and its help.
#[derive(Clone, Copy)]
pub(crate) struct Flag {
    /// Its spellings, with commas and spaces between them.
    pub names: &'static str,
    /// The configuration option that it sets.
    pub key: &'static str,
    pub takes: Takes,
    /// Empty for an option that is left out of the help.
    pub help: &'static str,
}

/// What follows an option, and the word for it in the help.
#[derive(Clone, Copy)]
pub(crate) enum Takes {
    Nothing,
    Text(&'static str),
    Number(&'static str),
    /// Text, collected in a list each time that the option is given.
    Many(&'static str),
    /// Items with commas between them, to which each use of the option adds.
    Items(&'static str),
    /// An option of Salt's that Natron lacks, and refuses by name.
    Unsupported,
}

pub(crate) const fn flag(names: &'static str, key: &'static str, takes: Takes, help: &'static str) -> Flag {
    Flag { names, key, takes, help }
}

pub(crate) const fn lacked(names: &'static str) -> Flag {
    flag(names, names, Takes::Unsupported, "")
}

#[derive(Default)]
pub(crate) struct Parsed {
    /// The options that were given, by key.
    pub options: Dict,
    pub words: Vec<String>,
}

fn spellings(flags: &[Flag]) -> impl Iterator<Item = (&'static str, &Flag)> {
    flags.iter().flat_map(|flag| flag.names.split(", ").map(move |name| (name, flag)))
}

/// Reads a command line, and with `--args-stdin` the rest of it from standard input.
pub(crate) fn parse(flags: &[Flag], line: &[String]) -> Result<Parsed> {
    let mut parsed = Parsed::default();
    parsed.read(flags, line)?;
    if parsed.options.flag("args_stdin") {
        let input =
            io::read_to_string(io::stdin()).map_err(|problem| error!("cannot read standard input: {problem}"))?;
        parsed.read(flags, &input.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect::<Vec<_>>())?;
    }
    Ok(parsed)
}

impl Parsed {
    /// Adds the options and words of a command line.
    pub fn read(&mut self, flags: &[Flag], line: &[String]) -> Result<()> {
        let mut rest = line.iter().map(String::as_str);
        while let Some(word) = rest.next() {
            if word == "--" {
                self.words.extend(rest.by_ref().map(str::to_owned));
            } else if word.starts_with("--") {
                let (name, attached) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
                self.set(long(flags, name)?, name, attached, &mut rest)?;
            } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                self.short(flags, letters, &mut rest)?;
            } else {
                refuse_pasted_option(flags, word)?;
                self.words.push(word.to_owned());
            }
        }
        Ok(())
    }

    fn short<'a>(&mut self, flags: &[Flag], letters: &'a str, rest: &mut impl Iterator<Item = &'a str>) -> Result<()> {
        for (at, letter) in letters.char_indices() {
            let name = format!("-{letter}");
            let (_, flag) = spellings(flags).find(|(known, _)| *known == name).ok_or_else(|| {
                let usual = "put `--` before an argument that starts with a dash".to_owned();
                error!("no such option: {name}").hint(punctuation::hint(&name).unwrap_or(usual))
            })?;
            if !matches!(flag.takes, Takes::Nothing) {
                return self.set(flag, &name, Some(&letters[at + 1..]).filter(|value| !value.is_empty()), rest);
            }
            self.set(flag, &name, None, rest)?;
        }
        Ok(())
    }

    fn set<'a>(
        &mut self,
        flag: &Flag,
        name: &str,
        attached: Option<&'a str>,
        rest: &mut impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let mut argument =
            || attached.or_else(|| rest.next()).ok_or_else(|| error!("{name} option requires 1 argument"));
        let value = match flag.takes {
            Takes::Unsupported => bail!("Natron does not support the option {name}"),
            Takes::Nothing if attached.is_some() => bail!("{name} option does not take a value"),
            Takes::Nothing => Value::Bool(true),
            Takes::Text(_) => argument()?.into(),
            Takes::Number(_) => {
                Value::Int(argument()?.trim().parse().map_err(|_| error!("option {name}: invalid integer value"))?)
            }
            Takes::Many(_) => {
                let mut values = self.options.get(flag.key).and_then(|earlier| earlier.to_vec()).unwrap_or_default();
                values.push(argument()?.into());
                values.into()
            }
            Takes::Items(_) => match self.options.get(flag.key) {
                Some(earlier) => format!("{earlier},{}", argument()?).into(),
                None => argument()?.into(),
            },
        };
        // Wrapper scripts rely on the last one counting, as it does in Salt.
        let takes_one = matches!(flag.takes, Takes::Text(_) | Takes::Number(_));
        if takes_one && self.options.get(flag.key).is_some_and(|earlier| earlier != value) {
            crate::stream::note(&format!("[WARNING ] {name} takes one value, so only the last that is given counts"));
        }
        self.options.insert(flag.key, value);
        Ok(())
    }
}

fn long<'a>(flags: &'a [Flag], name: &str) -> Result<&'a Flag> {
    let candidates: Vec<_> = spellings(flags).filter(|(known, _)| known.starts_with(name)).collect();
    let names = || candidates.iter().map(|(known, _)| *known).collect::<Vec<_>>().join(", ");
    match (candidates.iter().find(|(known, _)| *known == name), candidates.first()) {
        (Some((_, flag)), _) => Ok(flag),
        (None, Some((_, first))) if candidates.iter().all(|(_, flag)| flag.key == first.key) => Ok(first),
        (None, Some(_)) => Err(error!("ambiguous option: {name} ({}?)", names())),
        (None, None) => {
            let unknown = error!("no such option: {name}").suggest(name, spellings(flags).map(|(known, _)| known));
            Err(punctuation::hint(name).into_iter().fold(unknown, Diagnostic::hint))
        }
    }
}

/// Web pages turn `--local` into `–local`, which would otherwise be passed to the function.
fn refuse_pasted_option(flags: &[Flag], word: &str) -> Result<()> {
    let bare = word.trim_start_matches(|c: char| c == '-' || (!c.is_ascii() && !c.is_alphanumeric()));
    let name = bare.split('=').next().unwrap_or_default();
    let Some(hint) = punctuation::hint(&word[..word.len() - bare.len()]) else { return Ok(()) };
    match spellings(flags).find(|(known, _)| known.trim_start_matches('-') == name) {
        Some((meant, _)) => Err(error!("the option {meant} is not written with plain dashes").hint(hint)),
        None => Ok(()),
    }
}

/// The options, one to a line.
pub(crate) fn help(flags: &[Flag]) -> String {
    const COLUMN: usize = 30;
    let mut out = String::new();
    for flag in flags.iter().filter(|flag| !flag.help.is_empty()) {
        let shown = flag.names.split(", ").take(if flag.names.starts_with("--") { 1 } else { 2 });
        let mut names = shown.collect::<Vec<_>>().join(", ");
        if let Takes::Text(word) | Takes::Number(word) | Takes::Many(word) | Takes::Items(word) = flag.takes {
            names = format!("{names}={word}");
        }
        _ = write!(out, "\n  {names:<COLUMN$}{}", flag.help);
    }
    out
}

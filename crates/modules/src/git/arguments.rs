//! What the execution functions share.

use natron_api::{FromValue, Params};
use natron_data::{Dict, List, Result, Value};

use super::program::{Access, Git, Word};
use crate::{Ctx, words};

#[derive(Params)]
pub(super) struct Repository {
    /// The repository's absolute path.
    pub cwd: String,
    pub access: Access,
}

impl Repository {
    pub fn open(self, ctx: &Ctx) -> Result<Git<'_>> {
        Git::new(ctx, &self.cwd, self.access)
    }
}

/// A list of arguments, or a line that is split as a shell would.
#[derive(Default)]
pub(super) struct Words(pub Vec<String>);

impl FromValue for Words {
    const KIND: &'static str = "text or list";

    fn from_value(value: &Value) -> Result<Self> {
        let mut words = match value {
            Value::None => Vec::new(),
            Value::List(_) => Vec::from_value(value)?,
            line => words::split(&line.to_str())?,
        };
        words.pop_if(|last| last == "--");
        Ok(Self(words))
    }
}

#[derive(Params)]
pub(super) struct Options {
    /// More options for git's subcommand.
    #[default("")]
    opts: Words,
    /// Options for git itself, such as `-c NAME=VALUE`.
    #[default("")]
    git_opts: Words,
}

impl Options {
    /// A command's arguments, with the user's options between `head` and `tail`.
    pub fn line<'a>(&'a self, head: &[&'a str], tail: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let words = |words: &'a Words| words.0.iter().map(String::as_str);
        words(&self.git_opts)
            .chain(head.iter().copied().filter(|word| !word.is_empty()))
            .chain(words(&self.opts))
            .chain(tail)
            .collect()
    }

    pub fn has(&self, flags: &[&str]) -> bool {
        self.opts.0.iter().any(|own| flags.contains(&own.as_str()))
    }
}

/// The flag, or what [`Options::line`] leaves out.
pub(super) fn flag(is_set: bool, flag: &str) -> &str {
    if is_set { flag } else { "" }
}

/// A list, or text with commas.
pub(super) fn listed(value: &Option<Value>) -> Result<Vec<Word>> {
    value.iter().flat_map(natron_api::words::list).map(|word| Word::from_value(&word.trim().into())).collect()
}

pub(super) fn lines(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

/// Adds an item to the list under a key.
pub(super) fn append(lists: &Dict, key: &str, item: &str) {
    match lists.get(key) {
        Some(Value::List(items)) => items.push(item),
        _ => lists.insert(key, List::from_iter([item])),
    }
}

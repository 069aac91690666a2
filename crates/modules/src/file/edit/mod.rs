//! States and functions that change part of a text file. Each works out the whole new text, and then replaces the
//! file in one step.

mod block;
mod comment;
mod ends;
mod keyvalue;
mod line;
mod replace;

use std::path::{Path, PathBuf};

use natron_api::{FromValue, Inspection, Outcome, Params, Plan};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::Host;

pub(super) use self::block::{BLOCKREPLACE, BlockReplace};
pub(super) use self::comment::{COMMENT, COMMENT_LINE, Comment, UNCOMMENT, Uncomment};
pub(super) use self::ends::{APPEND, Append, PREPEND, Prepend, WRITE};
pub(super) use self::keyvalue::KeyValue;
pub(super) use self::line::{LINE, Line};
pub(super) use self::replace::{REPLACE, Replace, SEARCH};
use super::paths::{absolute, missing, text};
use super::payload::is_binary;
use crate::source::{Source, Variables, Verification};
use crate::{Ctx, diff};

/// A file, what it holds, and what it should.
struct Edit {
    /// Where links lead.
    path: PathBuf,
    old: Vec<u8>,
    new: Vec<u8>,
}

impl Edit {
    fn open_any(host: &Host, name: &str) -> Result<Self> {
        let path = host.follow(absolute(host, name)?)?;
        if !host.exists(&path) {
            return Err(missing(format!("{name}: file not found")));
        }
        let old = host.read(&path)?;
        Ok(Self { path, new: old.clone(), old })
    }

    fn open(host: &Host, name: &str) -> Result<Self> {
        let edit = Self::open_any(host, name)?;
        if is_binary(&edit.old) {
            bail!("Cannot perform string replacements on a binary file: {name}");
        }
        Ok(edit)
    }

    /// A file that is missing is taken to be empty. Says whether it exists.
    fn open_or_start(host: &Host, name: &str) -> Result<(Self, bool)> {
        let path = absolute(host, name)?;
        if host.exists(&path) {
            return Ok((Self::open(host, name)?, true));
        }
        Ok((Self { path: host.follow(path)?, old: Vec::new(), new: Vec::new() }, false))
    }

    fn text(&self) -> Result<&str> {
        str::from_utf8(&self.old).or_else(|_| bail!("{} is not UTF-8 text", self.path.display()))
    }

    fn is_change(&self) -> bool {
        self.old != self.new
    }

    fn diff(&self) -> String {
        diff::unified(&self.old, &self.new)
    }

    /// The diff, or in its place, whether there is one.
    fn report(&self, show_changes: bool) -> Value {
        if show_changes { self.diff().into() } else { self.is_change().into() }
    }

    fn commit(&self, host: &Host, backup: &Backup) -> Result<()> {
        if !self.is_change() {
            return Ok(());
        }
        if let Some(copy) = backup.beside(&self.path) {
            host.write_over(copy, &self.old, host.require(&self.path)?.attributes())?;
        }
        host.edit(&self.path, &self.new)
    }

    /// The plan of a state whose only change is this edit, which it reports as `diff`.
    fn plan(self, host: &Host, backup: Backup, diff: Value) -> Inspection<'_> {
        if !self.is_change() {
            return Outcome::unchanged("No changes needed to be made").into();
        }
        let changes = dict! { "diff" => diff };
        let done = Outcome::changed("Changes were made", changes.clone());
        Plan::new("Changes would be made", changes, move || self.commit(host, &backup).map(|()| done))
            .rehearsed()
            .into()
    }
}

/// What to add to a file's name for the copy of its old content. False makes no copy.
#[derive(Default)]
pub(super) struct Backup(Option<String>);

impl FromValue for Backup {
    const KIND: &'static str = "text, or false";

    fn from_value(value: &Value) -> Result<Self> {
        Ok(Self(value.is_truthy().then(|| value.to_string())))
    }
}

impl Backup {
    fn beside(&self, path: &Path) -> Option<PathBuf> {
        Some(format!("{}{}", text(path), self.0.as_ref()?).into())
    }
}

/// Text that comes from other files.
#[derive(Params)]
struct Sources {
    /// A file that holds the text.
    source: Option<String>,
    /// Its hash, if it is a download.
    source_hash: Option<String>,
    /// Several files that hold the text.
    sources: Vec<String>,
    /// Their hashes.
    source_hashes: Vec<Option<String>>,
    /// The template engine to render them with.
    #[default("jinja")]
    template: Value,
    variables: Variables,
}

impl Sources {
    fn texts(&self, ctx: &Ctx, target: &Path) -> Result<Vec<String>> {
        if self.source.is_some() && !self.sources.is_empty() {
            bail!("source and sources are mutually exclusive");
        }
        let hashes = self.source_hashes.iter().chain(std::iter::repeat(&None));
        let all = self.source.iter().map(|source| (source, &self.source_hash)).chain(self.sources.iter().zip(hashes));
        all.map(|(source, hash)| self.text(ctx, source, hash.as_deref(), target)).collect()
    }

    fn text(&self, ctx: &Ctx, source: &str, hash: Option<&str>, target: &Path) -> Result<String> {
        let source = Source::choose(ctx, &source.into(), &Verification::by_hash(hash)?, target)?;
        let local = source.fetch(ctx)?;
        let bytes = match self.template.as_str().filter(|engine| !engine.is_empty()) {
            Some(engine) => source.location.render(ctx, &local, engine, &self.variables.over(Dict::new()))?,
            None => ctx.host().read(local)?,
        };
        String::from_utf8(bytes).or_else(|_| bail!("{} is not UTF-8 text", source.location))
    }
}

/// Ends the last line, if it is open.
fn close_last_line(text: &mut Vec<u8>, ending: &str) {
    if !text.is_empty() && !text.ends_with(b"\n") {
        text.extend(ending.as_bytes());
    }
}

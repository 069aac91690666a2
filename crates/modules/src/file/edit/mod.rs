//! States and functions that change part of a text file. Each works out the whole new text, and then replaces the
//! file in one step.

mod block;
mod comment;
mod ends;
mod keyvalue;
mod line;
mod markers;
mod replace;
mod sources;

use std::path::{Path, PathBuf};

use natron_api::{FromValue, Inspection, Outcome, Plan};
use natron_data::{Result, Value, dict, error};
use natron_host::{Content, Host};

pub(super) use self::block::{BLOCKREPLACE, BlockReplace};
pub(super) use self::comment::{COMMENT, COMMENT_LINE, Comment, UNCOMMENT, Uncomment};
pub(super) use self::ends::{APPEND, Append, PREPEND, Prepend, WRITE};
pub(super) use self::keyvalue::KeyValue;
pub(super) use self::line::{LINE, Line};
pub(super) use self::replace::{REPLACE, Replace, SEARCH};
use super::paths::{absolute, missing, text};
use crate::Ctx;
use crate::encoding::Encoding;
use crate::textfile::TextFile;

/// How much of a file is looked at to tell whether it is binary.
const SAMPLE: usize = 512;

/// A file that is missing is taken to be empty.
fn open_or_start(host: &Host, name: &str, encoding: Option<Encoding>) -> Result<TextFile> {
    let file = TextFile::read_as(host, host.follow(absolute(host, name)?)?, encoding)?;
    if encoding.is_none() && file.old.bytes().take(SAMPLE).any(|byte| byte == 0) {
        return Err(error!("Cannot perform string replacements on a binary file: {name}")
            .hint("if it is UTF-16 text, add `encoding: utf-16`"));
    }
    Ok(file)
}

fn open(host: &Host, name: &str, encoding: Option<Encoding>) -> Result<TextFile> {
    let file = open_or_start(host, name, encoding)?;
    if file.exists { Ok(file) } else { Err(missing(format!("{name}: file not found"))) }
}

/// The diff, or in its place, whether there is one.
fn report(file: &TextFile, show_changes: bool) -> Value {
    if show_changes { file.diff().into() } else { file.is_change().into() }
}

fn commit(host: &Host, file: &TextFile, backup: &Backup) -> Result<()> {
    if !file.is_change() {
        return Ok(());
    }
    let bytes = file.bytes()?;
    backup.save(host, &file.path)?;
    host.edit(&file.path, &bytes)
}

/// The plan of a state whose only change is this edit, which it reports as `diff`.
fn plan(host: &Host, file: TextFile, backup: Backup, show_changes: bool) -> Inspection<'_> {
    if !file.is_change() {
        return Outcome::unchanged("No changes needed to be made").into();
    }
    let changes = dict! { "diff" => report(&file, show_changes) };
    let done = Outcome::changed("Changes were made", changes.clone());
    Plan::new("Changes would be made", changes, move || commit(host, &file, &backup).map(|()| done)).rehearsed().into()
}

/// One argument of each state of the run that has the running one's function and file, its own included.
fn sibling_arguments(ctx: &Ctx, argument: &str) -> Vec<String> {
    crate::siblings::of_running_state(ctx).iter().filter_map(|low| Some(low.get(argument)?.to_string())).collect()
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

    fn save(&self, host: &Host, path: &Path) -> Result<()> {
        match self.beside(path) {
            Some(copy) => host.write_over(copy, Content::File(path), host.require(path)?.attributes()),
            None => Ok(()),
        }
    }
}

//! Adding text at either end of a file.

use natron_api::{Inspection, Outcome, Params, Plan, Rest, State, function};
use natron_data::regex::{Flags, Pattern};
use natron_data::text::split_lines;
use natron_data::{Result, Value, bail, dict};
use natron_host::Attributes;

use super::{Backup, Edit, Sources, close_last_line};
use crate::file::paths::{expand, provide_parent};
use crate::{Ctx, diff};

#[derive(Params)]
struct Addition {
    /// The file's absolute path. It is made if it is missing.
    name: String,
    /// The text, or a list of texts. Each is added unless the file has it.
    text: Option<Value>,
    /// Make missing folders above it.
    #[default(false)]
    makedirs: bool,
    sources: Sources,
    /// Show the diff.
    #[default(true)]
    show_changes: bool,
}

impl Addition {
    /// The lines of the texts that `is_there` does not find.
    fn lines(&self, ctx: &Ctx, edit: &Edit, is_there: impl Fn(&str) -> Result<bool>) -> Result<Vec<String>> {
        let texts = match (self.sources.texts(ctx, &edit.path)?, &self.text) {
            (texts, _) if !texts.is_empty() => texts,
            (_, Some(text)) => {
                text.to_vec().unwrap_or_else(|| vec![text.clone()]).iter().map(Value::to_string).collect()
            }
            (_, None) => bail!("No text found to add: give `text` or `source`"),
        };
        let mut lines = Vec::new();
        for text in texts {
            if !is_there(&text)? {
                lines.extend(split_lines(&text).map(|(line, _)| format!("{line}\n")));
            }
        }
        Ok(lines)
    }

    fn plan(self, ctx: &Ctx, edit: Edit, exists: bool, diff: String, done: String) -> Inspection<'_> {
        let (host, name) = (ctx.host(), self.name);
        if exists && !edit.is_change() {
            return Outcome::unchanged(format!("File {name} is in correct state")).into();
        }
        let diff = if self.show_changes { diff } else { "<show_changes=False>".into() };
        let changes = if edit.is_change() {
            dict! { "diff" => &diff }
        } else {
            dict! {}
        };
        let (comment, predicted) = match exists {
            true => (format!("File {name} is set to be updated"), changes.clone()),
            false => (format!("File {name} is set to be created\n{diff}"), dict! { "new" => name }),
        };
        let apply = move || {
            provide_parent(host, &edit.path, self.makedirs, Attributes::default())?;
            host.edit(&edit.path, &edit.new).map(|()| Outcome::changed(done, changes))
        };
        Plan::new(comment, predicted, apply).rehearsed().into()
    }
}

/// Whether the words of `text` fill whole lines of `file`, with any white space or none between them.
fn has_words(file: &[u8], text: &str) -> bool {
    let starts = file.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(index, _)| index + 1);
    [0].into_iter().chain(starts).any(|start| {
        let rest = text
            .split_ascii_whitespace()
            .try_fold(&file[start..], |rest, word| rest.trim_ascii_start().strip_prefix(word.as_bytes()));
        rest.is_some_and(|rest| rest.iter().take_while(|byte| **byte != b'\n').all(u8::is_ascii_whitespace))
    })
}

/// Adds text to the end of a file, unless it is there.
#[derive(Params)]
pub(crate) struct Append {
    addition: Addition,
    /// With false, the text is looked for exactly, or as a regular expression.
    #[default(true)]
    ignore_whitespace: bool,
}

impl State<Ctx> for Append {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (mut edit, exists) = Edit::open_or_start(ctx.host(), &self.addition.name)?;
        let old = diff::decode(&edit.old).into_owned();
        let lines = self.addition.lines(ctx, &edit, |text| match self.ignore_whitespace {
            true => Ok(has_words(&edit.old, text)),
            false if old.contains(text) => Ok(true),
            false => {
                Pattern::new(text.as_bytes(), Flags::MULTILINE).map_or(Ok(false), |regex| regex.is_found(&edit.old))
            }
        })?;
        if !lines.is_empty() {
            close_last_line(&mut edit.new, "\n");
            edit.new.extend(lines.concat().into_bytes());
        }
        // This state alone diffs lines without their endings, which leaves a blank line after each header.
        let bare = |text: &str| split_lines(text).map(|(line, _)| line.to_owned()).collect::<Vec<_>>();
        let diff = diff::pieces(&bare(&old), &[bare(&old), bare(&lines.concat())].concat(), ("", "")).join("\n");
        Ok(self.addition.plan(ctx, edit, exists, diff, format!("Appended {} lines", lines.len())))
    }

    refuses_extras!();
}

/// Adds text to the start of a file, unless it is there.
#[derive(Params)]
pub(crate) struct Prepend {
    addition: Addition,
    /// The text must be the file's first lines, whatever else it holds.
    #[default(false)]
    header: bool,
}

impl State<Ctx> for Prepend {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (mut edit, exists) = Edit::open_or_start(ctx.host(), &self.addition.name)?;
        let lines = self.addition.lines(ctx, &edit, |text| Ok(!self.header && has_words(&edit.old, text)))?;
        let head =
            diff::decode(&edit.old).lines().take(lines.len()).map(|line| format!("{line}\n")).collect::<Vec<_>>();
        if head != lines {
            edit.new.splice(..0, lines.concat().into_bytes());
        }
        let diff = edit.diff();
        Ok(self.addition.plan(ctx, edit, exists, diff, format!("Prepended {} lines", lines.len())))
    }

    refuses_extras!();
}

#[derive(Params)]
pub(crate) struct Lines {
    /// The lines.
    lines: Rest,
    /// The lines, for those that hold `=`.
    args: Vec<Value>,
}

impl Lines {
    /// How many there are, and their text.
    fn text(self) -> (usize, Vec<u8>) {
        let lines = if self.args.is_empty() { self.lines.0 } else { self.args };
        (lines.len(), lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect())
    }
}

/// Adds lines to the end of a file.
#[function]
pub(crate) fn append(ctx: &Ctx, path: String, lines: Lines) -> Result<String> {
    let (mut edit, (count, text)) = (Edit::open_any(ctx.host(), &path)?, lines.text());
    close_last_line(&mut edit.new, "\n");
    edit.new.extend(text);
    edit.commit(ctx.host(), &Backup(None)).map(|()| format!("Wrote {count} lines to \"{path}\""))
}

/// Adds lines to the start of a file.
#[function]
pub(crate) fn prepend(ctx: &Ctx, path: String, lines: Lines) -> Result<String> {
    let ((edit, _), (count, text)) = (Edit::open_or_start(ctx.host(), &path)?, lines.text());
    ctx.host().edit(edit.path, &[text, edit.old].concat()).map(|()| format!("Prepended {count} lines to \"{path}\""))
}

/// Replaces a file's content with lines.
#[function]
pub(crate) fn write(ctx: &Ctx, path: String, lines: Lines) -> Result<String> {
    let (count, text) = lines.text();
    ctx.host().edit(expand(ctx.host(), &path), &text).map(|()| format!("Wrote {count} lines to \"{path}\""))
}

//! Adding text at either end of a file.

use natron_api::{FromValue, Inspection, Outcome, Params, Plan, Rest, State, function};
use natron_data::{Dict, Result, Value, bail, dict, warning};
use natron_host::Attributes;

use super::open_or_start;
use super::sources::Sources;
use crate::encoding::Encoded;
use crate::file::paths::{absolute, expand, missing, provide_parent};
use crate::textfile::{TextFile, shown, terminated};
use crate::{Ctx, diff};

#[derive(Params)]
struct Addition {
    /// The file's absolute path. It is made if it is missing.
    name: String,
    /// The text, or a list of texts. Each is added unless the file has it.
    #[verbatim]
    text: Option<Value>,
    /// Make missing directories above it.
    #[default(false)]
    makedirs: bool,
    sources: Sources,
    /// Show the diff.
    #[default(true)]
    show_changes: bool,
    encoded: Encoded,
}

impl Addition {
    fn open(&self, ctx: &Ctx) -> Result<TextFile> {
        open_or_start(ctx.host(), &self.name, self.encoded.encoding)
    }

    fn texts(&self, ctx: &Ctx, file: &TextFile) -> Result<Vec<String>> {
        let sourced = self.sources.texts(ctx, &file.path, None, self.encoded.encoding)?;
        match &self.text {
            Some(text) if sourced.is_empty() => {
                let texts = Vec::<Value>::from_value(text)?;
                texts.iter().map(|text| self.sources.render(ctx, text.to_string())).collect()
            }
            Some(text) if text.is_truthy() => {
                ctx.warn(warning!("`text` is not added, because a source takes its place"));
                Ok(sourced)
            }
            None if sourced.is_empty() => bail!("No text found to add: give `text` or `source`"),
            _ => Ok(sourced),
        }
    }

    /// The lines of the texts that `is_there` does not find, each with its line break.
    fn missing_lines(&self, ctx: &Ctx, file: &TextFile, is_there: impl Fn(&str) -> bool) -> Result<String> {
        let mut lines = String::new();
        for text in self.texts(ctx, file)? {
            let text = terminated(&self.encoded.fit(text)?.replace("\r\n", "\n"));
            if !is_there(&text) {
                lines += &text;
            }
        }
        Ok(lines)
    }

    fn plan(self, ctx: &Ctx, file: TextFile, diff: String, done: String) -> Inspection<'_> {
        let host = ctx.host();
        let name = self.name;
        if file.exists && !file.is_change() {
            return Outcome::unchanged(format!("File {name} is in correct state")).into();
        }
        let diff = if self.show_changes { diff } else { "<show_changes=False>".into() };
        let changes = if file.is_change() {
            dict! { "diff" => &diff }
        } else {
            Dict::new()
        };
        let (comment, predicted) = match file.exists {
            true => (format!("File {name} is set to be updated"), changes.clone()),
            false => (format!("File {name} is set to be created\n{diff}"), dict! { "new" => name }),
        };
        let apply = move || {
            let bytes = file.bytes()?;
            provide_parent(host, &file.path, self.makedirs, Attributes::default())?;
            host.edit(&file.path, &bytes).map(|()| Outcome::changed(done, changes))
        };
        Plan::new(comment, predicted, apply).rehearsed().into()
    }
}

/// Whether the words of `text` fill whole lines of `file`, with any white space or none between them.
fn has_words(file: &str, text: &str) -> bool {
    let starts = file.match_indices('\n').map(|(index, _)| index + 1);
    [0].into_iter().chain(starts).any(|start| {
        let rest = text
            .split_ascii_whitespace()
            .try_fold(&file[start..], |rest, word| rest.trim_ascii_start().strip_prefix(word));
        rest.is_some_and(|rest| rest.bytes().take_while(|byte| *byte != b'\n').all(|byte| byte.is_ascii_whitespace()))
    })
}

/// Adds text to the end of a file, unless it is there.
#[derive(Params)]
#[manages(Path)]
pub(crate) struct Append {
    addition: Addition,
    /// With false, the file must have the text's lines exactly.
    #[default(true)]
    ignore_whitespace: bool,
}

impl State<Ctx> for Append {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = self.addition.open(ctx)?;
        let whole_lines = format!("\n{}", terminated(&file.old));
        let added = self.addition.missing_lines(ctx, &file, |text| match self.ignore_whitespace {
            true => has_words(&file.old, text),
            false => whole_lines.contains(&format!("\n{text}")),
        })?;
        if !added.is_empty() {
            file.text = terminated(&file.old) + &added;
        }
        // This state alone diffs lines without their endings, which leaves a blank line after each header.
        let bare = |text: &str| text.lines().map(shown).collect::<Vec<_>>();
        let diff = diff::pieces(&bare(&file.old), &bare(&file.text), ("", "")).join("\n");
        Ok(self.addition.plan(ctx, file, diff, format!("Appended {} lines", added.lines().count())))
    }

    refuses_extras!();
}

/// Adds text to the start of a file, unless it is there.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(crate) struct Prepend {
    addition: Addition,
    /// The text must be the file's first lines, whatever else it holds.
    #[default(false)]
    header: bool,
}

impl State<Ctx> for Prepend {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = self.addition.open(ctx)?;
        let added = self.addition.missing_lines(ctx, &file, |text| !self.header && has_words(&file.old, text))?;
        if !terminated(&file.old).starts_with(&added) {
            file.text.insert_str(0, &added);
        }
        let diff = file.diff();
        Ok(self.addition.plan(ctx, file, diff, format!("Prepended {} lines", added.lines().count())))
    }

    refuses_extras!();
}

#[derive(Params)]
pub(crate) struct Lines {
    /// The lines.
    lines: Rest,
    /// The lines, for those that hold `=`.
    args: Vec<Value>,
    encoded: Encoded,
}

impl Lines {
    fn given(&self) -> &[Value] {
        if self.args.is_empty() { &self.lines.0 } else { &self.args }
    }

    fn text(&self) -> Result<String> {
        self.encoded.fit(self.given().iter().map(|line| format!("{line}\n")).collect())
    }

    fn open(&self, ctx: &Ctx, path: &str) -> Result<TextFile> {
        TextFile::read_as(ctx.host(), absolute(ctx.host(), path)?, self.encoded.encoding)
    }
}

/// Adds lines to the end of a file.
#[function]
pub(crate) fn append(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    lines: Lines,
) -> Result<String> {
    let mut file = lines.open(ctx, &path)?;
    if !file.exists {
        return Err(missing(format!("{path}: file not found")));
    }
    file.text = terminated(&file.old) + &lines.text()?;
    file.save(ctx.host())?;
    Ok(format!("Wrote {} lines to \"{path}\"", lines.given().len()))
}

/// Adds lines to the start of a file.
#[function]
pub(crate) fn prepend(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    lines: Lines,
) -> Result<String> {
    let mut file = lines.open(ctx, &path)?;
    file.text.insert_str(0, &lines.text()?);
    ctx.host().edit(&file.path, &file.bytes()?)?;
    Ok(format!("Prepended {} lines to \"{path}\"", lines.given().len()))
}

/// Replaces a file's content with lines.
#[function]
pub(crate) fn write(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    lines: Lines,
) -> Result<String> {
    ctx.host().edit(expand(ctx.host(), &path), &lines.encoded.encode(lines.text()?)?)?;
    Ok(format!("Wrote {} lines to \"{path}\"", lines.given().len()))
}

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::regex::{Flags, Pattern};
use natron_data::{Dict, Result, Value, bail, dict};

use super::{Backup, Edit};
use crate::Ctx;
use crate::file::access::{Mode, Ownership};
use crate::file::paths::{expand, missing};

#[derive(Params)]
pub(crate) struct LineChange {
    /// The line's text.
    content: Option<String>,
    /// Text or a regular expression that finds the line to replace or delete. It defaults to `content`.
    match_: Option<String>,
    /// `ensure`, `replace`, `delete` or `insert`.
    mode: Option<String>,
    /// `start` or `end`, to insert there on every run.
    location: Option<String>,
    /// Finds the one line that it goes before.
    before: Option<String>,
    /// Finds the one line that it goes after.
    after: Option<String>,
    /// Show the diff.
    #[default(true)]
    show_changes: bool,
    /// Keep a copy of the old file, with the time in its name.
    #[default(false)]
    backup: bool,
    /// For the function: a missing file is not an error.
    #[default(false)]
    quiet: bool,
    /// Indent it like its neighbour.
    #[default(true)]
    indent: bool,
}

/// A file's lines with their endings. If the last one is ended, an empty one follows it.
struct Lines(Vec<String>);

impl Lines {
    fn new(text: &str) -> Self {
        Self(text.split_inclusive('\n').chain(text.ends_with('\n').then_some("")).map(str::to_owned).collect())
    }

    /// The lines that hold the pattern as text, or match it.
    fn find(&self, pattern: Option<&str>) -> Result<Vec<usize>> {
        let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else { return Ok(Vec::new()) };
        // Text that is no regular expression can still be found as it is.
        let regex = Pattern::new(pattern, Flags::DOTALL).ok();
        let mut found = Vec::new();
        for (index, line) in self.0.iter().enumerate() {
            if line.contains(pattern) || regex.as_ref().map_or(Ok(false), |regex| regex.is_found(line))? {
                found.push(index);
            }
        }
        Ok(found)
    }

    fn anchor(&self, argument: &str, pattern: &Option<String>) -> Result<Option<usize>> {
        match self.find(pattern.as_deref())?[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => bail!("Found more than expected occurrences in \"{argument}\" expression"),
        }
    }

    /// Ends each line but the last, as its neighbour is ended.
    fn join(&self) -> String {
        let mut ending = if self.0.iter().find(|line| line.ends_with('\n')).is_some_and(|it| it.ends_with("\r\n")) {
            "\r\n"
        } else {
            "\n"
        };
        let mut text = String::new();
        for (index, line) in self.0.iter().enumerate() {
            if line.ends_with('\n') || index + 1 == self.0.len() {
                ending = if line.ends_with("\r\n") { "\r\n" } else { "\n" };
                text += line;
            } else {
                text.extend([line.trim_end(), ending]);
            }
        }
        text
    }
}

impl LineChange {
    fn apply_to(&self, edit: &mut Edit) -> Result<()> {
        let mut lines = Lines::new(edit.text()?);
        let Some(mode) = self.mode.as_deref().map(str::to_lowercase) else {
            bail!("Mode was not defined. How to process the file?")
        };
        let is_anchored = self.before.is_some() || self.after.is_some();
        let pattern =
            self.match_.as_deref().filter(|it| !it.is_empty()).or(self.content.as_deref().filter(|_| !is_anchored));
        match (mode.as_str(), &self.content) {
            ("delete", _) => {
                // Only the lines that equal the first match go.
                let doomed = lines.find(pattern)?.first().map(|first| lines.0[*first].clone());
                lines.0.retain(|line| Some(line) != doomed.as_ref());
            }
            ("replace", Some(content)) => {
                if let Some(&first) = lines.find(pattern)?.first() {
                    lines.0[first] = self.indented(content, &lines.0[first]);
                }
            }
            ("insert", Some(content)) if self.location.is_some() => self.insert_at_edge(&mut lines, content)?,
            ("insert" | "ensure", Some(content)) => self.place(&mut lines, content, mode == "ensure")?,
            ("replace" | "insert" | "ensure", None) => bail!("Content can only be empty if mode is delete"),
            _ => bail!("Unknown mode: \"{mode}\""),
        }
        edit.new = lines.join().into_bytes();
        Ok(())
    }

    fn indented(&self, content: &str, like: &str) -> String {
        let margin = &like[..like.len() - like.trim_start_matches([' ', '\t']).len()];
        if self.indent { format!("{margin}{}", content.trim_start()) } else { content.to_owned() }
    }

    fn insert_at_edge(&self, Lines(lines): &mut Lines, content: &str) -> Result<()> {
        match self.location.as_deref() {
            Some("start") if lines.is_empty() => lines.push(format!("{content}\n")),
            Some("start") => lines.insert(0, content.trim_end().to_owned()),
            Some("end") => lines.push(lines.last().map_or(content.to_owned(), |last| self.indented(content, last))),
            _ => bail!("`location` must be start or end"),
        }
        Ok(())
    }

    fn place(&self, lines: &mut Lines, content: &str, ensure: bool) -> Result<()> {
        let (after, before) = (lines.anchor("after", &self.after)?, lines.anchor("before", &self.before)?);
        let lines = &mut lines.0;
        // Where it goes, the line that it is indented like, and the line that may be it already.
        let (at, model, neighbour) = match (after, before) {
            (Some(_), Some(before)) if !ensure => (before, before, before.checked_sub(1)),
            (Some(after), Some(before)) if after + 1 == before => (before, after, None),
            (Some(after), Some(before)) if after + 2 == before => {
                lines[after + 1] = self.indented(content, &lines[after]);
                return Ok(());
            }
            (Some(_), Some(_)) if lines.iter().any(|line| line.trim_start() == content) => return Ok(()),
            (Some(_), Some(_)) => bail!("Found more than one line between boundaries \"before\" and \"after\"."),
            (Some(after), None) => (after + 1, after, Some(after + 1)),
            (None, Some(before)) if ensure => {
                (before, before.checked_sub(1).unwrap_or(lines.len() - 1), before.checked_sub(1))
            }
            (None, Some(before)) => (before, before, before.checked_sub(1)),
            (None, None) if self.before.is_some() || self.after.is_some() => {
                return Err(missing("Neither before or after was found in file".into()));
            }
            (None, None) => {
                bail!("the line needs `before` or `after`, or in insert mode a `location`, to say where it goes")
            }
        };
        let is_there = neighbour.and_then(|index| lines.get(index)).is_some_and(|line| match self.indent {
            true => line.trim() == content.trim(),
            false => line.trim_end() == content.trim_end(),
        });
        if !is_there {
            lines.insert(at, self.indented(content, &lines[model]));
        }
        Ok(())
    }

    fn backup(&self) -> Backup {
        Backup(self.backup.then(|| jiff::Zoned::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string()))
    }
}

/// Puts one line in a file, replaces it or deletes it.
#[derive(Params)]
pub(crate) struct Line {
    /// The file's absolute path.
    name: String,
    change: LineChange,
    /// Make the file if it is missing.
    #[default(false)]
    create: bool,
    ownership: Ownership,
    /// The file's mode.
    file_mode: Mode,
}

impl State<Ctx> for Line {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, change, create, ownership, file_mode } = self;
        let host = ctx.host();
        let (mut edit, exists) = Edit::open_or_start(host, &name)?;
        if !exists && !create {
            return Err(missing(format!("{name}: file not found")));
        }
        change.apply_to(&mut edit)?;
        let (file, report) = (host.stat(&edit.path)?, edit.report(change.show_changes));
        if file.is_some_and(|file| ownership.differences(host, file_mode, &file).is_empty()) {
            return Ok(edit.plan(host, change.backup(), report));
        }
        // As in Salt, making the file and setting its owner are not among the changes.
        let changes = if edit.is_change() {
            dict! { "diff" => report }
        } else {
            Dict::new()
        };
        let done = Outcome::changed("Changes were made", changes.clone());
        let apply = move || {
            match file {
                Some(file) => ownership
                    .enforce(host, file_mode, &edit.path, &file)
                    .and_then(|()| edit.commit(host, &change.backup()))?,
                None => host.write_over(&edit.path, &edit.new, ownership.attributes(host, file_mode)?)?,
            }
            Ok(done)
        };
        Ok(Plan::new("Changes would be made", changes, apply).rehearsed().into())
    }

    refuses_extras!();
}

/// Puts one line in a file, replaces it or deletes it. Returns the diff, or false.
#[function]
pub(crate) fn line(ctx: &Ctx, path: String, change: LineChange) -> Result<Value> {
    if change.quiet && !ctx.host().is_file(expand(ctx.host(), &path)) {
        return Ok(false.into());
    }
    let mut edit = Edit::open(ctx.host(), &path)?;
    change.apply_to(&mut edit)?;
    edit.commit(ctx.host(), &change.backup())?;
    Ok(edit.report(change.show_changes && edit.is_change()))
}

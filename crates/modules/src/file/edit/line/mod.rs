mod editor;

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Result, Value, dict};

use super::{Backup, commit, open, open_or_start, plan, report, sibling_arguments};
use crate::Ctx;
use crate::encoding::Encoding;
use crate::file::access::{Mode, Ownership};
use crate::file::paths::{expand, missing};

/// An argument that the mode does not use is not read.
#[derive(Params)]
pub(crate) struct LineChange {
    /// The line's text.
    #[verbatim]
    content: Option<Value>,
    /// Text or a regular expression that finds the lines to replace or delete. It defaults to `content`.
    #[verbatim]
    match_: Option<Value>,
    /// `ensure`, `replace`, `delete` or `insert`.
    mode: Option<String>,
    /// `start` or `end`, to add the line there unless the file has it.
    location: Option<Value>,
    /// Finds the one line that it goes before.
    #[verbatim]
    before: Option<Value>,
    /// Finds the one line that it goes after.
    #[verbatim]
    after: Option<Value>,
    /// Show the diff.
    #[default(true)]
    show_changes: bool,
    /// Keep a copy of the old file, with the time in its name.
    #[default(false)]
    backup: bool,
    /// A missing file is not an error, nor is having no line to replace.
    #[default(false)]
    quiet: bool,
    /// Indent it like its neighbour.
    #[default(true)]
    indent: bool,
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
}

impl LineChange {
    fn backup(&self) -> Backup {
        Backup(self.backup.then(|| jiff::Zoned::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string()))
    }
}

/// Puts a line in a file, replaces it or deletes it. It fails if it finds neither a line to replace nor the new one.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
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
        let mut file = open_or_start(host, &name, change.encoding)?;
        if !file.exists && !create {
            let message = format!("{name}: file not found");
            return if change.quiet { Ok(Outcome::unchanged(message).into()) } else { Err(missing(message)) };
        }
        change.edit(&mut file, &sibling_arguments(ctx, "content"))?;
        let found = host.stat(&file.path)?;
        if found.is_some_and(|found| ownership.differences(host, file_mode, &found).is_empty()) {
            return Ok(plan(host, file, change.backup(), change.show_changes));
        }
        // As in Salt, a diff is all that is reported, where there is one.
        let changes = match found {
            _ if file.is_change() => dict! { "diff" => report(&file, change.show_changes) },
            Some(found) => ownership.differences(host, file_mode, &found),
            None => dict! { "new" => format!("file {name} created") },
        };
        let done = Outcome::changed("Changes were made", changes.clone());
        let apply = move || {
            match found {
                Some(found) => {
                    ownership.enforce(host, file_mode, &file.path, &found)?;
                    commit(host, &file, &change.backup())?;
                }
                None => host.write_over(&file.path, &file.bytes()?, ownership.attributes(host, file_mode)?)?,
            }
            Ok(done)
        };
        Ok(Plan::new("Changes would be made", changes, apply).rehearsed().into())
    }

    refuses_extras!();
}

/// Puts a line in a file, replaces it or deletes it. Returns the diff, or false.
#[function]
pub(crate) fn line(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    mut change: LineChange,
) -> Result<Value> {
    let host = ctx.host();
    if change.quiet && !host.is_file(expand(host, &path)) {
        return Ok(false.into());
    }
    // Its false says that there was no line to replace.
    change.quiet = true;
    let mut file = open(host, &path, change.encoding)?;
    change.edit(&mut file, &[])?;
    commit(host, &file, &change.backup())?;
    Ok(report(&file, change.show_changes && file.is_change()))
}

use natron_api::{FromValue, Ignored, Inspection, Outcome, Params, State, function};
use natron_data::regex::{self, Flags, Pattern};
use natron_data::{Result, Value, bail, error};
use natron_host::Host;

use super::{Backup, Edit, close_last_line};
use crate::encoding::Encoding;
use crate::file::paths::expand;
use crate::{Ctx, diff};

/// Python's regular expression flags: a number, a name, or a list of names.
#[derive(Clone, Copy)]
pub(crate) struct RegexFlags(Flags);

impl FromValue for RegexFlags {
    const KIND: &'static str = "number, or list of names";

    fn from_value(value: &Value) -> Result<Self> {
        if let Some(bits) = value.as_int() {
            return Flags::from_bits(bits).map(Self).ok_or_else(|| error!("Invalid re flags: {bits}"));
        }
        let add = |all: Flags, name: &String| {
            Ok(all | Flags::from_name(name).ok_or_else(|| error!("Invalid re flag given: {name}"))?)
        };
        Vec::<String>::from_value(value)?.iter().try_fold(Flags::NONE, add).map(Self)
    }
}

#[derive(Params)]
pub(crate) struct Replacement {
    /// A Python regular expression.
    pattern: String,
    /// What replaces each match. `\1` and `\g<name>` are its groups.
    repl: String,
    /// The most matches to replace, or 0 for all.
    #[default(0)]
    count: usize,
    /// Flags for the expression, such as `[IGNORECASE, MULTILINE]`.
    #[default(8)]
    flags: RegexFlags,
    _bufsize: Ignored,
    /// With no match, add the text at the end.
    #[default(false)]
    append_if_not_found: bool,
    /// With no match, add the text at the start.
    #[default(false)]
    prepend_if_not_found: bool,
    /// The text to add, if it is not `repl`.
    not_found_content: Option<String>,
    /// What to add to the name for a copy of the old file.
    #[default(".bak")]
    backup: Backup,
    /// Show the diff.
    #[default(true)]
    show_changes: bool,
    /// Do nothing if the file is missing.
    #[default(false)]
    ignore_if_missing: bool,
    /// Backslashes in `repl` are themselves.
    #[default(false)]
    backslash_literal: bool,
    /// The file's encoding. Without it, the expression matches bytes.
    encoding: Option<Encoding>,
}

impl Replacement {
    /// The edit, and what to report of it. `None` for a missing file that may be ignored.
    fn edit(&self, host: &Host, name: &str) -> Result<Option<(Edit, Value)>> {
        if self.append_if_not_found && self.prepend_if_not_found {
            bail!("Only one of append and prepend_if_not_found is permitted");
        }
        if self.ignore_if_missing && !host.exists(expand(host, name)) {
            return Ok(None);
        }
        let template = if self.backslash_literal { self.repl.replace('\\', r"\\") } else { self.repl.clone() };
        let Some(encoding) = self.encoding else {
            let mut edit = Edit::open(host, name)?;
            let (new, count) = Pattern::new(self.pattern.as_bytes(), self.flags.0)?.subn(
                template.as_bytes(),
                &edit.old,
                self.count,
            )?;
            edit.new = self.add_if_not_found(new, count)?;
            let report = edit.report(self.show_changes);
            return Ok(Some((edit, report)));
        };
        let mut edit = Edit::open_any(host, name)?;
        let (old, false) = encoding.decode(&edit.old) else { bail!("{name} is not in the encoding given") };
        let (new, count) = Pattern::new(self.pattern.as_str(), self.flags.0)?.subn(&template, &old, self.count)?;
        let new = self.add_if_not_found(new.into_bytes(), count)?;
        if new != old.as_bytes() {
            edit.new = encoding.encode(&String::from_utf8_lossy(&new), "strict")?;
        }
        let report =
            if self.show_changes { diff::unified(old.as_bytes(), &new).into() } else { edit.is_change().into() };
        Ok(Some((edit, report)))
    }

    fn add_if_not_found(&self, mut text: Vec<u8>, matches: usize) -> Result<Vec<u8>> {
        let content = self.not_found_content.as_ref().unwrap_or(&self.repl);
        if matches > 0 || !(self.append_if_not_found || self.prepend_if_not_found) {
            return Ok(text);
        }
        // With `flags` that leave out MULTILINE, Salt would not see what it added last time.
        let added = format!(r"^{}\r?$", regex::escape(content));
        if Pattern::new(added.as_bytes(), self.flags.0 | Flags::MULTILINE)?.is_found(&text)? {
            return Ok(text);
        }
        let line = format!("{content}\n").into_bytes();
        if self.prepend_if_not_found {
            return Ok([line, text].concat());
        }
        close_last_line(&mut text, "\n");
        Ok([text, line].concat())
    }
}

/// Replaces the matches of a regular expression in a file.
#[derive(Params)]
pub(crate) struct Replace {
    /// The file's absolute path.
    name: String,
    replacement: Replacement,
}

impl State<Ctx> for Replace {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        Ok(match self.replacement.edit(ctx.host(), &self.name)? {
            Some((edit, report)) => edit.plan(ctx.host(), self.replacement.backup, report),
            None => Outcome::unchanged("No changes needed to be made").into(),
        })
    }

    refuses_extras!();
}

/// Replaces the matches of a regular expression in a file, and returns the diff.
#[function(".. backup dry_run search_only show_changes ignore_if_missing preserve_inode")]
pub(crate) fn replace(
    ctx: &Ctx,
    path: String,
    replacement: Replacement,
    /** Change nothing. */
    #[default(false)]
    dry_run: bool,
    /** Only say whether there is a match. */
    #[default(false)]
    search_only: bool,
    _preserve_inode: Ignored,
) -> Result<Value> {
    if search_only {
        let Replacement { pattern, flags, ignore_if_missing, .. } = replacement;
        return search(ctx, path, pattern, flags, Ignored, ignore_if_missing, false).map(Value::from);
    }
    let Some((edit, report)) = replacement.edit(ctx.host(), &path)? else { return Ok(false.into()) };
    if !dry_run {
        edit.commit(ctx.host(), &replacement.backup)?;
    }
    Ok(report)
}

/// Whether a regular expression matches anywhere in a file.
#[function]
pub(crate) fn search(
    ctx: &Ctx,
    path: String,
    pattern: String,
    #[default(8)] flags: RegexFlags,
    _bufsize: Ignored,
    #[default(false)] ignore_if_missing: bool,
    #[default(false)] multiline: bool,
) -> Result<bool> {
    if ignore_if_missing && !ctx.host().exists(expand(ctx.host(), &path)) {
        return Ok(false);
    }
    Pattern::new(pattern.as_bytes(), flags.0 | Flags::MULTILINE.when(multiline))?
        .is_found(&Edit::open(ctx.host(), &path)?.old)
}

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::regex::{self, Flags, Pattern};
use natron_data::{Diagnostic, Result, Value, bail, dict};

use super::{Backup, Edit};
use crate::file::paths::missing;
use crate::{Ctx, diff};

#[derive(Params)]
pub(crate) struct Marking {
    /// A regular expression that matches the start of the lines, without their comment mark.
    regex: String,
    /// The comment mark.
    #[default("#")]
    char: String,
}

impl Marking {
    /// The expression after `lead`. Flags such as `(?i)` stay in front, and a `^` is dropped.
    fn after(&self, lead: &str, keep_end: bool) -> Result<Pattern<[u8]>> {
        let flags = self.regex.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
        let flags = flags.filter(|(letters, _)| letters.chars().all(|letter| "aiLmsux".contains(letter)));
        let (flags, rest) = self.regex.split_at(flags.map_or(0, |(letters, _)| letters.len() + 3));
        let rest = rest.trim_start_matches('^');
        let rest = rest.strip_suffix('$').filter(|rest| !keep_end && !rest.ends_with('\\')).unwrap_or(rest);
        let lead = lead.replace("MARK", &regex::escape(&self.char));
        Pattern::new(format!("{flags}{lead}(?:{rest})").as_bytes(), Flags::MULTILINE)
    }

    fn not_found(&self) -> Diagnostic {
        missing(format!("{}: Pattern not found", self.regex))
    }

    /// Adds or removes the mark, and returns the lines that changed as they were and as they are.
    fn apply_to(&self, edit: &mut Edit, add: bool) -> Result<[Vec<u8>; 2]> {
        let pattern = self.after(if add { "" } else { r"MARK\s*" }, true)?;
        let [mut new, mut were, mut are] = [const { Vec::new() }; 3];
        for line in edit.old.split_inclusive(|byte| *byte == b'\n') {
            if pattern.match_start(line)?.is_none() {
                new.extend(line);
                continue;
            }
            let marks = line.iter().take_while(|byte| self.char.as_bytes().contains(byte)).count();
            let changed = if add { [self.char.as_bytes(), line].concat() } else { line[marks..].to_vec() };
            were.extend(line);
            are.extend(&changed);
            new.extend(changed);
        }
        edit.new = new;
        Ok([were, are])
    }

    /// `goal` must match the new text.
    fn plan<'a>(
        &self,
        ctx: &'a Ctx,
        name: &str,
        edit: Edit,
        backup: Backup,
        goal: &Pattern<[u8]>,
        verb: &str,
    ) -> Result<Inspection<'a>> {
        if !goal.is_found(&edit.new)? {
            bail!("Expected {} lines not found", verb.to_lowercase());
        }
        let comment = format!("{verb} lines successfully");
        if !edit.is_change() {
            return Ok(Outcome::unchanged(comment).into());
        }
        let diff = edit.diff();
        let prediction = format!("File {name} is set to be updated\n{}", diff.trim_end());
        let apply =
            move || edit.commit(ctx.host(), &backup).map(|()| Outcome::changed(comment, dict! { "diff" => diff }));
        Ok(Plan::new(prediction, dict! { name => "updated" }, apply).rehearsed().into())
    }
}

/// Comments out the lines of a file that match a regular expression.
#[derive(Params)]
pub(crate) struct Comment {
    /// The file's absolute path.
    name: String,
    marking: Marking,
    /// What to add to the name for a copy of the old file.
    #[default(".bak")]
    backup: Backup,
    /// Succeed if no line matches.
    #[default(false)]
    ignore_missing: bool,
}

impl State<Ctx> for Comment {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, marking, backup, ignore_missing } = self;
        let (mut edit, commented) = (Edit::open(ctx.host(), &name)?, marking.after("MARK", false)?);
        if marking.after(r"^(?!\s*MARK)\s*", false)?.is_found(&edit.old)? {
            marking.apply_to(&mut edit, true)?;
            return marking.plan(ctx, &name, edit, backup, &commented, "Commented");
        }
        match commented.is_found(&edit.old)? {
            true => Ok(Outcome::unchanged("Pattern already commented").into()),
            false if ignore_missing => {
                Ok(Outcome::unchanged("Pattern not found and ignore_missing set to True").into())
            }
            false => Err(marking.not_found()),
        }
    }

    refuses_extras!();
}

/// Removes the comment mark from the lines of a file that match a regular expression.
#[derive(Params)]
pub(crate) struct Uncomment {
    /// The file's absolute path.
    name: String,
    marking: Marking,
    /// What to add to the name for a copy of the old file.
    #[default(".bak")]
    backup: Backup,
}

impl State<Ctx> for Uncomment {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, marking, backup } = self;
        let (mut edit, uncommented) = (Edit::open(ctx.host(), &name)?, marking.after(r"^[ \t]*", true)?);
        if marking.after(r"MARK[ \t]*", true)?.is_found(&edit.old)? {
            marking.apply_to(&mut edit, false)?;
            return marking.plan(ctx, &name, edit, backup, &uncommented, "Uncommented");
        }
        if !uncommented.is_found(&edit.old)? {
            return Err(marking.not_found());
        }
        Ok(Outcome::unchanged("Pattern already uncommented").into())
    }

    refuses_extras!();
}

/// Adds the comment mark to matching lines, or with `cmnt` false, removes it. Returns their diff, or false.
#[function]
pub(crate) fn comment_line(
    ctx: &Ctx,
    path: String,
    marking: Marking,
    #[default(true)] cmnt: bool,
    #[default(".bak")] backup: Backup,
) -> Result<Value> {
    let mut edit = Edit::open(ctx.host(), &path)?;
    let [were, are] = marking.apply_to(&mut edit, cmnt)?;
    edit.commit(ctx.host(), &backup)?;
    Ok(if were.is_empty() { false.into() } else { diff::unified(&were, &are).into() })
}

/// Comments out matching lines. Returns their diff, or false.
#[function]
pub(crate) fn comment(ctx: &Ctx, path: String, marking: Marking, #[default(".bak")] backup: Backup) -> Result<Value> {
    comment_line(ctx, path, marking, true, backup)
}

/// Removes the comment mark from matching lines. Returns their diff, or false.
#[function]
pub(crate) fn uncomment(ctx: &Ctx, path: String, marking: Marking, #[default(".bak")] backup: Backup) -> Result<Value> {
    comment_line(ctx, path, marking, false, backup)
}

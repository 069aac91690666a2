use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::regex::{self, Flags, Regex};
use natron_data::{Diagnostic, Result, Value, bad_argument, dict};

use super::{Backup, commit, open};
use crate::encoding::Encoded;
use crate::file::paths::missing;
use crate::textfile::{TextFile, indentation, to_bytes};
use crate::{Ctx, diff};

#[derive(Params)]
pub(crate) struct Marking {
    /// A regular expression that matches the start of the lines, without their comment mark. The lines may be
    /// indented, unless it starts with `^`.
    regex: String,
    /// The comment mark.
    #[default("#")]
    char: String,
}

impl Marking {
    /// Flags such as `(?i)`, and the rest of the expression.
    fn parts(&self) -> (&str, &str) {
        let flags = self.regex.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
        let flags = flags.filter(|(letters, _)| letters.chars().all(|letter| "aiLmsux".contains(letter)));
        self.regex.split_at(flags.map_or(0, |(letters, _)| letters.len() + 3))
    }

    /// The expression after `lead`, in which `MARK` is the comment mark.
    fn after(&self, lead: &str) -> Result<Regex> {
        if self.char.is_empty() {
            return Err(bad_argument!("char", "is empty"));
        }
        let (flags, rest) = self.parts();
        let lead = lead.replace("MARK", &format!("(?:{})", regex::escape(&self.char)));
        Regex::new(&format!("{flags}{lead}(?:{})", rest.trim_start_matches('^')), Flags::MULTILINE)
    }

    /// What may come before the start of a line's text.
    fn margin(&self) -> &'static str {
        if self.parts().1.starts_with('^') { "^" } else { r"^[ \t]*" }
    }

    /// A comment may have a note after the text that `$` ends.
    fn is_commented_in(&self, text: &str) -> Result<bool> {
        let regex = self.regex.strip_suffix('$').filter(|rest| !rest.ends_with('\\')).unwrap_or(&self.regex);
        Self { regex: regex.to_owned(), char: self.char.clone() }.after(r"MARK[ \t]*")?.is_found(text)
    }

    fn not_found(&self) -> Diagnostic {
        missing(format!("{}: Pattern not found", self.regex))
    }

    /// Adds or removes the mark, and returns the diff of just the lines that changed.
    fn edit(&self, file: &mut TextFile, add: bool) -> Result<String> {
        let pattern = self.after(&format!("{}{}", self.margin(), if add { "" } else { r"MARK+[ \t]*" }))?;
        let [mut text, mut before, mut after] = [const { String::new() }; 3];
        for line in file.old.split_inclusive('\n') {
            let new = if add { self.commented(&pattern, line) } else { self.uncommented(&pattern, line) }?;
            if new != line {
                before += line;
                after += &new;
            }
            text += &new;
        }
        file.text = text;
        Ok(diff::unified(&to_bytes(&before), &to_bytes(&after)))
    }

    fn commented(&self, pattern: &Regex, line: &str) -> Result<String> {
        // Some lines that start with the mark are not comments, such as `#include`. The expression then names it.
        let marks =
            |text: &str| text.trim_start().split(self.char.as_str()).take_while(|piece| piece.is_empty()).count();
        let is_comment =
            line.trim_start().starts_with(&self.char) && marks(line) > marks(self.parts().1.trim_start_matches('^'));
        let is_due = !is_comment && pattern.match_start(line)?.is_some();
        Ok(if is_due { format!("{}{line}", self.char) } else { line.to_owned() })
    }

    fn uncommented(&self, pattern: &Regex, line: &str) -> Result<String> {
        let mut line = line.to_owned();
        while pattern.match_start(&line)?.is_some() {
            let (margin, rest) = line.split_at(indentation(&line).len());
            let bare = rest.trim_start_matches(self.char.as_str());
            if bare == rest {
                break;
            }
            line = format!("{margin}{bare}");
        }
        Ok(line)
    }
}

fn plan<'a>(ctx: &'a Ctx, name: &str, file: TextFile, backup: Backup, verb: &str) -> Inspection<'a> {
    let diff = file.diff();
    let prediction = format!("File {name} is set to be updated\n{}", diff.trim_end());
    let done = Outcome::changed(format!("{verb} lines successfully"), dict! { "diff" => diff });
    let apply = move || commit(ctx.host(), &file, &backup).map(|()| done);
    Plan::new(prediction, dict! { name => "updated" }, apply).rehearsed().into()
}

/// Comments out the lines of a file that match a regular expression.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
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
    encoded: Encoded,
}

impl State<Ctx> for Comment {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, marking, backup, ignore_missing, encoded } = self;
        let mut file = open(ctx.host(), &name, encoded.encoding)?;
        marking.edit(&mut file, true)?;
        if file.is_change() {
            Ok(plan(ctx, &name, file, backup, "Commented"))
        } else if marking.is_commented_in(&file.old)? {
            Ok(Outcome::unchanged("Pattern already commented").into())
        } else if ignore_missing {
            Ok(Outcome::unchanged("Pattern not found and ignore_missing set to True").into())
        } else {
            Err(marking.not_found())
        }
    }

    refuses_extras!();
}

/// Removes the comment mark from the lines of a file that match a regular expression.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(crate) struct Uncomment {
    /// The file's absolute path.
    name: String,
    marking: Marking,
    /// What to add to the name for a copy of the old file.
    #[default(".bak")]
    backup: Backup,
    encoded: Encoded,
}

impl State<Ctx> for Uncomment {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, marking, backup, encoded } = self;
        let mut file = open(ctx.host(), &name, encoded.encoding)?;
        marking.edit(&mut file, false)?;
        if file.is_change() {
            Ok(plan(ctx, &name, file, backup, "Uncommented"))
        } else if marking.after(r"^[ \t]*")?.is_found(&file.old)? {
            Ok(Outcome::unchanged("Pattern already uncommented").into())
        } else {
            Err(marking.not_found())
        }
    }

    refuses_extras!();
}

/// Adds the comment mark to matching lines, or with `cmnt` false, removes it. Returns their diff, or false.
#[function]
pub(crate) fn comment_line(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    marking: Marking,
    /// With false, remove the comment mark.
    #[default(true)]
    cmnt: bool,
    /// What to add to the name for a copy of the old file, or false for no copy.
    #[default(".bak")]
    backup: Backup,
    encoded: Encoded,
) -> Result<Value> {
    let mut file = open(ctx.host(), &path, encoded.encoding)?;
    let diff = marking.edit(&mut file, cmnt)?;
    commit(ctx.host(), &file, &backup)?;
    Ok(if diff.is_empty() { false.into() } else { diff.into() })
}

/// Comments out matching lines. Returns their diff, or false.
#[function]
pub(crate) fn comment(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    marking: Marking,
    /// What to add to the name for a copy of the old file, or false for no copy.
    #[default(".bak")]
    backup: Backup,
    encoded: Encoded,
) -> Result<Value> {
    comment_line(ctx, path, marking, true, backup, encoded)
}

/// Removes the comment mark from matching lines. Returns their diff, or false.
#[function]
pub(crate) fn uncomment(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    marking: Marking,
    /// What to add to the name for a copy of the old file, or false for no copy.
    #[default(".bak")]
    backup: Backup,
    encoded: Encoded,
) -> Result<Value> {
    comment_line(ctx, path, marking, false, backup, encoded)
}

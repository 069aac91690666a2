use natron_api::{FromValue, Ignored, Inspection, Outcome, Params, State, function};
use natron_data::regex::{self, BytesRegex, Flags, Regex};
use natron_data::{Result, Value, error, warning};
use natron_host::Host;

use super::{Backup, commit, open, plan, report};
use crate::Ctx;
use crate::encoding::{Encoding, MARK};
use crate::file::paths::expand;
use crate::textfile::{TextFile, from_bytes, terminated, to_bytes};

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
    /// A Python regular expression. It sees CRLF as `\n`, and no byte order mark, unless it names `\r` or the mark.
    pattern: String,
    /// What replaces each match. `\1` and `\g<name>` are its groups.
    repl: String,
    /// The most matches to replace, or 0 for all.
    #[default(0)]
    count: usize,
    /// Flags for the expression, such as `[IGNORECASE, MULTILINE]`.
    #[default(8)]
    flags: RegexFlags,
    /// The whole file is always searched at once.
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

/// A regular expression for a file: of text if its encoding is given, and otherwise of bytes, as in Salt.
enum Expression {
    Text(Regex),
    Bytes(BytesRegex),
}

impl Expression {
    fn new(pattern: &str, flags: Flags, encoding: Option<Encoding>) -> Result<Self> {
        match encoding {
            Some(_) => Regex::new(pattern, flags).map(Self::Text),
            None => BytesRegex::new(pattern.as_bytes(), flags).map(Self::Bytes),
        }
    }

    fn is_found(&self, text: &str) -> Result<bool> {
        match self {
            Self::Text(regex) => regex.is_found(text),
            Self::Bytes(regex) => regex.is_found(&to_bytes(text)),
        }
    }

    /// The new text, and the number of matches.
    fn replace(&self, template: &str, text: &str, limit: usize) -> Result<(String, usize)> {
        match self {
            Self::Text(regex) => regex.subn(template, text, limit),
            Self::Bytes(regex) => {
                let (bytes, count) = regex.subn(template.as_bytes(), &to_bytes(text), limit)?;
                Ok((from_bytes(&bytes), count))
            }
        }
    }
}

/// Opens a file for a pattern. One that is about carriage returns or the byte order mark must see them.
fn open_for(host: &Host, name: &str, pattern: &str, encoding: Option<Encoding>) -> Result<TextFile> {
    const SPELLINGS: [&str; 7] = ["\r", r"\r", r"\x0d", r"\015", MARK, r"\xef\xbb\xbf", r"\ufeff"];
    let file = open(host, name, encoding)?;
    // Neither an escaped backslash nor a class that keeps clear of line ends asks for one.
    let rest = [r"\\", r"[^\r\n]", r"[^\n\r]"].iter().fold(pattern.to_lowercase(), |rest, part| rest.replace(part, ""));
    Ok(if SPELLINGS.iter().any(|spelling| rest.contains(spelling)) { file.verbatim() } else { file })
}

impl Replacement {
    /// The edited file, and whether there was nothing to go by. `None` for a missing file that may be ignored.
    fn edit(&self, host: &Host, name: &str) -> Result<Option<(TextFile, bool)>> {
        if self.append_if_not_found && self.prepend_if_not_found {
            return Err(
                error!("Only one of append and prepend_if_not_found is permitted").blaming("prepend_if_not_found")
            );
        }
        if self.ignore_if_missing && !host.exists(expand(host, name)) {
            return Ok(None);
        }
        let mut file = open_for(host, name, &self.pattern, self.encoding)?;
        let expression = Expression::new(&self.pattern, self.flags.0, self.encoding)?;
        let (text, matches) = expression.replace(&self.template(), &file.old, self.count)?;
        file.text = text;
        let mut is_in_vain = false;
        if matches == 0 && (self.append_if_not_found || self.prepend_if_not_found) {
            self.add(&mut file, &expression)?;
        } else if matches == 0 {
            is_in_vain = self.fixed_text().is_some_and(|wanted| !file.old.contains(&wanted));
        }
        Ok(Some((file, is_in_vain)))
    }

    fn template(&self) -> String {
        if self.backslash_literal { self.repl.replace('\\', r"\\") } else { self.repl.clone() }
    }

    /// What replaces every match, unless that depends on the match's groups.
    fn fixed_text(&self) -> Option<String> {
        Regex::new("", Flags::NONE).and_then(|empty| empty.sub(&self.template(), "", 1)).ok()
    }

    fn add(&self, file: &mut TextFile, expression: &Expression) -> Result<()> {
        let written = self.not_found_content.as_ref().unwrap_or(&self.repl);
        let Some(mut content) = self.not_found_content.clone().or_else(|| self.fixed_text()) else {
            return Err(error!("nothing matches, and `repl` cannot be added because it refers to groups")
                .hint("give the text to add as `not_found_content`"));
        };
        // The next run would replace it, so it is added in its final form.
        let (settled, _) = expression.replace(&self.template(), &content, self.count)?;
        if expression.replace(&self.template(), &settled, self.count)?.0 == settled {
            content = settled;
        }
        // With `flags` that leave out MULTILINE, Salt would not see what it added last time.
        let added = format!(r"^(?:{}|{})\r?$", regex::escape(&content), regex::escape(written));
        if Regex::new(&added, self.flags.0 | Flags::MULTILINE)?.is_found(&file.old)? {
            return Ok(());
        }
        // An expression that names `\r` sees the file's own line ends.
        let ending = if file.old.contains("\r\n") && !content.ends_with('\r') { "\r\n" } else { "\n" };
        file.text = match self.prepend_if_not_found {
            true => format!("{content}{ending}{}", file.old),
            false if terminated(&file.old) == file.old => format!("{}{content}{ending}", file.old),
            false => format!("{}{ending}{content}{ending}", file.old),
        };
        Ok(())
    }
}

/// Replaces the matches of a regular expression in a file. It warns if it finds neither a match nor the new text.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(crate) struct Replace {
    /// The file's absolute path.
    name: String,
    replacement: Replacement,
}

impl State<Ctx> for Replace {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, replacement } = self;
        let Some((file, is_in_vain)) = replacement.edit(ctx.host(), &name)? else {
            return Ok(Outcome::unchanged("No changes needed to be made").into());
        };
        if is_in_vain {
            ctx.warn(
                warning!("`pattern` was not found in {name}, nor was `repl`, so nothing was set")
                    .hint("if the text must be there, add `append_if_not_found: True`"),
            );
        }
        Ok(plan(ctx.host(), file, replacement.backup, replacement.show_changes))
    }

    refuses_extras!();
}

/// Replaces the matches of a regular expression in a file, and returns the diff.
#[function(".. backup dry_run search_only show_changes ignore_if_missing preserve_inode")]
pub(crate) fn replace(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    replacement: Replacement,
    /// Change nothing.
    #[default(false)]
    dry_run: bool,
    /// Only say whether there is a match.
    #[default(false)]
    search_only: bool,
    /// With false, the file's other hard links keep the old content.
    #[default(true)]
    preserve_inode: bool,
) -> Result<Value> {
    let host = ctx.host();
    if search_only {
        let Replacement { pattern, flags, ignore_if_missing, encoding, .. } = replacement;
        return search(ctx, path, pattern, flags, Ignored, ignore_if_missing, false, encoding).map(Value::from);
    }
    let Some((file, _)) = replacement.edit(host, &path)? else { return Ok(false.into()) };
    if !dry_run && preserve_inode {
        commit(host, &file, &replacement.backup)?;
    } else if !dry_run && file.is_change() {
        replacement.backup.save(host, &file.path)?;
        host.write(&file.path, &file.bytes()?)?;
    }
    Ok(report(&file, replacement.show_changes))
}

/// Whether a regular expression matches anywhere in a file.
#[function]
#[expect(clippy::too_many_arguments, reason = "they are the function's parameters in Salt")]
pub(crate) fn search(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    /// A Python regular expression.
    pattern: String,
    /// Flags for the expression, such as `[IGNORECASE, MULTILINE]`.
    #[default(8)]
    flags: RegexFlags,
    /// The whole file is always searched at once.
    _bufsize: Ignored,
    /// Give false, and not an error, if the file is missing.
    #[default(false)]
    ignore_if_missing: bool,
    /// Add `MULTILINE` to the flags, so that `^` and `$` match at each line.
    #[default(false)]
    multiline: bool,
    /// The file's encoding. Without it, the expression matches bytes.
    encoding: Option<Encoding>,
) -> Result<bool> {
    if ignore_if_missing && !ctx.host().exists(expand(ctx.host(), &path)) {
        return Ok(false);
    }
    let file = open_for(ctx.host(), &path, &pattern, encoding)?;
    Expression::new(&pattern, flags.0 | Flags::MULTILINE.when(multiline), encoding)?.is_found(&file.old)
}

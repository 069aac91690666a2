use natron_api::{Inspection, Params, State, function};
use natron_data::regex::{Flags, Pattern};
use natron_data::{Result, Value, bail};

use super::{Backup, Edit, Sources};
use crate::Ctx;
use crate::encoding::Encoding;
use crate::file::accumulated;
use crate::file::paths::{absolute, missing};

#[derive(Params)]
pub(crate) struct Block {
    /// Text in the line before the block.
    #[default("#-- start managed zone --")]
    marker_start: String,
    /// Text that follows the block.
    #[default("#-- end managed zone --")]
    marker_end: String,
    /// What the block holds.
    #[default("")]
    content: String,
    /// With no markers, add the block at the end.
    #[default(false)]
    append_if_not_found: bool,
    /// With no markers, add the block at the start.
    #[default(false)]
    prepend_if_not_found: bool,
    /// What to add to the name for a copy of the old file.
    #[default(".bak")]
    backup: Backup,
    /// Show the diff.
    #[default(true)]
    show_changes: bool,
    /// Put a line break before the end marker. A state does by default, unless the content ends in one.
    append_newline: Option<bool>,
    /// With no markers, add the block before the first line that matches this regular expression.
    insert_before_match: Option<String>,
    /// With no markers, add the block after the first line that matches this regular expression.
    insert_after_match: Option<String>,
}

impl Block {
    fn edit(&self, ctx: &Ctx, name: &str) -> Result<Edit> {
        let ways = [
            self.append_if_not_found,
            self.prepend_if_not_found,
            self.insert_before_match.is_some(),
            self.insert_after_match.is_some(),
        ];
        if ways.into_iter().filter(|way| *way).count() > 1 {
            bail!("Only one of the *_if_not_found and insert_*_match arguments is permitted");
        }
        let mut edit = Edit::open(ctx.host(), name)?;
        // Latin-1 gives back any bytes as they were.
        let encoding = if edit.text().is_ok() {
            Encoding::Utf8 { mark: edit.old.starts_with(b"\xef\xbb\xbf") }
        } else {
            Encoding::Narrow { limit: 0x100 }
        };
        let (old, _) = encoding.decode(&edit.old);
        let ending =
            if old.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        let new = self.refill(&old, ending)?.map_or_else(|| self.insert(&old, ending), Ok)?;
        edit.new = encoding.encode(&new, "strict")?;
        Ok(edit)
    }

    /// The content, and then the end marker's line from the marker on.
    fn body(&self, end: &str, ending: &str) -> String {
        let content = self.content.replace("\r\n", "\n").replace('\n', ending);
        let separator = if self.append_newline.unwrap_or(!content.ends_with('\n')) { ending } else { "" };
        format!("{content}{separator}{}{ending}", end.trim_end_matches(['\r', '\n']))
    }

    /// The text with every block refilled, if it has any.
    fn refill(&self, old: &str, ending: &str) -> Result<Option<String>> {
        let (mut new, mut is_inside, mut found) = (String::new(), false, false);
        for line in old.split_inclusive('\n') {
            if line.contains(&self.marker_start) || !is_inside {
                is_inside = line.contains(&self.marker_start);
                new += line;
            } else if let Some(end) = line.find(&self.marker_end) {
                new += &self.body(&line[end..], ending);
                (is_inside, found) = (false, true);
            }
        }
        if is_inside {
            bail!("Unterminated marked block. End of file reached before marker_end.");
        }
        Ok(found.then_some(new))
    }

    fn insert(&self, old: &str, ending: &str) -> Result<String> {
        let mut at = (self.prepend_if_not_found.then_some(0)).or(self.append_if_not_found.then_some(old.len()));
        if let Some(pattern) = self.insert_before_match.as_deref().or(self.insert_after_match.as_deref()) {
            let (pattern, mut start) = (Pattern::new(pattern, Flags::NONE)?, 0);
            for line in old.split_inclusive('\n') {
                if pattern.is_found(line)? {
                    at = Some(if self.insert_before_match.is_some() { start } else { start + line.len() });
                    break;
                }
                start += line.len();
            }
        }
        let Some((head, tail)) = at.map(|at| old.split_at(at)) else {
            return Err(missing("Cannot edit marked block. Markers were not found in file.".into()));
        };
        let separator = if head.is_empty() || head.ends_with('\n') { "" } else { ending };
        Ok(format!("{head}{separator}{}{ending}{}{tail}", self.marker_start, self.body(&self.marker_end, ending)))
    }
}

/// Manages the lines between two markers in a file.
#[derive(Params)]
pub(crate) struct BlockReplace {
    /// The file's absolute path.
    name: String,
    block: Block,
    sources: Sources,
}

impl State<Ctx> for BlockReplace {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, mut block, sources } = self;
        let path = absolute(ctx.host(), &name)?;
        for text in accumulated::for_block(ctx, &path) {
            block.content = if block.content.is_empty() { text } else { format!("{}\n{text}", block.content) };
        }
        block.content.extend(sources.texts(ctx, &path)?);
        let edit = block.edit(ctx, &name)?;
        let report = edit.report(block.show_changes);
        Ok(edit.plan(ctx.host(), block.backup, report))
    }

    refuses_extras!();
}

/// Replaces the lines between two markers in a file, and returns the diff.
#[function(".. backup dry_run show_changes append_newline insert_before_match insert_after_match")]
pub(crate) fn blockreplace(
    ctx: &Ctx,
    path: String,
    mut block: Block,
    /** Change nothing. */
    #[default(false)]
    dry_run: bool,
) -> Result<Value> {
    block.append_newline.get_or_insert(false);
    let edit = block.edit(ctx, &path)?;
    if !dry_run {
        edit.commit(ctx.host(), &block.backup)?;
    }
    Ok(edit.report(block.show_changes))
}

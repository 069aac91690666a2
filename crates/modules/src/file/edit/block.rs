use natron_api::{Inspection, Params, State, function};
use natron_data::regex::{Flags, Regex};
use natron_data::{Result, Value, bail, error};

use super::markers::{Bounds, Markers, around};
use super::sources::Sources;
use super::{Backup, commit, open, plan, report, sibling_arguments};
use crate::Ctx;
use crate::encoding::Encoding;
use crate::file::accumulated;
use crate::file::paths::{absolute, missing};
use crate::textfile::{TextFile, terminated};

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
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
}

impl Block {
    /// `others` are the start markers of other blocks in the file.
    fn edit(&self, file: &mut TextFile, others: &[String]) -> Result<()> {
        let markers = self.markers(others)?;
        let body = self.body();
        if body.lines().any(|line| markers.would_split(line)) {
            return Err(error!("the content holds one of the block's markers, so the block could not be found again")
                .hint("choose markers that the content does not have"));
        }
        let lines: Vec<&str> = file.old.split_inclusive('\n').collect();
        let blocks = markers.blocks(&lines)?;
        if blocks.is_empty() {
            let (head, tail) = lines.split_at(self.place(&lines)?);
            let Markers { start, end, .. } = markers;
            file.text = format!("{}{start}\n{body}{end}\n{}", terminated(&head.concat()), tail.concat());
            return Ok(());
        }
        let mut text = String::new();
        let mut done = 0;
        for Bounds { start, end } in blocks {
            text += &lines[done..=start].concat();
            text += &body;
            text += end_line(&markers, lines[start], lines[end], &body);
            done = end + 1;
        }
        file.text = text + &lines[done..].concat();
        Ok(())
    }

    fn markers<'a>(&'a self, others: &'a [String]) -> Result<Markers<'a>> {
        let ways = [
            self.append_if_not_found,
            self.prepend_if_not_found,
            self.insert_before_match.is_some(),
            self.insert_after_match.is_some(),
        ];
        if ways.into_iter().filter(|way| *way).count() > 1 {
            bail!("Only one of the *_if_not_found and insert_*_match arguments is permitted");
        }
        let [start, end] = [&self.marker_start, &self.marker_end].map(|marker| marker.trim_matches(['\r', '\n']));
        if [start, end].iter().any(|marker| marker.trim().is_empty() || marker.contains('\n')) {
            bail!("`marker_start` and `marker_end` must each be one line that is not blank");
        }
        Ok(Markers { start, end, others, can_add: ways.contains(&true) })
    }

    /// All that goes between the start marker's line and the end marker.
    fn body(&self) -> String {
        let content = self.content.replace("\r\n", "\n");
        if self.append_newline.unwrap_or(!content.ends_with('\n')) { content + "\n" } else { content }
    }

    /// The number of the line that a new block goes before.
    fn place(&self, lines: &[&str]) -> Result<usize> {
        if self.prepend_if_not_found {
            return Ok(0);
        }
        if self.append_if_not_found {
            return Ok(lines.len());
        }
        if let Some(pattern) = self.insert_before_match.as_deref().or(self.insert_after_match.as_deref()) {
            let pattern = Regex::new(pattern, Flags::NONE)?;
            for (index, line) in lines.iter().enumerate() {
                if pattern.is_found(line)? {
                    return Ok(index + usize::from(self.insert_after_match.is_some()));
                }
            }
        }
        Err(missing("Cannot edit marked block. Markers were not found in file.".into()))
    }
}

/// What stays of the end marker's line. Text before the marker is the end of the old content, unless it is
/// indentation, or the start marker has it too.
fn end_line<'l>(markers: &Markers<'_>, start_line: &str, line: &'l str, body: &str) -> &'l str {
    let lead = around(line, markers.end).map_or("", |(before, _)| before);
    let is_part_of_marker =
        lead.trim().is_empty() || around(start_line, markers.start).is_some_and(|(before, _)| before == lead);
    let starts_line = body.is_empty() || body.ends_with('\n');
    if starts_line && is_part_of_marker { line } else { &line[lead.len()..] }
}

/// Manages the lines between two markers in a file. A marker may be part of its line, but not part of a longer name:
/// `# BEGIN app` does not find `# BEGIN app2`.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(crate) struct BlockReplace {
    /// The file's absolute path.
    name: String,
    block: Block,
    sources: Sources,
}

impl State<Ctx> for BlockReplace {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, mut block, sources } = self;
        let host = ctx.host();
        let path = absolute(host, &name)?;
        block.content = sources.render(ctx, block.content)?;
        for text in accumulated::for_block(ctx, &path) {
            block.content = if block.content.is_empty() { text } else { format!("{}\n{text}", block.content) };
        }
        let spare = block.backup.beside(&host.follow(&path)?);
        block.content.extend(sources.texts(ctx, &path, spare.as_deref(), block.encoding)?);
        let mut file = open(host, &name, block.encoding)?;
        block.edit(&mut file, &sibling_arguments(ctx, "marker_start"))?;
        Ok(plan(host, file, block.backup, block.show_changes))
    }

    refuses_extras!();
}

/// Replaces the lines between two markers in a file, and returns the diff.
#[function(".. backup dry_run show_changes append_newline insert_before_match insert_after_match")]
pub(crate) fn blockreplace(
    ctx: &Ctx,
    /// The file's path.
    path: String,
    mut block: Block,
    /// Change nothing.
    #[default(false)]
    dry_run: bool,
) -> Result<Value> {
    block.append_newline.get_or_insert(false);
    let mut file = open(ctx.host(), &path, block.encoding)?;
    block.edit(&mut file, &[])?;
    if !dry_run {
        commit(ctx.host(), &file, &block.backup)?;
    }
    Ok(report(&file, block.show_changes))
}

//! What each mode of `file.line` does to a file's lines.

use natron_api::FromValue;
use natron_data::regex::{Flags, Regex};
use natron_data::{Result, Value, bad_argument, bail, error};

use super::LineChange;
use crate::file::paths::missing;
use crate::textfile::{TextFile, indentation};

/// Empty text counts as not given.
fn text_argument(name: &str, value: &Option<Value>) -> Result<Option<String>> {
    let text = value.as_ref().map(String::from_value).transpose();
    Ok(text.map_err(|error| error.in_argument(name))?.filter(|text| !text.is_empty()))
}

/// Finds the lines that hold some text, or that match it as a regular expression.
struct Finder {
    text: String,
    regex: Option<Regex>,
}

impl Finder {
    fn new(text: &str) -> Self {
        // Text that is no regular expression can still be found as it is.
        Self { text: text.to_owned(), regex: Regex::new(text, Flags::DOTALL).ok() }
    }

    /// Content such as `a || b` is a regular expression only by chance, and would match every line.
    fn of_content(content: &str) -> Self {
        let Self { text, regex } = Self::new(content);
        let matches_anything = |regex: &Regex| ["", "\0"].iter().all(|line| regex.is_found(line) == Ok(true));
        Self { text, regex: regex.filter(|regex| !matches_anything(regex)) }
    }

    fn finds(&self, line: &str) -> Result<bool> {
        Ok(line.contains(&self.text) || self.regex.as_ref().map_or(Ok(false), |regex| regex.is_found(line))?)
    }

    fn all(&self, lines: &[String]) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for (index, line) in lines.iter().enumerate() {
            if self.finds(line)? {
                found.push(index);
            }
        }
        Ok(found)
    }
}

/// One edit of a file's lines, each of which ends in a line break.
struct Editor<'a> {
    change: &'a LineChange,
    lines: Vec<String>,
    content: Vec<String>,
    /// The lines that other states of the run put in this file.
    siblings: &'a [String],
}

fn lines_of(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(|line| format!("{}\n", line.trim_end_matches('\n'))).collect()
}

impl LineChange {
    /// `siblings` are the lines that the states of the run put in this file.
    pub(super) fn edit(&self, file: &mut TextFile, siblings: &[String]) -> Result<()> {
        let Some(mode) = self.mode.as_deref().map(str::to_lowercase) else {
            bail!("Mode was not defined. How to process the file?")
        };
        let mut editor = Editor { change: self, lines: lines_of(&file.old), content: Vec::new(), siblings };
        match mode.as_str() {
            "delete" => editor.delete()?,
            "replace" | "insert" | "ensure" if self.content.is_none() => {
                return Err(error!("Content can only be empty if mode is delete").blaming("content"));
            }
            "replace" | "insert" | "ensure" => {
                let content = text_argument("content", &self.content)?.unwrap_or_else(|| "\n".to_owned());
                editor.content = lines_of(&content.replace("\r\n", "\n"));
                let is_anchored = self.before.is_some() || self.after.is_some();
                match self.location.as_ref().filter(|location| location.is_truthy()) {
                    _ if mode == "replace" => editor.replace(&file.path.to_string_lossy())?,
                    Some(location) if mode == "insert" || !is_anchored => editor.insert_at_edge(location)?,
                    _ => editor.insert_by_anchors(mode == "ensure")?,
                }
            }
            _ => return Err(error!("Unknown mode: \"{mode}\"").blaming("mode")),
        }
        file.text = editor.lines.concat();
        // A file whose last line is open stays so, unless that line has gone.
        let open_line = file.old.rsplit('\n').next().filter(|line| !line.is_empty());
        let last = editor.lines.last().map(|line| line.trim_end_matches('\n')).filter(|line| !line.is_empty());
        if open_line.is_some() && last.is_some() && (mode != "delete" || last == open_line) {
            file.text.pop();
        }
        Ok(())
    }
}

impl Editor<'_> {
    fn finder(&self) -> Result<Finder> {
        if let Some(pattern) = text_argument("match", &self.change.match_)? {
            return Ok(Finder::new(&pattern));
        }
        match text_argument("content", &self.change.content)? {
            Some(content) => Ok(Finder::of_content(&content)),
            None => bail!("the line needs `match` or `content`, to say which it is"),
        }
    }

    fn delete(&mut self) -> Result<()> {
        let mut doomed = self.finder()?.all(&self.lines)?;
        // With no `match`, the anchors say where the line is.
        if self.change.match_.is_none() && !doomed.is_empty() {
            if let Some(after) = self.anchor("after", &self.change.after)? {
                doomed.retain(|index| *index > after);
            }
            if let Some(before) = self.anchor("before", &self.change.before)? {
                doomed.retain(|index| *index < before);
            }
        }
        let kept = std::mem::take(&mut self.lines).into_iter().enumerate();
        self.lines = kept.filter(|(index, _)| doomed.binary_search(index).is_err()).map(|(_, line)| line).collect();
        Ok(())
    }

    /// Content that matches in its turn takes the first line alone. Other content takes them all, as a run after
    /// run would.
    fn replace(&mut self, name: &str) -> Result<()> {
        let finder = self.finder()?;
        let found = finder.all(&self.lines)?;
        if found.is_empty() && !self.change.quiet && !(0..self.lines.len()).any(|at| self.has_content_at(at)) {
            return Err(missing(format!("The line to replace was not found in {name}, nor was the new one"))
                .hint("check `match`, or add `quiet: True` if the line may be absent"));
        }
        let mut replacements = Vec::new();
        for index in found {
            if self.content.len() > 1 && self.is_in_content(index) {
                break;
            }
            let new = self.indented_like(&self.lines[index]);
            let matches_again = !finder.all(&new)?.is_empty();
            replacements.push((index, new));
            if matches_again {
                break;
            }
        }
        for (index, new) in replacements.into_iter().rev() {
            self.lines.splice(index..=index, new);
        }
        Ok(())
    }

    fn insert_at_edge(&mut self, location: &Value) -> Result<()> {
        let (at, new) = match location.to_vec().as_deref().unwrap_or(std::slice::from_ref(location)) {
            [edge] if *edge == "start" => (0, self.content.clone()),
            [edge] if *edge == "end" => (self.lines.len(), self.indented_like("")),
            _ => return Err(bad_argument!("location", "must be start or end")),
        };
        // Other lines may have been put beyond it since.
        let is_same = |lines: &[String]| lines.iter().zip(&new).all(|(old, new)| old.trim_end() == new.trim_end());
        if !self.has_content_at(at.saturating_sub(new.len())) && !self.lines.windows(new.len()).any(is_same) {
            self.lines.splice(at..at, new);
        }
        Ok(())
    }

    fn insert_by_anchors(&mut self, ensure: bool) -> Result<()> {
        let LineChange { before, after, .. } = self.change;
        let is_anchored = before.is_some() || after.is_some();
        // Where it goes, and the line that it is indented like.
        let (at, model) = match (self.anchor("after", after)?, self.anchor("before", before)?) {
            (Some(after), Some(before)) if ensure => return self.ensure_between(after, before),
            (Some(after), None) if self.has_content_after(after) => return Ok(()),
            (Some(after), None) => (after + 1, Some(after)),
            (_, Some(before)) if self.has_content_before(before) => return Ok(()),
            (_, Some(before)) if ensure => (before, before.checked_sub(1)),
            (_, Some(before)) => (before, Some(before)),
            (None, None) if is_anchored => {
                return Err(missing("Neither before or after was found in file".into()));
            }
            (None, None) => bail!("the line needs `before`, `after` or `location`, to say where it goes"),
        };
        let new = self.indented_like(model.map_or("", |model| &self.lines[model]));
        self.lines.splice(at..at, new);
        Ok(())
    }

    fn ensure_between(&mut self, after: usize, before: usize) -> Result<()> {
        let between = after + 1..before;
        let is_there = |at: usize| self.has_content_at(at);
        match before.checked_sub(between.start) {
            _ if between.clone().any(is_there) => {}
            // A line that another state put there is not this one's old form.
            Some(count) if count > 0 && self.sibling_run(between.clone()) == count => {
                self.lines.splice(before..before, self.indented_like(&self.lines[after]));
            }
            Some(0 | 1) => _ = self.lines.splice(between, self.indented_like(&self.lines[after])),
            _ if (0..self.lines.len()).any(is_there) => {}
            _ => bail!("Found more than one line between boundaries \"before\" and \"after\"."),
        }
        Ok(())
    }

    fn anchor(&self, argument: &str, value: &Option<Value>) -> Result<Option<usize>> {
        let Some(pattern) = text_argument(argument, value)? else { return Ok(None) };
        let mut found = Finder::new(&pattern).all(&self.lines)?;
        if found.len() > 1 {
            // The lines that were added last time may match too.
            found.retain(|index| !self.is_in_content(*index));
        }
        if found.len() > 1 {
            found.retain(|index| self.sibling_run([*index]) == 0);
            if found.len() != 1 {
                return Err(
                    error!("Found more than expected occurrences in \"{argument}\" expression").blaming(argument)
                );
            }
        }
        Ok(found.first().copied())
    }

    /// Other states may have put their lines between it and the anchor.
    fn has_content_after(&self, anchor: usize) -> bool {
        let start = anchor + 1;
        self.has_content_at(start)
            || (1..=self.sibling_run(start..self.lines.len())).any(|skipped| self.has_content_at(start + skipped))
    }

    fn has_content_before(&self, anchor: usize) -> bool {
        let ends_at = |end: usize| end.checked_sub(self.content.len()).is_some_and(|at| self.has_content_at(at));
        ends_at(anchor) || (1..=self.sibling_run((0..anchor).rev())).any(|skipped| ends_at(anchor - skipped))
    }

    /// How many of these lines in a row are the content of a state of the run.
    fn sibling_run(&self, indices: impl IntoIterator<Item = usize>) -> usize {
        let is_sibling = |index: &usize| {
            self.siblings
                .iter()
                .flat_map(|content| content.lines())
                .any(|line| line.trim() == self.lines[*index].trim())
        };
        indices.into_iter().take_while(is_sibling).count()
    }

    fn has_content_at(&self, at: usize) -> bool {
        let is_same = |(old, new): (&String, &String)| match self.change.indent {
            true => old.trim() == new.trim(),
            false => old.trim_end() == new.trim_end(),
        };
        self.lines.get(at..at + self.content.len()).is_some_and(|lines| lines.iter().zip(&self.content).all(is_same))
    }

    fn is_in_content(&self, index: usize) -> bool {
        ((index + 1).saturating_sub(self.content.len())..=index).any(|at| self.has_content_at(at))
    }

    /// As in Salt, only the content's first line is indented.
    fn indented_like(&self, model: &str) -> Vec<String> {
        let mut lines = self.content.clone();
        if let Some(first) = lines.first_mut().filter(|first| self.change.indent && !first.trim().is_empty()) {
            *first = format!("{}{}", indentation(model), first.trim_start());
        }
        lines
    }
}

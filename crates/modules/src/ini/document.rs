//! An INI file as its own lines, so that an edit changes only those that it is about.

use natron_data::{Dict, Result, Value, bail, dict};

use super::syntax::{Assignment, Entry, Syntax, heading, is_comment, is_same, width};
use crate::textfile::{indentation, shown, terminated};

pub(super) struct Document {
    /// The options before the first heading come first, under no name.
    sections: Vec<Section>,
    syntax: Syntax,
}

#[derive(Default)]
struct Section {
    name: Option<String>,
    heading: String,
    entries: Vec<Entry>,
}

impl Section {
    fn options(&self) -> Dict {
        let assignments = self.entries.iter().filter_map(|entry| entry.assignment.as_ref());
        assignments.map(|Assignment { key, value, .. }| (shown(key), shown(value))).collect()
    }

    /// How many entries are its own: not the blank lines at its end, nor the comments after them that lead the next.
    fn own_length(&self, has_next: bool) -> usize {
        let is_blank = |entry: &Entry| entry.text.trim().is_empty();
        let comments = self.entries.iter().rev().take_while(|entry| is_comment(&entry.text)).count();
        let before_comments = &self.entries[..self.entries.len() - comments];
        let own =
            if has_next && before_comments.last().is_some_and(is_blank) { before_comments } else { &self.entries };
        own.iter().rposition(|entry| !is_blank(entry)).map_or(0, |last| last + 1)
    }
}

impl Document {
    pub fn parse(text: &str, syntax: Syntax) -> Self {
        let mut sections = Vec::new();
        let mut section = Section::default();
        for line in text.split_inclusive('\n') {
            if let Some(name) = heading(line) {
                let next = Section { name: Some(name.to_owned()), heading: line.to_owned(), entries: Vec::new() };
                sections.push(std::mem::replace(&mut section, next));
            } else if line.trim().is_empty() || is_comment(line) {
                section.entries.push(Entry { text: line.to_owned(), assignment: None });
            } else if let Some(entry) = section.entries.last_mut().filter(|entry| syntax.continues(entry, line))
                && let Some(assignment) = &mut entry.assignment
            {
                entry.text += line;
                assignment.value.extend(["\n", line.trim_end_matches('\n')]);
            } else {
                section.entries.push(Entry { text: line.to_owned(), assignment: syntax.split(line) });
            }
        }
        sections.push(section);
        Self { sections, syntax }
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        for section in &self.sections {
            for piece in [&section.heading].into_iter().chain(section.entries.iter().map(|entry| &entry.text)) {
                // Only the file's last line may be open.
                if !text.is_empty() && !text.ends_with('\n') {
                    text.push('\n');
                }
                text += piece;
            }
        }
        text
    }

    /// A heading may be repeated.
    fn named(&self, name: Option<&str>) -> impl DoubleEndedIterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.name.as_deref() == name)
    }

    pub fn section(&self, name: Option<&str>) -> Option<Dict> {
        self.named(name).map(Section::options).reduce(|all, more| all.items().into_iter().chain(more.items()).collect())
    }

    pub fn section_names(&self) -> Vec<String> {
        self.sections.iter().filter_map(|section| section.name.clone()).collect()
    }

    pub fn keys(&self, section: Option<&str>) -> Vec<String> {
        let entries = self.named(section).flat_map(|section| &section.entries);
        entries.filter_map(|entry| Some(entry.assignment.as_ref()?.key.clone())).collect()
    }

    /// The top options, and then each section as a dict.
    pub fn to_dict(&self) -> Dict {
        let all = Dict::new();
        for section in &self.sections {
            match &section.name {
                Some(name) => natron_data::merge::update(&all, &dict! { shown(name) => section.options() }, false),
                None => all.update(&section.options()),
            }
        }
        all
    }

    pub fn get(&self, section: Option<&str>, key: &str) -> Option<String> {
        let entries = self.named(section).flat_map(|section| &section.entries);
        entries.rev().find_map(|entry| self.syntax.value_of(entry, key)).map(shown)
    }

    /// Sets options and sections of options, and returns the `before` and `after` of what changed.
    pub fn update(&mut self, wanted: &Dict) -> Result<Dict> {
        let changes = Dict::new();
        let mut written = Vec::new();
        for (name, value) in wanted.items() {
            let Value::Dict(options) = value else {
                if let Some(change) = self.set(None, &name, &value) {
                    changes.insert(&name, change);
                    written.push((None, name, value));
                }
                continue;
            };
            let name = name.to_string();
            let is_new = self.named(Some(&name)).next().is_none();
            if is_new {
                self.add_section(&name)?;
            }
            let changed = Dict::new();
            for (key, value) in options.items() {
                if let Some(change) = self.set(Some(&name), &key, &value) {
                    changed.insert(&key, change);
                    written.push((Some(name.clone()), key, value));
                }
            }
            if is_new {
                changes.insert(&name, change(None::<Value>, self.section(Some(&name))));
            } else if !changed.is_empty() {
                changes.insert(name, changed);
            }
        }
        self.check_reads_back(&written)?;
        Ok(changes)
    }

    /// A key that holds the separator, or a value with a line like a heading, would be something else when it is read.
    fn check_reads_back(&self, written: &[(Option<String>, Value, Value)]) -> Result<()> {
        let reread = Self::parse(&self.render(), self.syntax.clone());
        for (section, key, value) in written {
            let found = reread.get(section.as_deref(), key.to_str().trim());
            if !found.is_some_and(|found| is_same(&found, &value.to_str())) {
                bail!("the option `{key}` and its value cannot be written so that they are read back the same");
            }
        }
        Ok(())
    }

    fn add_section(&mut self, name: &str) -> Result<()> {
        let line = format!("[{name}]\n");
        if name.contains('\n') || heading(&line) != Some(name) {
            bail!("`{}` cannot be the name of a section", name.escape_debug());
        }
        if let Some(last) = self.sections.last_mut()
            && last.entries.last().map_or(last.name.is_some(), |entry| !entry.text.trim().is_empty())
        {
            last.entries.push(Entry { text: "\n".to_owned(), assignment: None });
        }
        self.sections.push(Section { name: Some(name.to_owned()), heading: line, entries: Vec::new() });
        Ok(())
    }

    /// Of a repeated option, the last is the one in force. A new one takes the place of a comment that gives it a value.
    fn set(&mut self, section: Option<&str>, key: &Value, value: &Value) -> Option<Dict> {
        let key = key.to_str();
        let key = key.trim();
        let value = value.to_string();
        let before = self.get(section, key);
        if before.as_deref().is_some_and(|before| is_same(before, &value)) {
            return None;
        }
        let syntax = &self.syntax;
        let has_key = |entry: &Entry| syntax.value_of(entry, key).is_some();
        let index = self.sections.iter().rposition(|candidate| {
            candidate.name.as_deref() == section && (before.is_none() || candidate.entries.iter().any(has_key))
        })?;
        let entries = &self.sections[index].entries;
        let is_commented_key = |entry: &Entry| {
            let assignment = entry.text.strip_prefix('#').and_then(|rest| syntax.split(rest.trim_start_matches('#')));
            assignment.is_some_and(|assignment| syntax.is_key(&assignment.key, key))
        };
        let replaced = match entries.iter().rposition(has_key).or_else(|| entries.iter().position(is_commented_key)) {
            Some(at) => at..at + 1,
            None => {
                let end = self.sections[index].own_length(index + 1 < self.sections.len());
                end..end
            }
        };
        let mut entry = self.entry(index, replaced.end, key, &value);
        if entries[replaced.clone()].iter().any(|old| !old.text.ends_with('\n')) {
            entry.text.pop();
        }
        self.sections[index].entries.splice(replaced, [entry]);
        Some(change(before, value))
    }

    /// An option, laid out like the nearest one before `end` in a section, or failing that, like any in the file.
    fn entry(&self, section: usize, end: usize, key: &str, value: &str) -> Entry {
        let (above, below) = self.sections[section].entries.split_at(end);
        let elsewhere = self.sections.iter().rev().flat_map(|section| section.entries.iter().rev());
        let mut candidates = above.iter().rev().chain(below).chain(elsewhere);
        let model = candidates.find_map(|entry| Some((indentation(&entry.text), entry.assignment.as_ref()?)));
        let margin = model.map_or("", |(margin, _)| margin);
        let key = model
            .map(|(_, model)| model.key.as_str())
            .filter(|written| self.syntax.is_key(written, key))
            .unwrap_or(key);
        let mut separator = match (self.syntax.separators[0].trim(), model) {
            (bare, _) if self.syntax.no_spaces && !bare.is_empty() => bare.to_owned(),
            (_, Some((_, model))) if model.key == key => model.separator.clone(),
            // Spaces that line up another key's value would not suit this one.
            (bare, Some((_, model))) if !bare.is_empty() => {
                let space = |is_there: bool| if is_there { " " } else { "" };
                let before = space(model.separator.starts_with([' ', '\t']));
                let after = space(model.separator.ends_with([' ', '\t']));
                format!("{before}{}{after}", model.separator.trim())
            }
            ("", _) => self.syntax.separators[0].clone(),
            (bare, _) => format!(" {bare} "),
        };
        // `key =` has no space after it only because it had no value.
        if separator.starts_with(' ')
            && !separator.ends_with([' ', '\t'])
            && model.is_some_and(|(_, model)| model.value.lines().next().is_none_or(str::is_empty))
        {
            separator.push(' ');
        }
        let (first, rest) = value.split_once('\n').unwrap_or((value, ""));
        let mut text = format!("{margin}{key}{separator}{first}\n");
        for line in rest.lines().filter(|line| !line.trim().is_empty()) {
            let more = if width(line) > width(margin) { String::new() } else { format!("{margin}\t") };
            text += &terminated(&format!("{more}{line}"));
        }
        Entry { text, assignment: Some(Assignment { key: key.to_owned(), separator, value: value.to_owned() }) }
    }

    pub fn remove_option(&mut self, section: Option<&str>, key: &str) -> Option<String> {
        let before = self.get(section, key);
        for section in self.sections.iter_mut().filter(|candidate| candidate.name.as_deref() == section) {
            section.entries.retain(|entry| self.syntax.value_of(entry, key).is_none());
        }
        before
    }

    /// The comments that lead the next section stay.
    pub fn remove_section(&mut self, name: &str) -> Option<Dict> {
        let before = self.section(Some(name));
        while let Some(index) = self.sections.iter().position(|section| section.name.as_deref() == Some(name)) {
            let mut section = self.sections.remove(index);
            let rest = section.entries.split_off(section.own_length(index < self.sections.len()));
            self.sections[index - 1].entries.extend(rest.into_iter().filter(|entry| is_comment(&entry.text)));
        }
        before
    }
}

pub(super) fn change(before: impl Into<Value>, after: impl Into<Value>) -> Dict {
    dict! { "before" => before.into(), "after" => after.into() }
}

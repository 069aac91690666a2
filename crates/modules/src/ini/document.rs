//! An INI file as lines, so that what is not changed keeps its comments and order.

use natron_data::{Dict, Value, dict};

#[derive(Clone, PartialEq)]
pub(super) struct Document {
    /// The options before the first heading come first, under no name.
    sections: Vec<Section>,
    separator: String,
}

#[derive(Clone, Default, PartialEq)]
struct Section {
    name: Option<String>,
    lines: Vec<Line>,
}

#[derive(Clone, PartialEq)]
enum Line {
    Option {
        key: String,
        value: String,
    },
    /// A comment, a blank line, or a key with no value.
    Other(String),
}

fn indentation(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

fn heading(line: &str) -> Option<&str> {
    line.trim().strip_prefix('[')?.strip_suffix(']').filter(|name| !name.is_empty())
}

fn split<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (key, value) =
        line.trim_start().split_once(Some(separator.trim()).filter(|it| !it.is_empty()).unwrap_or(separator))?;
    Some((key.trim_end(), value.trim_start())).filter(|(key, _)| !key.is_empty())
}

/// Where the blank lines at the end of a section start.
fn end_of(lines: &[Line]) -> usize {
    lines
        .iter()
        .rposition(|line| !matches!(line, Line::Other(text) if text.trim().is_empty()))
        .map_or(0, |last| last + 1)
}

impl Section {
    fn value(&self, wanted: &str) -> Option<&str> {
        self.lines.iter().rev().find_map(|line| match line {
            Line::Option { key, value } if key == wanted => Some(value.as_str()),
            _ => None,
        })
    }

    fn options(&self) -> Dict {
        let option = |line: &Line| {
            if let Line::Option { key, value } = line { Some((key.clone(), value.clone())) } else { None }
        };
        self.lines.iter().filter_map(option).collect()
    }
}

impl Document {
    pub fn parse(text: &str, separator: &str) -> Self {
        let (mut sections, mut margin) = (Vec::new(), 0);
        let mut section = Section::default();
        for line in text.lines() {
            if let Some(name) = heading(line) {
                sections
                    .push(std::mem::replace(&mut section, Section { name: Some(name.to_owned()), lines: Vec::new() }));
                margin = 0;
                continue;
            }
            let is_other = line.trim().is_empty() || line.trim_start().starts_with(['#', ';']);
            match (section.lines.last_mut(), split(line, separator).filter(|_| !is_other)) {
                (Some(Line::Option { value, .. }), _) if !is_other && indentation(line) > margin => {
                    value.extend(["\n", line])
                }
                (_, Some((key, value))) => {
                    margin = indentation(line);
                    section.lines.push(Line::Option { key: key.to_owned(), value: value.to_owned() });
                }
                (None, None) if line.trim().is_empty() => {}
                (_, None) => section.lines.push(Line::Other(line.to_owned())),
            }
        }
        sections.push(section);
        Self { sections, separator: separator.to_owned() }
    }

    /// As Salt writes it: no indentation, one style of separator, and a blank line before each heading.
    pub fn render(&self, no_spaces: bool) -> String {
        let separator = match self.separator.trim() {
            "" => " ".to_owned(),
            bare if no_spaces => bare.to_owned(),
            bare => format!(" {bare} "),
        };
        let mut text = String::new();
        for Section { name, lines } in &self.sections {
            if let Some(name) = name {
                text += &format!("{}[{name}]\n", if text.is_empty() { "" } else { "\n" });
            }
            for line in &lines[..end_of(lines)] {
                match line {
                    Line::Option { key, value } => text.extend([key, &separator, value, "\n"]),
                    Line::Other(line) => text.extend([line, "\n"]),
                }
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

    /// The top options, and then each section as a dict.
    pub fn to_dict(&self) -> Dict {
        let all = self.section(None).unwrap_or_default();
        self.section_names().into_iter().for_each(|name| all.insert(&name, self.section(Some(&name))));
        all
    }

    pub fn get(&self, section: Option<&str>, key: &str) -> Option<String> {
        self.named(section).rev().find_map(|section| section.value(key)).map(str::to_owned)
    }

    /// Sets options and sections of options, and returns the `before` and `after` of what changed.
    pub fn update(&mut self, wanted: &Dict) -> Dict {
        let changes = Dict::new();
        for (name, value) in wanted.items() {
            let Value::Dict(options) = value else {
                self.set(None, &name.to_str(), &value.to_str())
                    .into_iter()
                    .for_each(|change| changes.insert(&name, change));
                continue;
            };
            let (name, is_new) = (name.to_string(), self.section(Some(&name.to_str())).is_none());
            if is_new {
                self.sections.push(Section { name: Some(name.clone()), lines: Vec::new() });
            }
            let set = |(key, value): (Value, Value)| {
                Some((key.clone(), self.set(Some(&name), &key.to_str(), &value.to_str())?))
            };
            let changed: Dict = options.items().into_iter().filter_map(set).collect();
            if is_new {
                changes.insert(&name, change(None::<Value>, self.section(Some(&name))));
            } else if !changed.is_empty() {
                changes.insert(name, changed);
            }
        }
        changes
    }

    /// A new option takes the place of a comment that gives it a value.
    fn set(&mut self, section: Option<&str>, key: &str, value: &str) -> Option<Dict> {
        let before = self.get(section, key);
        // White space around a value is not kept, so it cannot make a difference.
        if before.as_deref().map(str::trim) == Some(value.trim()) {
            return None;
        }
        let sections = self.sections.iter_mut().filter(|it| it.name.as_deref() == section);
        let lines = &mut sections.filter(|it| before.is_none() || it.value(key).is_some()).last()?.lines;
        let is_it = |line: &Line| match line {
            Line::Option { key: found, .. } => found == key,
            Line::Other(text) => {
                before.is_none()
                    && text.starts_with('#')
                    && split(text.trim_start_matches('#'), &self.separator).is_some_and(|(found, _)| found == key)
            }
        };
        let place = if before.is_some() { lines.iter().rposition(is_it) } else { lines.iter().position(is_it) };
        let line = Line::Option { key: key.to_owned(), value: value.to_owned() };
        match place {
            Some(place) => lines[place] = line,
            None => lines.insert(end_of(lines), line),
        }
        Some(change(before, value))
    }

    pub fn remove_option(&mut self, section: Option<&str>, key: &str) -> Option<String> {
        let before = self.get(section, key);
        for section in self.sections.iter_mut().filter(|it| it.name.as_deref() == section) {
            section.lines.retain(|line| !matches!(line, Line::Option { key: found, .. } if found == key));
        }
        before
    }

    pub fn remove_section(&mut self, name: &str) -> Option<Dict> {
        let before = self.section(Some(name));
        self.sections.retain(|section| section.name.as_deref() != Some(name));
        before
    }
}

pub(super) fn change(before: impl Into<Value>, after: impl Into<Value>) -> Dict {
    dict! { "before" => before.into(), "after" => after.into() }
}

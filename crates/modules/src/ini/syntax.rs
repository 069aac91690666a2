//! What one line of an INI file is: a heading, a comment, an option, or more of the option above.

use crate::textfile::indentation;

#[derive(Clone)]
pub(super) struct Syntax {
    /// What may be between a key and its value. New lines take the first.
    pub separators: Vec<String>,
    /// Lines that are written get no spaces around it.
    pub no_spaces: bool,
    pub ignores_case: bool,
}

/// A line, with the lines that continue it.
pub(super) struct Entry {
    pub text: String,
    pub assignment: Option<Assignment>,
}

pub(super) struct Assignment {
    pub key: String,
    /// The separator with the spaces around it.
    pub separator: String,
    pub value: String,
}

pub(super) fn width(line: &str) -> usize {
    indentation(line).chars().map(|symbol| if symbol == '\t' { 4 } else { 1 }).sum()
}

pub(super) fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

/// A comment may follow the name.
pub(super) fn heading(line: &str) -> Option<&str> {
    let inside = line.trim().strip_prefix('[')?;
    let before_comment = inside.split_once(']').filter(|(_, rest)| is_comment(rest)).map(|(name, _)| name);
    before_comment.or(inside.strip_suffix(']')).filter(|name| !name.is_empty())
}

/// White space around a value's lines is not part of it.
pub(super) fn is_same(left: &str, right: &str) -> bool {
    value_lines(left).eq(value_lines(right))
}

fn value_lines(value: &str) -> impl Iterator<Item = &str> {
    value.lines().map(str::trim).filter(|line| !line.is_empty())
}

impl Syntax {
    pub fn split(&self, line: &str) -> Option<Assignment> {
        let line = line.trim_start().trim_end_matches('\n');
        let find = |separator: &String| match separator.trim() {
            "" => line.find([' ', '\t']).map(|at| (at, at + 1)),
            bare => line.find(bare).map(|at| (at, at + bare.len())),
        };
        let (start, end) = self.separators.iter().filter_map(find).min()?;
        let key = Some(line[..start].trim_end()).filter(|key| !key.is_empty())?;
        let value = line[end..].trim_start();
        let separator = line[key.len()..line.len() - value.len()].to_owned();
        Some(Assignment { key: key.to_owned(), separator, value: value.to_owned() })
    }

    /// A line that is indented further continues an option, unless both are plainly options, as in an unevenly
    /// indented `smb.conf`.
    pub fn continues(&self, entry: &Entry, line: &str) -> bool {
        let Some(Assignment { value, .. }) = &entry.assignment else { return false };
        let is_plain = |assignment: &Assignment| {
            assignment.key.chars().all(|symbol| symbol.is_alphanumeric() || " ._-".contains(symbol))
                && !assignment.separator.trim().is_empty()
                // These are `name==1.0` and `https://host`.
                && !assignment.value.starts_with('=')
                && !assignment.value.starts_with("//")
        };
        let is_complete = !value.is_empty() && !value.contains(['\n', '=']) && !value.ends_with([',', '\\']);
        width(line) > width(&entry.text) && !(is_complete && self.split(line).as_ref().is_some_and(is_plain))
    }

    pub fn is_key(&self, found: &str, key: &str) -> bool {
        found == key || (self.ignores_case && found.to_lowercase() == key.to_lowercase())
    }

    /// The value that an entry gives a key. A key alone on its line, such as `skip-networking`, has an empty one.
    pub fn value_of<'e>(&self, entry: &'e Entry, key: &str) -> Option<&'e str> {
        match &entry.assignment {
            Some(assignment) => self.is_key(&assignment.key, key).then_some(&assignment.value),
            None => (!is_comment(&entry.text) && self.is_key(entry.text.trim(), key)).then_some(""),
        }
    }
}

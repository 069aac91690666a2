//! The names that a file spells out. It is read as text, so a name is found in a branch that no minion takes, and in a
//! file that cannot be rendered.

mod calls;
mod outline;
mod python;

use foldhash::HashSet;
use natron_data::Value;
use natron_python::Kind;

pub(crate) use self::python::{Import, is_for_salt};

pub(crate) struct Mention {
    pub kind: Kind,
    pub name: String,
    pub line: usize,
    /// Nothing else could stand there. Any other counts only if something has the name.
    pub is_sure: bool,
}

/// A state, as far as it is written plainly.
pub(crate) struct WrittenState {
    pub function: String,
    pub line: usize,
    pub arguments: Vec<WrittenArgument>,
}

pub(crate) struct WrittenArgument {
    pub name: String,
    /// What follows the colon.
    pub text: String,
    pub value: Value,
    pub line: usize,
}

#[derive(Default)]
pub(crate) struct Mentions {
    pub names: Vec<Mention>,
    pub imports: Vec<Import>,
    pub states: Vec<WrittenState>,
}

impl Mentions {
    /// `is_state` says whether a name is, or is nearly, that of a state.
    pub fn of(path: &str, text: &str, is_state: &dyn Fn(&str) -> bool) -> Self {
        let mut found = Self::default();
        let pipe = text.lines().next().and_then(|line| line.strip_prefix("#!")).filter(|_| path.ends_with(".sls"));
        let renderers = pipe.filter(|pipe| !pipe.contains('/')).into_iter().flat_map(|pipe| pipe.split('|'));
        for renderer in renderers.filter_map(|words| words.split_whitespace().next()) {
            found.add_renderers(renderer, 1);
        }
        let is_python =
            |mention: &Mention| matches!(&*mention.name, "py" | "pydsl") || mention.name.ends_with("objects");
        if path.ends_with(".py") || found.names.iter().any(is_python) {
            python::scan(path, text, &mut found);
            return found;
        }
        let text = without_comments(text);
        calls::scan(path, &text, &mut found);
        outline::scan(path, &text, is_state, &mut found);
        let copes_without = calls::tested(&text);
        found.names.retain(|mention| mention.kind != Kind::Modules || !copes_without.contains(&&*mention.name));
        let for_some_versions = lines_for_some_versions(&text);
        found.names.iter_mut().for_each(|mention| mention.is_sure &= !for_some_versions.contains(&mention.line));
        found
    }

    fn add(&mut self, kind: Kind, name: &str, line: usize, is_sure: bool) {
        if if kind.has_functions() { is_dotted(name) } else { is_word(name) } {
            self.names.push(Mention { kind, name: name.to_owned(), line, is_sure });
        }
    }

    /// `yaml_jinja` and its kin are older names of two renderers.
    fn add_renderers(&mut self, name: &str, line: usize) {
        match name.split_once('_') {
            Some((data @ ("yaml" | "json"), engine)) => {
                self.add(Kind::Renderers, engine, line, true);
                self.add(Kind::Renderers, data, line, true);
            }
            _ => self.add(Kind::Renderers, name, line, true),
        }
    }
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic()) && text.chars().all(is_word_character)
}

/// `module.function`.
fn is_dotted(text: &str) -> bool {
    text.split_once('.').is_some_and(|(module, function)| is_word(module) && is_word(function))
}

/// The words and dots that a text starts with.
fn leading_name(text: &str) -> &str {
    text[..text.find(|c| !is_word_character(c) && c != '.').unwrap_or(text.len())].trim_end_matches('.')
}

/// The name in the quotes that a text starts with.
fn quoted_name(text: &str) -> Option<&str> {
    let text = text.trim_start();
    let quote = text.chars().next().filter(|first| matches!(first, '\'' | '"'))?;
    let (name, rest) = text[1..].split_once(quote)?;
    // Otherwise it is only the start of the name.
    (!rest.trim_start().starts_with(['~', '+', '%', '.'])).then_some(name)
}

/// What follows each place where a word starts that is not part of a longer name.
fn after<'a>(line: &'a str, word: &'a str) -> impl Iterator<Item = &'a str> {
    let stands_alone =
        |start: &usize| !line[..*start].ends_with(|c| is_word_character(c) || matches!(c, '.' | '/' | '-'));
    line.match_indices(word).map(|(start, _)| start).filter(stands_alone).map(move |start| &line[start + word.len()..])
}

/// Keeps only the line breaks of what is between two marks. One that is never closed is no mark.
fn blanked(text: &str, open: &str, close: &str) -> String {
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, inside)) = rest.split_once(open)
        && let Some((inside, after)) = inside.split_once(close)
    {
        kept.push_str(before);
        kept.extend(inside.matches('\n'));
        rest = after;
    }
    kept + rest
}

fn without_comments(text: &str) -> String {
    let text = blanked(text, "{#", "#}");
    // A tag in a YAML comment still runs.
    let is_comment = |line: &&str| line.trim_start().starts_with('#') && !line.contains("{%") && !line.contains("{{");
    text.lines().map(|line| if is_comment(&line) { "" } else { line }).collect::<Vec<_>>().join("\n")
}

/// The lines inside an `if` that asks for Salt's version, which may name what only an old one had.
fn lines_for_some_versions(text: &str) -> HashSet<usize> {
    let (mut lines, mut open) = (HashSet::default(), Vec::new());
    for (line, text) in (1..).zip(text.lines()) {
        for tag in text.split("{%").skip(1).map(|tag| tag.trim_start_matches(['-', '+', ' '])) {
            match leading_name(tag) {
                "if" => open.push(tag.contains("saltversion")),
                "endif" => drop(open.pop()),
                _ => {}
            }
        }
        lines.extend(open.contains(&true).then_some(line));
    }
    lines
}

#[cfg(test)]
mod tests;

//! apt's sources in the deb822 form. An edit rewrites only the fields that change.

use super::lines::Line;
use super::source::{Source, parse_bool};

/// The options whose field is not their own name.
const FIELDS: [(&str, &str); 3] = [("arch", "Architectures"), ("lang", "Languages"), ("target", "Targets")];
/// As in `arch+=i386` and `Architectures-Add: i386`.
const MODIFIERS: [(&str, &str); 3] = [("", ""), ("+", "-Add"), ("-", "-Remove")];
const NOT_OPTIONS: [&str; 5] = ["types", "uris", "suites", "components", "enabled"];

/// Lines with no empty one between them. They stand for each combination of their types, addresses and suites.
#[derive(Clone)]
pub(super) struct Stanza {
    pub lines: Vec<Line>,
}

struct Field {
    /// In lower case.
    name: String,
    value: String,
    /// The indexes of its lines, between which there may be comments.
    lines: Vec<usize>,
}

fn renamed_options() -> impl Iterator<Item = (String, String)> {
    let modified =
        |(option, field)| MODIFIERS.map(|(sign, word)| (format!("{option}{sign}"), format!("{field}{word}")));
    FIELDS.into_iter().flat_map(modified)
}

fn field_of(option: &str) -> String {
    let capitalized = || option.split('-').map(natron_jinja::python::capitalize).collect::<Vec<_>>().join("-");
    renamed_options().find(|(name, _)| name == option).map_or_else(capitalized, |(_, field)| field)
}

fn option_of(field: &str) -> String {
    let renamed = renamed_options().find(|(_, name)| name.eq_ignore_ascii_case(field));
    renamed.map_or_else(|| field.to_owned(), |(option, _)| option)
}

/// Whether an option's value is a key that is written out, which one line cannot hold.
pub(super) fn is_inline_key(value: &str) -> bool {
    value.contains("-----BEGIN ")
}

/// A word of the one-line form, as this one spells it.
fn respelt(word: &str) -> String {
    word.replace('"', "").replace(' ', "%20")
}

impl Stanza {
    pub fn of(source: &Source) -> Self {
        let mut stanza = Self { lines: Vec::new() };
        stanza.update(&Source::default(), source);
        stanza
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = Vec::<Field>::new();
        for (index, line) in self.lines.iter().enumerate() {
            let text = line.text();
            if text.starts_with('#') {
                continue;
            }
            if text.starts_with([' ', '\t']) {
                if let Some(field) = fields.last_mut() {
                    field.value += &format!("\n{text}");
                    field.lines.push(index);
                }
            } else if let Some((name, value)) = text.split_once(':') {
                fields.push(Field {
                    name: name.trim().to_lowercase(),
                    value: value.trim().to_owned(),
                    lines: vec![index],
                });
            }
        }
        fields
    }

    /// Of a field that is repeated, the last counts.
    fn words(&self, name: &str) -> Vec<String> {
        let field = self.fields().into_iter().rfind(|field| field.name.eq_ignore_ascii_case(name));
        field.iter().flat_map(|field| field.value.split_whitespace()).map(str::to_owned).collect()
    }

    /// Sets a field where it is, or at the end. With `None` it is removed.
    fn set(&mut self, name: &str, value: Option<&str>) {
        let fields = self.fields().into_iter().filter(|field| field.name.eq_ignore_ascii_case(name));
        let old: Vec<_> = fields.flat_map(|field| field.lines).collect();
        let text = value.map(|value| format!("{name}: {value}")).unwrap_or_default();
        let new: Vec<_> = text.lines().map(|text| Line::beside(self.lines.first(), text)).collect();
        for index in old.iter().rev() {
            self.lines.remove(*index);
        }
        let place = old.first().copied().unwrap_or(self.lines.len());
        self.lines.splice(place..place, new);
    }

    /// The index of the comment just above the first field, which is the source's own.
    fn comment_index(&self) -> Option<usize> {
        self.lines.iter().take_while(|line| line.text().starts_with('#')).count().checked_sub(1)
    }

    pub fn sources(&self) -> Vec<Source> {
        let comment = self.comment_index().map(|index| self.lines[index].text()[1..].trim().to_owned());
        let mut shared = Source {
            disabled: matches!(&self.words("Enabled")[..], [word] if parse_bool(word) == Some(false)),
            components: self.words("Components"),
            comment: comment.unwrap_or_default(),
            ..Source::default()
        };
        for Field { name, value, .. } in self.fields() {
            if !NOT_OPTIONS.contains(&&*name) && !name.starts_with("x-") {
                let value =
                    if is_inline_key(&value) { value } else { value.split_whitespace().collect::<Vec<_>>().join(",") };
                shared.set_option(&option_of(&name), Some(&*value).filter(|value| !value.is_empty()));
            }
        }
        let [kinds, uris, suites] = ["Types", "URIs", "Suites"].map(|name| self.words(name));
        let mut sources = Vec::new();
        for uri in &uris {
            for suite in &suites {
                for kind in &kinds {
                    sources.push(Source {
                        kind: kind.clone(),
                        uri: uri.clone(),
                        suite: suite.clone(),
                        ..shared.clone()
                    });
                }
            }
        }
        sources
    }

    /// The stanzas to put in its place so that `old` becomes `new`, or goes. Each is a copy with shorter lists, so all
    /// keep the other fields.
    pub fn replace(mut self, old: &Source, new: Option<&Source>) -> Vec<Self> {
        let mut stanzas = Vec::new();
        for (field, word) in [("URIs", &old.uri), ("Suites", &old.suite), ("Types", &old.kind)] {
            let mut others = self.words(field);
            others.retain(|other| other != word);
            if !others.is_empty() {
                let mut rest = self.clone();
                rest.set(field, Some(&others.join(" ")));
                stanzas.push(rest);
                self.set(field, Some(word));
            }
        }
        if let Some(new) = new {
            self.update(old, new);
            stanzas.push(self);
        }
        stanzas
    }

    /// Makes a stanza that stands for `old` alone stand for `new`.
    fn update(&mut self, old: &Source, new: &Source) {
        if old.kind != new.kind {
            self.set("Types", Some(&new.kind));
        }
        if !old.shares_release(new) {
            self.set("URIs", Some(&respelt(&new.uri)));
            self.set("Suites", Some(&respelt(&new.suite)));
        }
        if old.component_set() != new.component_set() {
            let components: Vec<_> = new.components.iter().map(|component| respelt(component)).collect();
            self.set("Components", Some(&*components.join(" ")).filter(|list| !list.is_empty()));
        }
        for (name, _) in new.options.iter().chain(&old.options).filter(|(name, _)| old.option(name) != new.option(name))
        {
            let spell = |value: &str| {
                if is_inline_key(value) { value.to_owned() } else { value.replace('"', "").replace(',', " ") }
            };
            self.set(&field_of(name), new.option(name).map(spell).as_deref());
        }
        if old.disabled != new.disabled {
            self.set("Enabled", new.disabled.then_some("no"));
        }
        if old.comment != new.comment {
            let comment = Line::beside(self.lines.first(), &format!("#{}", new.comment));
            match self.comment_index() {
                Some(index) => self.lines[index] = comment,
                None => self.lines.insert(0, comment),
            }
        }
    }
}

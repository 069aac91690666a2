//! apt's lists of sources, in the one-line form and in deb822 (sources.list(5)). An edit leaves the rest of a file
//! as it was written.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_data::{Result, error};
use natron_host::Host;

pub(super) const MAIN_LIST: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";
/// The options whose deb822 field is not their own name.
const FIELDS: [(&str, &str); 3] = [("arch", "Architectures"), ("lang", "Languages"), ("target", "Targets")];

/// One type, address and suite.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Source {
    pub disabled: bool,
    pub kind: String,
    /// As between the brackets of a line, in order.
    pub options: Vec<(String, String)>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

impl Source {
    pub fn parse(line: &str) -> Option<Self> {
        let (disabled, line) = line.trim().strip_prefix('#').map_or((false, line), |rest| (true, rest));
        let (line, comment) = line.split_once('#').unwrap_or((line, ""));
        let (kind, rest) =
            line.trim().split_once(char::is_whitespace).filter(|(kind, _)| ["deb", "deb-src"].contains(kind))?;
        let (options, rest) =
            rest.trim_start().strip_prefix('[').map_or(Some(("", rest)), |inside| inside.split_once(']'))?;
        let options = options.split_whitespace().filter_map(|option| option.split_once('='));
        let mut words = rest.split_whitespace().map(str::to_owned);
        Some(Self {
            disabled,
            kind: kind.to_owned(),
            options: options.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().to_owned(),
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(own, _)| own == name).map(|(_, value)| &**value)
    }

    pub fn set_option(&mut self, name: &str, value: String) {
        match self.options.iter_mut().find(|(own, _)| own == name) {
            Some((_, old)) => *old = value,
            None => self.options.push((name.to_owned(), value)),
        }
    }

    /// Whether both are of one repository, and share a component.
    pub fn overlaps(&self, other: &Self) -> bool {
        (&self.kind, self.uri.trim_end_matches('/'), &self.suite)
            == (&other.kind, other.uri.trim_end_matches('/'), &other.suite)
            && (other.components.is_empty()
                || other.components.iter().any(|component| self.components.contains(component)))
    }

    /// Whether apt reads both alike.
    pub fn means(&self, other: &Self) -> bool {
        let meaning = |source: &Self| {
            let options = source.options.iter().map(|(name, value)| (name.clone(), sorted(value.split(','))));
            (source.disabled, options.collect::<BTreeMap<_, _>>(), sorted(source.components.iter().map(String::as_str)))
        };
        self.overlaps(other) && meaning(self) == meaning(other)
    }

    fn stanza(&self) -> String {
        let comments = self.comment.lines().map(|line| format!("#{line}\n"));
        let mut fields = vec![
            ("Types".to_owned(), self.kind.clone()),
            ("URIs".into(), self.uri.clone()),
            ("Suites".into(), self.suite.clone()),
        ];
        fields.extend((!self.components.is_empty()).then(|| ("Components".into(), self.components.join(" "))));
        for (name, value) in &self.options {
            let capital = |word: &str| word.get(..1).map(|first| first.to_uppercase() + &word[1..]).unwrap_or_default();
            let field = FIELDS.iter().find(|(own, _)| own == name).map(|(_, field)| (*field).to_owned());
            let field = field.unwrap_or_else(|| name.split('-').map(capital).collect::<Vec<_>>().join("-"));
            fields.push((field, if value.contains('\n') { value.clone() } else { value.replace(',', " ") }));
        }
        fields.extend(self.disabled.then(|| ("Enabled".into(), "no".into())));
        comments.chain(fields.into_iter().map(|(field, value)| format!("{field}: {value}\n"))).collect()
    }
}

fn sorted<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut words: Vec<_> = words.map(str::to_owned).collect();
    words.sort();
    words
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let options: Vec<_> = self.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut words: Vec<_> = self.disabled.then(|| "#".to_owned()).into_iter().chain([self.kind.clone()]).collect();
        words.extend((!options.is_empty()).then(|| format!("[{}]", options.join(" "))));
        words.extend([&self.uri, &self.suite].into_iter().chain(&self.components).cloned());
        words.extend((!self.comment.is_empty()).then(|| format!("#{}", self.comment)));
        f.write_str(&words.join(" "))
    }
}

/// A stanza stands for each combination of its types, addresses and suites.
fn parse_stanza(text: &str) -> Vec<Source> {
    let (mut fields, mut comments) = (Vec::<(String, String)>::new(), Vec::new());
    for line in text.lines() {
        match (
            line.strip_prefix('#'),
            fields.last_mut().filter(|_| line.starts_with([' ', '\t'])),
            line.split_once(':'),
        ) {
            (Some(comment), ..) => comments.push(comment),
            (_, Some((_, value)), _) => *value += &format!("\n{line}"),
            (_, _, Some((field, value))) => fields.push((field.to_lowercase(), value.trim().to_owned())),
            _ => {}
        }
    }
    let mut words = |name: &str| {
        let values = fields.extract_if(.., |(field, _)| field == name).collect::<Vec<_>>();
        values.iter().flat_map(|(_, value)| value.split_whitespace()).map(str::to_owned).collect::<Vec<_>>()
    };
    let [kinds, uris, suites, components, enabled] =
        ["types", "uris", "suites", "components", "enabled"].map(&mut words);
    let option = |(field, value): (String, String)| {
        let name = FIELDS
            .iter()
            .find(|(_, own)| own.eq_ignore_ascii_case(&field))
            .map_or(field, |(name, _)| (*name).to_owned());
        // A key may be written out in the field.
        (name, if value.contains('\n') { value } else { value.split_whitespace().collect::<Vec<_>>().join(",") })
    };
    let (disabled, options) = (enabled.iter().any(|word| word == "no"), fields.into_iter().map(option).collect());
    let shared = Source { disabled, options, components, comment: comments.join("\n"), ..Source::default() };
    let places = uris.iter().flat_map(|uri| suites.iter().map(move |suite| (uri, suite)));
    let each = places.flat_map(|(uri, suite)| kinds.iter().map(move |kind| (kind.clone(), uri.clone(), suite.clone())));
    each.map(|(kind, uri, suite)| Source { kind, uri, suite, ..shared.clone() }).collect()
}

/// A line or a stanza.
struct Part {
    /// As it was written, until one of its sources changes.
    text: Option<String>,
    sources: Vec<Source>,
}

pub(super) struct SourceFile {
    pub path: PathBuf,
    parts: Vec<Part>,
}

impl SourceFile {
    pub fn parse(path: PathBuf, text: &str) -> Self {
        let mut file = Self { path, parts: Vec::new() };
        let part = |text: &str, sources| Part { text: Some(format!("{text}\n")), sources };
        if file.is_deb822() {
            let lines: Vec<_> = text.lines().collect();
            let stanzas = lines
                .split(|line| line.trim().is_empty())
                .filter(|lines| !lines.is_empty())
                .map(|lines| lines.join("\n"));
            file.parts = stanzas.map(|text| part(&text, parse_stanza(&text))).collect();
        } else {
            file.parts = text.lines().map(|line| part(line, Source::parse(line).into_iter().collect())).collect();
        }
        file
    }

    pub fn read(host: &Host, path: PathBuf) -> Result<Self> {
        let text = host.read_text_if_exists(&path)?.unwrap_or_default();
        Ok(Self::parse(path, &text))
    }

    /// Every file that apt reads.
    pub fn all(host: &Host) -> Result<Vec<Self>> {
        let listed = host.read_dir(FOLDER).unwrap_or_default().into_iter().map(|name| Path::new(FOLDER).join(name));
        let mut paths: Vec<_> = listed
            .filter(|path| path.extension().is_some_and(|ending| ending == "list" || ending == "sources"))
            .collect();
        paths.sort();
        [PathBuf::from(MAIN_LIST)].into_iter().chain(paths).map(|path| Self::read(host, path)).collect()
    }

    fn is_deb822(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "sources")
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.parts.iter().flat_map(|part| &part.sources)
    }

    pub fn add(&mut self, source: Source) {
        self.parts.push(Part { text: None, sources: vec![source] });
    }

    /// Replaces the first source that is `old`, or removes it.
    pub fn replace(&mut self, old: &Source, new: Option<Source>) {
        for part in &mut self.parts {
            if let Some(index) = part.sources.iter().position(|own| own == old) {
                part.sources.splice(index..=index, new);
                part.text = None;
                return;
            }
        }
    }

    fn text(&self) -> String {
        let write = |source: &Source| if self.is_deb822() { source.stanza() } else { format!("{source}\n") };
        let pieces =
            |part: &Part| part.text.clone().map_or_else(|| part.sources.iter().map(write).collect(), |text| vec![text]);
        self.parts.iter().flat_map(pieces).collect::<Vec<_>>().join(if self.is_deb822() { "\n" } else { "" })
    }

    /// A file of its own that is left with no source is removed.
    pub fn save(&self, host: &Host) -> Result<()> {
        match self.sources().next() {
            None if self.path.starts_with(FOLDER) => host.remove(&self.path),
            _ => host.write(&self.path, &self.text()),
        }
    }
}

/// The source that a state names.
pub(super) fn parse_name(name: &str) -> Result<Source> {
    let problem =
        || error!("the name is not a line of sources.list").hint("write it as `deb [OPTIONS] URI SUITE COMPONENTS`");
    Source::parse(name).filter(|_| !name.trim().contains('\n')).ok_or_else(problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_splits_only_the_stanza_that_it_touches() {
        let other = "# keep\nTypes:  deb\nURIs: http://b/\nSuites: ./\n";
        let text =
            format!("Types: deb\nURIs: http://a\nSuites: s t\nComponents: main\nArchitectures: amd64 i386\n\n{other}");
        let mut file = SourceFile::parse("/x.sources".into(), &text);
        let wanted = Source::parse("deb [arch=i386,amd64] http://a/ t main").unwrap();
        let found = file.sources().find(|own| own.means(&wanted)).unwrap().clone();
        file.replace(&found, None);
        assert_eq!(
            file.text(),
            format!("Types: deb\nURIs: http://a\nSuites: s\nComponents: main\nArchitectures: amd64 i386\n\n{other}")
        );
    }

    #[test]
    fn any_line_that_parses_is_written_to_mean_the_same() {
        let mut random = fastrand::Rng::with_seed(3);
        let words =
            ["deb", "deb", "#", "[", "]", "arch=a,b", "[trusted=yes]", "http://x", "file:/甲", "main", "\t", "./"];
        for _ in 0..20_000 {
            let line = (0..random.usize(..7))
                .fold("deb".to_owned(), |line, _| line + " " + words[random.usize(..words.len())]);
            let Some(source) = Source::parse(&line) else { continue };
            assert_eq!(Source::parse(&source.to_string()).as_ref(), Some(&source), "{line}");
            assert!(parse_stanza(&source.stanza())[0].overlaps(&source), "{line}");
        }
    }
}

//! The files that list apt's sources. An edit leaves the rest of a file as it was written.

use std::path::{Path, PathBuf};

use natron_data::{Result, error};
use natron_host::Host;

use super::lines::{self, Line};
use super::source::Source;
use super::stanza::{Stanza, is_inline_key};

pub(super) const MAIN_LIST: &str = "/etc/apt/sources.list";
const DIRECTORY: &str = "/etc/apt/sources.list.d";

/// A line, a stanza, or the empty lines between stanzas.
struct Part {
    lines: Vec<Line>,
    sources: Vec<Source>,
}

impl Part {
    fn of_line(line: Line) -> Self {
        Self { sources: Source::parse(&line.text()).into_iter().collect(), lines: vec![line] }
    }

    fn of_stanza(stanza: Stanza) -> Self {
        Self { sources: stanza.sources(), lines: stanza.lines }
    }

    fn is_gap(&self) -> bool {
        self.lines.iter().all(|line| line.text().is_empty())
    }
}

pub(super) struct SourceFile {
    pub path: PathBuf,
    parts: Vec<Part>,
    pub is_edited: bool,
}

/// Whether apt passes over a file of its directory, for its name.
fn is_passed_over(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-:.".contains(c)) && !name.starts_with('.');
    path.parent() == Some(Path::new(DIRECTORY))
        && !(is_plain && (name.ends_with(".list") || name.ends_with(".sources")))
}

impl SourceFile {
    fn parse(path: PathBuf, content: &[u8]) -> Self {
        let mut file = Self { path, parts: Vec::new(), is_edited: false };
        let lines = lines::split(content);
        file.parts = if file.is_deb822() {
            let runs = lines.chunk_by(|a, b| a.text().is_empty() == b.text().is_empty());
            runs.map(|lines| Part::of_stanza(Stanza { lines: lines.to_vec() })).collect()
        } else {
            lines.into_iter().map(Part::of_line).collect()
        };
        file
    }

    /// Every file that apt reads, in its order. `extra` is among them, although it may not exist yet.
    pub fn all(host: &Host, extra: Option<&Path>) -> Result<Vec<Self>> {
        let names = if host.is_dir(DIRECTORY) { host.read_dir(DIRECTORY)? } else { Vec::new() };
        let listed = names.into_iter().map(|name| Path::new(DIRECTORY).join(name));
        let mut paths: Vec<_> = listed.filter(|path| !is_passed_over(path) && host.is_file(path)).collect();
        paths.extend(extra.filter(|path| *path != MAIN_LIST).map(Path::to_owned));
        paths.sort();
        paths.dedup();
        paths.insert(0, MAIN_LIST.into());
        let read = |path: PathBuf| {
            let content = if host.exists(&path) { host.read(&path)? } else { Vec::new() };
            Ok(Self::parse(path, &content))
        };
        paths.into_iter().map(read).collect()
    }

    pub fn is_deb822(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "sources")
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.parts.iter().flat_map(|part| &part.sources)
    }

    pub fn clear(&mut self) {
        self.parts.clear();
        self.is_edited = true;
    }

    fn line(&self, text: &str) -> Line {
        Line::beside(self.parts.first().and_then(|part| part.lines.first()), text)
    }

    fn gap(&self) -> Part {
        Part { lines: vec![self.line("")], sources: Vec::new() }
    }

    fn one_line(&self, source: &Source) -> Result<Part> {
        if source.option("signed-by").is_some_and(is_inline_key) {
            let problem = error!("the repository's key is written out in a .sources file, and one line cannot hold it");
            return Err(problem.hint("give a `file` that ends in .sources, or name a key file with `signed-by`"));
        }
        Ok(Part::of_line(self.line(&source.to_string())))
    }

    pub fn add(&mut self, source: &Source) -> Result<()> {
        if !self.is_deb822() {
            self.parts.push(self.one_line(source)?);
        } else {
            if self.parts.last().is_some_and(|part| !part.is_gap()) {
                self.parts.push(self.gap());
            }
            let lines = Stanza::of(source).lines.iter().map(|line| self.line(&line.text())).collect();
            self.parts.push(Part::of_stanza(Stanza { lines }));
        }
        self.is_edited = true;
        Ok(())
    }

    /// Replaces the first source that is `old`, or removes it.
    pub fn replace(&mut self, old: &Source, new: Option<&Source>) -> Result<()> {
        let Some(index) = self.parts.iter().position(|part| part.sources.contains(old)) else { return Ok(()) };
        let mut replaced = index..index + 1;
        let mut parts = Vec::new();
        if self.is_deb822() {
            for stanza in (Stanza { lines: self.parts[index].lines.clone() }).replace(old, new) {
                if !parts.is_empty() {
                    parts.push(self.gap());
                }
                parts.push(Part::of_stanza(stanza));
            }
            if parts.is_empty() && self.parts.get(index + 1).is_some_and(Part::is_gap) {
                replaced.end += 1;
            }
        } else if let Some(new) = new {
            parts.push(self.one_line(new)?);
        }
        self.parts.splice(replaced, parts);
        self.is_edited = true;
        Ok(())
    }

    fn content(&self) -> Vec<u8> {
        lines::join(self.parts.iter().flat_map(|part| &part.lines))
    }

    /// Writes it if it was edited. A file of its own that is left with no source is removed.
    pub fn save(&self, host: &Host) -> Result<()> {
        match self.sources().next() {
            _ if !self.is_edited => Ok(()),
            None if self.path.starts_with(DIRECTORY) => host.remove(&self.path),
            _ => host.write(&self.path, &self.content()),
        }
    }
}

/// Refuses a file that apt would never read.
pub(super) fn check_path(path: &Path) -> Result<()> {
    if is_passed_over(path) {
        let hint = "its name must end in .list or .sources, and hold only letters, digits, `_`, `-` and `.`";
        return Err(error!("apt does not read {}", path.display()).hint(hint));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str =
        "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n abc\n -----END PGP PUBLIC KEY BLOCK-----\n";

    #[test]
    fn a_split_keeps_every_other_field() {
        let rest = format!("Components: main\n# why\nX-Repolib-Name: A, b\nArchitectures-Add: i386\n{KEY}");
        let text = format!("types: deb\nURIs: http://a\nSuites: s\n t\n{rest}");
        let mut file = SourceFile::parse("/x.sources".into(), text.as_bytes());
        let old = file.sources().find(|source| source.suite == "t").unwrap().clone();
        assert_eq!(old.option("arch+"), Some("i386"));
        file.replace(&old, Some(&Source { disabled: true, ..old.clone() })).unwrap();
        let half = |suite| format!("types: deb\nURIs: http://a\nSuites: {suite}\n{rest}");
        assert_eq!(String::from_utf8(file.content()).unwrap(), format!("{}\n{}Enabled: no\n", half("s"), half("t")));
    }

    #[test]
    fn an_edit_changes_one_source_and_no_byte_of_another_stanza() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut some = |choices: &[&str]| choices[..random.usize(1..=choices.len())].join(" ");
            let [kinds, uris, suites] =
                [&["deb", "deb-src"][..], &["http://a", "file:/b"], &["s", "t", "u"]].map(&mut some);
            let extra = ["Enabled: Off\n", "# note\n", "Trusted: yes\n", KEY][..random.usize(..=4)].concat();
            let mut text = format!("Types: {kinds}\nURIs: {uris}\nSuites: {suites}\nComponents: main\n{extra}");
            if random.bool() {
                text = text.replace('\n', "\r\n");
            }
            let other: &[u8] = b"# caf\xe9\nTypes:  deb\nURIs: http://z/\nSuites: ./\n\n\n";
            let content = [other, text.trim_end().as_bytes()].concat();
            let mut file = SourceFile::parse("/x.sources".into(), &content);
            assert_eq!(file.content(), content);

            let mut expected: Vec<_> = file.sources().cloned().collect();
            let old = expected.remove(random.usize(1..expected.len()));
            let new = Source { components: vec!["contrib".into()], disabled: false, ..old.clone() };
            let new = random.bool().then_some(new);
            file.replace(&old, new.as_ref()).unwrap();
            expected.extend(new);

            assert!(file.content().starts_with(other));
            let reread = SourceFile::parse(file.path.clone(), &file.content());
            assert_eq!(reread.sources().count(), expected.len(), "{text}");
            assert!(expected.iter().all(|wanted| reread.sources().any(|source| source == wanted)), "{text}");
        }
    }
}

//! The files that list the repositories of dnf and yum, read as dnf does. An edit rewrites only the settings that change.

use std::ops::Range;
use std::path::PathBuf;

use natron_data::{Dict, Result, Value};
use natron_host::Host;

use super::lines::{self, Line};

/// The key of a section's comments among its settings.
pub(super) const COMMENTS: &str = "comments";

pub(super) struct RepoFile {
    pub path: PathBuf,
    lines: Vec<Line>,
}

/// The indexes are of the file's lines.
struct Section {
    id: String,
    /// From the heading to its last line. Comments further down are about what follows.
    span: Range<usize>,
    settings: Vec<Setting>,
    comments: Vec<usize>,
}

struct Setting {
    key: String,
    value: String,
    lines: Vec<usize>,
}

/// A value without the quotes around it, and with one item to a line.
pub(super) fn tidied(value: &str) -> String {
    let value = value.trim();
    let quoted = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    let items: Vec<_> = quoted.unwrap_or(value).lines().map(str::trim).filter(|item| !item.is_empty()).collect();
    items.join("\n")
}

impl RepoFile {
    pub fn read(host: &Host, path: PathBuf) -> Result<Self> {
        let content = if host.exists(&path) { host.read(&path)? } else { Vec::new() };
        Ok(Self { path, lines: lines::split(&content) })
    }

    fn sections(&self) -> Vec<Section> {
        let mut sections = Vec::<Section>::new();
        for (index, line) in self.lines.iter().enumerate() {
            let text = line.text();
            let content = text.trim();
            let is_continued =
                text.starts_with([' ', '\t']) && sections.last().is_some_and(|it| !it.settings.is_empty());
            if let Some((id, _)) =
                content.strip_prefix('[').and_then(|rest| rest.split_once(']')).filter(|_| !is_continued)
            {
                if let Some(previous) = sections.last_mut().filter(|previous| previous.span.end == index) {
                    previous.drop_trailing_comments();
                }
                sections.push(Section {
                    id: id.to_owned(),
                    span: index..index + 1,
                    settings: Vec::new(),
                    comments: Vec::new(),
                });
                continue;
            }
            let Some(section) = sections.last_mut().filter(|_| !content.is_empty()) else { continue };
            if content.starts_with(['#', ';']) {
                section.comments.extend(content.starts_with('#').then_some(index));
                if section.span.end < index {
                    continue;
                }
            } else if let Some(setting) = section.settings.last_mut().filter(|_| is_continued) {
                setting.value += &format!("\n{content}");
                setting.lines.push(index);
            } else if let Some((key, value)) = content.split_once('=') {
                section.settings.push(Setting {
                    key: key.trim().to_owned(),
                    value: value.to_owned(),
                    lines: vec![index],
                });
            }
            section.span.end = index + 1;
        }
        for section in &mut sections {
            section.comments.retain(|index| section.span.contains(index));
        }
        sections
    }

    /// A file may have several sections for one ID, which dnf merges.
    fn sections_of(&self, id: &str) -> Vec<Section> {
        self.sections().into_iter().filter(|section| section.id == id).collect()
    }

    /// Each repository's settings, by ID. Its comments are a list under [`COMMENTS`].
    pub fn repositories(&self) -> Dict {
        let repositories = Dict::new();
        for section in self.sections() {
            let settings = repositories.get_dict(&section.id).unwrap_or_default();
            for setting in &section.settings {
                settings.insert(&setting.key, tidied(&setting.value));
            }
            let mut comments = settings.get(COMMENTS).and_then(|all| all.to_vec()).unwrap_or_default();
            comments
                .extend(section.comments.iter().map(|index| Value::from(self.lines[*index].text().trim()[1..].trim())));
            if !comments.is_empty() {
                settings.insert(COMMENTS, comments);
            }
            repositories.insert(section.id, settings);
        }
        repositories
    }

    /// Gives a repository these settings, and adds it if it is new.
    pub fn set(&mut self, id: &str, settings: &Dict) {
        let old = self.repositories().get_dict(id).unwrap_or_else(|| {
            let gap = self.lines.last().is_some_and(|line| !line.text().trim().is_empty()).then(String::new);
            let texts = gap.into_iter().chain([format!("[{id}]"), String::new()]);
            self.insert(self.lines.len(), texts);
            Dict::new()
        });
        let mut keys = settings.keys();
        keys.extend(old.keys().into_iter().filter(|key| !settings.contains(key)));
        // The comments go below the settings, as Salt writes them.
        keys.sort_by_key(|key| *key == COMMENTS);
        for key in keys.iter().filter(|key| old.get(*key) != settings.get(*key)) {
            self.set_one(id, &key.to_str(), settings.get(key));
        }
    }

    fn set_one(&mut self, id: &str, key: &str, value: Option<Value>) {
        let sections = self.sections_of(id);
        let mut old = Vec::new();
        for section in &sections {
            if key == COMMENTS {
                old.extend(&section.comments);
            }
            old.extend(section.settings.iter().filter(|setting| setting.key == key).flat_map(|setting| &setting.lines));
        }
        old.sort_unstable();
        let new: Vec<String> = match value {
            None => Vec::new(),
            Some(Value::List(comments)) => comments.to_vec().iter().map(|comment| format!("# {comment}")).collect(),
            Some(value) => {
                format!("{key}={}", value.to_str().replace('\n', "\n ")).lines().map(str::to_owned).collect()
            }
        };
        let end = sections.last().map_or(self.lines.len(), |section| section.span.end);
        // Comments directly above a heading would be read as its own.
        let needs_gap =
            key == COMMENTS && old.is_empty() && self.lines.get(end).is_some_and(|line| !line.text().trim().is_empty());
        let place = old.first().copied().unwrap_or(end);
        for index in old.into_iter().rev() {
            self.lines.remove(index);
        }
        self.insert(place, new.into_iter().chain(needs_gap.then(String::new)));
    }

    fn insert(&mut self, place: usize, texts: impl Iterator<Item = String>) {
        let new: Vec<_> = texts.map(|text| Line::beside(self.lines.first(), &text)).collect();
        self.lines.splice(place..place, new);
    }

    pub fn remove(&mut self, id: &str) {
        for Section { mut span, .. } in self.sections_of(id).into_iter().rev() {
            if self.lines.get(span.end).is_some_and(|line| line.text().trim().is_empty()) {
                span.end += 1;
            }
            self.lines.drain(span);
        }
    }

    /// A file that is left with no section is removed.
    pub fn save(&self, host: &Host) -> Result<()> {
        if self.sections().is_empty() {
            host.remove(&self.path)
        } else {
            host.write(&self.path, &lines::join(&self.lines))
        }
    }
}

impl Section {
    fn drop_trailing_comments(&mut self) {
        let last_line = self.settings.last().and_then(|setting| setting.lines.last());
        self.span.end = last_line.unwrap_or(&self.span.start) + 1;
    }
}

#[cfg(test)]
mod tests {
    use natron_data::dict;

    use super::*;

    fn parse(content: &[u8]) -> RepoFile {
        RepoFile { path: "/x.repo".into(), lines: lines::split(content) }
    }

    /// An edit may leave a comment next to another section than before.
    fn without_comments(repositories: Dict) -> Value {
        for settings in repositories.values() {
            settings.as_dict().unwrap().remove(COMMENTS);
        }
        repositories.into()
    }

    #[test]
    fn what_dnf_takes_is_read() {
        let text = "\u{feff}[a] # first\r\n; old\r\nname = \"A\"\r\nbaseurl=\r\n  http://x\r\n\r\n\thttp://y\r\n# about b\r\n[b]\r\nname=1\r\nname=2";
        let wanted =
            dict! { "a" => dict! { "name" => "A", "baseurl" => "http://x\nhttp://y" }, "b" => dict! { "name" => "2" } };
        assert_eq!(Value::from(parse(text.as_bytes()).repositories()), Value::from(wanted));
    }

    #[test]
    fn an_edit_is_read_back_and_keeps_every_other_line() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces: [&[u8]; 9] = [
            b"[a]",
            b"[b] ; note",
            b"enabled = 1",
            b"gpgkey=x\n y",
            b"name=caf\xe9",
            b"# caf\xe9",
            b"; note",
            b"",
            b"[c]",
        ];
        for _ in 0..2_000 {
            let chosen: Vec<_> = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let content = chosen.join(if random.bool() { &b"\n"[..] } else { b"\r\n" });
            let mut file = parse(&content);
            let wanted = file.repositories();
            let settings = wanted.get_dict("a").unwrap_or_default();
            settings.insert("gpgkey", "p\nq");
            wanted.insert("a", settings.clone());
            file.set("a", &settings);

            let edited = parse(&lines::join(&file.lines));
            let shown = String::from_utf8_lossy(&content);
            assert_eq!(without_comments(edited.repositories()), without_comments(wanted), "{shown}");
            let mut after = edited.lines.iter().map(Line::text);
            let is_edited = |text: &str| text.starts_with("gpgkey") || text == " y";
            let before = lines::split(&content);
            let mut kept = before.iter().map(Line::text).filter(|text| !is_edited(text));
            assert!(kept.all(|text| after.any(|other| other == text)), "{shown}");
        }
    }
}

//! `/etc/network/interfaces` and the files that it takes in. An edit changes only the lines of one interface.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_data::{Result, glob};
use natron_modules::Ctx;

use super::stanza::rank;
use crate::ip::read;
use crate::program::{Moment, is_among, moment};

pub(super) const MAIN: &str = "/etc/network/interfaces";
pub(super) const DIRECTORY: &str = "/etc/network/interfaces.d";
/// The words that end a stanza, besides those that start with `allow-`.
const KEYWORDS: &str = "iface auto mapping source source-directory rename no-auto-down no-scripts";

/// A line that starts with a keyword, with the options below it.
struct Entry {
    /// Its bytes, without the comments and blank lines after its last option.
    span: Range<usize>,
    words: Vec<String>,
    options: Vec<(String, String)>,
}

impl Entry {
    fn is_list(&self) -> bool {
        self.words[0] == "auto" || self.words[0].starts_with("allow-")
    }

    /// The interfaces that it is about.
    fn names(&self) -> &[String] {
        match &*self.words[0] {
            "iface" => self.words.get(1..2).unwrap_or_default(),
            "source" => &self.words[..1],
            _ if self.is_list() => &self.words[1..],
            _ => &[],
        }
    }
}

fn entries(text: &str) -> Vec<Entry> {
    let (mut entries, mut start, mut end) = (Vec::<Entry>::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        let whole = text[start..end].trim();
        if line.ends_with("\\\n") && !whole.starts_with('#') && end < text.len() {
            continue;
        }
        let whole = whole.replace("\\\n", "");
        let (key, value) = whole.split_once(char::is_whitespace).unwrap_or((&whole, ""));
        if is_among(key, KEYWORDS) || key.starts_with("allow-") {
            let words = whole.split_whitespace().map(str::to_owned).collect();
            entries.push(Entry { span: start..end, words, options: Vec::new() });
        } else if let Some(entry) = entries.last_mut().filter(|_| !key.is_empty() && !key.starts_with('#')) {
            entry.span.end = end;
            entry.options.push((key.to_owned(), value.trim().to_owned()));
        }
        start = end;
    }
    entries
}

/// The text with `new` in place of the first entry that is only about an interface, and without its others.
fn replaced(text: &str, name: &str, new: &str) -> String {
    let (mut edited, mut copied, mut new) = (String::new(), 0, new);
    for entry in entries(text).iter().filter(|entry| entry.names().iter().any(|own| own == name)) {
        edited += &text[copied..entry.span.start];
        copied = entry.span.end;
        let others: Vec<_> = entry.names().iter().filter(|own| *own != name).map(String::as_str).collect();
        if others.is_empty() {
            edited += std::mem::take(&mut new);
        } else {
            edited += &format!("{} {}\n", entry.words[0], others.join(" "));
        }
    }
    edited += &text[copied..];
    if !new.is_empty() && !edited.is_empty() && !edited.ends_with('\n') {
        edited.push('\n');
    }
    edited + new
}

#[derive(Default)]
pub(super) struct Files {
    paths: Vec<PathBuf>,
    entries: Vec<(usize, Entry)>,
    /// The places in `entries` of each interface's own.
    by_name: HashMap<String, Vec<usize>>,
}

/// The files as they were last read. A preview's writes are not counted, so it is not used once one has the main file.
#[derive(Default)]
struct Memory(RefCell<Option<(Moment, Rc<Files>)>>);

impl Files {
    pub fn read(ctx: &Ctx) -> Result<Rc<Self>> {
        let (host, memory) = (ctx.host(), ctx.caches().get::<Memory>());
        let moment = moment(ctx);
        if let Some((_, files)) =
            memory.0.borrow().as_ref().filter(|(then, _)| *then == moment && host.is_on_disk(MAIN))
        {
            return Ok(files.clone());
        }
        let mut files = Self::default();
        files.take_in(ctx, MAIN.into())?;
        // A state may write there before another has the main file take them in.
        files.take_in_all(ctx, &Path::new(DIRECTORY).join("*"), |name| {
            !name.contains(['~', '.']) || name.ends_with(".cfg")
        })?;
        let files = Rc::new(files);
        memory.0.replace(Some((moment, files.clone())).filter(|_| host.is_on_disk(MAIN)));
        Ok(files)
    }

    pub fn of_text(text: &str) -> Self {
        let mut files = Self::default();
        entries(text).into_iter().for_each(|entry| files.add(0, entry));
        files
    }

    fn add(&mut self, file: usize, entry: Entry) {
        for name in entry.names() {
            self.by_name.entry(name.clone()).or_default().push(self.entries.len());
        }
        self.entries.push((file, entry));
    }

    fn take_in(&mut self, ctx: &Ctx, path: PathBuf) -> Result<()> {
        let path = ctx.host().real_path(path)?;
        if self.paths.contains(&path) || ctx.host().is_dir(&path) {
            return Ok(());
        }
        let index = self.paths.len();
        self.paths.push(path.clone());
        for entry in entries(&read(ctx, &path)?) {
            let words = entry.words.clone();
            self.add(index, entry);
            match &words[..] {
                [keyword, pattern] if keyword == "source" => {
                    self.take_in_all(ctx, &path.with_file_name("").join(pattern), |_| true)?
                }
                [keyword, directory] if keyword == "source-directory" => {
                    let pattern = path.with_file_name("").join(directory).join("*");
                    self.take_in_all(ctx, &pattern, |name| {
                        name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
                    })?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn take_in_all(&mut self, ctx: &Ctx, pattern: &Path, is_taken: fn(&str) -> bool) -> Result<()> {
        let (directory, pattern) =
            (pattern.with_file_name(""), pattern.file_name().unwrap_or_default().to_string_lossy());
        for name in ctx.host().read_dir(&directory).unwrap_or_default().iter().map(|name| name.to_string_lossy()) {
            if glob::matches(&pattern, &name) && is_taken(&name) && !name.starts_with('.') {
                self.take_in(ctx, directory.join(&*name))?;
            }
        }
        Ok(())
    }

    fn of(&self, name: &str) -> impl Iterator<Item = &(usize, Entry)> {
        self.by_name.get(name).into_iter().flatten().map(|index| &self.entries[*index])
    }

    /// An interface's lines, in one order and spelling however they were written, so that only a real change restarts it.
    pub fn lines_of(&self, name: &str) -> Vec<String> {
        let (lists, mut stanzas): (Vec<_>, Vec<_>) =
            self.of(name).map(|(_, entry)| entry).partition(|entry| entry.is_list());
        if name == "source" {
            return stanzas.iter().map(|entry| entry.words.join(" ") + "\n").collect();
        }
        let mut lines: Vec<_> =
            lists.iter().map(|entry| format!("{} {name}\n", entry.words[0].replace("allow-auto", "auto"))).collect();
        lines.sort_by_key(|line| !line.starts_with("auto"));
        lines.dedup();
        stanzas.sort_by_key(|entry| entry.words.get(2).cloned());
        for entry in stanzas {
            lines.push(entry.words.join(" ") + "\n");
            let mut options: Vec<_> = entry.options.iter().map(|(key, value)| (rank(key), value)).collect();
            options.sort_by(|a, b| a.0.cmp(&b.0));
            lines.extend(options.iter().map(|((_, key), value)| format!("    {key} {value}\n")));
        }
        // Salt's lines end with an empty one.
        lines.extend((!lines.is_empty()).then(|| "\n".to_owned()));
        lines
    }

    /// The files that change when an interface is given these stanzas: in the chosen file, or where it has some, or in the main one.
    pub fn with_stanzas(
        &self,
        ctx: &Ctx,
        name: &str,
        stanzas: &str,
        chosen: Option<PathBuf>,
    ) -> Result<Vec<(PathBuf, String)>> {
        let home = self.of(name).find(|(_, entry)| !entry.is_list()).map_or(0, |(file, _)| *file);
        let target = chosen.map_or_else(|| Ok(self.paths[home].clone()), |path| ctx.host().real_path(path))?;
        let mut edited = vec![(target.clone(), replaced(&read(ctx, &target)?, name, stanzas))];
        for (file, _) in self.of(name) {
            let path = &self.paths[*file];
            if edited.iter().all(|(own, _)| own != path) {
                edited.push((path.clone(), replaced(&read(ctx, path)?, name, "")));
            }
        }
        Ok(edited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_read_back_and_leaves_other_interfaces_alone() {
        let pieces = [
            "auto a\n",
            "auto b a\n",
            "allow-hotplug b\n",
            "iface a inet dhcp\n",
            "iface b inet static\n",
            "iface a inet6 auto\n    mtu 1\n",
            "iface b inet6 auto\nup one \\\n two\n# note\n\tunknown é\n",
            "iface\n",
            "# iface a inet dhcp \\\n",
            "\n",
            "source /x/*\n",
        ];
        let new = "auto a\niface a inet static\n    address 10.0.0.1/8\n";
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..8)).filter_map(|_| random.choice(pieces)).collect();
            let (before, after) = (Files::of_text(&text), Files::of_text(&replaced(&text, "a", new)));
            assert_eq!(after.lines_of("a"), Files::of_text(new).lines_of("a"), "{text}");
            assert_eq!(
                ["b", "source"].map(|name| after.lines_of(name)),
                ["b", "source"].map(|name| before.lines_of(name)),
                "{text}"
            );
        }
    }
}

//! What `getfacl` says of a file.

use std::path::PathBuf;

use natron_data::{Dict, List, Result, dict};
use natron_host::{Command, Host};

use super::{Permissions, Subject};

#[derive(Default)]
pub(super) struct Listing {
    pub path: String,
    /// `file`, `owner`, `group` and perhaps `flags`.
    heading: Dict,
    /// Each entry's permissions, as far as the mask allows them.
    entries: Vec<(Subject, u8)>,
}

impl Listing {
    pub fn read(host: &Host, paths: &[PathBuf], recursive: bool) -> Result<Vec<Self>> {
        let command =
            Command::new("getfacl").arg("--absolute-names").args(recursive.then_some("-R")).arg("--").args(paths);
        Ok(host.probe(&command)?.check()?.stdout_text().split_terminator("\n\n").map(Self::parse).collect())
    }

    fn parse(block: &str) -> Self {
        let mut listing = Self::default();
        for line in block.lines().map(|line| line.replace("\\040", " ").replace("\\\\", "\\")) {
            match line.strip_prefix("# ").and_then(|field| field.split_once(": ")) {
                Some((key, value)) => listing.heading.insert(key, value),
                None => listing.entries.extend(entry(&line)),
            }
        }
        listing.path = listing.field("file");
        listing
    }

    fn field(&self, key: &str) -> String {
        self.heading.get_str(key).as_deref().unwrap_or_default().to_owned()
    }

    /// Salt knows the entries for a file's own user and group by those names.
    fn shown_name(&self, subject: &Subject) -> String {
        match subject.class {
            "user" if subject.name.is_empty() => self.field("owner"),
            "group" if subject.name.is_empty() => self.field("group"),
            _ => subject.name.clone(),
        }
    }

    /// The permissions of a subject's own entry.
    pub fn exactly(&self, subject: &Subject) -> Option<u8> {
        self.entries.iter().find(|(held, _)| held == subject).map(|(_, bits)| *bits)
    }

    /// The same, or for the file's owner with no entry by name, the owner's.
    pub fn granted(&self, subject: &Subject) -> Option<u8> {
        let own = Subject { name: String::new(), ..subject.clone() };
        self.exactly(subject).or_else(|| self.exactly(&own).filter(|_| self.shown_name(&own) == subject.name))
    }

    pub fn describe(&self) -> Dict {
        let described = dict! { "comment" => self.heading.clone(), "user" => List::new(), "group" => List::new() };
        let defaults = Dict::new();
        for (_, name) in self.field("flags").chars().zip(["suid", "sgid", "sticky"]).filter(|(flag, _)| *flag != '-') {
            described.insert(name, true);
        }
        for (subject, bits) in &self.entries {
            let part = if subject.default { &defaults } else { &described };
            let permissions = dict! { "read" => bits & 4 != 0, "write" => bits & 2 != 0, "execute" => bits & 1 != 0 };
            let list = part.get(subject.class).and_then(|list| list.as_list().cloned()).unwrap_or_default();
            list.push(dict! { self.shown_name(subject) => dict! { "permissions" => permissions, "octal" => u32::from(*bits) } });
            part.insert(subject.class, list);
        }
        if !defaults.is_empty() {
            described.insert("defaults", defaults);
        }
        described
    }
}

/// Reads `user:ada:rwx`, perhaps followed by `#effective:r--`.
fn entry(line: &str) -> Option<(Subject, u8)> {
    let (subject, _) = line.split('\t').next()?.rsplit_once(':')?;
    let (acl_type, name) = subject.rsplit_once(':')?;
    Some((Subject::new(acl_type, name).ok()?, Permissions(line.rsplit(':').next()?.to_owned()).bits()))
}

//! What a run did to each path, in words.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Run;
use super::log::{Effect, Snapshot};
use crate::FileKind;

/// What a whole run did to a path.
#[derive(Debug, PartialEq, Eq)]
pub struct Difference {
    pub path: PathBuf,
    /// Such as `new file`, or `content, mode 0644 -> 0600`.
    pub summary: String,
}

impl Run {
    /// What it did to each path, in order of name.
    pub fn differences(&self) -> Vec<Difference> {
        let mut paths = BTreeMap::<&Path, Net<'_>>::new();
        let mut sources = BTreeSet::new();
        for change in &self.changes {
            let net =
                paths.entry(&change.path).or_insert(Net { was: change.was.as_ref(), now: None, rewritten: false });
            net.now = change.now.as_ref();
            net.rewritten |= change.effect != Effect::Attributes;
            if let Effect::Arrives(from) = &change.effect {
                sources.insert(from);
            }
        }
        let moved = sources.into_iter().filter(|from| !paths.contains_key(from.as_path()));
        let mut all: Vec<_> =
            moved.map(|from| Difference { path: from.clone(), summary: "moved away".into() }).collect();
        all.extend(
            paths.iter().filter_map(|(path, net)| Some(Difference { path: path.into(), summary: net.summary()? })),
        );
        all.sort_by(|a, b| a.path.cmp(&b.path));
        all
    }
}

/// The sum of the changes to a path.
struct Net<'a> {
    was: Option<&'a Snapshot>,
    now: Option<&'a Snapshot>,
    rewritten: bool,
}

impl Net<'_> {
    fn summary(&self) -> Option<String> {
        let (was, now) = match (self.was, self.now) {
            (None, None) => return None,
            (None, Some(now)) => return Some(format!("new {}", now.kind_name())),
            (Some(was), None) => return Some(format!("{} removed", was.kind_name())),
            (Some(was), Some(now)) if was.kind != now.kind => {
                return Some(format!("{} -> {}", was.kind_name(), now.kind_name()));
            }
            (Some(was), Some(now)) => (was, now),
        };
        let mode = |of: &Snapshot| format!("{:04o}", of.attributes.mode.unwrap_or_default());
        let owner = |of: &Snapshot| [of.attributes.uid, of.attributes.gid].map(|id| id.unwrap_or_default().to_string());
        let aspects = [
            ("target", was.target.display().to_string(), now.target.display().to_string()),
            ("mode", mode(was), mode(now)),
            ("owner", owner(was).join(":"), owner(now).join(":")),
        ];
        let content = (self.rewritten && was.kind == FileKind::File).then(|| "content".to_owned());
        let changed = aspects.into_iter().filter(|(_, was, now)| was != now);
        let mut parts: Vec<_> =
            content.into_iter().chain(changed.map(|(name, a, b)| format!("{name} {a} -> {b}"))).collect();
        if parts.is_empty() && was.modified != now.modified {
            parts.push("times".into());
        }
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

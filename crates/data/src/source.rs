//! The files that spans point into.
//!
//! A span is in every key and item, so it holds only a file's number. The file belongs to the job that read it, and to
//! any diagnostic about it. The index here finds it by its number for as long as one of those keeps it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::Span;

/// The number of a [`SourceFile`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Source(u32);

/// A file's name and text. Spans can show it until the last clone is dropped.
#[derive(Clone)]
pub struct SourceFile(Arc<Contents>);

struct Contents {
    id: Source,
    name: Arc<str>,
    text: Arc<str>,
    /// The number of the text's first line. An excerpt from another process has only one.
    first_line: u32,
    is_secret: bool,
}

struct Index {
    by_id: BTreeMap<Source, Weak<Contents>>,
    /// The latest file of each name. Threads that read the same text get the same number, so their spans compare equal.
    by_name: BTreeMap<Arc<str>, Source>,
    last_id: u32,
}

fn index() -> MutexGuard<'static, Index> {
    static INDEX: Mutex<Index> = Mutex::new(Index { by_id: BTreeMap::new(), by_name: BTreeMap::new(), last_id: 0 });
    INDEX.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SourceFile {
    pub fn new(name: &str, text: impl Into<Arc<str>>) -> Self {
        Self::register(name, text.into(), 1, false)
    }

    /// A file that may hold secrets, such as pillar. Diagnostics show its lines with the values masked.
    pub fn secret(name: &str, text: impl Into<Arc<str>>) -> Self {
        Self::register(name, text.into(), 1, true)
    }

    pub(crate) fn register(name: &str, text: Arc<str>, first_line: u32, is_secret: bool) -> Self {
        let latest = index().by_name.get(name).copied();
        if let Some(known) = latest.and_then(Source::file)
            && (known.0.first_line, known.0.is_secret, &known.0.text) == (first_line, is_secret, &text)
        {
            return known;
        }
        let mut index = index();
        index.last_id = index.last_id.checked_add(1).unwrap_or(1);
        let contents = Arc::new(Contents { id: Source(index.last_id), name: name.into(), text, first_line, is_secret });
        index.by_id.insert(contents.id, Arc::downgrade(&contents));
        index.by_name.insert(contents.name.clone(), contents.id);
        Self(contents)
    }

    pub fn id(&self) -> Source {
        self.0.id
    }

    /// The span of a line, counted from 1.
    pub fn line(&self, line: usize) -> Span {
        self.id().line(line)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A line as written, secrets and all.
    pub(crate) fn text_of(&self, line: u32) -> Option<&str> {
        let line = self.0.text.lines().nth(line.checked_sub(self.0.first_line)? as usize)?;
        Some(crate::text::without_bom(line))
    }
}

impl PartialEq for SourceFile {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        let mut index = index();
        index.by_id.remove(&self.id);
        if index.by_name.get(&self.name) == Some(&self.id) {
            index.by_name.remove(&self.name);
        }
    }
}

impl Source {
    /// Stands for text that came from no file. Its spans are unknown.
    pub const NONE: Self = Self(0);

    /// The span of a line, counted from 1.
    pub fn line(self, line: usize) -> Span {
        if self == Self::NONE {
            return Span::default();
        }
        Span { source: self, line: line.try_into().unwrap_or(u32::MAX), ..Span::default() }
    }

    /// The file, unless its job has ended.
    pub fn file(self) -> Option<SourceFile> {
        if self == Self::NONE {
            return None;
        }
        index().by_id.get(&self)?.upgrade().map(SourceFile)
    }

    pub fn name(self) -> Option<Arc<str>> {
        self.file().map(|file| file.0.name.clone())
    }

    /// The whole file, secrets and all.
    pub fn text(self) -> Option<Arc<str>> {
        self.file().map(|file| file.0.text.clone())
    }

    pub fn is_secret(self) -> bool {
        self.file().is_some_and(|file| file.0.is_secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_lasts_as_long_as_its_job_or_a_diagnostic() {
        let (old, new) = (SourceFile::new("twice.sls", "old"), SourceFile::new("twice.sls", "new"));
        let (old_line, new_line) = (old.line(1), new.line(1));
        let problem = crate::error!("wrong").at(old_line);
        drop((old, new));
        assert_eq!((old_line.text().as_deref(), new_line.text()), (Some("old"), None));
        drop(problem);
        assert_eq!(old_line.text(), None);
    }
}

//! Where a value or a mistake was written.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;

use crate::spelling::Spelling;

/// A file that spans point into. Registering a name again replaces its text, so the table is bounded by the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Source(u32);

struct Text {
    text: Arc<str>,
    secret: bool,
}

static SOURCES: LazyLock<Mutex<IndexMap<Arc<str>, Text>>> = LazyLock::new(Mutex::default);

fn sources() -> MutexGuard<'static, IndexMap<Arc<str>, Text>> {
    SOURCES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Source {
    /// Stands for text that came from no file. Its spans are unknown.
    pub const NONE: Self = Self(0);

    pub fn new(name: &str, text: impl Into<Arc<str>>) -> Self {
        Self::register(name, Text { text: text.into(), secret: false })
    }

    /// A file that may hold secrets, such as pillar. Diagnostics show its lines with the values masked.
    pub fn secret(name: &str, text: impl Into<Arc<str>>) -> Self {
        Self::register(name, Text { text: text.into(), secret: true })
    }

    fn register(name: &str, text: Text) -> Self {
        Self(sources().insert_full(name.into(), text).0 as u32 + 1)
    }

    /// The span of a line, counted from 1.
    pub fn line(self, line: usize) -> Span {
        if self == Self::NONE {
            Span::default()
        } else {
            Span { source: self, line: line.try_into().unwrap_or(u32::MAX), spelling: Spelling::Usual }
        }
    }

    pub fn name(self) -> Option<Arc<str>> {
        self.read(|name, _| name.clone())
    }

    /// The whole file, secrets and all.
    pub fn text(self) -> Option<Arc<str>> {
        self.read(|_, text| text.text.clone())
    }

    pub fn is_secret(self) -> bool {
        self.read(|_, text| text.secret).unwrap_or(false)
    }

    fn read<T>(self, pick: impl FnOnce(&Arc<str>, &Text) -> T) -> Option<T> {
        sources().get_index((self.0 as usize).checked_sub(1)?).map(|(name, text)| pick(name, text))
    }
}

/// A line of a source file. The default is unknown. It prints as `path:line`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub source: Source,
    pub line: u32,
    /// How the value that is declared here was written. It is no part of the place.
    pub spelling: Spelling,
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Span {}

impl Ord for Span {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.source, self.line).cmp(&(other.source, other.line))
    }
}

impl PartialOrd for Span {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.source, self.line).hash(state);
    }
}

impl Span {
    pub fn is_known(self) -> bool {
        self.source != Source::NONE
    }

    /// This span, or the other if this one is unknown.
    pub fn or(self, other: Self) -> Self {
        if self.is_known() { self } else { Self { spelling: self.spelling, ..other } }
    }

    /// The line as written, secrets and all.
    pub fn text(self) -> Option<String> {
        let text = self.source.text()?;
        text.lines()
            .nth((self.line as usize).checked_sub(1)?)
            .map(|line| line.trim_start_matches('\u{feff}').to_owned())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.source.name() {
            Some(name) => write!(f, "{name}:{}", self.line),
            None => f.write_str("an unknown place"),
        }
    }
}

/// Says which source line each line of some text came from.
#[derive(Clone, Debug)]
pub enum LineMap {
    /// The text is the source itself.
    Whole(Source),
    /// A template wrote the text. There is a span for each of its lines.
    Rendered(Vec<Span>),
}

impl LineMap {
    /// For text that came from no file.
    pub const NONE: Self = Self::Whole(Source::NONE);

    /// The source of a line of the text, counted from 1. A line past the end maps as the last one does.
    pub fn span(&self, line: usize) -> Span {
        match self {
            Self::Whole(source) => source.line(line),
            Self::Rendered(spans) => spans.get(line.saturating_sub(1)).or(spans.last()).copied().unwrap_or_default(),
        }
    }
}

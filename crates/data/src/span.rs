//! Where a value or a mistake was written.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::Source;
use crate::spelling::Spelling;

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
        self.source.file()?.text_of(self.line).map(str::to_owned)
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

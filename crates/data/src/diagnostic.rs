//! The one error type: a sentence, the line that caused it, and how to fix it.

use std::fmt;

use crate::{Span, closest, punctuation};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// An error or a warning. It prints with its source line.
#[derive(Clone, PartialEq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, PartialEq)]
struct Details {
    severity: Severity,
    kind: Kind,
    topic: Topic,
    subject: Option<String>,
    message: String,
    span: Span,
    hint: Option<String>,
    notes: Vec<(String, Span)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// What callers need to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    General,
    /// A file, folder, account, package, service or program is not on the machine. In a preview, an earlier
    /// command might still supply it.
    Missing,
    /// A function was called with the wrong arguments.
    Arguments,
    /// There is no function of that name.
    UnknownFunction,
}

/// What a mistake in a tree is about, which a checker sorts and weighs it by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Topic {
    /// The form of a declaration, or anything else that has no topic of its own.
    #[default]
    Form,
    /// A template cannot be parsed.
    TemplateSyntax,
    /// A template fails as it runs.
    Rendering,
    /// It fails for want of a key, which other grains or pillar might have.
    MissingKey,
    /// YAML or JSON cannot be parsed.
    DataSyntax,
    UnknownFunction,
    UnknownArgument,
    ArgumentValue,
    MissingSource,
    MissingSls,
    MissingRequisite,
    Cycle,
    /// Two states want different things of one file.
    Fight,
    Target,
    IgnoredTop,
    /// Only running the site's own code could tell.
    Unknowable,
}

/// A recursive macro leaves a note for every call. The first few say all there is to say.
const MAX_NOTES: usize = 8;
const MAX_EXCERPT: usize = 200;

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        let (severity, kind, span) = (Severity::Error, Kind::General, Span::default());
        let (topic, message) = (Topic::default(), message.into());
        Self(Box::new(Details { severity, kind, topic, subject: None, message, span, hint: None, notes: Vec::new() }))
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self::error(message).with_severity(Severity::Warning)
    }

    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Gives it a topic, unless it has one: the innermost is the most exact.
    pub fn about(mut self, topic: Topic) -> Self {
        if self.0.topic == Topic::default() {
            self.0.topic = topic;
        }
        self
    }

    /// Names what was looked for and not found.
    pub fn concerning(mut self, subject: &str) -> Self {
        self.0.subject = Some(subject.to_owned());
        self
    }

    /// Gives it a place, unless it has one: the innermost is the most exact.
    pub fn at(mut self, span: Span) -> Self {
        self.0.span = self.0.span.or(span);
        self
    }

    /// Says how to fix it.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Hints at the candidate that `word` may be a misspelling of.
    pub fn suggest<T: AsRef<str>>(self, word: &str, candidates: impl IntoIterator<Item = T>) -> Self {
        match closest(word, candidates) {
            Some(meant) => self.hint(format!("did you mean `{}`?", meant.as_ref())),
            None => self,
        }
    }

    /// Adds a related place, as in "imported from" or "first declared at".
    pub fn note(mut self, words: impl Into<String>, span: Span) -> Self {
        let note = (words.into(), span);
        if span.is_known() && self.0.notes.len() < MAX_NOTES && !self.0.notes.contains(&note) {
            self.0.notes.push(note);
        }
        self
    }

    /// Puts `context: ` before the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn span(&self) -> Span {
        self.0.span
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn topic(&self) -> Topic {
        self.0.topic
    }

    pub fn subject(&self) -> Option<&str> {
        self.0.subject.as_deref()
    }

    /// How to fix it.
    pub fn advice(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The related places, each with the words that lead up to it.
    pub fn notes(&self) -> &[(String, Span)] {
        &self.0.notes
    }

    pub fn is_error(&self) -> bool {
        self.0.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, span, hint, notes, .. } = &*self.0;
        f.write_str(message)?;
        let line = span.text();
        if span.is_known() {
            write!(f, "\n  --> {span}")?;
        }
        if let Some(line) = line.as_deref().filter(|line| !line.trim().is_empty()) {
            let shown = if span.source.is_secret() { crate::mask::mask_line(line) } else { line.to_owned() };
            let cut = if shown.chars().count() > MAX_EXCERPT { " ..." } else { "" };
            write!(f, "\n  {:>3} | {shown:.MAX_EXCERPT$}{cut}", span.line)?;
        }
        for (words, span) in notes {
            write!(f, "\n  {words} {span}")?;
        }
        let pasted = line.as_deref().and_then(punctuation::hint).or_else(|| pasted_dash_below(*span));
        for hint in pasted.iter().filter(|found| hint.as_ref() != Some(found)).chain(hint) {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

/// A list whose first dash is a look-alike parses as something else, so the error is at the key above it.
fn pasted_dash_below(span: Span) -> Option<String> {
    let below = Span { line: span.line + 1, ..span }.text()?;
    let first = below.trim_start_matches(' ').chars().next()?;
    Some(format!("on the next line, {}", punctuation::hint(first.encode_utf8(&mut [0; 4]))?))
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostic {}

/// Formats a [`Diagnostic`] that is an error.
#[macro_export]
macro_rules! error {
    ($($message:tt)+) => { $crate::Diagnostic::error(format!($($message)+)) };
}

/// Formats a [`Diagnostic`] that is a warning.
#[macro_export]
macro_rules! warning {
    ($($message:tt)+) => { $crate::Diagnostic::warning(format!($($message)+)) };
}

/// Returns a formatted error.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::error!($($message)+)) };
}

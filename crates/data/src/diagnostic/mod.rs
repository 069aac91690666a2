//! The one error type: a sentence, the line that caused it, and how to fix it.

mod display;
mod portable;

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::{SourceFile, Span, closest};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// An error or a warning. It prints with its source line. Code asks it for its parts, and never reads its message.
#[derive(Clone, PartialEq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Default, PartialEq)]
struct Details {
    severity: Severity,
    kind: Kind,
    code: Code,
    argument: Option<String>,
    subject: Option<String>,
    message: String,
    /// What may be told to someone who must not see the rest.
    public_message: Option<String>,
    cause: Option<Cause>,
    span: Span,
    /// Counted in characters from 0: in `rendered` if there is one, and otherwise in the span's line.
    column: Option<usize>,
    /// What a template made of the span's line.
    rendered: Option<String>,
    /// The same before it is masked, which is neither shown nor sent.
    unmasked: Option<(usize, String)>,
    hint: Option<String>,
    notes: Vec<(String, Span)>,
    /// The files of its spans, which it may have to show after their job has ended.
    files: Vec<SourceFile>,
}

/// What went wrong first, without what was being done at the time.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Cause {
    message: String,
    errno: Option<i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Severity {
    #[default]
    Error,
    Warning,
}

/// What callers need to tell apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    General,
    /// A file, directory, account, package, service or program is not on the machine. In a preview, an earlier
    /// command might still supply it.
    Missing,
    /// A function was called with the wrong arguments.
    Arguments,
    /// There is no function of that name.
    UnknownFunction,
    /// A password or a token is missing, wrong or expired.
    Unauthenticated,
    /// The caller is known, and has no permission for this.
    Forbidden,
    /// The caller has given too many wrong passwords, and must wait.
    TooManyAttempts,
    /// The connection to a daemon broke.
    Unavailable,
}

/// What a mistake in a tree is about, which a checker sorts and weighs it by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Code {
    /// The form of a declaration, or anything else that has no code of its own.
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

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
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

    /// Gives it a code, unless it has one: the innermost is the most exact.
    pub fn about(mut self, code: Code) -> Self {
        if self.0.code == Code::default() {
            self.0.code = code;
        }
        self
    }

    /// Names what was looked for and not found.
    pub fn concerning(mut self, subject: &str) -> Self {
        self.0.subject = Some(subject.to_owned());
        self
    }

    /// Names the argument or key that is at fault, unless one is named: the innermost is the most exact.
    pub fn blaming(mut self, argument: &str) -> Self {
        self.0.argument.get_or_insert_with(|| argument.to_owned());
        self
    }

    /// Says that it is about the value of an argument, in its message too.
    pub fn in_argument(self, argument: &str) -> Self {
        self.context(format_args!("the argument `{argument}`")).blaming(argument)
    }

    /// Ends the message with the system's reason, as in "cannot read /etc/motd: Permission denied".
    pub fn caused_by(mut self, cause: &io::Error) -> Self {
        let errno = cause.raw_os_error();
        let text = cause.to_string();
        let number = errno.map(|errno| format!(" (os error {errno})")).unwrap_or_default();
        let message = text.strip_suffix(&number).unwrap_or(&text).to_owned();
        self.0.message = format!("{}: {message}", self.0.message);
        self.0.cause = Some(Cause { message, errno });
        self
    }

    /// Says where in its line it is, in characters from 0. `line` is the text that was read, which a template may have made.
    pub(crate) fn at_column(mut self, column: usize, line: &str) -> Self {
        match self.span().text() {
            Some(written) if written == line => self.0.column = Some(column),
            Some(_) => self.0.unmasked = Some((column, line.to_owned())),
            None => {}
        }
        self
    }

    /// Shows what a template made of its line, if `mask` gives that with its secrets hidden.
    pub fn showing_rendered(mut self, mask: impl FnOnce(&str) -> Option<String>) -> Self {
        if let Some((column, line)) = self.0.unmasked.take() {
            self.0.rendered = mask(&line);
            self.0.column = Some(column).filter(|_| self.0.rendered.as_ref() == Some(&line));
        }
        self
    }

    /// Gives it a place, unless it has one: the innermost is the most exact.
    pub fn at(mut self, span: Span) -> Self {
        if !self.0.span.is_known()
            && let Some(file) = span.source.file()
        {
            self.0.span = span;
            self.0.files.push(file);
        }
        self
    }

    /// Gives it a sentence that quotes no file, for someone who must not see the rest.
    pub fn with_public_message(mut self, message: String) -> Self {
        self.0.public_message = Some(message);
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
        if self.0.notes.len() < MAX_NOTES
            && !self.0.notes.contains(&note)
            && let Some(file) = span.source.file()
        {
            self.0.files.push(file);
            self.0.notes.push(note);
        }
        self
    }

    /// Puts `context: ` before the message.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        let message = format!("{context}: {}", self.0.message);
        let message = std::mem::replace(&mut self.0.message, message);
        self.0.cause.get_or_insert(Cause { message, errno: None });
        self
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn public_message(&self) -> Option<&str> {
        self.0.public_message.as_deref()
    }

    /// The innermost message.
    pub fn cause(&self) -> &str {
        self.0.cause.as_ref().map_or(&self.0.message, |cause| &cause.message)
    }

    /// The system's error, if that is the cause.
    pub fn os_error(&self) -> Option<io::Error> {
        self.0.cause.as_ref()?.errno.map(io::Error::from_raw_os_error)
    }

    pub fn argument(&self) -> Option<&str> {
        self.0.argument.as_deref()
    }

    pub fn span(&self) -> Span {
        self.0.span
    }

    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    pub fn code(&self) -> Code {
        self.0.code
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

/// Formats an error about an argument: `bad_argument!("mode", "must be octal")`.
#[macro_export]
macro_rules! bad_argument {
    ($argument:expr, $($message:tt)+) => {
        $crate::error!("the argument `{}` {}", $argument, format_args!($($message)+)).blaming($argument)
    };
}

/// Returns a formatted error.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::error!($($message)+)) };
}

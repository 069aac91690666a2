//! A diagnostic as it crosses to another process. It takes along the lines that it shows, and none of a secret's values.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Cause, Code, Details, Diagnostic, Kind, Severity};
use crate::mask::mask_line;
use crate::{SourceFile, Span};

#[derive(Serialize, Deserialize)]
struct Portable {
    severity: Severity,
    kind: Kind,
    code: Code,
    argument: Option<String>,
    subject: Option<String>,
    message: String,
    public_message: Option<String>,
    cause: Option<Cause>,
    place: Option<Place>,
    column: Option<usize>,
    rendered: Option<String>,
    hint: Option<String>,
    notes: Vec<(String, Place)>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    file: String,
    line: u32,
    text: String,
    is_secret: bool,
}

impl Place {
    fn of(span: Span) -> Option<Self> {
        let is_secret = span.source.is_secret();
        let text = span.text().unwrap_or_default();
        let text = if is_secret { mask_line(&text) } else { text };
        Some(Self { file: span.source.name()?.to_string(), line: span.line, text, is_secret })
    }

    /// The file is added to `files`, which keep it.
    fn into_span(self, files: &mut Vec<SourceFile>) -> Span {
        let file = SourceFile::register(&self.file, self.text.into(), self.line, self.is_secret);
        let span = file.line(self.line as usize);
        files.push(file);
        span
    }
}

impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Details {
            severity,
            kind,
            code,
            argument,
            subject,
            message,
            public_message,
            cause,
            span,
            column,
            rendered,
            hint,
            notes,
            ..
        } = (*self.0).clone();
        let place = Place::of(span);
        let notes = notes.into_iter().filter_map(|(words, span)| Some((words, Place::of(span)?))).collect();
        Portable {
            severity,
            kind,
            code,
            argument,
            subject,
            message,
            public_message,
            cause,
            place,
            column,
            rendered,
            hint,
            notes,
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Diagnostic {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Portable {
            severity,
            kind,
            code,
            argument,
            subject,
            message,
            public_message,
            cause,
            place,
            column,
            rendered,
            hint,
            notes,
        } = Portable::deserialize(deserializer)?;
        let mut files = Vec::new();
        let span = place.map(|place| place.into_span(&mut files)).unwrap_or_default();
        let notes = notes.into_iter().map(|(words, place)| (words, place.into_span(&mut files))).collect();
        Ok(Self(Box::new(Details {
            severity,
            kind,
            code,
            argument,
            subject,
            message,
            public_message,
            cause,
            span,
            column,
            rendered,
            hint,
            notes,
            files,
            unmasked: None,
        })))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Code, Diagnostic, SourceFile};

    #[test]
    fn it_arrives_whole_and_without_secrets() {
        let (pillar, top) =
            (SourceFile::secret("db.sls", "a: 1\npassword: hunter2"), SourceFile::new("top.sls", "base:"));
        let sent = crate::error!("wrong").about(Code::DataSyntax).blaming("password").context("pillar").hint("mend it");
        let sent = sent.at(pillar.line(2)).note("included at", top.line(1));
        let (shown, packed) = (sent.to_string(), rmp_serde::to_vec(&sent).unwrap());
        drop((sent, pillar, top));
        assert!(!String::from_utf8_lossy(&packed).contains("hunter2"));
        let arrived: Diagnostic = rmp_serde::from_slice(&packed).unwrap();
        assert_eq!(arrived.to_string(), shown);
        assert_eq!(
            (arrived.code(), arrived.argument(), arrived.cause()),
            (Code::DataSyntax, Some("password"), "wrong")
        );
    }
}

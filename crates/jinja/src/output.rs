//! Text being written, and the source lines that wrote it.

use natron_data::{LineMap, Result, Span};

use crate::limits::check_text;

/// What a template wrote.
#[derive(Clone, Default)]
pub struct Rendered {
    pub text: String,
    marks: Vec<Mark>,
}

/// Where the text from `offset` up to the next mark came from.
#[derive(Clone, Copy)]
struct Mark {
    offset: u32,
    span: Span,
    /// Copied from the source, so that each new line is the source's next line.
    literal: bool,
}

/// Text from no known place.
impl From<&str> for Rendered {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), marks: Vec::new() }
    }
}

impl Rendered {
    pub(crate) fn write(&mut self, text: &str, span: Span, literal: bool) -> Result<()> {
        if !text.is_empty() {
            check_text(self.text.len() + text.len())?;
            if self.marks.is_empty() {
                // Few outputs are smaller, and growing to this size a step at a time is slow.
                self.marks.reserve(16);
                self.text.reserve(256);
            }
            self.marks.push(Mark { offset: self.text.len() as u32, span, literal });
            self.text.push_str(text);
        }
        Ok(())
    }

    /// Writes text made from an earlier output. If it still has the same lines, they keep their sources.
    pub(crate) fn write_from(&mut self, text: &str, span: Span, origin: &Self) -> Result<()> {
        let count = |text: &str| text.bytes().filter(|byte| *byte == b'\n').count();
        if text == origin.text {
            let start = self.text.len() as u32;
            check_text(self.text.len() + text.len())?;
            self.marks.extend(origin.marks.iter().map(|mark| Mark { offset: start + mark.offset, ..*mark }));
            self.text.push_str(text);
            Ok(())
        } else if text.contains('\n') && count(text) == count(&origin.text) {
            text.split_inclusive('\n').zip(origin.spans()).try_for_each(|(line, span)| self.write(line, span, false))
        } else {
            self.write(text, span, false)
        }
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.text.truncate(length);
        self.marks.retain(|mark| (mark.offset as usize) < length);
    }

    /// What wrote the end of the text. It tells two outputs apart without the cost of [`Rendered::lines`].
    pub fn last_source(&self) -> Span {
        self.marks.last().map(|mark| mark.span).unwrap_or_default()
    }

    /// The source of each line: whatever wrote its first character that is not a space.
    pub fn lines(&self) -> LineMap {
        LineMap::Rendered(self.spans())
    }

    fn spans(&self) -> Vec<Span> {
        let mut spans = Vec::new();
        let mut placed = false;
        let ends = self.marks.iter().skip(1).map(|mark| mark.offset as usize).chain([self.text.len()]);
        for (mark, end) in self.marks.iter().zip(ends) {
            let mut span = mark.span;
            for piece in self.text.get(mark.offset as usize..end).unwrap_or_default().split_inclusive('\n') {
                if !placed && piece.bytes().any(|byte| byte != b' ') {
                    spans.push(span);
                    placed = true;
                }
                if piece.ends_with('\n') {
                    placed = false;
                    span.line += u32::from(mark.literal && span.is_known());
                }
            }
        }
        spans
    }
}

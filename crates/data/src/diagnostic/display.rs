//! How a diagnostic reads on a screen.

use std::fmt;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::{Details, Diagnostic};
use crate::mask::mask_line;
use crate::{Span, punctuation};

/// In characters.
const MAX_EXCERPT: usize = 200;

impl Diagnostic {
    /// The characters of its line that are at fault, counted from 0. That is the whole line where nothing says more.
    pub fn columns(&self) -> Option<Range<usize>> {
        let line = self.span().text()?;
        let indentation = line.chars().take_while(|character| character.is_whitespace()).count();
        self.exact_columns(&line).or(Some(indentation..line.trim_end().chars().count()))
    }

    fn exact_columns(&self, line: &str) -> Option<Range<usize>> {
        let Details { column, rendered, argument, subject, .. } = &*self.0;
        if let (Some(column), None) = (column, rendered) {
            return Some(*column..column + 1);
        }
        [subject, argument].into_iter().flatten().find_map(|word| only_place_of(word, line))
    }
}

/// Where a word is in a line, if it is there once.
fn only_place_of(word: &str, line: &str) -> Option<Range<usize>> {
    let is_inner = |character: char| character.is_alphanumeric() || character == '_';
    let is_whole =
        |start: &usize| !line[..*start].ends_with(is_inner) && !line[start + word.len()..].starts_with(is_inner);
    let mut starts = line.match_indices(word).map(|(start, _)| start).filter(is_whole);
    let start = line[..starts.next()?].chars().count();
    (starts.next().is_none() && !word.is_empty()).then(|| start..start + word.chars().count())
}

fn write_excerpt(f: &mut fmt::Formatter<'_>, label: &str, text: &str, columns: Option<Range<usize>>) -> fmt::Result {
    let cut = if text.chars().count() > MAX_EXCERPT { " ..." } else { "" };
    write!(f, "\n  {label} | {text:.MAX_EXCERPT$}{cut}")?;
    let Some(columns) = columns.filter(|columns| columns.end <= MAX_EXCERPT) else { return Ok(()) };
    let before: String = text.chars().take(columns.start).collect();
    let marked: String = text.chars().skip(columns.start).take(columns.len()).collect();
    let padding: Vec<String> = before.split('\t').map(|part| " ".repeat(part.width())).collect();
    write!(f, "\n  {} | {}{}", " ".repeat(label.len()), padding.join("\t"), "^".repeat(marked.width().max(1)))
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, span, column, rendered, hint, notes, .. } = &*self.0;
        f.write_str(message)?;
        let line = span.text();
        if span.is_known() {
            write!(f, "\n  --> {span}")?;
        }
        if let Some(line) = line.as_deref().filter(|line| !line.trim().is_empty()) {
            let number = format!("{:>3}", span.line);
            if span.source.is_secret() {
                write_excerpt(f, &number, &mask_line(line), None)?;
            } else {
                write_excerpt(f, &number, line, self.exact_columns(line))?;
            }
        }
        if let Some(rendered) = rendered {
            f.write_str("\n  which rendered as")?;
            write_excerpt(f, "   ", rendered, column.map(|column| column..column + 1))?;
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
    let below = Span { line: span.line.checked_add(1)?, ..span }.text()?;
    let first = below.trim_start_matches(' ').chars().next()?;
    Some(format!("on the next line, {}", punctuation::hint(first.encode_utf8(&mut [0; 4]))?))
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

//! Places libyaml's errors in the source, and guesses at the slip behind them.
//!
//! The text may be a template's output and hold secrets, so no message quotes it. Its line goes beside the message, for
//! the renderer to mask.

use super::sys::{Mark, SyntaxError};
use crate::{Diagnostic, LineMap, Span, punctuation};

const ODD_BREAKS: [char; 4] = ['\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// Turns libyaml's line numbers into spans.
pub(super) struct Places<'a> {
    text: &'a str,
    lines: &'a LineMap,
    /// The lines that libyaml ends at a character other than a line feed, which editors do not count.
    odd_lines: Vec<usize>,
}

impl<'a> Places<'a> {
    pub fn new(text: &'a str, lines: &'a LineMap) -> Self {
        let mut odd_lines = Vec::new();
        if !text.is_ascii() || text.contains('\r') {
            for (feeds, line) in text.lines().enumerate() {
                for _ in line.matches(ODD_BREAKS) {
                    odd_lines.push(feeds + odd_lines.len());
                }
            }
        }
        Self { text, lines, odd_lines }
    }

    fn index(&self, line: usize) -> usize {
        line - self.odd_lines.partition_point(|odd| *odd < line)
    }

    pub fn span(&self, line: usize) -> Span {
        self.lines.span(self.index(line) + 1)
    }

    pub fn explain(&self, error: &SyntaxError) -> Diagnostic {
        if let Some(offset) = error.offset {
            let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            return Diagnostic::error(error.problem)
                .at(self.lines.span(line + 1))
                .hint("remove the character, or write it as an escape such as \\e in double quotes");
        }
        let Some((context, began)) = error.context else {
            return self.located(error.problem.to_owned(), error, error.mark);
        };
        let message = format!("{} {context}", error.problem);
        // These are found only when something else turns up, often lines later.
        let found_late = error.problem == "could not find expected ':'"
            || error.problem.starts_with("found unexpected")
            || self.text.lines().nth(self.index(error.mark.line)).is_none();
        if found_late {
            self.located(message, error, began)
        } else if began.line == error.mark.line {
            self.located(message, error, error.mark)
        } else {
            self.located(message, error, error.mark).note("that began at", self.span(began.line))
        }
    }

    fn located(&self, message: String, error: &SyntaxError, mark: Mark) -> Diagnostic {
        let line = self.text.lines().nth(self.index(mark.line)).unwrap_or_default();
        let rest = line.char_indices().nth(mark.column).map_or("", |(at, _)| &line[at..]);
        let message = if rest.starts_with('\t') { format!("{message} (Illegal tab character)") } else { message };
        let diagnostic = Diagnostic::error(message).at(self.span(mark.line)).at_column(mark.column, line);
        match self.pasted(mark).or_else(|| slip(error, line, rest).map(str::to_owned)) {
            Some(hint) => diagnostic.hint(hint),
            None => diagnostic,
        }
    }

    /// A look-alike colon or dash makes its line plain text, so the parser may only object on the next one.
    fn pasted(&self, mark: Mark) -> Option<String> {
        let index = self.index(mark.line);
        let line = |index| self.text.lines().nth(index).filter(|line| !line.trim_start().starts_with('#'));
        let before = || line(index.checked_sub(1)?).filter(|line| !line.contains(": "));
        line(index)
            .and_then(punctuation::hint)
            .or_else(|| Some(format!("on the line before, {}", punctuation::hint(before()?)?)))
    }
}

pub(super) const QUOTE_STAR: &str = "a value that starts with `*` or `&` needs quotes, as in '*.conf'";
pub(super) const UNRENDERED: &str =
    "`{{` reached the YAML parser: put the value in quotes, or render the file with Jinja first";

/// The likely cause, given the line and the part of it from the error on.
fn slip(error: &SyntaxError, line: &str, rest: &str) -> Option<&'static str> {
    let context = error.context.map_or("", |(words, _)| words);
    Some(match error.problem {
        problem if rest.starts_with('\t') || problem.contains("tab") => "YAML is indented with spaces; replace the tab",
        _ if context.ends_with("an alias") || context.ends_with("an anchor") => QUOTE_STAR,
        _ if line.contains("{{") => UNRENDERED,
        _ if line.contains("{%") => "`{%` reached the YAML parser: render the file with Jinja first",
        "found character that cannot start any token" => "a value that starts with `%`, `@` or a backtick needs quotes",
        "mapping values are not allowed in this context" if line[..line.len() - rest.len()].contains(": ") => {
            "a value that holds a colon and a space, or ends in a colon, needs quotes"
        }
        "mapping values are not allowed in this context" => {
            "the line above may lack its colon, or this line may be indented too far"
        }
        "block sequence entries are not allowed in this context" => "start the list on a new line, or quote the value",
        "could not find expected ':'" => "write `key: value` with a space after the colon, or indent the line further",
        "found unknown escape character" => "use single quotes, inside which a backslash is an ordinary character",
        "found unexpected end of stream" | "found unexpected document indicator" => "the quote is never closed",
        _ if context.contains("flow") => {
            "check the commas and brackets, and quote items that hold `:`, `[`, `{` or `#`"
        }
        _ if context.contains("block") && line.len() - rest.len() <= line.len() - line.trim_start().len() => {
            "line it up with the keys or list items that it belongs with"
        }
        _ if context.contains("block") => "text follows a closing quote or bracket; put the whole value in quotes",
        _ => return None,
    })
}

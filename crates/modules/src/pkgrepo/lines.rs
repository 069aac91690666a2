//! A file as lines that keep their own ends and bytes, so that an edit leaves the others as they were.

use std::borrow::Cow;

#[derive(Clone)]
pub(super) struct Line(Vec<u8>);

impl Line {
    /// A new line, which ends as `neighbour` does.
    pub fn beside(neighbour: Option<&Self>, text: &str) -> Self {
        let is_crlf = neighbour.is_some_and(|line| line.0.ends_with(b"\r\n"));
        Self(format!("{text}{}", if is_crlf { "\r\n" } else { "\n" }).into_bytes())
    }

    /// Without its end, or a byte order mark.
    pub fn text(&self) -> Cow<'_, str> {
        let bytes = self.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.0);
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        String::from_utf8_lossy(bytes.strip_suffix(b"\r").unwrap_or(bytes))
    }
}

pub(super) fn split(content: &[u8]) -> Vec<Line> {
    content.split_inclusive(|byte| *byte == b'\n').map(|line| Line(line.to_vec())).collect()
}

/// A last line that had no end gets one if something now follows it.
pub(super) fn join<'a>(lines: impl IntoIterator<Item = &'a Line>) -> Vec<u8> {
    let mut content = Vec::new();
    for line in lines {
        if content.last().is_some_and(|byte| *byte != b'\n') {
            content.push(b'\n');
        }
        content.extend(&line.0);
    }
    content
}

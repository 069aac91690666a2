//! Which parts of a rendered text its source spells out, and which a template's tags put in.

use std::cell::RefCell;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

const TAGS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];
/// A value in YAML begins after one of these, and ends before one.
const BORDERS: [char; 8] = [' ', '\'', '"', ',', '[', ']', '{', '}'];
/// Fewer literal characters than this may match the inside of a word by chance.
const TELLING_LENGTH: usize = 4;
const MOST_REMEMBERED: usize = 1000;

/// A file of the state tree.
pub struct Written {
    text: String,
    words: HashSet<String>,
    /// Trimmed, as are the next.
    plain_lines: HashSet<String>,
    /// For each line with tags, the text around them.
    tagged_lines: Vec<Vec<String>>,
    /// The literal parts of the lines that were asked about. Most of a fleet's minions ask about the same.
    aligned: RefCell<HashMap<String, Vec<Range<usize>>>>,
}

impl Written {
    pub fn new(text: String) -> Self {
        let mut plain_lines = HashSet::default();
        let mut tagged_lines = Vec::new();
        for line in text.lines().map(str::trim) {
            match &segments(line)[..] {
                [_] => _ = plain_lines.insert(line.to_owned()),
                segments if segments.iter().all(|segment| segment.is_empty()) => {}
                segments => tagged_lines.push(segments.iter().map(|segment| (*segment).to_owned()).collect()),
            }
        }
        Self {
            words: words(&text).map(str::to_owned).collect(),
            plain_lines,
            tagged_lines,
            text,
            aligned: RefCell::default(),
        }
    }

    pub fn has_line(&self, line: &str) -> bool {
        self.plain_lines.contains(line)
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    pub fn has_phrase(&self, phrase: &str) -> bool {
        find_whole(&self.text, phrase).next().is_some()
    }

    /// The parts of a rendered line that are spelt out, by the line of this file that spells out the most.
    pub fn literal_parts(&self, rendered: &str) -> Vec<Range<usize>> {
        let mut aligned = self.aligned.borrow_mut();
        if let Some(parts) = aligned.get(rendered) {
            return parts.clone();
        } else if aligned.len() == MOST_REMEMBERED {
            aligned.clear();
        }
        let alignments = self.tagged_lines.iter().filter_map(|segments| align(segments, rendered));
        let parts = alignments.max_by_key(|parts| length(parts)).unwrap_or_default();
        aligned.insert(rendered.to_owned(), parts.clone());
        parts
    }
}

/// As [`Written::literal_parts`], where the source line is known.
pub(super) fn literal_parts(source: &str, rendered: &str) -> Vec<Range<usize>> {
    align(&segments(source.trim()), rendered).unwrap_or_default()
}

pub(super) fn has_tag(line: &str) -> bool {
    TAGS.iter().any(|(open, _)| line.contains(open))
}

/// The text before, between and after a line's tags.
fn segments(line: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    let mut rest = line;
    while let Some((start, close)) = TAGS.iter().filter_map(|(open, close)| Some((rest.find(open)?, close))).min() {
        segments.push(&rest[..start]);
        rest = rest[start + 2..].split_once(close).map_or("", |(_, after)| after);
    }
    segments.push(rest);
    segments
}

/// Where a source line's segments are in what it rendered to. The rendered text may be only a value on that line, so
/// the first segment may have lost its key and a quote, and the last its quote.
fn align(segments: &[impl AsRef<str>], rendered: &str) -> Option<Vec<Range<usize>>> {
    let [first, middle @ .., last] = segments else { return None };
    let (first, last) = (first.as_ref(), last.as_ref());
    let mut starts = [0].into_iter().chain(first.match_indices(BORDERS).map(|(index, _)| index + 1));
    let head = starts.find_map(|start| Some(&first[start..]).filter(|head| rendered.starts_with(head)))?;
    let mut ends = [last.len()].into_iter().chain(last.rmatch_indices(BORDERS).map(|(index, _)| index));
    let tail = ends.find_map(|end| Some(&last[..end]).filter(|tail| rendered[head.len()..].ends_with(tail)))?;
    let end = rendered.len() - tail.len();
    let mut parts = Vec::new();
    parts.push(0..head.len());
    let mut done = head.len();
    for segment in middle {
        let start = done + rendered[done..end].find(segment.as_ref())?;
        done = start + segment.as_ref().len();
        parts.push(start..done);
    }
    parts.push(end..rendered.len());
    parts.retain(|part| !part.is_empty());
    let is_whole = |part: &Range<usize>| !splits_word(rendered, part.start) && !splits_word(rendered, part.end);
    (length(&parts) >= TELLING_LENGTH || parts.iter().all(is_whole)).then_some(parts)
}

pub(super) fn length(parts: &[Range<usize>]) -> usize {
    parts.iter().map(Range::len).sum()
}

/// What is left of a text of this length between its literal parts.
pub(super) fn gaps(literal: &[Range<usize>], length: usize) -> Vec<Range<usize>> {
    let starts = [0].into_iter().chain(literal.iter().map(|part| part.end));
    let ends = literal.iter().map(|part| part.start).chain([length]);
    starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| start..end).collect()
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn splits_word(text: &str, index: usize) -> bool {
    text[..index].ends_with(char::is_alphanumeric) && text[index..].starts_with(char::is_alphanumeric)
}

pub(super) fn find<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(part).map(|(start, _)| start..start + part.len())
}

/// As [`find`], but not inside a longer word.
pub(super) fn find_whole<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    find(text, part).filter(|found| !splits_word(text, found.start) && !splits_word(text, found.end))
}

/// A text with a mark in the place of a minion's id, so that it can be compared with another minion's.
pub fn without_id(text: &str, id: &str) -> String {
    let (mut general, mut done) = (String::new(), 0);
    for found in find_whole(text, id) {
        general.extend([&text[done..found.start], "\0"]);
        done = found.end;
    }
    general + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn literal<'a>(source: &str, rendered: &'a str) -> Vec<&'a str> {
        literal_parts(source, rendered).into_iter().map(|part| &rendered[part]).collect()
    }

    #[test]
    fn what_surrounds_the_tags_is_literal() {
        assert_eq!(literal("dsn = {{ user }}@{{ host }}/db", "dsn = al@db1/db"), ["dsn = ", "@", "/db"]);
        assert_eq!(literal("- name: '/etc/{{ app }}/ssh.conf'  # note", "/etc/shop/ssh.conf"), ["/etc/", "/ssh.conf"]);
        assert_eq!(literal("- password: {{ password }}", "password"), [""; 0]);
        assert_eq!(literal("{{ count }}s", "hunters"), [""; 0]);
    }

    #[test]
    fn any_line_aligns_in_order_and_without_a_panic() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["{{", "}}", "{%", "%}", " ", "'", "a", "é", "密", ":", "{"];
        for _ in 0..5000 {
            let [source, rendered] = [8, 6].map(|most| {
                (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>()
            });
            let parts = literal_parts(&source, &rendered);
            assert!(parts.windows(2).all(|pair| pair[0].end <= pair[1].start), "{source:?} {rendered:?}");
            assert!(parts.iter().all(|part| source.contains(&rendered[part.clone()])), "{source:?} {rendered:?}");
            assert_eq!(length(&parts) + length(&gaps(&parts, rendered.len())), rendered.len());
        }
    }
}

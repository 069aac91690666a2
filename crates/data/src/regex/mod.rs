//! Python's `re`, for text and for bytes.
//!
//! [`Regex`] matches text with Unicode classes. [`BytesRegex`] matches bytes with ASCII ones. Positions are in bytes.

mod escapes;
mod flags;
mod program;
mod template;
mod translate;

use std::marker::PhantomData;
use std::ops::{Index, Range};
use std::rc::Rc;

pub use flags::Flags;
use program::{Groups, Mode, Program};
use template::Template;
use translate::Shape;

use crate::limits::MAX_TEXT;
use crate::{Result, bail};

/// What patterns are written in and matched against: `str` or `[u8]`.
pub trait Subject: AsRef<[u8]> + Index<Range<usize>, Output = Self> + ToOwned {
    #[doc(hidden)]
    fn as_text(&self) -> Option<&str>;
    #[doc(hidden)]
    fn assemble(bytes: Vec<u8>) -> Self::Owned;
}

impl Subject for str {
    fn as_text(&self) -> Option<&str> {
        Some(self)
    }

    fn assemble(bytes: Vec<u8>) -> String {
        String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

impl Subject for [u8] {
    fn as_text(&self) -> Option<&str> {
        None
    }

    fn assemble(bytes: Vec<u8>) -> Vec<u8> {
        bytes
    }
}

/// The characters of text, or each byte as the character of the same number.
fn symbols<T: Subject + ?Sized>(subject: &T) -> Vec<char> {
    match subject.as_text() {
        Some(text) => text.chars().collect(),
        None => subject.as_ref().iter().copied().map(char::from).collect(),
    }
}

pub type Regex = Pattern<str>;
pub type BytesRegex = Pattern<[u8]>;

/// A compiled pattern. Each thread keeps those that it has compiled, so making one again is cheap.
///
/// Matching fails only when a pattern backtracks past the limit.
pub struct Pattern<T: ?Sized> {
    program: Rc<Program>,
    subject: PhantomData<T>,
}

impl<T: ?Sized> Clone for Pattern<T> {
    fn clone(&self) -> Self {
        Self { program: self.program.clone(), subject: PhantomData }
    }
}

impl<T: Subject + ?Sized> Pattern<T> {
    pub fn new(pattern: &T, flags: Flags) -> Result<Self> {
        Ok(Self { program: Program::cached(pattern, flags)?, subject: PhantomData })
    }

    /// How many groups it captures, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.program.group_count
    }

    /// The named groups and their numbers.
    pub fn group_names(&self) -> &[(String, usize)] {
        &self.program.names
    }

    /// `re.search`: the first match anywhere.
    pub fn search<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>> {
        self.find(text, Mode::Search)
    }

    /// `re.match`: a match at the start.
    pub fn match_start<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>> {
        self.find(text, Mode::Start)
    }

    /// `re.fullmatch`: a match of the whole text.
    pub fn fullmatch<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>> {
        self.find(text, Mode::Whole)
    }

    /// Whether [`Pattern::search`] finds anything.
    pub fn is_found(&self, text: &T) -> Result<bool> {
        Ok(self.search(text)?.is_some())
    }

    fn find<'t>(&self, text: &'t T, mode: Mode) -> Result<Option<Match<'t, T>>> {
        Ok(self.program.run(text, 0, mode, Shape::of(text.as_ref()))?.map(|groups| Match { text, groups }))
    }

    /// `re.finditer`. As in Python, an empty match may follow another match, but not another empty one in its place.
    pub fn find_iter<'t>(&self, text: &'t T) -> impl Iterator<Item = Result<Match<'t, T>>> + use<'t, T> {
        let (program, shape) = (self.program.clone(), Shape::of(text.as_ref()));
        let mut next = Some((0, false));
        std::iter::from_fn(move || {
            let (at, after_empty) = next.take()?;
            let found = if after_empty {
                program.run_onward(text, at, shape)
            } else {
                program.run(text, at, Mode::Search, shape)
            };
            let found = found.transpose()?.map(|groups| Match { text, groups });
            next = found.as_ref().ok().map(|found| (found.end(), found.range().is_empty()));
            Some(found)
        })
    }

    /// `re.findall`: for each match, its groups, or the whole match if the pattern has none. Unset groups are empty.
    pub fn findall<'t>(&self, text: &'t T) -> Result<Vec<Vec<&'t T>>> {
        let numbers = self.group_count().min(1)..=self.group_count();
        let groups =
            |found: Match<'t, T>| numbers.clone().map(|number| found.group(number).unwrap_or(&text[0..0])).collect();
        self.find_iter(text).map(|found| found.map(groups)).collect()
    }

    /// `re.split`: the pieces, with each match's groups between them. A limit of 0 means none.
    pub fn split<'t>(&self, text: &'t T, limit: usize) -> Result<Vec<Option<&'t T>>> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for found in self.find_iter(text).take(at_most(limit)) {
            let found = found?;
            pieces.push(Some(&text[done..found.start()]));
            pieces.extend(found.groups());
            done = found.end();
        }
        pieces.push(Some(&text[done..text.as_ref().len()]));
        Ok(pieces)
    }

    /// `re.sub`, with Python's template: `\1`, `\g<name>`, `\n`. A limit of 0 means none.
    pub fn sub(&self, template: &T, text: &T, limit: usize) -> Result<T::Owned> {
        Ok(self.subn(template, text, limit)?.0)
    }

    /// `re.subn`: the new text, and how many matches were replaced.
    pub fn subn(&self, template: &T, text: &T, limit: usize) -> Result<(T::Owned, usize)> {
        let template = Template::parse(template, &self.program)?;
        let (bytes, mut out, mut done, mut count) = (text.as_ref(), Vec::new(), 0, 0);
        for found in self.find_iter(text).take(at_most(limit)) {
            let found = found?;
            out.extend_from_slice(&bytes[done..found.start()]);
            template.expand(&found, &mut out);
            (done, count) = (found.end(), count + 1);
            if out.len() > MAX_TEXT + bytes.len() {
                bail!("the replacements grow the text past the limit of {} MiB", MAX_TEXT >> 20);
            }
        }
        out.extend_from_slice(&bytes[done..]);
        Ok((T::assemble(out), count))
    }
}

fn at_most(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

/// One match. Group 0 is all of it.
pub struct Match<'t, T: ?Sized = str> {
    text: &'t T,
    groups: Groups,
}

impl<'t, T: Subject + ?Sized> Match<'t, T> {
    pub fn range(&self) -> Range<usize> {
        self.group_range(0).unwrap_or_default()
    }

    pub fn start(&self) -> usize {
        self.range().start
    }

    pub fn end(&self) -> usize {
        self.range().end
    }

    /// All that matched.
    pub fn text(&self) -> &'t T {
        &self.text[self.range()]
    }

    /// Where a group matched, if it took part.
    pub fn group_range(&self, number: usize) -> Option<Range<usize>> {
        self.groups.get(number)?.clone()
    }

    pub fn group(&self, number: usize) -> Option<&'t T> {
        Some(&self.text[self.group_range(number)?])
    }

    /// Python's `groups()`: every group from 1 on.
    pub fn groups(&self) -> Vec<Option<&'t T>> {
        (1..self.groups.len()).map(|number| self.group(number)).collect()
    }
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let is_special = |c: char| "()[]{}?*+-|^$\\.&~# \t\n\r\u{b}\u{c}".contains(c);
    text.chars().flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c])).collect()
}

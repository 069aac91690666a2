//! Finding a block by its markers, and telling it from the blocks whose markers look alike.

use natron_data::{Result, bail};

pub(super) struct Markers<'a> {
    pub start: &'a str,
    pub end: &'a str,
    /// The start markers of the other blocks that the run manages in this file.
    pub others: &'a [String],
    /// A missing block will be added, so one that may be another's can be left alone.
    pub can_add: bool,
}

/// The numbers of a block's marker lines.
pub(super) struct Bounds {
    pub start: usize,
    pub end: usize,
}

fn is_word(symbol: char) -> bool {
    symbol.is_alphanumeric() || symbol == '_'
}

/// Whether `beyond` goes on with the name that `edge` ends, as `2`, `-db` and `.org` do with `app`.
fn continues(edge: Option<char>, mut beyond: impl Iterator<Item = char>) -> bool {
    edge.is_some_and(is_word)
        && beyond
            .next()
            .is_some_and(|next| is_word(next) || ("-./:@".contains(next) && beyond.next().is_some_and(is_word)))
}

/// A line's text before and after a marker, unless the marker is only the start of a longer name there.
pub(super) fn around<'l>(line: &'l str, marker: &str) -> Option<(&'l str, &'l str)> {
    let mut places = line.match_indices(marker).map(|(at, _)| (&line[..at], &line[at + marker.len()..]));
    places.find(|(_, after)| !continues(marker.chars().next_back(), after.chars()))
}

impl Markers<'_> {
    pub fn blocks(&self, lines: &[&str]) -> Result<Vec<Bounds>> {
        // A marker may be part of a line, but a line that is only the marker has the better claim.
        let has_exact = lines.iter().any(|line| self.is_exact_start(line));
        let is_start = |line: &str| if has_exact { self.is_exact_start(line) } else { self.holds_start(line) };
        let mut blocks = Vec::new();
        let mut open = None;
        for (index, line) in lines.iter().enumerate() {
            match open {
                Some(start) if self.holds_end(line) => {
                    if has_exact || !self.has_longer_name(lines[start], line) {
                        blocks.push(Bounds { start, end: index });
                    }
                    open = None;
                }
                Some(start) if is_start(line) => {
                    bail!("Unterminated marked block. It starts on line {} and again on line {}.", start + 1, index + 1)
                }
                None if is_start(line) => open = Some(index),
                _ => {}
            }
        }
        if open.is_some() {
            bail!("Unterminated marked block. End of file reached before marker_end.");
        }
        Ok(blocks)
    }

    /// Whether a line would end the block, or start another.
    pub fn would_split(&self, line: &str) -> bool {
        self.holds_end(line) || self.is_exact_start(line)
    }

    fn is_exact_start(&self, line: &str) -> bool {
        line.trim() == self.start.trim()
    }

    fn holds_start(&self, line: &str) -> bool {
        let is_whole = |(before, _): (&str, &str)| !continues(self.start.chars().next(), before.chars().rev());
        let others = self.others.iter().map(|other| other.trim());
        around(line, self.start).is_some_and(is_whole)
            && !others.chain([self.end]).any(|other| outdoes(other, self.start, line))
    }

    fn holds_end(&self, line: &str) -> bool {
        around(line, self.end).is_some() && !outdoes(self.start, self.end, line)
    }

    /// Whether both markers go on with the same words, as those of `app two` do with those of `app`.
    fn has_longer_name(&self, start_line: &str, end_line: &str) -> bool {
        let rest = |line, marker| around(line, marker).map(|(_, after)| after.trim());
        let name = rest(start_line, self.start).filter(|name| name.contains(is_word));
        self.can_add && name.is_some() && name == rest(end_line, self.end)
    }
}

/// Whether a line has `marker` because it has a longer marker that contains it.
fn outdoes(longer: &str, marker: &str, line: &str) -> bool {
    longer.trim().len() > marker.trim().len() && longer.contains(marker.trim()) && around(line, longer).is_some()
}
